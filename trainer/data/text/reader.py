"""Reads a delimited table or a serial log."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import LABEL_NAMES
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.messages import Omission
from geotiny.trainer.data.part import (
    CELL_SEPARATOR,
    NoTableError,
    Part,
    ReadOptions,
    convert_to_text,
    parse_rows,
    require_size,
)
from geotiny.trainer.data.text import malformed_rows
from geotiny.trainer.data.text.bulk import BulkReader, BulkRows, Example, Schema, find_line_bounds
from geotiny.trainer.data.text.decimal_marks import has_decimal_commas, normalise_decimal_marks
from geotiny.trainer.data.text.decoration import decode_text
from geotiny.trainer.data.text.layout import Layout, find_layout, is_marker
from geotiny.trainer.data.text.line_reader import SortedLines, sort_lines
from geotiny.trainer.data.values import parse_numbers

# Below this size, the calls to polars cost more than they save.
MIN_BULK_BYTES = 100_000
EMPTY_ROWS = "empty row(s)"
MARKER_LINES = "marker line(s)"
_HEAD_LINE_COUNT = 250
_MIN_HEAD_LINE_COUNT = 12
_MAX_HEAD_BYTES = 2**20
_COMPARED_LINE_COUNT = 100
_LONG_INTEGER_LENGTH = 16
_LONG_INTEGER = re.compile(rf"-?\d{{{_LONG_INTEGER_LENGTH}}}")
_TOTAL_ROW = re.compile(r"\W*((grand )?totals?|sum)\s*\"?[,;\t|:]", re.I)


@dataclass(frozen=True)
class _Scan:
    """The lines that the bulk parsers accepted, for each line format, and all other lines."""

    bulk_rows: Sequence[BulkRows]
    lines: SortedLines
    has_decimal_commas: bool = False
    empty_line_numbers: Sequence[int] | np.ndarray = ()


def read_text(source: Source, options: ReadOptions) -> Part:
    head, tail, size = _read_ends(source)
    head_text = decode_text(head)
    layout = find_layout(head_text, source.name, options)
    try:
        scan = None
        # The bulk parsers take UTF-8 whose lines end in LF.
        if (
            size >= MIN_BULK_BYTES
            and head_text.count("\n") == head.count(b"\n") > 0
            and not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        ):
            _require_row_count(source, size, head, layout)
            scan = _scan_in_bulk(source, head_text, tail, layout, options)
        return _build_part(source, scan or _scan_by_line(source, layout, options), layout)
    except GeotinyError as error:
        if any(layout.is_numeric):
            raise
        raise NoTableError(str(error)) from None


def _read_ends(source: Source) -> tuple[bytes, bytes, int]:
    """Return whole lines from the file's start, bytes from its end, and its size."""
    with source.open_stream() as stream:
        lines, byte_count = [], 0
        for line in stream:
            lines.append(line)
            byte_count += len(line)
            is_long = byte_count > _MAX_HEAD_BYTES and len(lines) >= _MIN_HEAD_LINE_COUNT
            if is_long or len(lines) == _HEAD_LINE_COUNT:
                break
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - byte_count))
        return b"".join(lines), stream.read(), size


