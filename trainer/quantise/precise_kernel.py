"""Conversion of ill-conditioned kernel heads to a `PreciseKernel` stage."""

import numpy as np
from msgspec.structs import replace

from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.precise_kernel import (
    FACTOR_COUNT,
    KNEE,
    MAX_COEFFICIENT_COUNT,
    PRODUCT_SHIFT,
    Q26_ONE,
    ZERO_POINT,
    PreciseKernel,
    expand_codes,
)
from geotiny.model.vectors import Vectors
from geotiny.trainer.estimators.heads import KernelHeads, compute_kernel_matrix
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.estimators.tails import compand
from geotiny.trainer.quantise import kernel
from geotiny.trainer.quantise.inputs import build_input_grid, compute_extents

_COORDINATE_LIMIT = 2**18  # the magnitude of the expanded codes 0 and INT16_MAX
_REGULARISER_PER_ROW = 1e-13


def can_quantise_precisely(heads: KernelHeads, scaling: Scaling) -> bool:
    """The stage uses the compander for precision, so `scaling` must not need it."""
    return (
        len(heads.vectors) <= kernel.MAX_REFIT_VECTOR_COUNT
        and heads.coefficients.size + heads.bias.size <= MAX_COEFFICIENT_COUNT
        and not scaling.knee.any()
    )


def quantise_precise_kernel(
    heads: KernelHeads, scaling: Scaling, X: np.ndarray, expected: np.ndarray, score_limit: int
) -> tuple[InputQuantiser, PreciseKernel, float]:
    """Return the stages, and the ratio of their heads to `expected`, the heads of raw rows `X`."""
    features = np.vstack([scaling.transform(X), heads.vectors])
    density = _COORDINATE_LIMIT / np.max(compute_extents(scaling, features, INT16_MAX))
    quantiser, points = _quantise_inputs(heads.vectors, scaling, density)
    gamma = heads.gamma / density ** kernel.get_distance_power(heads)
    distance_shift = int(np.clip(np.floor(-np.log2(gamma * Q26_ONE)), 0, MAX_SHIFT))
    factors = np.exp(-np.ldexp(gamma, distance_shift + np.arange(FACTOR_COUNT)))

    # The coefficients are refitted, because they amplify the rounding of the vectors.
    rows, vectors = (expand_codes(codes).astype(float) for codes in (quantiser.quantise(X), points))
    values = compute_kernel_matrix(rows, vectors, gamma, heads.metric)
    refitted = kernel.fit_ridge_heads(values, expected, len(X) * _REGULARISER_PER_ROW)
    coefficients = np.vstack([refitted.bias, refitted.weights.T])
    unit = (np.abs(coefficients).max() or 1.0) / Q26_ONE
    factor = (Q26_ONE >> PRODUCT_SHIFT) / unit
    max_head = 4 * max(np.abs(expected).max(), np.abs(refitted.bias).max(), 1e-9)
    shift = int(np.clip(np.ceil(np.log2(max_head * factor / score_limit)), 0, MAX_SHIFT))
    stage = PreciseKernel(
        Vectors(16, points, heads.metric),
        distance_shift,
        np.rint(factors * Q26_ONE).astype(np.int64),
        np.rint(coefficients / unit).astype(np.int64),
        shift,
        score_limit,
    )
    return quantiser, stage, factor / 2**shift


def _quantise_inputs(
    vectors: np.ndarray, scaling: Scaling, density: float
) -> tuple[InputQuantiser, np.ndarray]:
    """Return the companding quantiser, and the codes of the scaled `vectors`."""

    def encode(coordinates: np.ndarray) -> np.ndarray:
        codes = np.trunc(compand(np.rint(coordinates), np.array(KNEE))) + ZERO_POINT
        return codes.clip(0, INT16_MAX).astype(np.int64)

    ones, numeric_count = np.ones(scaling.feature_count), len(scaling.numeric_columns)
    knee = np.full(numeric_count, KNEE)
    grid = build_input_grid(
        scaling, density * ones, ZERO_POINT * ones, INT16_MAX, is_exact=True, knee=knee
    )
    numeric = ((vectors - grid.origin) / grid.step)[:, :numeric_count] - ZERO_POINT
    # An inactive indicator has code 0, which is the lowest coordinate.
    levels = encode(scaling.indicator_scale * density - _COORDINATE_LIMIT)
    points = np.hstack(
        [encode(numeric), encode(vectors[:, numeric_count:] * density - _COORDINATE_LIMIT)]
    )
    return replace(grid.stage, indicator_level=levels), points
