"""The models of the window groups, with spectrum bands instead of some or all features."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import window, window_convolution
from geotiny.model import IntegerModel
from geotiny.model.stages.window import Window
from geotiny.trainer.windows.spectrum import append_spectrum


def generate_model(seed: int) -> IntegerModel:
    model = (window_convolution if seed % 2 else window).generate_model(seed)
    stage, rng = model.get_stage(Window), np.random.default_rng(seed)
    length = max(stage.length, int(rng.choice([128, 200, 200, 512, 1024])))
    width, count = stage.width, int(np.ceil(stage.width * rng.choice([0.05, 0.5, 1])))
    stride = stage.stride * length // stage.length
    second = np.minimum(stage.second_parameter, 2**16 // length)
    stage = append_spectrum(replace(stage, length=length, stride=stride, second_parameter=second))
    bands = np.sort(rng.integers(width, stage.width, count))
    stage = stage.select_features(np.append(np.arange(count, width), bands))
    return replace(model, stages=(stage, *model.row_stages))
