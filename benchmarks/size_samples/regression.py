"""Regression models with every head stage, for rows and for windows."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import window
from benchmarks.size_samples.classification import StageSampler, build_columns
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, ExponentialScale
from geotiny.model.stages.base import Stage
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.radial_basis import MAX_INVERSE_WIDTH, RadialBasis
from geotiny.model.stages.value_output import VALUE_LIMIT, ValueOutput
from geotiny.model.tasks.regression import Regression


def _draw_radial_basis(sampler: StageSampler, width: int, target_count: int) -> RadialBasis:
    count = sampler.draw_size(1, sampler.draw_choice(200, 400))
    return RadialBasis(
        sampler.draw_dense(16, width, target_count),
        sampler.rng.integers(0, 256, (count, width)),
        sampler.draw_field(count, 1, MAX_INVERSE_WIDTH),
        sampler.draw_size(1, 12),
        sampler.rng.integers(-9, 9, (count, target_count)),
        sampler.draw_size(1, 24),
    )


def _draw_output(sampler: StageSampler, count: int) -> ValueOutput:
    return ValueOutput(
        sampler.rng.integers(2**15, 2**16, count),
        sampler.draw_field(count, 0, 12),
        sampler.rng.integers(-(2**23), 2**23, count),
        sampler.rng.integers(-VALUE_LIMIT, 2**22, count) * sampler.draw_flag(0.8),
        sampler.rng.integers(2**22, VALUE_LIMIT, count),
        sampler.draw_field(count, -40, 20),
    )


def draw_regressor(sampler: StageSampler, column_count: int) -> IntegerModel:
    head_type = sampler.draw_choice(*["radial_basis"] * 3, "dense", "dense", "kernel")
    is_16_bit = head_type == "radial_basis" or sampler.draw_flag(0.7)
    activation_max = INT16_MAX if is_16_bit else UINT8_MAX
    target_count = sampler.draw_choice(1, 1, sampler.draw_size(2, 30))
    quantiser = sampler.draw_input_quantiser(column_count, activation_max)
    stages: list[Stage] = [quantiser]
    width, bits = quantiser.width, sampler.draw_bits(activation_max)
    if head_type == "radial_basis":
        layer = sampler.draw_dense(16, width, sampler.draw_size(1, 16))
        stages.append(Projection(layer, INT16_MAX))
        stages.append(_draw_radial_basis(sampler, layer.output_count, target_count))
    elif head_type == "kernel":
        vectors = sampler.draw_vectors(bits, sampler.draw_size(1, 400), width)
        scale = ExponentialScale.from_rate(1 / sampler.draw_size(1, 10**8))
        stages.append(sampler.draw_kernel(vectors, scale, target_count))
    elif sampler.draw_flag(0.2):
        layer = sampler.draw_dense(bits, width, sampler.draw_size(8, 200))
        stages.append(Projection(layer, UINT8_MAX, sampler.draw_size(1, layer.output_count)))
        stages.append(sampler.draw_dense(bits, layer.output_count, target_count))
    else:
        stages.append(sampler.draw_dense(bits, width, target_count))
    task = Regression(tuple(map(str, np.arange(target_count))))
    output = _draw_output(sampler, target_count)
    return IntegerModel(build_columns(column_count), task, (*stages, output))


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    if seed % 4:
        return draw_regressor(sampler, sampler.draw_size(1, sampler.draw_choice(20, 40, 300)))
    classifier = window.generate_model(seed)
    model = draw_regressor(sampler, classifier.infer_ports()[1].width)
    return replace(model, columns=classifier.columns, stages=(classifier.stages[0], *model.stages))
