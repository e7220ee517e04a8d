"""Finds the header of a delimited table among titles, banners and rows of units."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from geotiny.trainer.data.cells import LABEL_NAMES, is_missing, is_number, is_word
from geotiny.trainer.data.column_names import ROW_NAME_COLUMN
from geotiny.trainer.data.text.delimiter import trim_cells

_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°].*|[mkuµ]?[gsvamc]|-?|lux|ppm|h?pa|dps|deg|units?", re.I)

Row = list[str]


def find_numeric_columns(body: Sequence[Row], width: int) -> tuple[bool, ...]:
    flags = []
    for cells in islice(zip(*body, strict=True), width):
        number_count = sum(map(is_number, cells))
        flags.append(
            number_count * 2 >= len(cells) or number_count >= max(1, sum(map(is_word, cells)))
        )
    return tuple(flags)


def find_header(
    rows: dict[int, Row], is_numeric: tuple[bool, ...], body: Sequence[Row]
) -> tuple[int | None, int]:
    """Return the header's line index, if any, and the index at which the data starts.

    `rows` maps the indices of non-blank lines to cells. `body` holds the rows of the usual width.
    """
    width = len(is_numeric)
    if not any(is_numeric):
        min_width = width - 1 if width > 2 else width
        index, row = next(item for item in rows.items() if len(trim_cells(item[1])) >= min_width)
        is_data = _count_recurring_words(row, body) * 2 > width
        return (None, index) if is_data else (index, index + 1)

    header_indices: list[int] = []
    data_indices: list[int] = []
    for index, row in rows.items():
        if _is_header(row, is_numeric, body):
            header_indices.append(index)
        elif (header_indices or len(data_indices) < 8) and _is_data(row, is_numeric):
            if header_indices and len(trim_cells(row)) * 2 > width:
                break
            data_indices.append(index)
    if not header_indices:
        first = data_indices[0] if data_indices else next(iter(rows))
        return (first, first + 1) if _is_numeric_header(rows[first], body) else (None, first)
    last = header_indices[-1]
    has_units = len(header_indices) > 1 and _is_unit_row(rows[last], rows[header_indices[-2]])
    header_index = header_indices[-2] if has_units else last
    # A capture may begin before the board restarts and prints its header.
    early = [i for i in data_indices if i < last and len(trim_cells(rows[i])) == width]
    if len(early) > 2 and all(is_number(rows[index][0]) == is_numeric[0] for index in early):
        return header_index, early[0]
    is_underlined = re.fullmatch("-+", "".join(rows.get(last + 1, ()))) is not None
    return header_index, last + 1 + is_underlined


def complete_names(
    header: Row, width: int, rows: Sequence[Row], is_first_cell_quoted: bool
) -> list[str] | None:
    """Return a name for each column, or None if one is lacking and its position is ambiguous."""
    names = header[: max(width, len(trim_cells(header)))]
    if names:
        names[0] = names[0].removeprefix("# ")
    rows = [row for row in rows if len(row) >= width]
    if names and len(trim_cells(names)) == width - 1 and rows and len(header) < len(rows[-1]):
        first_cells = [row[0] for row in rows]
        is_counter = all(cell.isdecimal() and len(cell) < 20 for cell in first_cells) and all(
            int(a) < int(b) for a, b in pairwise(first_cells)
        )
        is_text = is_first_cell_quoted or all(map(is_word, first_cells))
        if is_counter or (is_text and len(set(first_cells)) == len(first_cells)):
            names = [ROW_NAME_COLUMN, *trim_cells(names)]
        elif not all(is_word(row[width - 1]) for row in rows):
            return None
    return names + [""] * (width - len(names))


def _is_data(row: Row, is_numeric: tuple[bool, ...]) -> bool:
    cells = [cell for cell, numeric in zip(row, is_numeric, strict=False) if numeric]
    fits = len(trim_cells(row)) <= len(is_numeric) <= len(row)
    return fits and sum(map(is_word, cells)) * 2 <= len(cells)


def _is_header(row: Row, is_numeric: tuple[bool, ...], body: Sequence[Row]) -> bool:
    width = len(is_numeric)
    if is_number(row[is_numeric.index(True)] if len(row) >= width else row[0]):
        return False
    names = trim_cells(row)
    fits = len(names) == width or (len(names) == width - 1 > 1) or len(row) == len(body[-1])
    if not fits or sum(map(bool, names)) * 2 < width + (width == 2):
        return False
    cells = [cell for cell, numeric in zip(row, is_numeric, strict=False) if numeric and cell]
    if sum(not is_number(cell) for cell in cells) * 2 <= len(cells) or all(map(is_missing, cells)):
        return False
    return not _count_recurring_words(row, body) and (len(set(cells)) > 1 or len(cells) == 1)


def _count_recurring_words(row: Row, body: Sequence[Row]) -> int:
    """Count the words of `row` that other rows hold in the same column."""
    if any(cell.lower() in LABEL_NAMES for cell in row):
        return 0
    other_rows = [other for other in body if other != row][1:]
    columns = zip(row, zip(*other_rows, strict=True), strict=False)
    return sum(cell in column and is_word(cell) for cell, column in columns)


def _is_numeric_header(row: Row, body: Sequence[Row]) -> bool:
    """Such as `0,1,2,3` from a data frame, or `410,435,460,fruit` from a spectrometer."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    other_rows = [other for other in body if other != row]
    if any(cell.lower() in LABEL_NAMES for cell in row):
        return not any(cell.lower() in LABEL_NAMES for other in other_rows for cell in other)
    if len(numbers) < 2 or len(other_rows) < 5 or any(a >= b for a, b in pairwise(numbers)):
        return False
    if is_word(row[-1]):
        labels = {other[-1] for other in other_rows}
        return row[-1] not in labels and len(labels) * 4 <= len(other_rows) and len(numbers) > 2
    is_range = [cell for cell in row if cell] == list(map(str, range(len(numbers))))
    return is_range and (len(numbers) > 4 or not any(other[1].isdigit() for other in other_rows))


def _is_unit_row(row: Row, previous_row: Row) -> bool:
    names = trim_cells(previous_row)
    if len(names) < len(trim_cells(row)) or len(set(names)) < len(names):
        return False
    unit_count = sum(_UNIT.fullmatch(cell[:40]) is not None for cell in row)
    return len(set(row)) < len(row) - 1 or unit_count * 2 > len(row)
