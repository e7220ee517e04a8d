"""Anomaly detectors as training builds them, on rows and on windows with vector features."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import window
from benchmarks.size_samples.classification import StageSampler, build_columns
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.base import Stage
from geotiny.model.stages.centroids import ORIGIN, Centroids
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.window import Window
from geotiny.model.tasks.anomaly import Anomaly
from geotiny.model.window_features import VECTOR_FEATURE_TYPES, VECTOR_SIZE


def draw_detector(sampler: StageSampler, column_count: int, *, has_window: bool) -> IntegerModel:
    quantiser = sampler.draw_input_quantiser(column_count, INT16_MAX)
    ones, width = np.ones_like(quantiser.column), quantiser.width
    gain = sampler.draw_field(len(ones), 1, 256)
    stages: list[Stage] = [replace(quantiser, gain=gain, knee=1024 * ones, fill=ORIGIN * ones)]
    if not has_window and 1 < width <= 64 and sampler.draw_flag(0.3):
        layer = replace(sampler.draw_dense(16, width, width), shift=14)
        bias = sampler.rng.integers(sampler.draw_choice(0, -(2**15), -(2**17)), 2**15, width)
        stages.append(Projection(replace(layer, bias=bias), INT16_MAX))
    count = sampler.draw_size(2, min(256, 16_384 // width))
    bits = sampler.draw_choice(16 if has_window else 4, 8)
    points = sampler.rng.integers(-2, 3, (count, width))
    step, radius = (sampler.draw_field(count, 1, 255) for _ in range(2))
    step_shift, radius_shift = sampler.rng.integers(0, 4, 2).tolist()
    if bits == 16:
        step, step_shift = np.ones_like(step), 0
    weights = points + 3 if has_window else None
    offset, threshold = -sampler.draw_size(1, 4_000), sampler.draw_size(100, 6_000)
    stages.append(
        Centroids(
            *(bits, points, step, step_shift, radius, radius_shift, weights),
            offset=offset * (weights is not None),
            threshold=threshold,
        )
    )
    return IntegerModel(build_columns(column_count), Anomaly(("x",) * width, threshold), (*stages,))


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    if sampler.draw_flag(0.65):
        return draw_detector(
            sampler, sampler.draw_size(1, sampler.draw_choice(40, 40, 300)), has_window=False
        )
    source = window.generate_model(seed)
    stage = source.get_stage(Window)
    counts = np.minimum(len(stage.axes) - stage.axis, VECTOR_SIZE)
    counts[~np.isin(stage.feature_type, VECTOR_FEATURE_TYPES)] = 1
    if (counts > 1).any() and sampler.draw_flag(0.8):
        stage = replace(stage, axis_count=counts)
        if sampler.draw_flag(0.5):
            stage = stage.select_features(np.flatnonzero(counts == counts.max()))
    model = draw_detector(sampler, stage.width, has_window=True)
    return replace(model, columns=source.columns, stages=(stage, *model.stages))
