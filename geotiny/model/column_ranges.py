"""Comparison of new data with the range of each column in the training data."""

from collections.abc import Sequence

import numpy as np

from geotiny.model.schema import Column
from geotiny.model.summary import ColumnRange

# A column is out of range if many rows exceed the first distance, or any row the second. Both are
# in half ranges from the centre.
_FREQUENT_DISTANCE, _ISOLATED_DISTANCE = 2, 10
_MAX_OUTSIDE_FRACTION = 0.05
_MAX_NAMED_COLUMN_COUNT = 8


def compute_half_range(low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """Return half of each range. As in scaling, a constant's is its magnitude, or at least 1."""
    return np.where(high > low, (high - low) / 2, np.maximum(np.abs(low), 1))


def format_range_warnings(
    X: np.ndarray, columns: Sequence[Column], ranges: Sequence[ColumnRange]
) -> list[str]:
    """Return a warning that names the columns of `X` that are far outside `ranges`, if any are."""
    if not len(X):
        return []
    minima, maxima, items = np.fmin.reduce(X), np.fmax.reduce(X), []
    for expected in ranges:
        index, centre = expected.column, (expected.low + expected.high) / 2
        half_range = float(compute_half_range(expected.low, expected.high))
        minimum, maximum = float(minima[index]), float(maxima[index])
        distance = max(centre - minimum, maximum - centre) / half_range
        if not distance > _FREQUENT_DISTANCE:  # NaN if the whole column is missing
            continue
        deviations = np.abs(X[:, index].astype(np.float64) - centre)
        count = np.count_nonzero(deviations > _FREQUENT_DISTANCE * half_range)
        if count > _MAX_OUTSIDE_FRACTION * len(X) or distance > _ISOLATED_DISTANCE:
            items.append(
                f"{columns[index].name!r} in {count:,} of {len(X):,} rows ({minimum:.4g} to "
                f"{maximum:.4g}; trained on {expected.low:.4g} to {expected.high:.4g})"
            )
    if not items:
        return []
    omitted_count = len(items) - _MAX_NAMED_COLUMN_COUNT
    remainder = f" and {omitted_count:,} more columns" if omitted_count > 0 else ""
    named = ", ".join(items[:_MAX_NAMED_COLUMN_COUNT])
    return [f"Values are far outside the training range: {named}{remainder}. Check the units."]
