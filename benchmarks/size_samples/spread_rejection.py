"""Window classifiers that reject by the spreads of their axes."""

import numpy as np

from benchmarks.size_samples import window
from benchmarks.size_samples.classification import StageSampler
from geotiny.model import IntegerModel
from geotiny.model.stages.rejection import Rejection
from geotiny.model.stages.spread_rejection import SpreadRejection
from geotiny.model.stages.window import Window
from geotiny.model.vectors import Vectors


def generate_model(seed: int) -> IntegerModel:
    model, sampler = window.generate_model(seed), StageSampler(seed)
    if model.task.is_multilabel:
        return model
    width = model.get_stage(Window).width
    column = np.unique(sampler.rng.integers(width, size=sampler.draw_size(1, 12)))
    corners = sampler.rng.integers(256, size=(2 * sampler.draw_size(1, 24), column.size))
    previous = model.find_stage(Rejection) or model.input_quantiser
    return model.insert_stage(SpreadRejection(column, Vectors(8, corners)), after=previous)
