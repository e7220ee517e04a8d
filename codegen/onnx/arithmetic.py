"""The runtime's integer routines as ONNX operations."""

import numpy as np

from geotiny.codegen.onnx.graph import Tensor
from geotiny.model.fixed_point import FIXED_LIMIT, ExponentialScale
from geotiny.model.vectors import Vectors

_EXP_COEFFICIENTS = (448, 3491, 15695, 45420)  # the polynomial of gt_exp_q15


def convert_to_fixed(raw: Tensor, exponent: np.ndarray | int) -> Tensor:
    scaled = raw.cast() * 2.0**exponent
    return (abs(scaled) + 0.5).floor().clip(0, FIXED_LIMIT) * scaled.apply("Sign")


def zero_if_missing(raw: Tensor, value: Tensor) -> Tensor:
    return raw.apply("IsNaN").apply("Where", 0, value)


def compute_power_of_two(exponent: Tensor) -> Tensor:
    return exponent.graph.apply("Pow", 2, exponent)


def compand(value: Tensor, knee: np.ndarray) -> Tensor:
    magnitude = abs(value)
    # Adding 0.5 keeps the logarithm away from integers, where its rounding error would matter.
    ratio = (magnitude + 0.5) / (2 * knee + 1)
    octaves = (ratio.apply("Log") / np.log(2) + 1).floor().clip(0, 32)
    codes = octaves * knee + (magnitude / compute_power_of_two(octaves)).floor()
    return codes * value.apply("Sign")


def sum_shifted_products(weights: np.ndarray, x: Tensor, shift: int) -> Tensor:
    return x.graph.map_rows(weights, lambda row: (row * x >> shift).sum_rows())


def compute_distances(vectors: Vectors, x: Tensor) -> Tensor:
    points = vectors.activations.astype(np.float64)
    if vectors.metric == "laplacian":
        return x.graph.map_rows(points, lambda point: abs(point - x).sum_rows())
    squared_norms = (x * x).sum_rows(keep_dimension=True)
    return x @ (-2 * points.T) + squared_norms + np.square(points).sum(axis=1)


def compute_exp_q15(scale: ExponentialScale, distance: Tensor) -> Tensor:
    octaves = (distance.clip(0, scale.cutoff) >> scale.shift) * scale.factor >> 11
    integer_part = octaves >> 16
    fraction = octaves - integer_part * 2**16
    polynomial = fraction * _EXP_COEFFICIENTS[0]
    for coefficient in _EXP_COEFFICIENTS[1:]:
        polynomial = fraction * (-(polynomial >> 16) + coefficient)
    mantissa = -(polynomial >> 1) + 2**31 >> 15
    value = (mantissa / compute_power_of_two(integer_part)).floor() + 1 >> 1
    return value * (distance < scale.cutoff).cast()