def _require_row_count(source: Source, size: int, head: bytes, layout: Layout) -> None:
    """Refuse an oversized file before it is parsed. Counting is a pass, so estimate first."""
    width = len(layout.column_names)
    estimate = 2 * size * head.count(b"\n") // len(head)
    if estimate > limits.MAX_ROW_COUNT or estimate * width > limits.MAX_CELL_COUNT:
        with source.open_stream() as stream:
            chunks = iter(partial(stream.read, 2**24), b"")
            line_count = sum(chunk.count(b"\n") for chunk in chunks) - layout.start_index
        require_size(line_count // len(layout.line_formats), width)


def _scan_by_line(source: Source, layout: Layout, options: ReadOptions) -> _Scan:
    text = layout.strip_decoration(decode_text(source.read_bytes()))
    lines = text.split("\n")[layout.start_index :]
    excluded = _find_excluded_lines(lines, lines, len(lines), layout, options)
    if lines and not lines[-1]:
        lines.pop()
    return _Scan((), _sort_lines(dict(enumerate(lines)), excluded, layout, source))


def _scan_in_bulk(
    source: Source, head: str, tail: bytes, layout: Layout, options: ReadOptions
) -> _Scan | None:
    """Return None if the file needs to be read line by line."""
    if layout.headings:
        return None
    raw_lines = head.split("\n")[layout.start_index :]
    head_lines = layout.strip_decoration("\n".join(raw_lines)).split("\n")
    examples = [
        [
            Example(raw_line, cells)
            for raw_line, line in zip(raw_lines, head_lines, strict=False)
            if not is_marker(line) and (cells := line_format.parse_cells(line))
        ]
        for line_format in layout.line_formats
    ]
    sample = "\n".join(CELL_SEPARATOR.join(example.cells) for example in examples[0])
    is_decimal_comma = has_decimal_commas(sample, _get_separator(layout))
    reader = BulkReader(source, layout.start_index, is_decimal_comma)
    skeletons = {re.sub(r"[\d.+-]", "", lines[-1].line) for lines in examples if lines}
    has_distinct_skeletons = len(skeletons) == len(examples)
    bulk_rows = []
    for line_format, names, format_examples in zip(
        layout.line_formats, _split_names(layout), examples, strict=True
    ):
        schema = _build_schema(names, line_format.is_numeric, format_examples, options)
        rows = reader.read_rows(line_format, schema, format_examples, has_distinct_skeletons)
        # The first lines are parsed both ways, which must agree on the lines that are rows.
        if rows is None or any(
            is_accepted and line_format.parse_cells(line) is None
            for is_accepted, line in zip(rows.is_accepted, head_lines[:-1], strict=False)
        ):
            return None
        bulk_rows.append(rows)

    line_count = len(bulk_rows[0].is_accepted)
    tail_lines = layout.strip_decoration(decode_text(tail)).split("\n")[1:]
    excluded = _find_excluded_lines(
        head_lines, tail_lines, line_count + tail.endswith(b"\n"), layout, options
    )
    for rows in bulk_rows:
        rows.is_accepted[[index for index in excluded if index >= 0]] = False
    indices = np.flatnonzero(~np.logical_or.reduce([rows.is_accepted for rows in bulk_rows]))
    lines: dict[int, str] = {}
    empty_indices = indices[:0]
    if len(indices):
        data = reader.map_bytes()
        starts, ends = find_line_bounds(data, layout.start_index)
        if len(starts) != line_count:
            return None
        is_empty = starts[indices] == ends[indices]
        empty_indices, indices = indices[is_empty], indices[~is_empty]
        bounds = zip(starts[indices].tolist(), ends[indices].tolist(), strict=True)
        text = decode_text(b"\n".join([b"", *(data[a:b] for a, b in bounds), b""]))
        remaining = layout.strip_decoration(text).split("\n")[1:-1]
        # A bare CR or a quoted newline makes lines and rows disagree.
        if len(remaining) != len(indices) or (
            '"' in text and any(line.count('"') % 2 for line in remaining)
        ):
            return None
        lines = dict(zip(indices.tolist(), remaining, strict=True))
    sorted_lines = _sort_lines(lines, excluded, layout, source)
    return _Scan(bulk_rows, sorted_lines, is_decimal_comma, empty_indices + layout.start_index + 1)


def _build_schema(
    names: Sequence[str],
    is_numeric: Sequence[bool],
    examples: Sequence[Example],
    options: ReadOptions,
) -> Schema:
    schema: Schema = {
        name: pl.Float64 if numeric and not options.is_text_column(name) else pl.String
        for name, numeric in zip(names, is_numeric, strict=True)
    }
    # A float would round a long identifier, and would make the labels 007 and 07 equal.
    label_indices = [index for index, name in enumerate(names) if name.lower() in LABEL_NAMES]
    for index in label_indices or [0, len(names) - 1]:
        cells = {example.cells[index] for example in examples}
        is_fractional_class = len(cells) * 4 < len(examples) and any("." in cell for cell in cells)
        # If the examples have one class, they do not show how the other classes are spelt.
        if len(cells) == 1 or any(re.match(r"0\d", cell) for cell in cells) or is_fractional_class:
            schema[names[index]] = pl.String
    for example in examples:
        if max(map(len, example.cells)) >= _LONG_INTEGER_LENGTH:
            cells_by_name = zip(names, example.cells, strict=True)
            schema.update((n, pl.String) for n, cell in cells_by_name if _LONG_INTEGER.match(cell))
    return schema


def _find_excluded_lines(
    head: Sequence[str], tail: Sequence[str], line_count: int, layout: Layout, options: ReadOptions
) -> dict[int, bool]:
    """Find lines that parse and are not rows. Map each one's index to whether it is truncated."""
    excluded = {}
    head, tail = head[:_COMPARED_LINE_COUNT], tail[-_COMPARED_LINE_COUNT:]
    if not options.keep_boundary_rows:
        parse_first = layout.line_formats[0].parse_cells
        if not layout.has_header and malformed_rows.is_start_truncated(head, parse_first):
            excluded[0] = True
        if malformed_rows.is_end_truncated(tail, layout.line_formats[-1].parse_cells):
            excluded[line_count - 1] = True
    totals = [index for index, line in enumerate(tail) if _TOTAL_ROW.match(line)]
    if len(totals) == 1 and totals[0] > 1 and all(map(is_marker, tail[totals[0] + 1 :])):
        excluded[line_count - len(tail) + totals[0]] = False
    return excluded


def _sort_lines(
    lines: dict[int, str], excluded: dict[int, bool], layout: Layout, source: Source
) -> SortedLines:
    """The keys of `lines` and `excluded` are indices from the first data line."""
    offset = layout.start_index + 1
    numbered = ((index + offset, line) for index, line in lines.items() if index not in excluded)
    result = sort_lines(numbered, layout, source.name)
    for index, is_truncated in excluded.items():
        if is_truncated:
            result.malformed_causes[index + offset] = "it is truncated"
        else:
            result.message_line_numbers.append(index + offset)
    return result


def _build_part(source: Source, scan: _Scan, layout: Layout) -> Part:
    lines = scan.lines
    pieces = [_collect_rows(scan, index, layout, source) for index in range(len(lines.rows))]
    rows, line_numbers = pieces[0]
    if len(pieces) > 1:
        rows, line_numbers = _merge_sample_lines(pieces, layout, lines.malformed_causes)
    if not len(line_numbers) and not lines.malformed_causes:
        raise NoTableError(
            f"{source.name} has no rows of data. Record or export it again, or remove it."
        )
    first_line, last_line = line_numbers[[0, -1]] if len(line_numbers) else (0, 0)
    # A capture usually starts and stops in mid-line, so such lines do not count as damage.
    boundary_lines = [
        *[number for number in sorted(lines.malformed_causes) if number < first_line][
            -len(pieces) :
        ],
        *[number for number in sorted(lines.malformed_causes) if number > last_line > 0][
            : len(pieces)
        ],
    ]
    omissions = malformed_rows.report_malformed_lines(
        lines.malformed_causes, len(line_numbers) * len(pieces), source.name, boundary_lines
    )
    blank_lines = np.sort(
        np.concatenate(
            [layout.leading_blank_line_numbers, lines.blank_line_numbers, scan.empty_line_numbers],
            dtype=np.int32,
            casting="unsafe",
        ),
        kind="stable",
    )
    blank_lines = blank_lines[blank_lines < last_line]
    for description, numbers in (
        ("line(s) above the table", layout.preamble_line_numbers),
        ("line(s) of text", sorted(lines.message_line_numbers)),
        (EMPTY_ROWS, blank_lines),
        (MARKER_LINES, lines.marker_line_numbers),
    ):
        if len(numbers):
            omissions.append(Omission(description, source.name, numbers))
    names = layout.column_names
    return Part(
        source.name,
        source.path,
        names,
        frozenset(name for name, flag in zip(names, layout.is_numeric, strict=True) if flag),
        rows,
        line_numbers,
        find_block_starts(line_numbers, np.append(blank_lines, lines.marker_line_numbers)),
        has_header=layout.has_header,
        is_explicit=source.is_explicit,
        sample_rate_hz=layout.sample_rate_hz,
        omissions=tuple(omissions),
    )


def _collect_rows(
    scan: _Scan, format_index: int, layout: Layout, source: Source
) -> tuple[pl.DataFrame | str, np.ndarray]:
    """Return the rows of one line format in line order, with their line numbers."""
    numbers = scan.lines.row_line_numbers[format_index]
    text = "\n".join(scan.lines.rows[format_index])
    is_decimal_comma = scan.has_decimal_commas or has_decimal_commas(text, _get_separator(layout))
    text = normalise_decimal_marks(text, is_decimal_comma, numbers, source.name)
    if not scan.bulk_rows:
        return text, np.array(numbers, np.int32)
    bulk = scan.bulk_rows[format_index]
    frame, is_row = bulk.frame, bulk.is_accepted
    offset = layout.start_index + 1
    if numbers:
        indices = np.array(numbers) - offset
        frame = _replace_rows(frame, indices, parse_rows(text, frame.columns))
        is_row[indices] = True
    if is_row.all():
        return frame, np.arange(offset, offset + frame.height, dtype=np.int32)
    return frame.filter(pl.Series(is_row)), (np.flatnonzero(is_row) + offset).astype(np.int32)


def _replace_rows(
    frame: pl.DataFrame, indices: np.ndarray, text_rows: pl.DataFrame
) -> pl.DataFrame:
    """A numeric column becomes String only if a new cell is neither a number nor missing."""
    columns = []
    for column, cells in zip(frame, text_rows, strict=True):
        numbers, word_indices = parse_numbers(cells)
        if column.dtype == pl.Float64 and not len(word_indices):
            cells = numbers
        else:
            column = convert_to_text(column)
        is_unchanged = column.gather(indices).equals(cells)
        if not is_unchanged:
            order = np.arange(len(column))
            order[indices] = len(column) + np.arange(len(indices))
            column = pl.concat([column, cells]).gather(order)
        columns.append(column)
    return pl.DataFrame(columns)


def _merge_sample_lines(
    pieces: Sequence[tuple[pl.DataFrame | str, np.ndarray]], layout: Layout, causes: dict[int, str]
) -> tuple[pl.DataFrame, np.ndarray]:
    """Make one row of each complete cycle of line formats, and add other lines to `causes`."""
    line_numbers = np.concatenate([numbers for _, numbers in pieces])
    order = np.argsort(line_numbers, kind="stable")
    format_indices = np.repeat(np.arange(len(pieces)), [len(n) for _, n in pieces])[order]
    line_numbers = line_numbers[order]
    starts = np.flatnonzero(format_indices[: max(0, len(order) - len(pieces) + 1)] == 0)
    for index in range(1, len(pieces)):
        starts = starts[format_indices[starts + index] == index]
    is_used = np.zeros(len(order), bool)
    columns: list[pl.Series] = []
    offset = 0
    for index, ((rows, numbers), names) in enumerate(
        zip(pieces, _split_names(layout), strict=True)
    ):
        is_used[starts + index] = True
        frame = parse_rows(rows, names) if isinstance(rows, str) else rows
        columns += frame[order[starts + index] - offset].get_columns()
        offset += len(numbers)
    causes.update(dict.fromkeys(line_numbers[~is_used].tolist(), "its sample is incomplete"))
    return pl.DataFrame(columns), line_numbers[starts]


def find_block_starts(
    line_numbers: np.ndarray, separator_lines: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Where a separator follows every row, only a longer run of separators starts a block."""
    if not len(separator_lines):
        return np.zeros(len(line_numbers), bool)
    is_separator = np.zeros(
        max(line_numbers.max(initial=0), int(np.max(separator_lines))) + 1, bool
    )
    is_separator[np.asarray(separator_lines, np.int32)] = True
    counts = np.diff(np.cumsum(is_separator, dtype=np.int32)[line_numbers], prepend=0)
    return counts > np.median(counts)


def _split_names(layout: Layout) -> list[Sequence[str]]:
    """Return the column names of each line format."""
    names = iter(layout.column_names)
    return [[next(names) for _ in line_format.is_numeric] for line_format in layout.line_formats]


def _get_separator(layout: Layout) -> str | None:
    return getattr(layout.line_formats[0], "separator", None)
