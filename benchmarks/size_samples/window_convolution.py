"""The models of the window group, with convolutions instead of some or all of their features."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import window
from geotiny.model import IntegerModel
from geotiny.model.stages.window import Window
from geotiny.trainer.windows.convolutions import append_convolutions


def generate_model(seed: int) -> IntegerModel:
    model, rng = window.generate_model(seed), np.random.default_rng(seed)
    stage = model.get_stage(Window)
    if seed % 4 == 0:
        stage = replace(stage, length=stage.length * 3, stride=stage.stride * 3)
    width, count = stage.width, int(np.ceil(stage.width * rng.choice([0.05, 0.5, 0.8, 1])))
    X = rng.normal(0, 10 ** rng.uniform(-2, 2), (stage.length, len(model.columns)))
    stage = append_convolutions(stage, X, np.zeros(1, int), count, seed, is_aligned=seed % 3 > 0)
    stage = stage.select_features(np.arange(count, count + width))
    return replace(model, stages=(stage, *model.row_stages))
