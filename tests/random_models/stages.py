"""Random stages that models of any task can use."""

import numpy as np
from msgspec.structs import replace

from geotiny.model import Column
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, ExponentialScale
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.projection import Projection
from geotiny.model.vectors import Vectors


def get_activation_max(bits):
    return INT16_MAX if bits == 16 else UINT8_MAX


def build_columns(column_count):
    return tuple(Column(f"x{index}") for index in range(column_count))


def replace_stage(model, stage_type, **changes):
    """Return `model` with these fields of its `stage_type` stage changed."""
    stages = (
        replace(stage, **changes) if isinstance(stage, stage_type) else stage
        for stage in model.stages
    )
    return replace(model, stages=tuple(stages))


def generate_input_quantiser(rng, column_count, activation_max, options=()):
    """`options` is any of "select", "indicators", "gain" and "knee"."""
    column = np.arange(column_count)
    if "select" in options:
        column = np.sort(rng.choice(column_count, max(1, column_count * 2 // 3), replace=False))
    numeric_count = len(column)
    indicator_count = int(rng.integers(2, 6)) * ("indicators" in options)

    def draw_field(minimum, maximum):
        value_count = numeric_count if rng.random() < 0.8 else 1
        return np.resize(rng.integers(minimum, maximum + 1, value_count), numeric_count)

    max_offset = int(rng.choice([100, 20000, 2**30 - 1]))
    return InputQuantiser(
        activation_max=activation_max,
        column=column,
        exponent=draw_field(-98, 100) if rng.random() < 0.3 else draw_field(-4, 12),
        offset=draw_field(-max_offset, max_offset),
        gain=draw_field(1, 256) if "gain" in options else np.full(numeric_count, 256),
        knee=draw_field(0, activation_max // 4) if "knee" in options else np.zeros_like(column),
        fill=draw_field(0, activation_max),
        indicator_column=rng.integers(0, column_count, indicator_count),
        indicator_value=rng.integers(-1, 4, indicator_count),
        indicator_level=rng.integers(1, activation_max + 1, indicator_count),
    )


def get_centre(quantiser):
    """Return the activations around which `generate_test_inputs` draws its rows."""
    return np.concatenate([quantiser.fill, 0 * quantiser.indicator_level])


def generate_dense(rng, bits, output_count, centre, output_bound):
    """Return a layer whose outputs are near 0 at `centre` and never exceed `output_bound`."""
    weight_bound, input_count = 1 << bits - 1, len(centre)
    weights = rng.integers(-weight_bound, weight_bound, (output_count, input_count))
    weights[0] = rng.choice([-weight_bound, weight_bound - 1], input_count)
    accumulator_bound = weight_bound * input_count * get_activation_max(bits)
    max_gain = 1
    if bits != 16:
        max_gain = int(rng.choice([1, min(255, max(1, 2**29 // accumulator_bound))]))
    gain = rng.integers(1, max_gain + 1, output_count)
    shift = max(0, int(np.ceil(np.log2(2 * accumulator_bound * max_gain / output_bound))))
    return Dense(bits, weights, gain, shift, -(weights @ centre * gain >> shift))


def generate_projection(rng, bits, width, centre, has_top_k=False):
    """Return the stage, and the centre of its output."""
    activation_max = get_activation_max(bits)
    top_k = int(rng.integers(1, width + 1)) * has_top_k
    layer = generate_dense(rng, bits, width, centre, 32 * activation_max)
    layer = replace(layer, bias=layer.bias + activation_max // 2)
    output_centre = np.full(width, 0 if top_k else activation_max // 2)
    return Projection(layer, activation_max, top_k), output_centre


def generate_vectors(rng, bits, vector_count, centre, metric="gaussian"):
    activation_max = get_activation_max(bits)
    radius = rng.choice([0.02, 0.2, 1.0], (vector_count, 1)) * activation_max
    points = centre + rng.uniform(-1, 1, (vector_count, len(centre))) * radius
    return Vectors(bits, points.clip(0, activation_max).astype(int) >> 4 * (bits == 4), metric)


def generate_kernel(rng, bits, vector_count, output_count, centre, output_bound, metric="gaussian"):
    vectors = generate_vectors(rng, bits, vector_count, centre, metric)
    coefficients = rng.integers(-INT16_MAX, INT16_MAX + 1, (vector_count, output_count))
    shift = int(np.ceil(np.log2(vector_count * 2**30 / output_bound)))
    power = 1 if metric == "laplacian" else 2
    typical_distance = vectors.width * (get_activation_max(bits) / 8) ** power
    scale = ExponentialScale.from_rate(rng.uniform(0.5, 4) / typical_distance)
    return Kernel(vectors, scale, coefficients, shift, rng.integers(-999, 999, output_count))
