"""The range of each numeric column in the training data."""

import numpy as np

from geotiny.model.summary import ColumnRange
from geotiny.trainer.estimators.sampling import sample_stratified_indices
from geotiny.trainer.estimators.scaling import is_shared_range
from geotiny.trainer.training_set import TrainingSet

_MAX_CELL_COUNT = 4_000_000
_MIN_ROW_COUNT = 2_000
_MIN_GLITCH_DISTANCE = 3  # from the next value, in ranges of the other values
_TAIL_RANK = 3


def fit_column_ranges(data: TrainingSet, *, extrapolate: bool = False) -> tuple[ColumnRange, ...]:
    """Return the range of each numeric column that has finite values, without a lone glitch.

    Columns on a shared scale, such as pixels, get their pooled range. With `extrapolate`, each end
    is extended by the spread of its most extreme values, so that a heavy tail gets a wide margin.
    """
    row_count = max(_MIN_ROW_COUNT, _MAX_CELL_COUNT // data.X.shape[1])
    sample = data.X[sample_stratified_indices(data.strata, row_count, data.seed)]
    with np.errstate(over="ignore"):
        by_column = np.array(sample.T, np.float32, order="C")
    by_column.sort()
    bounds = {}
    for column in np.setdiff1d(np.arange(len(by_column)), data.categorical).tolist():
        if len(values := by_column[column][np.isfinite(by_column[column])]):
            bounds[column] = _find_bounds(values.astype(np.float64))
    if not bounds:
        return ()
    low, high, low_margin, high_margin = np.array(list(bounds.values())).T
    if is_shared_range(low, high):
        low[:], high[:] = low.min(), high.max()
    elif extrapolate:
        low, high = low - low_margin, high + high_margin
    return tuple(map(ColumnRange, bounds, low.tolist(), high.tolist()))


def _find_bounds(values: np.ndarray) -> tuple[float, float, float, float]:
    """Return the minimum and maximum of sorted `values`, then the spread of each tail."""
    if len(values) > 2 * _TAIL_RANK and values[-2] > values[1]:
        max_gap = _MIN_GLITCH_DISTANCE * (values[-2] - values[1])
        start, stop = values[1] - values[0] > max_gap, values[-1] - values[-2] > max_gap
        values = values[int(start) : len(values) - int(stop)]
    rank = min(_TAIL_RANK, len(values) - 1)
    return values[0], values[-1], values[rank] - values[0], values[-1] - values[-1 - rank]
