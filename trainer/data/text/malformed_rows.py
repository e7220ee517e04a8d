"""Truncated and fused lines: how they are recognised, and how many are tolerated."""

import re
from collections.abc import Callable, Sequence

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import REPLACEMENT_CHARACTER, is_fused, is_number, is_word
from geotiny.trainer.data.messages import Omission, format_location, quote_text

_MAX_MALFORMED_SHARE = 0.02
_ALWAYS_TOLERATED_COUNT = 3
_MIN_COMPARED_ROW_COUNT = 20
# A cheap test that every row with a corrupt cell passes.
POSSIBLE_CORRUPTION = re.compile(r"[\d.]-\d|\.\d*\.|\ufffd")

CellParser = Callable[[str], list[str] | None]


def describe_corrupt_cell(cells: Sequence[str], is_numeric: Sequence[bool]) -> str | None:
    for cell, numeric in zip(cells, is_numeric, strict=False):
        if numeric and is_fused(cell):
            return f"{quote_text(cell)} looks like two numbers fused by lost bytes"
        if numeric and REPLACEMENT_CHARACTER in cell:
            return "a number holds bytes that are invalid in the UTF-8 encoding"
    return None


def report_malformed_lines(
    causes: dict[int, str], row_count: int, file_name: str, exempt_lines: Sequence[int] = ()
) -> list[Omission]:
    """Tolerate `exempt_lines` and a few other malformed lines. `causes` is keyed by line number."""
    if not causes:
        return []
    line_numbers = sorted(causes)
    max_count = max(min(_ALWAYS_TOLERATED_COUNT, row_count // 4), _MAX_MALFORMED_SHARE * row_count)
    if len(causes) - len(exempt_lines) > max_count:
        raise GeotinyError(
            f"{file_name}, line {line_numbers[0]}: {causes[line_numbers[0]]}. {len(causes):,} "
            f"line(s) are malformed, and at most {int(max_count):,} may be skipped in a file of "
            f"this size. Correct or delete them: {format_location(file_name, line_numbers)}."
        )
    return [Omission("truncated or fused line(s)", file_name, line_numbers)]


def is_start_truncated(lines: Sequence[str], parse_cells: CellParser) -> bool:
    """Whether the first number lost its start: every other in its column has a decimal point."""
    first_cells = parse_cells(lines[0]) if lines else None
    if not first_cells or not re.fullmatch(r"\.?\d*", first_cells[0]):
        return False
    others = [cells[0] for line in lines[1:] if (cells := parse_cells(line))]
    decimal_count = _count_fixed_decimals([cell for cell in others if re.match(r"-?\d", cell)])
    return decimal_count > 0 and len(first_cells[0].lstrip(".")) <= decimal_count


def is_end_truncated(lines: Sequence[str], parse_cells: CellParser) -> bool:
    """Whether a last line without a newline stops short of what every other row ends with."""
    if not lines or not lines[-1] or not (last_cells := parse_cells(lines[-1])):
        return False
    last = last_cells[-1]
    others = [cells[-1] for line in lines[:-1] if (cells := parse_cells(line))]
    if len(others) < _MIN_COMPARED_ROW_COUNT or last in others:
        return False
    if is_word(last):
        return any(other.startswith(last) for other in others)
    return _count_decimals(last) < _count_fixed_decimals(list(filter(is_number, others)))


def _count_decimals(cell: str) -> int:
    return len(cell.replace(",", ".").partition(".")[2])


def _count_fixed_decimals(cells: Sequence[str]) -> int:
    """Return the decimal count to which every number is padded, or 0 if there is none."""
    counts = set(map(_count_decimals, cells))
    is_padded = len(counts) == 1 and any(cell.endswith("0") for cell in cells)
    return counts.pop() if is_padded and len(cells) >= _MIN_COMPARED_ROW_COUNT else 0
