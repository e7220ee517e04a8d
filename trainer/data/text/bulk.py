"""Vectorised parsing of the regular lines of a large file.

This is only an optimisation. A line that it does not accept goes to `line_reader`, which defines
the result. Three parsers are tried, from the fastest to the most general.
"""

import mmap
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.part import CELL_SEPARATOR
from geotiny.trainer.data.text.delimiter import DelimitedFormat
from geotiny.trainer.data.text.layout import LineFormat

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_NUMBER_BYTES = b"0123456789.+-"
_NUMBER = r"[-+]?[0-9]+(?:{}[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_MISSING = r"\?|NA|N/A|null|NULL"
_MAX_PATTERN_CELL_COUNT = 200
_MAX_UNCHECKED_ROW_COUNT = 1000
_EXAMPLE_COUNT = 5
_BLOCK_BYTES = 2**18

Schema = dict[str, type[pl.DataType]]


@dataclass(frozen=True)
class Example:
    """A line as the file holds it, and the cells that `line_reader` finds in it."""

    line: str
    cells: list[str]


@dataclass(frozen=True)
class BulkRows:
    """`frame` has one row for each line from the first data line on."""

    frame: pl.DataFrame
    is_accepted: np.ndarray


class BulkReader:
    def __init__(self, source: Source, start_index: int, has_decimal_commas: bool) -> None:
        self._source, self._start_index = source, start_index
        self._has_decimal_commas = has_decimal_commas
        self._deletion_frames: dict[tuple[object, ...], pl.DataFrame] = {}

    @cached_property
    def _data(self) -> bytes:
        return self._source.read_bytes()

    @cached_property
    def _lines(self) -> pl.Series:
        return self._split_lines(self._data)

    @cached_property
    def _skeletons(self) -> pl.Series:
        """The lines without their numbers."""
        return self._split_lines(self._data.translate(None, _NUMBER_BYTES + b"\r"))

    def map_bytes(self) -> bytes | mmap.mmap:
        """Give access to the content without copying it."""
        if isinstance(self._source.content, bytes):
            return self._source.content
        with self._source.open_stream() as stream:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def read_rows(
        self, line_format: LineFormat, schema: Schema, examples: Sequence[Example], is_unique: bool
    ) -> BulkRows | None:
        """`is_unique` is false if two line formats differ only in their digits."""
        if not examples or not any(line_format.is_numeric):
            return None
        try:
            if rows := self._read_plain(line_format, schema, examples):
                return rows
            if len(schema) > _MAX_PATTERN_CELL_COUNT:
                return None
            for example in examples[-_EXAMPLE_COUNT:]:
                literals = _find_literals(example)
                pattern = literals and self._build_pattern(literals, line_format)
                if literals and pattern and _reproduces_examples(pattern, examples):
                    rows = self._read_by_deletion(literals, schema, examples) if is_unique else None
                    return rows or self._read_by_pattern(pattern, schema)
        except _POLARS_ERRORS:
            pass
        return None

    def _read_plain(
        self, line_format: LineFormat, schema: Schema, examples: Sequence[Example]
    ) -> BulkRows | None:
        """Parse undecorated delimited text. A cell that is not a number becomes null."""
        if not isinstance(line_format, DelimitedFormat) or line_format.separator == " ":
            return None
        separator = line_format.separator
        if self._has_decimal_commas or pl.Float64 not in schema.values():
            return None
        if any(
            [cell.lstrip(" ") for cell in line_format.split_exactly(example.line)] != example.cells
            for example in examples[-_EXAMPLE_COUNT:]
        ):
            return None
        has_quotes = any('"' in example.line for example in examples)
        try:
            with self._source.open_stream() as stream:
                frame = pl.read_csv(
                    stream,
                    has_header=False,
                    separator=separator,
                    skip_lines=self._start_index,
                    schema=schema,
                    quote_char='"' if has_quotes else None,
                    ignore_errors=True,
                    truncate_ragged_lines=False,
                    encoding="utf8-lossy",
                )
        except _POLARS_ERRORS:
            return None
        is_accepted = _find_complete_rows(frame)
        if (~is_accepted).sum() > _MAX_UNCHECKED_ROW_COUNT and len(self._lines) == frame.height:
            is_accepted |= self._find_rows_with_missing_values(line_format, ~is_accepted)
        for column, is_numeric in zip(frame, line_format.is_numeric, strict=True):
            if column.dtype != pl.String:
                continue
            if has_quotes and column.str.contains("\n", literal=True).any():
                return None
            if is_numeric:
                is_irregular = (
                    column.cast(pl.Float64, strict=False).is_null() & column.is_not_null()
                )
            elif separator == "," and not has_quotes:
                is_irregular = column.str.contains('"', literal=True)
            else:
                is_irregular = column.str.contains(r'"|^\W*[\d.]+,\d')
            if is_irregular.any():
                is_accepted &= ~is_irregular.fill_null(False).to_numpy()
        return BulkRows(frame, is_accepted)

    def _find_rows_with_missing_values(
        self, line_format: DelimitedFormat, is_candidate: np.ndarray
    ) -> np.ndarray:
        """Tell rows whose nulls are missing values from rows whose nulls are parse errors."""
        separator = pl.escape_regex(line_format.separator)
        number = rf" *(?:{_NUMBER.format('[.]')}|{_MISSING})?"
        cells = (number if flag else f'[^"{separator}]*' for flag in line_format.is_numeric)
        lines = self._lines.filter(pl.Series(is_candidate))
        is_valid = lines.str.contains(f"^{separator.join(cells)}$") & lines.str.contains("[0-9]")
        result = np.zeros(len(is_candidate), bool)
        result[is_candidate] = is_valid.fill_null(False).to_numpy()
        return result

    def _read_by_deletion(
        self, literals: Sequence[str], schema: Schema, examples: Sequence[Example]
    ) -> BulkRows | None:
        """Reduce a numeric log to CSV by deleting its literal characters."""
        if self._has_decimal_commas or pl.String in schema.values():
            return None
        pieces = [literal.encode() for literal in literals]
        skeleton = b"".join(pieces).translate(None, _NUMBER_BYTES)
        skeletons = [example.line.encode().translate(None, _NUMBER_BYTES) for example in examples]
        separators = _choose_separators(pieces)
        if not skeleton or separators is None or skeletons.count(skeleton) < 0.9 * len(examples):
            return None
        table = bytes.maketrans(separators, b"," * len(separators))
        deleted = bytes(set(range(256)) - {*_NUMBER_BYTES, *separators, ord("\n")})
        indices = np.cumsum([piece.translate(table, deleted).count(b",") for piece in pieces])
        # The lines of a sample with one axis a line differ only in deleted characters.
        key = (separators, *indices.tolist())
        if key not in self._deletion_frames:
            try:
                self._deletion_frames[key] = pl.read_csv(
                    self._data.translate(table, deleted),
                    has_header=False,
                    skip_lines=self._start_index,
                    schema={f"column_{index + 1}": pl.Float64 for index in range(indices[-1] + 1)},
                    columns=indices[:-1].tolist(),
                    quote_char=None,
                    ignore_errors=True,
                    truncate_ragged_lines=True,
                )
            except _POLARS_ERRORS:
                return None
        frame = self._deletion_frames[key].clone()
        frame.columns = list(schema)
        if len(self._skeletons) != frame.height:
            return None
        is_match = self._skeletons.eq_missing(skeleton.decode()).to_numpy()
        return BulkRows(frame, is_match & _find_complete_rows(frame))

    def _read_by_pattern(self, pattern: str, schema: Schema) -> BulkRows:
        frame = self._lines.str.extract_groups(pattern).struct.unnest()
        frame.columns = list(schema)
        is_accepted = frame[:, 0].is_not_null().to_numpy()
        if self._has_decimal_commas:
            frame = frame.select(pl.all().str.replace(r"^([-+]?[0-9]+),([0-9])", "${1}.${2}"))
        return BulkRows(frame.cast(pl.Schema(schema), strict=False), is_accepted.copy())

    def _build_pattern(self, literals: Sequence[str], line_format: LineFormat) -> str:
        number = _NUMBER.format("," if self._has_decimal_commas else "[.]")
        # Text with any character that could need unquoting or splitting goes to `line_reader`.
        word = r"[\w.+/:-]+" if isinstance(line_format, DelimitedFormat) else r"[\w.+/-]+"
        is_spaced = isinstance(line_format, DelimitedFormat) and line_format.separator != " "
        text = f"{word}(?: {word})*" if is_spaced else word
        pieces = ["^"]
        for index, literal in enumerate(literals):
            is_separator = 0 < index < len(literals) - 1 and not literal.strip(" ")
            piece = " *".join(map(pl.escape_regex, re.split(" +", f" {literal} ")))
            if index == 0:
                # Digits in the prefix are a timestamp, unless they are part of a name.
                piece = re.sub(r"(?<![A-SU-Za-z_\d])\d+", "[0-9]+", piece)
            pieces.append(" +" if is_separator else piece)
            if index < len(literals) - 1:
                pieces.append(f"({number if line_format.is_numeric[index] else text})")
        return "".join(pieces) + "\r*$"

    def _split_lines(self, data: bytes) -> pl.Series:
        return pl.read_csv(
            data,
            has_header=False,
            separator=CELL_SEPARATOR,
            skip_lines=self._start_index,
            schema={"line": pl.String},
            quote_char=None,
            encoding="utf8-lossy",
        ).to_series()


