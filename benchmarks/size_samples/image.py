"""Classifiers, detectors and regressors, behind an image stage."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples.anomaly import draw_detector
from benchmarks.size_samples.classification import StageSampler, build_columns
from benchmarks.size_samples.regression import draw_regressor
from geotiny.model import IntegerModel
from geotiny.model.stages.image import PixelScale
from geotiny.trainer.images import grids


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    shape = sampler.draw_size(6, 96), sampler.draw_size(6, 96)
    channels = sampler.draw_choice("gradients", "gradients", "both", "intensity")
    grid = grids.build_grid(shape, sampler.draw_size(2, 7), channels)
    if channels == "intensity" and sampler.draw_flag(0.4):
        grid = grids.build_pixel_grid(shape)
    offset = sampler.draw_size(1, 10**6) * sampler.draw_choice(0, 0, 1, -1)
    gain = sampler.draw_size(128, 255) if offset or sampler.draw_flag(0.3) else 256
    scale = PixelScale(
        sampler.draw_choice(0, 3, 8), offset, gain, offset + sampler.draw_size(1, 255)
    )
    stage = grids.build_stage(grid, scale, sampler.draw_choice(1, 1, 1, 12.75))
    if sampler.draw_flag(0.6):
        count = sampler.draw_size(stage.width // 3 + 1, stage.width)
        stage = stage.select_features(sampler.rng.choice(stage.width, count, replace=False))
    model = sampler.draw_classifier(stage.width)
    if seed % 3 == 1:
        model = draw_detector(sampler, stage.width, has_window=False)
    elif seed % 6 == 2:
        model = draw_regressor(sampler, stage.width)
    quantiser, stages = model.input_quantiser, model.stages
    if not quantiser.indicator_column.size and sampler.draw_flag(0.85):
        stage, stages = stage.absorb_quantiser(quantiser), stages[1:]
        if quantiser.has_compact_code and sampler.draw_flag(0.6):
            stage = replace(stage, quantiser=None)
    return replace(model, columns=build_columns(int(np.prod(shape))), stages=(stage, *stages))
