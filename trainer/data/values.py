"""Conversion of a whole column to numbers or to category codes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geotiny.trainer.data.cells import (
    DATE_OR_TIME_PATTERN,
    MISSING_NUMBERS,
    MISSING_WORDS,
    casefold_text,
    normalise_text,
)
from geotiny.trainer.data.part import convert_to_text

_NUMBER_WITH_UNIT = re.compile(r"([^\w\s]{0,2}) ?[-+]?\d+(?:[\s'.,]\d+){0,6}\s?([^\d\s]{0,6})")
_MAX_MIXED_CATEGORY_COUNT = 12
_SAMPLE_ROW_COUNT = 2048
_BLOCK_ROW_COUNT = 8192


@dataclass(frozen=True)
class Categories:
    """`codes` holds each row's index into the sorted `names`, or -1 for a missing value."""

    names: tuple[str, ...]
    codes: np.ndarray


def sample_column(column: pl.Series, row_count: int = _SAMPLE_ROW_COUNT) -> pl.Series:
    """Return evenly spaced rows. The odd step avoids most periodic patterns."""
    step = len(column) // row_count | 1
    return column.gather(np.arange(0, len(column), step, dtype=np.uint32)) if step > 1 else column


def parse_numbers(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the numbers (null where there is none), and the indices of the cells with words."""
    if column.dtype != pl.String:
        return column, pl.Series(dtype=pl.UInt32)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return numbers, pl.Series(dtype=pl.UInt32)
    text = column.str.strip_chars().str.replace("\u2212", "-", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    is_word = numbers.is_null() & ~text.str.to_lowercase().is_in(list(MISSING_NUMBERS))
    return numbers, is_word.arg_true()


def is_numeric_column(column: pl.Series) -> bool:
    """Whether a column is meant to hold numbers, even if some of its cells do not."""
    if column.dtype != pl.String:
        return True
    cells = sample_column(column.drop_nulls())
    numbers, word_indices = parse_numbers(cells)
    if not len(word_indices):
        return True
    words = Counter(cells.gather(word_indices).str.strip_chars())
    number_count = numbers.drop_nulls().n_unique()
    if number_count + len(words) <= _MAX_MIXED_CATEGORY_COUNT:
        # 2, 4 and "more" are categories; a rare word among numbers is an error.
        is_rare = min(words.values()) < max(2, len(cells) / 20)
        return is_rare and numbers.count() > len(word_indices)
    units = Counter(m.groups() for word in words if (m := _NUMBER_WITH_UNIT.fullmatch(word)))
    return (number_count + max(units.values(), default=0)) * 2 > number_count + len(words)


def is_date_column(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    is_date = sample_column(column).drop_nulls().str.contains(DATE_OR_TIME_PATTERN)
    return is_date.sum() * 2 > len(is_date)


def factorise_column(column: pl.Series) -> tuple[list[str], np.ndarray]:
    """Return texts that include every cell's, and each row's index among them. Null is ""."""
    if column.dtype != pl.String:
        numbers = column.to_numpy()
        if (
            0 <= numbers.min() <= numbers.max() < 256
            and ((small := numbers.astype(np.uint8)) == numbers).all()
        ):
            return list(map(str, range(int(small.max()) + 1))), small
        values = column.unique().sort(nulls_last=True)
        # NumPy sorts NaN last, and converts null to NaN.
        codes = np.searchsorted(values.to_numpy(), numbers)
        return convert_to_text(values).fill_null("").to_list(), codes
    column = column.fill_null("") if column.has_nulls() else column
    # A sample usually holds every value, which saves a pass over the column.
    for values in (sample_column(column), column):
        cells = values.unique().sort().to_list()
        encoded = column.cast(pl.Enum(cells), strict=False)
        if not encoded.has_nulls():
            break
    return cells, encoded.to_physical().to_numpy()


def encode_categories(
    cells: Sequence[str], codes: np.ndarray, *, ignore_case: bool = True
) -> Categories:
    """With `ignore_case`, spellings that `casefold_text` equates take the most frequent one."""
    spellings = [normalise_text(cell) for cell in cells]
    counts: Counter[str] = Counter()
    for spelling, count in zip(
        spellings, np.bincount(codes, minlength=len(cells)).tolist(), strict=True
    ):
        if count and spelling.lower() not in MISSING_WORDS:
            counts[spelling] += count
    ignore_case = ignore_case and not is_cased_alphabet(list(counts))
    canonical: dict[str, str] = {}
    replacements = {
        spelling: canonical.setdefault(
            casefold_text(spelling) if ignore_case else spelling, spelling
        )
        for spelling in sorted(
            counts, key=lambda spelling: (-counts[spelling], spelling.swapcase())
        )
    }
    names = sorted(canonical.values())
    indices = {name: index for index, name in enumerate(names)}
    new_codes = [indices[replacements[s]] if s in replacements else -1 for s in spellings]
    return Categories(tuple(names), recode(codes, new_codes))


def recode(codes: np.ndarray, new_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return `new_codes[codes]` as int32. The mapping is usually the identity."""
    mapping = np.asarray(new_codes, np.int32)
    if np.array_equal(mapping, np.arange(len(mapping))):
        return codes.astype(np.int32, copy=False)
    return mapping.take(codes)


def is_cased_alphabet(names: Sequence[str]) -> bool:
    """Whether the names include five or more pairs such as "A" and "a"."""
    letters = {name for name in names if len(name) == 1}
    return sum(letter.isupper() and letter.lower() in letters for letter in letters) > 4


def renumber_codes(codes: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in order of first appearance."""
    _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first_indices.argsort().argsort()[inverse]


def find_run_starts(*keys: np.ndarray) -> np.ndarray:
    """Return the index of the first row of each run in which all `keys` are constant."""
    is_change = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.append(0, np.flatnonzero(is_change) + 1)


def build_matrix(columns: Sequence[pl.Series]) -> np.ndarray:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    matrix = np.empty(frame.shape, np.float32)
    # Blocks keep the transposition in the cache.
    with np.errstate(over="ignore"):
        for start in range(0, frame.height, _BLOCK_ROW_COUNT):
            block = frame.slice(start, _BLOCK_ROW_COUNT)
            matrix[start : start + _BLOCK_ROW_COUNT] = block.to_numpy()
    return matrix
