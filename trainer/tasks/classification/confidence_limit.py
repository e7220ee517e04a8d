"""Fitting of the stage that lowers the confidence outside the training range."""

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.column_ranges import compute_half_range
from geotiny.model.fixed_point import INT16_MAX, Q15_ONE, SCORE_LIMIT
from geotiny.model.stages.confidence_limit import ConfidenceLimit, get_max_table_bytes
from geotiny.model.tasks.classification import Classification
from geotiny.trainer.columns.ranges import fit_column_ranges
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.candidates import build_axes

_MAX_LOGIT_MARGIN = 8.0  # at the onset, where it still allows a confidence of 0.9997
_AXIS_RADIUS = 64  # in half ranges; a half range is then 128 to 256 samples


def append_confidence_limit(model: IntegerModel, data: TrainingSet) -> IntegerModel:
    """Return the calibrated `model`, with a limit on the numeric columns that it reads."""
    assert isinstance(model.task, Classification)
    used = set(model.feature_columns.tolist())
    ranges = [item for item in fit_column_ranges(data, extrapolate=True) if item.column in used]
    if not ranges:
        return model
    column, low, high = np.array([(item.column, item.low, item.high) for item in ranges]).T
    half_range = compute_half_range(low, high)
    axes = build_axes(column.astype(np.int64), (low + high) / 2, _AXIS_RADIUS * half_range)
    gain = np.rint(Q15_ONE / np.ldexp(half_range, axes.exponent)).clip(1, INT16_MAX).astype(int)
    # Very wide data is monitored on evenly spaced columns.
    max_count = get_max_table_bytes(len(data.columns)) // max(axes.build_table(gain=gain).stride, 1)
    selected = np.unique(
        np.linspace(0, len(axes) - 1, min(max_count, len(axes))).round().astype(int)
    )
    max_margin = int(np.clip(_MAX_LOGIT_MARGIN / model.task.logit_scale.rate, 1, SCORE_LIMIT))
    stage = ConfidenceLimit(
        axes.select_axes(selected), gain[selected], max_margin, model.task.is_multilabel
    )
    return model.insert_stage(stage, after=model.stages[-1])
