"""Parses one line from a serial port with the rules that apply to files."""

import math
import re

from geotiny.trainer.data.cells import is_missing, is_number, is_word
from geotiny.trainer.data.text import decoration
from geotiny.trainer.data.text.delimiter import find_separator, split_line, trim_cells
from geotiny.trainer.data.text.template import learn_templates, name_fields


def parse_line(text: str) -> tuple[tuple[str, ...] | None, tuple[float, ...]] | None:
    """Return the names (if the line gives any) and the readings, or None for any other line.

    A missing reading is NaN. A header, a message and a line with a text field give None.
    """
    line = " ".join(decoration.strip_invisible(text).splitlines()).strip()
    line = decoration.strip_unmarked_decoration(decoration.strip_marked_prefixes(line))
    names, cells = None, trim_cells(split_line(line, find_separator([line])[0]))
    if any(map(is_word, cells)):
        templates = learn_templates([line])
        if not templates or not all(templates[0].is_numeric) or _is_prose(templates[0].literals):
            return None
        names, cells = name_fields(templates), templates[0].parse_cells(line) or []
    if not any(is_number(cell) or cell.isalpha() for cell in cells):
        return None
    return tuple(names) if names else None, tuple(map(_parse_reading, cells))


def _is_prose(literals: tuple[str, ...]) -> bool:
    """One line cannot show that its template repeats, so `Retry 2 of 5` must be ruled out."""
    if re.search(r"[^\W\d]{2,} [^\W\d]{2,}", literals[-1]):
        return True
    has_key = any(re.search(r"[:=(\[]\s*$", literal) for literal in literals[:-1])
    return not has_key and not any(re.search(r"[,;\t|]", literal) for literal in literals[1:-1])


def _parse_reading(cell: str) -> float:
    try:
        return (
            math.nan if is_missing(cell) else float(cell.replace(",", ".").replace("\u2212", "-"))
        )
    except ValueError:
        return math.nan
