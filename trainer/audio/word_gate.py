"""Which sounds resemble the training words enough to be reported on a stream."""

import numpy as np

from geotiny.model.stages.audio import MAX_DURATION, Audio, WordGate

_CODES_PER_DEVIATION = 16
_DISTANCE_QUANTILE = 0.96  # of the least typical class
_DURATION_QUANTILE, _DURATION_TOLERANCE = 0.005, 1.3


def fit_word_gate(
    stage: Audio, X: np.ndarray, is_reported: np.ndarray, strata: np.ndarray
) -> WordGate | None:
    """`X` is augmented rows. A class that streams seldom report, such as silence, is left out."""
    assert stage.words is not None
    reported_fractions = np.bincount(strata, is_reported) / np.bincount(strata).clip(1)
    is_word = is_reported & (reported_fractions[strata] > 0.5)
    if not is_word.any():
        return None
    X, strata = X[is_word], strata[is_word]
    centre = np.rint(X.mean(axis=0)).astype(int)
    gain = np.rint(128 * _CODES_PER_DEVIATION / X.std(axis=0).clip(1)).clip(0, 255).astype(int)
    gain[-1] = 0  # a word may have any level
    distances = np.square(np.minimum(np.abs(X - centre) * gain // 128, 255)).sum(axis=1)
    max_distance = max(
        np.quantile(distances[strata == stratum], _DISTANCE_QUANTILE)
        for stratum in np.unique(strata)
    )
    quantiles = _DURATION_QUANTILE, 1 - _DURATION_QUANTILE
    codes = np.quantile(X[:, -1 - stage.words.segment_count], quantiles)
    shortest, longest = 2 ** (codes // 128 - 5) * (128 + codes % 128) - 8  # the feature's inverse
    max_duration = min(int(longest * _DURATION_TOLERANCE), MAX_DURATION)
    min_duration = int(shortest / _DURATION_TOLERANCE)
    return WordGate(min_duration, max_duration, centre, gain, int(max_distance))
