"""Tails of a column that predict the target, and that clipping would therefore lose."""

import numpy as np

_MAX_VON_NEUMANN_RATIO = 0.5
_MIN_Z_SCORE = 1.5  # two classes of three rows each reach this


def find_informative_extent(deviations: np.ndarray, y: np.ndarray, tail_start: float) -> float:
    """Return the magnitude up to which `deviations` beyond `tail_start` predict `y`, or 0.

    `y` holds class indices, or a matrix of labels or numeric targets. The most extreme value of a
    tail is excluded, because it may be a glitch.
    """
    extent = 0.0
    for values in deviations, -deviations:
        rows = np.flatnonzero((values > tail_start) & np.isfinite(values))
        # Shuffling breaks ties, which the order of the rows could otherwise sort by class.
        rows = np.random.default_rng(0).permutation(rows)
        rows = rows[np.argsort(values[rows], kind="stable")]
        if len(rows) > 2 and _is_autocorrelated(y[rows]):
            extent = max(extent, float(values[rows[-2]]))
    return extent


def _is_autocorrelated(y: np.ndarray) -> bool:
    """Return whether consecutive targets are more similar than chance, by von Neumann's ratio."""
    targets = (y[:, None] == np.unique(y) if y.ndim == 1 else y).astype(np.float64)
    total = np.square(targets - targets.mean(axis=0)).sum()
    if not total:
        return False
    ratio = np.square(np.diff(targets, axis=0)).sum() / (2 * total)
    return bool(ratio <= _MAX_VON_NEUMANN_RATIO and (1 - ratio) * np.sqrt(len(y)) >= _MIN_Z_SCORE)


def compand(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """The runtime's compander: linear up to ``2 * knee``, then `knee` units per octave."""
    octaves = np.maximum(np.frexp(values / knee)[1] - 1, 0)
    return np.sign(values) * octaves * knee + np.ldexp(values, -octaves)
