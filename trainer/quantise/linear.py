"""Conversion of linear heads to a `Dense` stage."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT, UINT8_MAX, Bits, align_product_shift
from geotiny.model.stages.dense import Dense
from geotiny.trainer.estimators.heads import LinearHeads, split_rows

_MAX_FEEDBACK_COLUMN_COUNT = 1_500


def round_with_feedback(
    weights: np.ndarray, activations: np.ndarray, max_weight: int
) -> np.ndarray:
    """Round column by column. Later columns compensate for each error on `activations`."""
    column_count = weights.shape[1]
    if column_count > _MAX_FEEDBACK_COLUMN_COUNT:
        return np.rint(weights).clip(-max_weight, max_weight).astype(np.int64)
    centred = activations - activations.mean(axis=0)
    covariance = centred.T @ centred
    covariance[np.diag_indices(column_count)] += 0.01 * covariance.diagonal().mean() + 1e-9
    upper_factor = cholesky(covariance[::-1, ::-1], lower=True)[::-1, ::-1]
    feedback = solve_triangular(upper_factor, np.eye(column_count))
    rounded = weights.T.copy()
    for index in range(column_count):
        nearest = np.rint(rounded[index]).clip(-max_weight, max_weight)
        rounded[index:] -= np.outer(
            feedback[index, index:] / feedback[index, index], rounded[index] - nearest
        )
    return np.rint(rounded.T).astype(np.int64)


def quantise_linear_heads(
    heads: LinearHeads,
    activations: np.ndarray,
    bits: Bits,
    max_output: int,
    score_limit: int = SCORE_LIMIT,
) -> tuple[Dense, float]:
    """Return the integer layer, and the ratio of its outputs to those of `heads`.

    The biases and the outputs on `activations` are at most `max_output` in magnitude. No input
    produces an output above `score_limit`.
    """
    max_weight, activation_max = (1 << bits - 1) - 1, INT16_MAX if bits == 16 else UINT8_MAX
    magnitudes = np.abs(heads.weights).max(axis=1)
    magnitudes = magnitudes if magnitudes.any() else magnitudes + 1
    max_gain = min(UINT8_MAX, SCORE_LIMIT // (activations.shape[1] * max_weight * activation_max))
    max_gain = 1 if bits == 16 or len(magnitudes) == 1 else max_gain
    gain = np.ceil(magnitudes / magnitudes.max() * max_gain).clip(1, max_gain).astype(np.int64)
    unit = magnitudes.max() / max_weight / max_gain
    weights = round_with_feedback(heads.weights / (gain * unit)[:, None], activations, max_weight)

    mean = activations.mean(axis=0)
    bias = heads(mean) / unit - weights @ mean * gain
    blocks = split_rows(activations, len(bias))
    max_expected = max(np.abs(heads(block)).max() for block in blocks) / unit
    bound = (np.abs(weights).sum(axis=1) * activation_max * gain + np.abs(bias)).max()
    excess = max(
        max_expected / max_output,
        np.abs(bias).max() / max_output,
        bound / (0.99 * score_limit),
        1,
    )
    shift = min(30, int(np.ceil(np.log2(excess))))
    shift = align_product_shift(shift) if bits == 16 else shift
    # A shift truncates by half a unit on average. With 16 bits, every product is shifted.
    truncation_error = bool(shift) * (np.count_nonzero(weights, axis=1) if bits == 16 else 1) / 2
    bias = (
        np.rint(bias / 2**shift + truncation_error)
        .clip(-score_limit // 2, score_limit // 2)
        .astype(np.int64)
    )
    return Dense(bits, weights, gain, shift, bias), 1 / (unit * 2**shift)
