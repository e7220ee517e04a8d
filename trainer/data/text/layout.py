"""Infers the layout of a text file from its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import is_word
from geotiny.trainer.data.column_names import is_order_name, make_position_name
from geotiny.trainer.data.part import NoTableError, ReadOptions, validate_names
from geotiny.trainer.data.sampling import estimate_interval, round_rate
from geotiny.trainer.data.text import decoration
from geotiny.trainer.data.text.delimiter import (
    DelimitedFormat,
    find_separator,
    split_line,
    trim_cells,
)
from geotiny.trainer.data.text.header import complete_names, find_header, find_numeric_columns
from geotiny.trainer.data.text.sections import apply_headings, find_headings
from geotiny.trainer.data.text.template import (
    SAMPLE_RATE,
    Template,
    has_embedded_numbers,
    learn_templates,
    name_fields,
)

_SEARCHED_LINE_COUNT = 120
_SCORED_LINE_COUNT = 20
_MAX_BANNER_ROW_COUNT = 5
# Stands for a newline inside quotes. NEL is whitespace, so a name gets a space there.
_QUOTED_NEWLINE = "\x85"
_MULTILINE_CELL = re.compile(
    r'(?<![^,;\t|\n])"(?:[^"\n]|"")*+(?:\n(?:[^"\n]|"")*+){1,8}"(?![^,;\t|\n])'
)
# A row of question marks is a row of missing values, and not a marker.
_MARKER = re.compile(r"[^\w?\ufffd]*|[\W_]*_{3}[\W_]*")

LineFormat = DelimitedFormat | Template


@dataclass(frozen=True)
class Layout:
    """Where the data starts, and how its lines are parsed.

    Attributes
    ----------
    line_formats : the format of each line of a sample; a table has one
    start_index : the index of the first data line
    header : the header line's cells, to recognise repetitions of it
    preamble_line_numbers : the non-blank lines above the data, except for the header
    leading_blank_line_numbers : the empty rows between the header and the first data line
    has_unmarked_decoration : `decoration.strip_unmarked_decoration` applies to each line
    headings : see `sections`
    """

    line_formats: tuple[LineFormat, ...]
    column_names: tuple[str, ...]
    has_header: bool
    start_index: int
    header: tuple[str, ...] = ()
    preamble_line_numbers: tuple[int, ...] = ()
    leading_blank_line_numbers: tuple[int, ...] = ()
    has_unmarked_decoration: bool = False
    headings: frozenset[str] = frozenset()
    sample_rate_hz: float | None = None

    @property
    def is_numeric(self) -> list[bool]:
        return [flag for line_format in self.line_formats for flag in line_format.is_numeric]

    def strip_decoration(self, text: str) -> str:
        text = decoration.strip_marked_prefixes(decoration.strip_invisible(text))
        if self.headings:
            text = apply_headings(text, self.headings)
        return decoration.strip_unmarked_decoration(text) if self.has_unmarked_decoration else text


def is_marker(line: str) -> bool:
    """Whether `line` is blank or has only punctuation, as in `,,,` or `-,-,-`."""
    return _MARKER.fullmatch(line) is not None


def find_layout(head: str, file_name: str, options: ReadOptions) -> Layout:
    """`head` is the decoded start of the file."""
    head = decoration.strip_invisible(head)
    text = decoration.strip_marked_prefixes(head)
    if '"' in text:
        text = _MULTILINE_CELL.sub(lambda match: match[0].replace("\n", _QUOTED_NEWLINE), text)
    lines = _sample_lines(text)
    if not lines:
        raise NoTableError(f"{file_name} is empty. Record or export it again, or remove it.")
    if headings := find_headings(list(lines.values())):
        text = apply_headings(text, headings)
        lines = _sample_lines(text)
    layout = _find_table_layout(lines, file_name, options)
    if layout is None and (stripped := decoration.strip_unmarked_decoration(text)) != text:
        lines = _sample_lines(stripped) or lines
        layout = _find_table_layout(lines, file_name, options) or _find_log_layout(lines, file_name)
        layout = layout and replace(layout, has_unmarked_decoration=True)
    layout = (
        layout
        or _find_log_layout(lines, file_name)
        or _find_table_layout(_sample_lines(text), file_name, options, is_forced=True)
    )
    assert layout is not None
    layout = replace(layout, headings=headings)
    preamble = "\n".join(lines.get(number - 1, "") for number in layout.preamble_line_numbers)
    if stated_rate := SAMPLE_RATE.search(preamble):
        return replace(layout, sample_rate_hz=float(stated_rate[1]) or None)
    if text != head or layout.has_unmarked_decoration:
        return replace(layout, sample_rate_hz=_estimate_prefix_rate(head, lines, layout))
    return layout


def _sample_lines(text: str) -> dict[int, str]:
    """Map line indices to the first records that are not markers."""
    lines, index = {}, 0
    for line in text.split("\n", 10 * _SEARCHED_LINE_COUNT)[: 10 * _SEARCHED_LINE_COUNT]:
        if not is_marker(line):
            lines[index] = line
        if len(lines) == _SEARCHED_LINE_COUNT:
            break
        index += 1 + line.count(_QUOTED_NEWLINE)
    return lines


def _find_table_layout(
    lines: dict[int, str], file_name: str, options: ReadOptions, is_forced: bool = False
) -> Layout | None:
    """Return None if the lines are a log, unless `is_forced`."""
    # The last lines of the sample are past any banner.
    separator, width = find_separator(list(lines.values())[-_SCORED_LINE_COUNT:])
    rows = {index: split_line(line, separator) for index, line in lines.items()}
    body = [row for row in rows.values() if len(row) == width]
    width = max(1, *(len(trim_cells(row)) for row in body))
    if options.axis_count is None:
        _require_column_count(width, body[0], file_name, options)
    is_numeric = find_numeric_columns(body[-_SCORED_LINE_COUNT:], width)
    header_index, start_index = find_header(rows, is_numeric, body)
    header = rows[header_index] if header_index is not None else []
    data_indices = [index for index in rows if index >= start_index]
    data_rows = [rows[index] for index in data_indices]
    # Without a numeric column, any first line passes for a header.
    has_header = bool(header) and (any(is_numeric) or not re.search(r"\d", "".join(header)))
    scored_rows = (data_rows if has_header else list(rows.values()))[-_SCORED_LINE_COUNT:]
    if not is_forced and scored_rows and has_embedded_numbers(scored_rows, has_header):
        return None

    first_index = start_index + "".join(header).count(_QUOTED_NEWLINE)
    start_index = data_indices[0] if data_indices else start_index
    location = f"{file_name}, line {(header_index or 0) + 1}"
    names = complete_names(header, width, data_rows, lines.get(start_index, "").startswith('"'))
    if names is None:
        if separator != " ":
            raise GeotinyError(
                f"{location}: the header has {len(header)} names and the rows have {width} cells. "
                "Add the missing name."
            )
        header_index, header, names = None, [], [""] * width
    return Layout(
        (DelimitedFormat(separator, is_numeric + (False,) * (len(names) - width)),),
        validate_names(names, location),
        bool(header),
        start_index,
        tuple(trim_cells(header)),
        tuple(index + 1 for index in lines if index < start_index and index != header_index),
        tuple(range(first_index + 1, start_index + 1)),
    )


def _require_column_count(
    width: int, first_row: Sequence[str], file_name: str, options: ReadOptions
) -> None:
    """Refuse a wide file before any work is done for each of its columns."""
    if width > limits.MAX_FEATURE_COUNT:
        order_count = sum(map(is_order_name, [*first_row[:8], *first_row[8:][-8:]]))
        limits.require_at_most(
            width - options.spare_column_count - order_count,
            limits.MAX_FEATURE_COUNT,
            f"feature columns in {file_name}",
            "Use fewer features, or give --axes if each line is one signal.",
        )


def _find_log_layout(lines: dict[int, str], file_name: str) -> Layout | None:
    templates = learn_templates([lines.get(i, "") for i in range(min(lines), max(lines) + 1)])
    matches = (
        index
        for index, line in lines.items()
        if any(template.parse_cells(line) for template in templates)
    )
    if (start_index := next(matches, None)) is None:
        return None
    # Many rows of another template above the first match are data, and not a banner.
    malformed = [i for i in lines if i < start_index and templates[0].is_malformed_row(lines[i])]
    if len(malformed) > _MAX_BANNER_ROW_COUNT:
        start_index = malformed[0]
    width = sum(len(template.is_numeric) for template in templates)
    preamble = [index for index in lines if index < start_index]
    names, header = name_fields(templates), []
    if preamble:
        cells = re.split(r"[,;\t|]", lines[preamble[-1]].rpartition(":")[2].strip(" ,;()[]"))
        cells = [cell.strip(" \"'") for cell in cells]
        if (
            names is None
            and len(set(cells)) == len(cells) == width > 1
            and all(map(is_word, cells))
        ):
            names = header = cells
            preamble.pop()
    return Layout(
        tuple(templates),
        validate_names(names or list(map(make_position_name, range(width))), file_name),
        names is not None,
        start_index,
        tuple(header),
        tuple(index + 1 for index in preamble),
    )


def _estimate_prefix_rate(head: str, lines: dict[int, str], layout: Layout) -> float | None:
    raw_lines = head.split("\n")
    times = [
        decoration.parse_prefix_seconds(raw_lines[index])
        for index, line in lines.items()
        if index >= layout.start_index and layout.line_formats[0].parse_cells(line)
    ]
    interval = estimate_interval(np.array(times, float))
    return round_rate(1 / interval) if interval else None
