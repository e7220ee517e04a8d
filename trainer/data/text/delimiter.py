"""Splitting a line of delimited text, and choosing the separator."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from geotiny.trainer.data.cells import is_fused, is_number

# In order of preference: a comma may be a decimal mark, and a space may be part of a word.
_SEPARATORS = "\t;|, "
_SCORED_CELL_COUNT = 32


@dataclass(frozen=True)
class DelimitedFormat:
    """Lines of cells between separators. `is_numeric` has one entry a column."""

    separator: str
    is_numeric: tuple[bool, ...]

    @cached_property
    def regular_line(self) -> re.Pattern[str]:
        """Matches the usual rows, which need no further checks. Their spaces are only padding."""
        if self.separator == " " or not any(self.is_numeric):
            return re.compile("(?!)")
        separator = re.escape(self.separator)
        cells = {True: r" *+-?[0-9]++(?:\.[0-9]++)?+", False: r" *+[A-Za-z]\w*+"}
        runs = (
            f"(?:{separator}{cells[flag]}){{{len(list(run))}}}"
            for flag, run in groupby(self.is_numeric[1:])
        )
        return re.compile(cells[self.is_numeric[0]] + "".join(runs))

    def parse_cells(self, line: str) -> list[str] | None:
        """Return the cells, or None unless `line` has the table's width."""
        cells, width = split_line(line, self.separator), len(self.is_numeric)
        fits = len(cells) == width or len(cells) > width >= len(trim_cells(cells))
        return cells[:width] if fits else None

    def split_exactly(self, line: str) -> list[str]:
        """Split as RFC 4180 does, with no tolerance for whitespace or trailing separators."""
        if '"' in line and len(line) < csv.field_size_limit():
            return next(csv.reader([line], delimiter=self.separator))
        return line.split(self.separator)

    def is_malformed_row(self, line: str) -> bool:
        """Whether a line of another width is a damaged row, and not a message or a comment."""
        cells, numeric_count = split_line(line, self.separator), sum(self.is_numeric)
        number_count = sum(is_number(cell) or is_fused(cell) for cell in cells)
        if line.startswith("#"):
            return False
        if self.separator == " ":
            return number_count * 2 >= len(cells) or number_count >= max(1, numeric_count - 1)
        if len(cells) == 1:
            # The line may be a row with another separator.
            return number_count > 0 or any(map(is_number, re.split(r"[,;\t|]", line)))
        return number_count > 0 or numeric_count <= 1

    def describe_mismatch(self, line: str) -> str:
        cell_count = len(split_line(line, self.separator))
        return f"it has {cell_count} cell(s) where the table has {len(self.is_numeric)}"


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    elif '"' in line:
        return [cell.strip().strip('"') for cell in line.split(separator)]
    else:
        cells = line.split(None if separator == " " else separator)
    return list(map(str.strip, cells))


def trim_cells(cells: list[str]) -> list[str]:
    """Remove the empty cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def find_separator(lines: Sequence[str]) -> tuple[str, int]:
    """Return the separator and the row width under which `lines` hold the most numbers."""
    best, best_score = (",", 1), 0.0
    text = "".join(lines)
    for separator in _SEPARATORS:
        if best_score > 0.9 * len(lines) or (separator not in text and separator != ","):
            continue
        scores: dict[int, float] = defaultdict(float)
        for line in lines:
            cells = split_line(line, separator)
            if len(cells) > 1 or separator == ",":
                scored_cells = cells[:_SCORED_CELL_COUNT]
                number_share = sum(map(is_number, scored_cells)) / len(scored_cells)
                scores[len(cells)] += number_share + (0.05 if len(cells) > 1 else 0.045)
        for width, score in scores.items():
            score *= 0.8 if separator == " " else 1
            if score > best_score:
                best, best_score = (separator, width), score
    return best
