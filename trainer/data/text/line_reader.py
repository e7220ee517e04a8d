"""Sorts lines into rows, separators, messages and malformed rows, one line at a time."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import is_number
from geotiny.trainer.data.part import CELL_SEPARATOR
from geotiny.trainer.data.text.delimiter import DelimitedFormat
from geotiny.trainer.data.text.layout import Layout, is_marker
from geotiny.trainer.data.text.malformed_rows import POSSIBLE_CORRUPTION, describe_corrupt_cell

_SEPARATOR_MESSAGE = re.compile(
    r"[-=*#]{3}|^\W*(start|begin|end|stop|new|next|gesture|capture|recording)\b", re.I
)
_MAX_QUOTED_LINE_COUNT = 100


@dataclass
class SortedLines:
    """`rows` and `row_line_numbers` have one list for each line format of the layout."""

    rows: list[list[str]]
    row_line_numbers: list[list[int]]
    blank_line_numbers: list[int] = field(default_factory=list)
    marker_line_numbers: list[int] = field(default_factory=list)
    message_line_numbers: list[int] = field(default_factory=list)
    malformed_causes: dict[int, str] = field(default_factory=dict)


def sort_lines(lines: Iterable[tuple[int, str]], layout: Layout, file_name: str) -> SortedLines:
    """`lines` yields line numbers with lines that have no decoration."""
    formats = layout.line_formats
    result = SortedLines([[] for _ in formats], [[] for _ in formats])
    header = [name.lower() for name in layout.header]
    is_regular, separator = None, ""
    if isinstance(formats[0], DelimitedFormat) and formats[0].separator != " ":
        lines = _join_quoted_lines(iter(lines), formats[0], file_name)
        is_regular, separator = formats[0].regular_line.fullmatch, formats[0].separator
    rows, row_line_numbers = result.rows[0], result.row_line_numbers[0]
    for line_number, line in lines:
        if is_regular and is_regular(line):
            rows.append(line.replace(separator, CELL_SEPARATOR).replace(" ", ""))
            row_line_numbers.append(line_number)
        elif is_marker(line):
            is_blank = not line.strip(' \t,;|"')
            numbers = result.blank_line_numbers if is_blank else result.marker_line_numbers
            numbers.append(line_number)
        elif header and header[-1] in line.lower() and _is_header(line, header, layout):
            result.message_line_numbers.append(line_number)
        else:
            _add_line(result, line_number, line, layout)
    return result


def _add_line(result: SortedLines, line_number: int, line: str, layout: Layout) -> None:
    for index, line_format in enumerate(layout.line_formats):
        if (cells := line_format.parse_cells(line)) is None:
            continue
        if POSSIBLE_CORRUPTION.search(line) and (
            cause := describe_corrupt_cell(cells, line_format.is_numeric)
        ):
            result.malformed_causes[line_number] = cause
        elif _is_message(cells, line_format.is_numeric):
            break
        else:
            result.rows[index].append(CELL_SEPARATOR.join(cells))
            result.row_line_numbers[index].append(line_number)
        return
    else:
        for line_format in layout.line_formats:
            if line_format.is_malformed_row(line):
                result.malformed_causes[line_number] = line_format.describe_mismatch(line)
                return
    is_separator = _SEPARATOR_MESSAGE.search(line)
    (result.marker_line_numbers if is_separator else result.message_line_numbers).append(
        line_number
    )


def _is_message(cells: list[str], is_numeric: tuple[bool, ...]) -> bool:
    """Whether prose has the table's width by chance: several words, and no number anywhere."""
    if not cells[0][:1].isalpha() or not all(is_numeric) or any(map(is_number, cells)):
        return False
    return all(
        re.search(r"[^\W\d]{4}", cell) and cell.lower() not in ("none", "null") for cell in cells
    ) and (len(cells) > 1 or " " in cells[0])


def _is_header(line: str, header: list[str], layout: Layout) -> bool:
    cells = layout.line_formats[0].parse_cells(line) or re.split(r"[,;\t|]", line)
    return [cell.strip(' "').lower() for cell in cells if cell.strip()] == list(
        filter(None, header)
    )


def _join_quoted_lines(
    lines: Iterator[tuple[int, str]], line_format: DelimitedFormat, file_name: str
) -> Iterator[tuple[int, str]]:
    """Join the lines of a record whose quoted cell holds newlines."""
    separator, width = line_format.separator, len(line_format.is_numeric)
    for line_number, line in lines:
        joined_count = 0
        while '"' in line and _has_open_quote(line, separator):
            _, continuation = next(lines, (0, None))
            joined_count += 1
            # A continuation that is a complete row shows that the quote is a stray one.
            if (
                continuation is None
                or joined_count > _MAX_QUOTED_LINE_COUNT
                or continuation.partition('"')[0].count(separator) >= max(1, width - 1)
            ):
                raise GeotinyError(
                    f"{file_name}, line {line_number}: a quote is never closed. "
                    "Correct or delete the line."
                )
            line = f"{line} {continuation}"
        yield line_number, line


def _has_open_quote(line: str, separator: str) -> bool:
    if line.count('"') % 2 == 0 or len(line) >= csv.field_size_limit():
        return False
    cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    return cells[-1].endswith("\n")
