"""Window classifiers with every combination of segmentation and feature types."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples.classification import StageSampler, build_columns
from geotiny.model import IntegerModel
from geotiny.model.axes import Axes
from geotiny.model.stages.window import Trigger, Window
from geotiny.model.window_features import (
    BASIC_FEATURE_TYPES,
    FEATURE_SPECIFICATIONS,
    FeatureType,
    WindowShape,
)

_COLUMN_COUNT = 6


def _draw_axes(sampler: StageSampler) -> Axes:
    count = sampler.draw_size(1, _COLUMN_COUNT)
    column = np.sort(sampler.rng.choice(_COLUMN_COUNT, count, replace=False))
    offset = sampler.draw_field(count, -(2**24), 2**24) * sampler.draw_flag(0.75)
    return Axes(column, sampler.draw_field(count, -3, 13), offset)


def _draw_parameters(sampler: StageSampler, feature_type: int, shape: WindowShape) -> list[int]:
    """Rejection sampling. The second parameter is a positive sample count, or is unused."""
    while True:
        parameters = [sampler.draw_size(1, shape.length) - 1, sampler.draw_size(1, shape.length)]
        if FEATURE_SPECIFICATIONS[FeatureType(feature_type)].is_valid(shape, *parameters):
            return parameters


def generate_model(seed: int) -> IntegerModel:
    sampler, type_count = StageSampler(seed), len(BASIC_FEATURE_TYPES)
    rng, axes = sampler.rng, _draw_axes(sampler)
    length = sampler.draw_choice(8, 50, 64, 119, 128)
    feature_count = sampler.draw_choice(1, 6, 6, *[12, 25, 40] * 3)
    types = rng.choice(type_count, rng.integers(1, type_count + 1), replace=False)
    types = rng.permutation(np.resize(types, feature_count))
    shape = WindowShape(length, [""] * len(axes))
    first, second = np.array([_draw_parameters(sampler, value, shape) for value in types]).T
    trigger, stride = None, round(length * sampler.draw_choice(0.4, 1, 1.5))
    if sampler.draw_flag(0.25):
        trigger, stride = Trigger(sampler.draw_choice(axes, _draw_axes(sampler)), 600), length
    axis = rng.integers(0, len(axes), feature_count)
    window = Window(length, stride, axes, types, axis, first, second, trigger)
    model = sampler.draw_classifier(feature_count)
    return replace(model, columns=build_columns(_COLUMN_COUNT), stages=(window, *model.stages))
