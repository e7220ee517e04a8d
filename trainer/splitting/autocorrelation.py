"""Whether rows are in time order, judged from the values alone."""

from dataclasses import dataclass

import numpy as np

from geotiny.trainer.training_set import TrainingSet

_MAX_ROW_COUNT = 20_000
_MAX_COLUMN_COUNT = 64
_MAX_LAG = 2_000
_MIN_STRATUM_ROW_COUNT = 8
_MIN_DISTINCT_VALUE_COUNT = 7  # fewer levels suggest an enumerated design, not a sensor
_MIN_STRONG_CORRELATION = 0.5  # in any column
_MIN_WEAK_CORRELATION = 0.3  # in a quarter of the columns
_MAX_OSCILLATION_TROUGH = -0.35
_MIN_CYCLE_COUNT = 8
_DECORRELATED_FRACTION = 0.3
_TREND_BLOCK_COUNT = 10


@dataclass(frozen=True)
class Autocorrelation:
    """How the rows of each class resemble their neighbours.

    Attributes
    ----------
    length : the lag, in rows, at which the resemblance ends; 0 if the rows are independent
    is_oscillating : whether the columns swing about their means, so that a row is only one phase
    """

    length: int = 0
    is_oscillating: bool = False


def measure_autocorrelation(data: TrainingSet) -> Autocorrelation:
    """Sorting by class or by a column is not time order, so those effects are removed first."""
    strata = np.unique(data.strata)
    row_sets = [np.flatnonzero(data.strata == s)[: _MAX_ROW_COUNT // len(strata)] for s in strata]
    row_sets = [rows for rows in row_sets if len(rows) >= _MIN_STRATUM_ROW_COUNT]
    numeric = np.setdiff1d(np.arange(data.X.shape[1]), data.categorical)
    columns = numeric[:: len(numeric) // _MAX_COLUMN_COUNT + 1]
    if not row_sets or not len(columns):
        return Autocorrelation()
    sizes = np.array([len(rows) for rows in row_sets])
    lag_count = int(np.clip(sizes.max() // 4, 4, _MAX_LAG))
    # The axes are stratum, lag and column.
    correlations = np.array(
        [_correlate(_compute_residuals(data, rows, columns), lag_count) for rows in row_sets]
    )
    # For independent rows this is chi-squared, with a degree of freedom for each stratum.
    excess = np.tensordot(sizes, correlations**2, 1) - len(sizes)
    magnitudes = np.sqrt(excess.clip(0) / sizes.sum())
    # A fast oscillation can be uncorrelated at one lag, but not at two adjacent lags.
    is_significant = excess[1:3].max(axis=0) > 14 + 6 * np.sqrt(len(sizes))
    strengths = magnitudes[1:3].max(axis=0) * is_significant
    is_strong = strengths >= _MIN_STRONG_CORRELATION
    if not is_strong.any() and np.quantile(strengths, 0.75) < _MIN_WEAK_CORRELATION:
        return Autocorrelation()
    profile = magnitudes[1:, is_significant].mean(axis=1)
    is_decorrelated = np.append(profile < _DECORRELATED_FRACTION * profile[:2].max(), True)
    # A random walk also turns negative, but only at lags comparable to its length.
    is_short_lag = np.arange(lag_count) * 2 * _MIN_CYCLE_COUNT <= sizes[:, None]
    troughs = (correlations * is_short_lag[:, :, None]).min(axis=1)
    is_oscillating = (sizes @ troughs / sizes.sum() < _MAX_OSCILLATION_TROUGH) & is_strong
    return Autocorrelation(1 + int(is_decorrelated.argmax()), bool(is_oscillating.mean() >= 0.5))


def _correlate(residuals: np.ndarray, lag_count: int) -> np.ndarray:
    """The autocorrelation of each column at the lags 0..lag_count - 1."""
    spectrum = np.fft.rfft(residuals, 2 * max(len(residuals), lag_count), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[:lag_count]
    return covariances / (covariances[0] + 1e-6)


def _compute_residuals(data: TrainingSet, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The centred ranks of the sensor-like columns, less any trend from sorting; 0 elsewhere."""
    ranks = np.zeros((len(rows), len(columns)))
    is_sorted = not data.classes and _is_sorted(data.y[rows].reshape(len(rows), -1)[:, 0])
    for rank, values in zip(ranks.T, data.X[np.ix_(rows, columns)].T, strict=True):
        is_finite = np.isfinite(values)
        values = values[is_finite].astype(np.float64)
        levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(levels) < _MIN_DISTINCT_VALUE_COUNT:
            continue
        is_sorted |= _is_sorted(values)
        if not _is_sorted(values) and not _is_sweep(values):
            rank[is_finite] = (np.cumsum(counts) - counts / 2)[codes] - len(values) / 2
    if is_sorted:
        for block in np.array_split(ranks, min(_TREND_BLOCK_COUNT, len(ranks) // 4)):
            block -= block.mean(axis=0)
    return ranks


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _is_sweep(values: np.ndarray) -> bool:
    """Whether the values step through a grid, as an input of a calibration does."""
    steps = np.diff(values)
    steps = steps[steps != 0]
    return bool(np.isclose(steps, np.median(steps), rtol=1e-2).mean() > 0.8)
