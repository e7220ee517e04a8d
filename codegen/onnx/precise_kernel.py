"""The ONNX form of the 64-bit kernel expansion."""

import numpy as np

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.stages.precise_kernel import (
    FACTOR_COUNT,
    KNEE,
    PRODUCT_SHIFT,
    Q26_ONE,
    ZERO_POINT,
    PreciseKernel,
    expand_codes,
)


@convert_stage.register
def _convert_precise_kernel(stage: PreciseKernel, values: GraphValues) -> None:
    centred = values.activations - ZERO_POINT
    octaves = ((abs(centred) / KNEE).floor() - 1).apply("Max", 0)
    mantissa = abs(centred) - octaves * KNEE + 0.5
    x = (mantissa * arithmetic.compute_power_of_two(octaves)).floor() * centred.apply("Sign")
    points = expand_codes(stage.vectors.points).astype(np.float64)
    power = 1 if stage.vectors.metric == "laplacian" else 2
    distances = x.graph.map_rows(
        points, lambda point: abs(point - x).apply("Pow", power).sum_rows()
    )

    bits = distances >> stage.distance_shift
    kernel_values = (bits < 2**FACTOR_COUNT).cast() * Q26_ONE
    for factor in stage.factors.tolist():
        higher_bits = bits >> 1
        multiplier = (bits - higher_bits * 2) * (factor - Q26_ONE) + Q26_ONE
        kernel_values, bits = (kernel_values * multiplier / Q26_ONE + 0.5).floor(), higher_bits
    bias, coefficients = stage.coefficients[0].astype(np.int64), stage.coefficients[1:]
    sums = arithmetic.sum_shifted_products(coefficients.T, kernel_values, PRODUCT_SHIFT)
    sums = sums + bias * (Q26_ONE >> PRODUCT_SHIFT)
    values.heads = (sums >> stage.shift).clip(-stage.output_bound, stage.output_bound)
