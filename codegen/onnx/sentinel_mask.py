"""The ONNX form of the sentinel mask."""

import numpy as np

from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.stages.sentinel_mask import SentinelMask


@convert_stage.register
def _convert_sentinel_mask(stage: SentinelMask, values: GraphValues) -> None:
    sentinels = np.full(stage.column_count, np.nan)  # NaN equals no value
    sentinels[stage.column] = stage.values
    raw = values.raw.cast()
    values.raw = raw.apply("Equal", sentinels).apply("Where", np.nan, raw)
