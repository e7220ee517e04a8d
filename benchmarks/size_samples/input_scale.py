"""The models of the classification and window groups, with scaled integer readings."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import classification, window
from geotiny.model import IntegerModel
from geotiny.model.stages.input_scale import InputScale

ENTRY_SUFFIX = "_int"


def generate_model(seed: int) -> IntegerModel:
    model = (window if seed % 3 == 2 else classification).generate_model(seed)
    rng, column_count = np.random.default_rng(seed), len(model.columns)
    scales = np.resize(10 ** rng.uniform(-5, 0, rng.choice([1, column_count])), column_count)
    return replace(model, stages=(InputScale.from_scales(scales), *model.stages))
