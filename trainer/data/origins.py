"""Columns that identify where rows came from, such as a person, a batch or a file name.

The evidence is that each value fills one stretch of rows. A table that is sorted by a feature has
that too, so the values must also be arbitrary codes, and unrelated to the label as a measurement.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from geotiny.trainer.data.column_names import (
    ORIGIN_HINT,
    ORIGIN_NAME,
    QUANTITY_HINT,
    matches_name,
)
from geotiny.trainer.data.values import find_run_starts, sample_column

_MIN_ROWS_PER_ORIGIN = 4
# Shorter runs that cross the classes are the cells of a contingency table.
_MIN_CROSSED_RUN_LENGTH = 15
_MIN_RECORDING_LENGTH = 50
# With shuffled labels the evidence is weak, and more values than this are a category.
_MAX_SHUFFLED_ORIGIN_COUNT = 30
_HEAD_ROW_COUNT = 64
_FILE_NAME = r"(?i)\w\.(wav|csv|txt|log|json|bin|dat|mat|npy|png|jpe?g|bmp|mp3|mp4|flac)\s*$"


@dataclass(frozen=True)
class OriginContext:
    """`class_codes` is None without classes, and `targets` is None without regression.

    `has_measurements` tells whether other columns are continuous. In a table of discrete factors,
    every column may be sorted.
    """

    class_codes: np.ndarray | None
    targets: np.ndarray | None
    has_measurements: Callable[[], bool]


def is_origin_column(column: pl.Series, context: OriginContext) -> bool:
    name, is_text = column.name, column.dtype == pl.String
    is_named = matches_name(ORIGIN_NAME, name) or (
        is_text and sample_column(column).str.contains(_FILE_NAME).all(ignore_nulls=False) is True
    )
    if not is_named:
        head = column.head(_HEAD_ROW_COUNT).to_numpy()
        if np.count_nonzero(head[1:] != head[:-1]) * 2 > len(head):
            return False
    if column.has_nulls() or not (is_text or (sample_column(column) % 1 == 0).all()):
        return False
    if is_named:
        return column.n_unique() * 2 <= len(column)
    run_numbers = column.rle_id().to_numpy()
    if (int(run_numbers[-1]) + 1) * _MIN_ROWS_PER_ORIGIN > len(column):
        return False
    if matches_name(ORIGIN_HINT, name):
        return True
    if matches_name(QUANTITY_HINT, name) or name == "T":
        return False
    starts = find_run_starts(run_numbers)
    values, run_codes = np.unique(column.gather(starts).to_numpy(), return_inverse=True)
    if len(values) < 2 or not (
        is_text
        or _are_arbitrary_codes(values, run_codes)
        or _follows_recordings(values, starts, context.class_codes)
    ):
        return False
    codes = run_codes[run_numbers]
    if context.class_codes is not None:
        is_origin = _is_origin_of_classes(codes, len(starts), context.class_codes, values)
    else:
        is_origin = (
            len(starts) == len(values) > 2
            and not _has_rare_values(codes)
            and (context.targets is None or _is_unrelated(codes, context.targets))
        )
    return is_origin and context.has_measurements()


def can_hold_out(groups: np.ndarray, class_codes: np.ndarray | None) -> bool:
    """Whether holding out a group leaves training rows for nearly every class."""
    if groups.max() < 1:
        return False
    if class_codes is None:
        return True
    counts = _count_pairs(groups, class_codes)
    is_spread = np.count_nonzero(counts, axis=0) > 1
    return bool(counts[:, is_spread].sum() >= 0.9 * len(groups))


def _are_arbitrary_codes(values: np.ndarray, run_codes: np.ndarray) -> bool:
    """Whether integers number things from 0, 1 or 101, or come in no order and never recur."""
    if len(values) == 24 and values[0] == 0 and values[-1] == 23:
        return False  # the hours of one day
    is_dense = np.ptp(values) < 1.5 * len(values)
    if is_dense and (values[0] in (0, 1) or (values[0] % 100 == 1 and values[0] < 1000)):
        return True
    steps = np.diff(run_codes)
    is_unordered = min(np.mean(steps > 0), np.mean(steps < 0)) >= 0.2
    is_round = bool(np.gcd.reduce(values.clip(-(2**62), 2**62).astype(np.int64)) > 1)
    return len(values) == len(run_codes) >= 3 and bool(is_unordered) and not is_round


def _follows_recordings(
    values: np.ndarray, starts: np.ndarray, class_codes: np.ndarray | None
) -> bool:
    """Whether long runs in a time series are numbered, from any start and with any gaps.

    A slowly rising reading changes by one step at a time, and not just when the label does.
    """
    if (
        class_codes is None
        or not 4 <= len(values) == len(starts) <= len(class_codes) / _MIN_RECORDING_LENGTH
    ):
        return False
    label_starts = find_run_starts(class_codes)
    if (
        not 2 * (class_codes.max() + 1)
        <= len(label_starts)
        <= len(class_codes) / _MIN_RECORDING_LENGTH
    ):
        return False
    return bool(np.isin(label_starts, starts).all() or len(np.unique(np.diff(values))) > 2)


def _has_rare_values(codes: np.ndarray) -> bool:
    """A measured integer has thin tails or a dominant value. Origins have comparable sizes."""
    counts = np.bincount(codes)
    return bool(counts.min() < _MIN_ROWS_PER_ORIGIN or counts.min() * 20 < counts.max())


def _count_pairs(codes: np.ndarray, class_codes: np.ndarray) -> np.ndarray:
    """Return the contingency table, of shape (codes, classes)."""
    shape = (int(codes.max()) + 1, int(class_codes.max()) + 1)
    pairs = codes.astype(np.int64) * shape[1] + class_codes
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def _is_origin_of_classes(
    codes: np.ndarray, run_count: int, class_codes: np.ndarray, values: np.ndarray
) -> bool:
    counts = _count_pairs(codes, class_codes)
    counts = counts[:, counts.any(axis=0)]
    origin_count, class_count = counts.shape
    pair_count = np.count_nonzero(counts)
    if pair_count == origin_count:
        # Each origin has one class. Several origins for each class tell it from a label's copy.
        return run_count == origin_count >= 3 * class_count
    if len(codes) < _MIN_CROSSED_RUN_LENGTH * run_count or _has_rare_values(codes):
        return False
    # Each origin fills one run, or one run in each class of a table that is sorted by class.
    if run_count > origin_count and len(find_run_starts(codes, class_codes)) > pair_count:
        return False
    shares = counts.sum(axis=0) / len(codes)
    expected = np.outer(counts.sum(axis=1), shares)
    is_present = counts > 0
    deviance = 2 * np.sum(counts[is_present] * np.log(counts[is_present] / expected[is_present]))
    change_rate = np.count_nonzero(np.diff(class_codes)) / len(codes)
    is_time_ordered = change_rate < 0.25 * (1 - np.sum(shares**2))
    if origin_count == 2:
        if run_count > 2 or not is_time_ordered or values.tolist() != [1, 2]:
            return False
    elif not is_time_ordered:
        is_independent = deviance < 2.5 * (origin_count - 1) * (class_count - 1)
        return bool(is_independent and origin_count <= _MAX_SHUFFLED_ORIGIN_COUNT)
    # Origins record the same classes, so knowing the origin says little about the class.
    entropy = -np.sum(shares * np.log(shares))
    return bool(deviance / (2 * len(codes)) < 0.25 * entropy and is_present.mean() > 0.8)


def _is_unrelated(codes: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the targets' means are equal across codes, by an analysis of variance."""
    counts = np.bincount(codes)
    for target in targets.reshape(len(codes), -1).T:
        centred = target - target.mean()
        between = np.sum(np.bincount(codes, centred) ** 2 / counts)
        within = np.sum(centred**2) - between
        if between * (len(codes) - len(counts)) > 3 * within * (len(counts) - 1):
            return False
    return True
