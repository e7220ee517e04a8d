"""Conversion of kernel heads to a `Kernel` stage."""

import numpy as np

from geotiny.model.fixed_point import (
    INT16_MAX,
    Q15_ONE,
    UINT8_MAX,
    Bits,
    ExponentialScale,
    align_product_shift,
)
from geotiny.model.stages.kernel import Kernel, compute_kernel_values
from geotiny.model.vectors import Vectors
from geotiny.trainer.estimators.heads import KernelHeads, LinearHeads
from geotiny.trainer.methods.ridge import solve_linear
from geotiny.trainer.quantise.inputs import Grid

MAX_REFIT_VECTOR_COUNT = 4_000
_MAX_EXPONENT = 16 * np.log(2)  # the exponent above which a Q15 kernel value is 0


def compute_max_density(heads: KernelHeads) -> float:
    """Return the maximum codes per feature unit at which relevant distances fit in 31 bits."""
    return (2**31 * heads.gamma / _MAX_EXPONENT) ** (1 / get_distance_power(heads))


def get_distance_power(heads: KernelHeads) -> int:
    return 1 if heads.metric == "laplacian" else 2


def fit_ridge_heads(features: np.ndarray, targets: np.ndarray, regulariser: float) -> LinearHeads:
    weights, bias = solve_linear(features, np.ones(len(features)), targets, regulariser)
    return LinearHeads(weights.T, bias)


def quantise_kernel(
    heads: KernelHeads,
    grid: Grid,
    activations: np.ndarray,
    expected: np.ndarray,
    score_limit: int,
    *,
    refit: bool,
) -> tuple[Kernel, float]:
    """Return the stage, and the ratio of its heads to `expected`, the heads of `activations`.

    Large coefficients that cancel amplify the rounding error of the kernel values. `refit` replaces
    them with the minimum-norm coefficients that reproduce `expected` on the integer kernel.
    """
    bits: Bits = 8 if grid.stage.activation_max == UINT8_MAX else 16
    points = grid.quantise_features(heads.vectors)
    scale = ExponentialScale.from_rate(
        heads.gamma * float(np.median(grid.step)) ** get_distance_power(heads)
    )
    coefficients = heads.coefficients
    if refit:
        values = (
            compute_kernel_values(Vectors(bits, points, heads.metric), scale, activations) / Q15_ONE
        )
        coefficients = fit_ridge_heads(
            values, expected, len(activations) * (2 / Q15_ONE) ** 2
        ).weights.T

    unit = (np.abs(coefficients).max() or 1.0) / INT16_MAX
    rounded = np.rint(coefficients / unit).astype(np.int64)
    is_used = rounded.any(axis=1) | (np.arange(len(rounded)) == 0)
    vectors, rounded = Vectors(bits, points[is_used], heads.metric), rounded[is_used]
    bound = (
        2 * np.abs(rounded).sum(axis=0).max() * Q15_ONE + np.abs(expected).max() * Q15_ONE / unit
    )
    shift = int(np.clip(np.ceil(np.log2(bound / (0.9 * score_limit) + 1e-9)), 0, 30))
    shift = align_product_shift(shift)
    factor = Q15_ONE / unit / 2**shift
    sampled_rows = slice(None, None, max(1, len(activations) // 200))
    unbiased = Kernel(vectors, scale, rounded, shift, np.zeros(rounded.shape[1], np.int64))
    bias = (
        expected[sampled_rows] * factor - unbiased.compute_heads(activations[sampled_rows])
    ).mean(axis=0)
    bias = np.rint(bias).clip(-score_limit // 2, score_limit // 2).astype(np.int64)
    return Kernel(vectors, scale, rounded, shift, bias), factor
