"""What the readings say about the labels: whether they are a quantity, and which are one class."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from geotiny import limits
from geotiny.trainer.data.order_columns import classify_order_name, classify_order_values
from geotiny.trainer.data.table import Table
from geotiny.trainer.data.values import find_run_starts, parse_numbers

MAX_FEW_CLASS_COUNT = 20
_MAX_FRACTIONAL_CLASS_COUNT = 10
_MAX_UNSUPPORTED_CLASS_COUNT = 50
_MAX_ROW_COUNT = 20_000
_MAX_COLUMN_COUNT = 64
# A rarer spelling is a typing error: too few rows to show a class, or to train one.
_MIN_SPELLING_ROW_COUNT = 5


def is_quantity(table: Table, label_name: str, feature_names: Sequence[str]) -> bool:
    """Whether a numeric label column holds a quantity, and not class codes."""
    row_indices = np.arange(0, table.frame.height, table.frame.height // _MAX_ROW_COUNT | 1)
    values = parse_numbers(table.frame[label_name].gather(row_indices))[0].to_numpy()
    row_indices, values = row_indices[np.isfinite(values)], values[np.isfinite(values)]
    distinct = np.unique(values)
    distinct_count, row_count = len(distinct), len(row_indices)
    if (distinct % 1 != 0).any():
        return distinct_count > max(2, min(_MAX_FRACTIONAL_CLASS_COUNT, row_count / 4))
    if distinct_count <= MAX_FEW_CLASS_COUNT:
        is_enumeration = distinct_count < 2 or np.ptp(distinct) < distinct_count
        return not is_enumeration and distinct_count > max(5, 0.75 * row_count)
    if distinct_count > min(limits.MAX_CLASS_COUNT, row_count / 3):
        return True
    # Rows of adjacent quantities are alike. Rows of adjacent codes are no more alike than others.
    readings = _sample_readings(table, feature_names, row_indices)
    codes = np.searchsorted(distinct, values)
    counts = np.bincount(codes)
    means = _compute_means(readings, codes)
    noise = np.mean((readings - means[codes]) ** 2, axis=0) * row_count / (row_count - len(counts))
    weights = 1 / (1 / counts[1:] + 1 / counts[:-1])
    adjacent = (weights @ np.diff(means, axis=0) ** 2 - noise * len(weights)) / (2 * weights.sum())
    between = (counts @ means**2 - noise * len(weights)) / row_count
    is_informative = between > 4 * noise * np.sqrt(2 * len(weights)) / row_count
    if not is_informative.any():
        return distinct_count > _MAX_UNSUPPORTED_CLASS_COUNT
    return bool(adjacent[is_informative].sum() < 0.4 * between[is_informative].sum())


def merge_equal_spellings(
    keys: Sequence[object], codes: np.ndarray, table: Table, feature_names: Sequence[str]
) -> np.ndarray:
    """Map each spelling's index to the index of the spelling whose class it belongs to.

    Spellings with equal `keys` merge into the most frequent, unless their rows differ.
    """
    targets = np.arange(len(keys))
    by_key = defaultdict(list)
    for index, key in enumerate(keys):
        by_key[key].append(index)
    if len(by_key) == len(keys):
        return targets
    counts = np.bincount(codes[codes >= 0], minlength=len(keys))
    row_indices = np.flatnonzero(codes >= 0)[:: len(codes) // _MAX_ROW_COUNT | 1]
    readings = _sample_readings(table, feature_names, row_indices)
    # Classes of vibration differ in spread, and not in mean.
    readings = np.hstack([readings, _standardise(np.abs(readings))])
    sample_codes = codes[row_indices]
    for indices in by_key.values():
        kept: list[int] = []
        for index in sorted(indices, key=lambda index: (-counts[index], -index)):
            same = (k for k in kept if not _are_distinct(readings, sample_codes, index, k, indices))
            targets[index] = next(same, index)
            if targets[index] == index:
                kept.append(index)
    return targets


def _are_distinct(
    readings: np.ndarray, codes: np.ndarray, first: int, second: int, related: Sequence[int]
) -> bool:
    """Whether the rows of two spellings differ by as much as those of two classes do."""
    rows = [readings[codes == first], readings[codes == second]]
    if min(map(len, rows)) < _MIN_SPELLING_ROW_COUNT or not readings.shape[1]:
        return False
    difference = np.abs(rows[0].mean(axis=0) - rows[1].mean(axis=0))
    variance = sum(r.var(axis=0) * len(r) for r in rows) / (sum(map(len, rows)) - 2)
    standard_error = np.sqrt(variance * sum(1 / len(r) for r in rows))
    is_significant = difference > np.maximum(4 * standard_error, 0.5 * np.sqrt(variance)) + 1e-9
    if not is_significant.any():
        return False
    if (is_significant & (difference > np.sqrt(variance))).any():
        return True
    # Two sessions of one class differ a little too.
    other_means = [readings[codes == c].mean(axis=0) for c in np.setdiff1d(codes, related)]
    distances = [np.linalg.norm(mean - rows[1].mean(axis=0)) for mean in other_means]
    return bool(np.linalg.norm(difference) > 0.25 * min(distances, default=0))


def _sample_readings(table: Table, names: Sequence[str], row_indices: np.ndarray) -> np.ndarray:
    """Return standardised numeric columns, without those that follow the order of the rows."""
    columns = []
    for name in names[:: len(names) // _MAX_COLUMN_COUNT + 1]:
        numbers = parse_numbers(table.frame[name])[0]
        if classify_order_name(name) or classify_order_values(numbers, is_first=False):
            continue
        values = numbers.gather(row_indices).to_numpy()
        is_valid = np.abs(values) < 1e38
        if is_valid.any() and len(find_run_starts(values)) * 4 > len(values):
            columns.append(np.where(is_valid, values, np.median(values[is_valid])))
    return _standardise(np.array(columns).reshape(len(columns), len(row_indices)).T)


def _standardise(matrix: np.ndarray) -> np.ndarray:
    return (matrix - matrix.mean(axis=0)) / (matrix.std(axis=0) + 1e-300)


def _compute_means(readings: np.ndarray, codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    sums = np.zeros((len(counts), readings.shape[1]))
    np.add.at(sums, codes, readings)
    return sums / counts[:, None]
