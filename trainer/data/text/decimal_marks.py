"""Decimal commas and thousands separators, in rows of cells joined by `CELL_SEPARATOR`."""

import re
from collections.abc import Sequence

from geotiny.errors import GeotinyError
from geotiny.trainer.data.messages import quote_text

_CELL = r"(?<![^\x1f\n])[-+\u2212]?{}(?![^\x1f\n])"
_COMMA_NUMBER = re.compile(_CELL.format(r"\d+,\d+(?:[eE][-+]?\d+)?"))
_GROUPED_DIGITS = r"[1-9]\d{{0,2}}(?:{}\d{{3}})+(?:{}\d+)?"
_COMMA_THOUSANDS = re.compile(_CELL.format(_GROUPED_DIGITS.format(",", r"\.")))
_POINT_THOUSANDS = re.compile(_CELL.format(_GROUPED_DIGITS.format(r"\.", ",")))


def has_decimal_commas(text: str, separator: str | None) -> bool:
    """Whether some comma in `text` cannot be a thousands separator."""
    matches = _COMMA_NUMBER.finditer(text) if "," in text else ()
    return any(separator == ";" or not _COMMA_THOUSANDS.match(match[0]) for match in matches)


def normalise_decimal_marks(
    text: str, is_decimal_comma: bool, line_numbers: Sequence[int], file_name: str
) -> str:
    """Replace decimal commas by points. Refuse a mark that may separate thousands."""
    if "," not in text and not is_decimal_comma:
        return text
    if match := (_POINT_THOUSANDS if is_decimal_comma else _COMMA_THOUSANDS).search(text):
        line_number = line_numbers[text.count("\n", 0, match.start())]
        raise GeotinyError(
            f"{file_name}, line {line_number}: in {quote_text(match[0])} the mark may be a decimal "
            "mark or a thousands separator. Save the file with decimal points and no thousands "
            "separators."
        )
    if not is_decimal_comma:
        return text
    return _COMMA_NUMBER.sub(lambda match: match[0].replace(",", "."), text)
