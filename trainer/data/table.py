"""The rows of all files as one table that records the origin of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.model.clips import Clips
from geotiny.trainer.data.cells import (
    ENCODING_ERROR,
    LABEL_NAMES,
    REPLACEMENT_CHARACTER,
    NameIndex,
    casefold_text,
)
from geotiny.trainer.data.messages import Omission, format_names, quote_text
from geotiny.trainer.data.part import Part, convert_to_text
from geotiny.trainer.data.values import Categories, parse_numbers

# Values of --label, --group and --recording that stand for the path, unless a column has the name.
FILE, DIRECTORY = "file", "folder"


@dataclass(frozen=True)
class Table:
    """Rows in file order.

    Attributes
    ----------
    frame : Float64 and String columns. A partial column is null in the files that lack it.
    column_names : the columns that every file has
    partial_columns : each other column -> the name of a file that lacks it
    parts : the files, without their rows
    part_indices, line_numbers, block_starts : for each row; see `Part`
    clips : the sound of each part, if the files are sound; each then has one row
    pixels : likewise the grey image of each part, as an array (parts, height, width)
    """

    frame: pl.DataFrame
    column_names: tuple[str, ...]
    partial_columns: dict[str, str]
    parts: tuple[Part, ...]
    part_indices: np.ndarray
    line_numbers: np.ndarray
    block_starts: np.ndarray
    omissions: tuple[Omission, ...]
    notes: tuple[str, ...]
    clips: Clips | None = None
    pixels: np.ndarray | None = None

    @property
    def has_header(self) -> bool:
        return any(part.has_header for part in self.parts)

    @property
    def title(self) -> str:
        other_count = len(self.parts) - 1
        return self.parts[0].name + (f" (and {other_count:,} more)" if other_count else "")

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self.column_names)

    def format_row_location(self, row_index: int) -> str:
        part = self.parts[self.part_indices[row_index]]
        return f"{part.name}, line {self.line_numbers[row_index]}"

    def find_column(self, name: str) -> str | None:
        index = self._name_index.find_index(name)
        return None if index is None else self.column_names[index]

    def find_label_column(self, excluded: Sequence[str] = ()) -> str | None:
        """Return the column that is named as a label."""
        names = map(self.find_column, LABEL_NAMES)
        return next((name for name in names if name and name not in excluded), None)

    def is_path_option(self, name: str) -> bool:
        return name in (FILE, DIRECTORY) and not self.find_column(name)

    def find_file_without(self, name: str) -> str:
        """Return the name of a file that lacks the column `name`."""
        index = NameIndex(list(self.partial_columns)).find_index(name)
        return self.title if index is None else list(self.partial_columns.values())[index]

    def require_column(self, name: str, option: str) -> str:
        if found := self.find_column(name):
            return found
        raise GeotinyError(
            f"{self.find_file_without(name)} has no column {quote_text(name)}. "
            f"Give {option} one of {format_names(self.column_names, 20)}."
        )

    def match_columns(self, patterns: Sequence[str], option: str) -> list[str]:
        """Resolve names, patterns such as `label_*` and lists such as `a,b`."""
        names: list[str] = []
        for argument in patterns:
            for pattern in [argument] if self.find_column(argument) else argument.split(","):
                matches = []
                if ("*" in pattern or "?" in pattern) and not self.find_column(pattern):
                    key = casefold_text(pattern)
                    matches = [n for n in self.column_names if fnmatchcase(casefold_text(n), key)]
                names += matches or [self.require_column(pattern, option)]
        return list(dict.fromkeys(names))

    def read_numbers(self, name: str) -> pl.Series:
        numbers, word_indices = parse_numbers(self.frame[name])
        if len(word_indices):
            raise self.make_number_error(name, word_indices[0])
        return numbers

    def make_number_error(self, name: str, row_index: int) -> GeotinyError:
        cell = convert_to_text(self.frame[name].slice(row_index, 1))[0].strip()
        location = f"{self.format_row_location(row_index)}, column {quote_text(name)}"
        if REPLACEMENT_CHARACTER in cell:
            return GeotinyError(f"{location}: the cell {ENCODING_ERROR}")
        return GeotinyError(
            f"{location}: {quote_text(cell)} is not a number. "
            "Write a plain number, or leave the cell empty."
        )

    def require_decoded(self, categories: Categories, name: str) -> None:
        for code, text in enumerate(categories.names):
            if REPLACEMENT_CHARACTER in text:
                location = self.format_row_location(int(np.argmax(categories.codes == code)))
                raise GeotinyError(
                    f"{location}, column {quote_text(name)}: the value {ENCODING_ERROR}"
                )

    def take_rows(self, row_indices: np.ndarray) -> "Table":
        """`row_indices` must not decrease."""
        block_numbers = np.cumsum(self.block_starts)[row_indices]
        return replace(
            self,
            frame=self.frame[row_indices],
            part_indices=self.part_indices[row_indices],
            line_numbers=self.line_numbers[row_indices],
            block_starts=np.diff(block_numbers, prepend=0) > 0,
        )
