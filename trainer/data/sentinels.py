"""Fill values, such as -9999, that loggers write in place of a missing reading."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from geotiny.model import Column
from geotiny.trainer.data.messages import quote_text

# No sensor reads these, so they are fill values even if one class has them all.
_CERTAIN_FILL = re.compile(r"-9{3,}(\.\d*)?|-?\d(\.\d+)?e\+3\d")
MIN_CERTAIN_FILL_MAGNITUDE = 999
# These may also be a saturated reading that identifies a class.
_USUAL_FILL = re.compile(r"-?9{2,}(\.9*)?|-(1|127|128|200|1000|32767|32768)|32767|65535")
_INTEGER_LIMITS = (-(2**31), 2**31 - 1, 2**32 - 1)
# The distance from the other values, in multiples of their range.
_MIN_DISTANCE, _MIN_UNUSUAL_DISTANCE = 3, 50
_MIN_OTHER_VALUE_COUNT = 5
_MAX_CLASS_SHIFT = 0.3


def find_sentinel(
    numbers: pl.Series, class_codes: np.ndarray | None = None, *, is_certain_only: bool = False
) -> float | None:
    """Return an extreme value that repeats far outside the others and carries no class."""
    for extreme in numbers.min(), numbers.max():
        if not isinstance(extreme, float) or extreme == 0 or not np.isfinite(extreme):
            continue
        text = f"{extreme:.7g}"
        is_certain = _CERTAIN_FILL.fullmatch(text) is not None
        is_usual = is_certain or _USUAL_FILL.fullmatch(text) or extreme in _INTEGER_LIMITS
        is_possible = is_usual or (class_codes is not None and extreme.is_integer())
        if not (is_certain if is_certain_only else is_possible):
            continue
        values = numbers.to_numpy()
        is_fill = values == extreme
        min_count = 2 if is_certain else 3 if is_usual else max(5, len(values) // 50)
        if np.count_nonzero(is_fill) < min_count:
            continue
        others = values[~is_fill & np.isfinite(values)]
        if not len(others):
            continue
        low, high = others.min(), others.max()
        distance = max(low - extreme, extreme - high)
        # Beside readings that are never negative, -999 is a fill value at any distance.
        if is_certain and (low >= 0 > extreme or distance > _MIN_DISTANCE * (high - low)):
            return extreme
        if (
            distance > (_MIN_DISTANCE if is_usual else _MIN_UNUSUAL_DISTANCE) * (high - low)
            and len(np.unique(others[:4096])) >= _MIN_OTHER_VALUE_COUNT
            and not _carries_class(is_fill, class_codes)
        ):
            return extreme
    return None


def replace_sentinel(numbers: pl.Series, sentinel: float) -> pl.Series:
    """Compare as float32, as the device does."""
    is_fill = numbers.cast(pl.Float32) == pl.Series([sentinel]).cast(pl.Float32)
    return numbers.set(is_fill.fill_null(False), None)


def describe_sentinels(sentinels: dict[int, float], columns: Sequence[Column]) -> list[str]:
    if not sentinels:
        return []
    items = [f"{value:.10g} in {quote_text(columns[i].name)}" for i, value in sentinels.items()]
    remainder = f" and {len(items) - 8:,} more" if len(items) > 8 else ""
    return [f"Read the fill value {', '.join(items[:8])}{remainder} as missing."]


def _carries_class(is_fill: np.ndarray, class_codes: np.ndarray | None) -> bool:
    """Whether the classes of the rows with the value differ from the other rows' beyond chance."""
    if class_codes is None:
        return False
    class_count, fill_count = int(class_codes.max()) + 1, np.count_nonzero(is_fill)
    actual = np.bincount(class_codes[is_fill], minlength=class_count) / fill_count
    expected = np.bincount(class_codes[~is_fill], minlength=class_count) / np.sum(~is_fill)
    standard_errors = np.sqrt((expected * (1 - expected) + 1e-3) / fill_count)
    excess = actual - expected
    return bool(((excess > _MAX_CLASS_SHIFT) & (excess > 2.5 * standard_errors)).any())
