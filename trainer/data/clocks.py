"""Finds a table's clock column and its unit."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geotiny.trainer.data.column_names import (
    TIME_HINT,
    TIME_NAME,
    matches_name,
    parse_ticks_per_second,
    split_words,
)
from geotiny.trainer.data.sampling import SECONDS_PER_DAY, estimate_interval
from geotiny.trainer.data.values import is_date_column, parse_numbers

_HEAD_ROW_COUNT = 256
_SEARCHED_COLUMN_COUNT = 16
# Without a date or seconds, 10:15 could be minutes and seconds.
_TIME_OF_DAY = r"(?:^\s*(\d\d?):(\d\d):|\d[ T_,]+(\d\d?):(\d\d):?)(\d\d)?(?:[.,:](\d+))?"


@dataclass(frozen=True)
class Clock:
    """`ticks_per_second` is None if neither the name nor the values give the unit."""

    name: str
    ticks_per_second: float | None
    is_text: bool = False

    def parse_ticks(self, column: pl.Series) -> np.ndarray:
        """Return float64 times. Dates give seconds from the first row's midnight."""
        if not self.is_text:
            return parse_numbers(column)[0].to_numpy()
        fields = column.cast(pl.String).str.extract_groups(_TIME_OF_DAY).struct.unnest()
        seconds = (
            fields.select(
                pl.coalesce("1", "3").cast(pl.Float64, strict=False) * 3600
                + pl.coalesce("2", "4").cast(pl.Float64, strict=False) * 60
                + pl.format("{}.{}", pl.col("5").fill_null("0"), pl.col("6").fill_null("0")).cast(
                    pl.Float64, strict=False
                )
            )
            .to_series()
            .to_numpy(writable=True)
        )
        is_valid = np.isfinite(seconds)
        seconds[is_valid] = np.unwrap(seconds[is_valid], period=SECONDS_PER_DAY)
        return seconds


def find_epoch_unit(values: np.ndarray) -> float | None:
    """Return the ticks a second if all `values` are Unix times from 2001 to 2049."""
    low, high = values.min(), values.max()
    return next((k for k in (1.0, 1e3, 1e6, 1e9) if 1e9 * k < low <= high < 2.5e9 * k), None)


def find_clock(frame: pl.DataFrame) -> Clock | None:
    """Prefer a clock that is regular and has a known unit."""
    names = frame.columns
    if len(names) > 2 * _SEARCHED_COLUMN_COUNT:
        names = names[:_SEARCHED_COLUMN_COUNT] + names[-_SEARCHED_COLUMN_COUNT:]
    candidates = []
    for name in names:
        column = frame[name]
        head = (column.drop_nulls() if column.has_nulls() else column).head(_HEAD_ROW_COUNT)
        if clock := _identify_clock(head):
            is_regular = estimate_interval(clock.parse_ticks(head)) is not None
            candidates.append(((is_regular, clock.ticks_per_second is not None), clock))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _identify_clock(head: pl.Series) -> Clock | None:
    name = head.name
    values = head.cast(pl.Float64, strict=False).to_numpy()
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Clock(name, 1.0, is_text=True) if is_date_column(head) else None
    if np.mean(values[1:] >= values[:-1]) < 0.75 or values.min() == values.max():
        return None
    epoch_unit = find_epoch_unit(values)
    if epoch_unit and matches_name(TIME_NAME, name):
        return Clock(name, epoch_unit)
    words, interval = split_words(name), estimate_interval(values)
    is_time_name = matches_name(TIME_NAME, name) or matches_name(TIME_HINT, name)
    unit = epoch_unit or parse_ticks_per_second(name)
    # Edge Impulse's CSV format defines a bare "timestamp" as milliseconds.
    if unit is None and words == "timestamp" and interval and 1 < interval <= 1000:
        unit = 1e3
    # `speed (m/s)` ends in a time unit, and is not a clock.
    if is_time_name or (interval and (name == "t" or (unit and "/" not in name))):
        return Clock(name, unit)
    return None