def find_line_bounds(data: bytes | mmap.mmap, start_index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end offset of each line from `start_index` on, without its CR LF."""
    codes = np.frombuffer(data, np.uint8)
    # Blocks keep the comparison's result in the cache.
    newlines = [
        np.flatnonzero(codes[offset : offset + _BLOCK_BYTES] == ord("\n")) + offset
        for offset in range(0, len(codes), _BLOCK_BYTES)
    ]
    ends = np.concatenate(newlines if codes[-1] == ord("\n") else [*newlines, [len(codes)]])
    starts, ends = np.append(0, ends[:-1] + 1)[start_index:], ends[start_index:]
    return starts, ends - ((codes[ends - 1] == ord("\r")) & (ends > starts))


def _find_complete_rows(frame: pl.DataFrame) -> np.ndarray:
    is_complete = np.ones(frame.height, bool)
    for column in frame:
        if column.has_nulls():
            is_complete &= column.is_not_null().to_numpy()
    return is_complete


def _find_literals(example: Example) -> list[str] | None:
    """Return the text around the example's cells."""
    remainder, literals = example.line, []
    for cell in reversed(example.cells):
        if not cell or cell not in remainder:
            return None
        remainder, _, literal = remainder.rpartition(cell)
        literals.append(literal)
    return [remainder, *reversed(literals)] if all(literals[1:]) else None


def _reproduces_examples(pattern: str, examples: Sequence[Example]) -> bool:
    lines = pl.Series([example.line for example in examples])
    rows = lines.str.extract_groups(pattern).struct.unnest().rows()
    matches = [(list(r), e.cells) for r, e in zip(rows, examples, strict=True) if r[0] is not None]
    return len(matches) * 2 > len(examples) and all(row == cells for row, cells in matches)


def _choose_separators(literals: Sequence[bytes]) -> bytes | None:
    """Choose the characters that keep each field apart from its neighbours' digits."""
    text, separators = b"".join(literals), b""
    for index, literal in enumerate(literals):
        segments = re.split(rb"[0-9.+-]", literal)
        is_inner = 0 < index < len(literals) - 1
        if len(segments) == 1 and not is_inner:
            continue
        adjacent = segments[:1] * (index > 0) + segments[-1:] * (index < len(literals) - 1)
        for segment in adjacent:
            if not segment:
                return None
            if set(segment).isdisjoint(separators):
                separators += bytes([min(segment, key=text.count)])
    return separators
