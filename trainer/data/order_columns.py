"""Columns that only encode the order of the rows: clocks, counters and packet numbers.

Such a column predicts the label of a recorded file, and nothing on the device. A trend alone is
not evidence, because a real sensor can show one. A constant step is.
"""

import numpy as np
import polars as pl

from geotiny.trainer.data.clocks import find_epoch_unit
from geotiny.trainer.data.column_names import (
    INDEX_HINT,
    INDEX_NAME,
    QUANTITY_HINT,
    TIME_HINT,
    TIME_NAME,
    matches_name,
    parse_ticks_per_second,
    split_words,
)
from geotiny.trainer.data.sampling import estimate_interval

TIMESTAMP, INDEX = "a timestamp", "an index"
# Found from the values alone.
RAMP = "a clock or counter, because it rises in constant steps"
_HEAD_ROW_COUNT = 4096
_MIN_RAMP_LENGTH = 10
_MIN_RAMP_VALUE_COUNT = 6
_MIN_PERMUTATION_LENGTH = 20
# A shorter cycle, such as a weekday or a factor of an experiment, is a feature.
_MIN_COUNTER_PERIOD = 100


def classify_order_name(name: str) -> str | None:
    """Return TIMESTAMP or INDEX if the name alone decides."""
    if matches_name(TIME_NAME, name):
        return TIMESTAMP
    return INDEX if matches_name(INDEX_NAME, name) else None


def classify_order_values(
    numbers: pl.Series, is_first: bool, segment_codes: np.ndarray | None = None
) -> str | None:
    """Return TIMESTAMP, INDEX or RAMP, or None for a feature.

    `segment_codes` changes at each new file and label, where a clock may restart.
    """
    values = numbers.head(_HEAD_ROW_COUNT).to_numpy()
    is_valid = np.abs(values) < 1e19
    values = values[is_valid]
    if len(values) < 4:
        return None
    name, steps = numbers.name, np.diff(values)
    rise_share, fall_share = (int(np.count_nonzero(s > 0)) / len(steps) for s in (steps, -steps))
    is_integer = bool((values == values.round()).all())
    codes = None if segment_codes is None else segment_codes[: len(is_valid)][is_valid]
    is_hour = values.min() >= 0 and 23 <= values.max() <= 24 and steps.min() <= -20
    if matches_name(TIME_HINT, name) and not is_hour:
        # A spreadsheet counts days from 1900, and some loggers write 20240131.
        is_date = split_words(name).endswith("date") and values.min() > 10_000
        is_increasing = fall_share <= 0.15 and rise_share > max(3 * fall_share, 2 / len(steps))
        # A reading such as a shaft's torque `Ts` may rise through each pass of a sweep.
        if is_increasing and _is_cyclic(values, steps, codes, np.inf):
            is_increasing = fall_share < 0.02 or estimate_interval(values) is not None
        if is_increasing or is_date or find_epoch_unit(values):
            return TIMESTAMP
    if is_integer and matches_name(INDEX_HINT, name) and not is_hour:
        is_dense = split_words(name).endswith("id") or np.ptp(values) < 2 * len(values)
        if rise_share >= 0.8 or (is_dense and _are_distinct(values)):
            return INDEX
    if len(values) < _MIN_RAMP_LENGTH or is_hour:
        return None
    if fall_share <= 0.05 < rise_share and find_epoch_unit(values):
        return TIMESTAMP
    if max(rise_share, fall_share * is_integer) < 0.8:
        is_shuffled_counter = is_integer and _is_permutation(numbers, values)
        return RAMP if is_shuffled_counter and not matches_name(QUANTITY_HINT, name) else None
    is_quantity = matches_name(QUANTITY_HINT, name) or (name == "T" and values[0] != 0)
    if is_quantity and not (parse_ticks_per_second(name) and "/" not in name):
        return None
    steps = steps if rise_share >= 0.8 else -steps
    if len(np.unique(values)) < _MIN_RAMP_VALUE_COUNT or _is_cyclic(
        values, steps, codes, _MIN_COUNTER_PERIOD
    ):
        return None
    step = np.median(steps)
    deviations = np.abs(steps[steps >= 0] - step) / step
    # Jitter is tolerated in a column that looks like a clock in another way too.
    if is_integer or is_first or 0 <= values[0] <= 1.01 * step:
        return RAMP if np.mean(deviations <= 0.501) >= 0.8 else None
    return RAMP if np.mean(deviations <= 0.1) >= 0.9 else None


def _are_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values) >= _MIN_PERMUTATION_LENGTH


def _is_permutation(numbers: pl.Series, head: np.ndarray) -> bool:
    """Whether the column holds each integer of a range once."""
    if not _are_distinct(head[:256]):
        return False
    values = numbers.to_numpy()
    return bool(np.ptp(values) == len(values) - 1) and numbers.n_unique() == len(values)


def _is_cyclic(
    values: np.ndarray, steps: np.ndarray, codes: np.ndarray | None, max_period: float
) -> bool:
    """Whether the column restarts within `max_period` values, and not at a new file or label."""
    is_restart = steps < 0
    if not is_restart.any() or len(np.unique(values)) >= max_period:
        return False
    if values.min() == 0 and values.max() in (15, 31, 63):
        return False  # a sequence number of a few bits
    return codes is None or bool((is_restart & (np.diff(codes) == 0)).any())
