"""The interface between the format readers and the assembly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import (
    ENCODING_ERROR,
    REPLACEMENT_CHARACTER,
    normalise_text,
)
from geotiny.trainer.data.column_names import make_valid_name
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.messages import Omission, quote_text

# Joins the cells of an unparsed row. No cell holds it, because control characters are removed.
CELL_SEPARATOR = "\x1f"


class NoTableError(GeotinyError):
    """The file holds no table. Inside a directory or an archive it is skipped as a side file."""


@dataclass(frozen=True)
class ReadOptions:
    """What the format readers need to know.

    Attributes
    ----------
    is_text_column : selects the columns whose spelling must be kept, even if they are numbers
    keep_boundary_rows : keep a first or last row of full width, even if it looks truncated
    axis_count : each line is one signal with this many interleaved axes
    spare_column_count : how many columns beyond `limits.MAX_FEATURE_COUNT` a file may have
    sound_rate_hz : the rate to resample sound to, if a model prescribes one
    image_shape : the height and width to resize images to, if they are prescribed
    """

    is_text_column: Callable[[str], bool] = lambda name: False
    keep_boundary_rows: bool = False
    axis_count: int | None = None
    spare_column_count: int = 100
    sound_rate_hz: int | None = None
    image_shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.axis_count is not None and not 1 <= self.axis_count <= limits.MAX_AXIS_COUNT:
            raise GeotinyError(
                f"--axes must be from 1 to {limits.MAX_AXIS_COUNT}; got {self.axis_count}."
            )


@dataclass(frozen=True)
class Part:
    """The rows of one file or worksheet.

    Attributes
    ----------
    name, path : as in `Source`
    rows : a frame of Float64 and String columns, or lines of cells joined by `CELL_SEPARATOR`
    line_numbers : each row's line, or its 1-based index in a format without lines
    block_starts : whether a separator, such as a blank line, precedes each row
    has_recordings : the format defines each block as a recording
    is_sparse : a column that the file lacks is zero
    label : the label that a side file assigns to the whole file; "" means unlabelled
    """

    name: str
    path: PurePosixPath
    column_names: tuple[str, ...]
    numeric_names: frozenset[str]
    rows: pl.DataFrame | str
    line_numbers: np.ndarray
    block_starts: np.ndarray
    has_header: bool = True
    has_recordings: bool = False
    is_sparse: bool = False
    is_explicit: bool = True
    sample_rate_hz: float | None = None
    label: str | None = None
    omissions: tuple[Omission, ...] = ()

    @property
    def frame(self) -> pl.DataFrame:
        return self.rows if isinstance(self.rows, pl.DataFrame) else parse_parts([self])[0]

    def with_frame(self, frame: pl.DataFrame) -> "Part":
        numeric_names = frozenset(name for name, dtype in frame.schema.items() if dtype.is_float())
        return replace(
            self, rows=frame, column_names=tuple(frame.columns), numeric_names=numeric_names
        )


def build_part(source: Source, frame: pl.DataFrame, line_numbers: np.ndarray | None = None) -> Part:
    """Wrap a typed frame. Nested columns are flattened, and all become Float64 or String."""
    if frame.is_empty():
        raise NoTableError(f"{source.name} has no rows of data. Export it again, or remove it.")
    columns = [leaf for column in frame for leaf in _flatten_column(column, source.name)]
    names = validate_names([column.name for column in columns], source.name)
    if line_numbers is None:
        line_numbers = np.arange(1, frame.height + 1, dtype=np.int32)
    block_starts = np.zeros(frame.height, bool)
    part = Part(
        source.name, source.path, (), frozenset(), "", line_numbers, block_starts,
        is_explicit=source.is_explicit,
    )  # fmt: skip
    return part.with_frame(pl.DataFrame(dict(zip(names, columns, strict=True))))


def validate_names(names: Sequence[str], location: str) -> tuple[str, ...]:
    """Return normalised column names, which must be distinct and correctly decoded."""
    valid_names: dict[str, None] = {}
    for index, raw_name in enumerate(names):
        name = make_valid_name(normalise_text(raw_name), index)
        if REPLACEMENT_CHARACTER in name:
            raise GeotinyError(f"{location}: the name of column {index + 1} {ENCODING_ERROR}")
        if name in valid_names:
            raise GeotinyError(f"{location}: two columns are named {quote_text(name)}. Rename one.")
        valid_names[name] = None
    return tuple(valid_names)


def require_size(row_count: int, column_count: int) -> None:
    limits.require_at_most(row_count, limits.MAX_ROW_COUNT, "rows", "Use a sample of them.")
    limits.require_at_most(
        row_count * column_count, limits.MAX_CELL_COUNT, "cells", "Use a sample of the rows."
    )


def parse_rows(text: str, column_names: Sequence[str]) -> pl.DataFrame:
    """Split lines of cells joined by `CELL_SEPARATOR` into String columns."""
    # A header line keeps polars from taking the first cells for a compression signature.
    header = CELL_SEPARATOR.join(f"c{index}" for index in range(len(column_names)))
    frame = pl.read_csv(
        f"{header}\n{text}\n".encode(),
        separator=CELL_SEPARATOR,
        quote_char=None,
        infer_schema=False,
    )
    frame.columns = list(column_names)
    return frame


def parse_parts(parts: Sequence[Part]) -> list[pl.DataFrame]:
    """Return frames that hold the rows of `parts` in order.

    Consecutive unparsed parts with equal columns share a frame, because a call to polars costs
    more than parsing a small file does.
    """
    frames = []
    for names, run in groupby(parts, lambda part: part.column_names):
        for is_text, rows in groupby((part.rows for part in run), lambda r: isinstance(r, str)):
            if is_text:
                frames.append(parse_rows("\n".join(map(str, rows)), names))
            else:
                frames += [frame for frame in rows if isinstance(frame, pl.DataFrame)]
    return frames


def convert_to_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    return column.cast(pl.String).str.strip_suffix(".0")


def stack_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate by column name. A column is String if it is so in any frame."""
    if len(frames) == 1:
        return frames[0]
    schemas = [frame.schema for frame in frames]
    text_names = {name for schema in schemas for name in schema if schema[name] == pl.String}
    converted = [
        pl.DataFrame([convert_to_text(c) if c.name in text_names else c for c in frame])
        if any(schema[name] != pl.String for name in text_names.intersection(schema))
        else frame
        for frame, schema in zip(frames, schemas, strict=True)
    ]
    return pl.concat(converted, how="diagonal")


def _flatten_column(column: pl.Series, file_name: str) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        children = [c.alias(f"{column.name}_{c.name}") for c in column.struct.unnest()]
    elif isinstance(column.dtype, pl.List | pl.Array):
        lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
        width = max(lists.list.len().drop_nulls(), default=0)
        limits.require_at_most(
            width, limits.MAX_FEATURE_COUNT, f"array elements in {file_name}", "Use fewer."
        )
        children = [
            lists.list.get(index, null_on_oob=True).alias(f"{column.name}_{index + 1}")
            for index in range(width)
        ]
    elif isinstance(column.dtype, pl.Duration):
        return [(column.dt.total_nanoseconds() / 1e9).alias(f"{column.name}_s")]
    else:
        # A float would round a long integer identifier.
        is_long = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 2**53).any()
        return [column.cast(pl.Float64 if column.dtype.is_numeric() and not is_long else pl.String)]
    return [leaf for child in children for leaf in _flatten_column(child, file_name)]
