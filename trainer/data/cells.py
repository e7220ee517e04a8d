"""Classification and normalisation of one cell's text."""

import re
import unicodedata
from collections.abc import Sequence

# What firmware, spreadsheets and statistics packages write for a missing number.
MISSING_NUMBERS = frozenset(
    {"", "?", "-", "--", "na", "n/a", "nan", "-nan", "null", "none", "ovf", "-ovf"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
# In a text column, "none" and "-" are ordinary values.
MISSING_WORDS = frozenset({"", "?", "n/a", "nan", "#n/a"})
LABEL_NAMES = ("label", "target", "class")
# What decoding substitutes for invalid bytes.
REPLACEMENT_CHARACTER = "\ufffd"
ENCODING_ERROR = (
    "is not UTF-8 text; the file's encoding may be Windows-1252. Save the file as UTF-8."
)

INVISIBLE_CHARACTERS = re.compile(
    r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u2060\ufeff]"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Valid for both `re` and polars.
DATE_OR_TIME_PATTERN = (
    r"(?i)^\s*(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}(?:\s|$)|\d\d?:\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d|(?:\w{{3,9}},? )?{_MONTH} +\d\d?,? \d\d)"
)
_NUMBER = re.compile(r"[-+\u2212]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?(?<!,)|inf)", re.I)
_FUSED_NUMBERS = re.compile(r"-?\d+(?:\.\d*)?-\d+(?:\.\d+)?|-?\d+\.\d*\.\d+")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_NUMBERS


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_fused(cell: str) -> bool:
    """Whether `cell` is two numbers whose separator was lost, such as 12.5-3.25."""
    return len(cell) < 64 and _FUSED_NUMBERS.fullmatch(cell) is not None


def normalise_text(text: str) -> str:
    """Remove invisible characters and redundant whitespace, and keep the spelling."""
    return " ".join(unicodedata.normalize("NFC", INVISIBLE_CHARACTERS.sub("", text)).split())


def casefold_text(text: str) -> str:
    """Return a key that ignores case, whitespace and a final full stop."""
    key = "".join(unicodedata.normalize("NFKC", normalise_text(text)).casefold().split())
    return key.removesuffix(".") or key


class NameIndex:
    """Looks a name up by its exact spelling, and then by `casefold_text`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        self._folded: dict[str, int] | None = None

    def find_index(self, name: str) -> int | None:
        index = self._exact.get(name)
        if index is None:
            index = self._exact.get(normalise_text(name))
        if index is not None:
            return index
        if self._folded is None:
            self._folded = {casefold_text(key): i for key, i in reversed(self._exact.items())}
        return self._folded.get(casefold_text(name))
