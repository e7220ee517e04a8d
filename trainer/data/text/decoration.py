"""Decoding, and what terminals and loggers add around a line's content."""

import json
import re

from geotiny.trainer.data.cells import INVISIBLE_CHARACTERS

_DATE = r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{2,4})"
_TIME = r"\d\d?:\d\d:\d\d(?:[.:]\d{1,9}|,\d{3}(?=[ \]]))?(?:Z|[-+]\d\d:?\d\d| ?[AP]M)?"
_TIMESTAMP = rf"(?:{_DATE}[ T_-]{{1,3}})?{_TIME}"
# An arrow or brackets mark these prefixes, so they are never a table's first column.
_MARKED_PREFIX = re.compile(
    rf"^(?:{_TIMESTAMP} >|(?:{_TIMESTAMP}|[\d:.]{{0,12}}) ?->|\[{_TIMESTAMP}(?:,\d{{3}})?\]"
    r"|[EWIDV] \(\d{1,12}\)(?= )|\[ {0,8}\d{1,12}(?:\.\d{1,9})?(?: ?m?s)?\]"
    r"(?= ?[^\s\[,;]| ?\[[A-Za-z]))[ \t]?",
    re.M,
)
_UNMARKED_DECORATION = re.compile(
    # A timestamp, with any words and date before it, but no `key:value` pair.
    r"^(?:(?!: ?-?\d+ )[^,;\t|.=\n]){0,32}?"
    rf"(?<!\d){_TIMESTAMP}(?: \d{{4}}(?=[:\])]))?[\])]?(?: ?[:|>-])?[ \t]+"
    # A terminator, or an NMEA checksum.
    r"|;[ \t]?$|\*[0-9A-F]{2}$",
    re.M,
)
_TIME_OF_DAY = re.compile(rf"\[?(?:{_DATE}[ T_-]+)?(\d\d?):(\d\d):(\d\d)[.,:](\d{{1,9}})")
_UPTIME_MILLISECONDS = re.compile(r"[EWIDV] \((\d{1,12})\) ")


def decode_text(data: bytes) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark, with newlines normalised.

    Invalid bytes, which serial captures contain, become U+FFFD. A name or label that holds one
    is refused later.
    """
    # Given more than three bytes, `detect_encoding` takes a stray NUL for UTF-16.
    text = data.decode(json.detect_encoding(data[:3]), "replace")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def strip_invisible(text: str) -> str:
    return INVISIBLE_CHARACTERS.sub("", text)


def strip_marked_prefixes(text: str) -> str:
    """Remove prefixes such as `12:01:02.345 -> `, `[12.345] ` and `I (300) ` from each line."""
    return _MARKED_PREFIX.sub("", text) if ">" in text or "[" in text or "(" in text else text


def strip_unmarked_decoration(text: str) -> str:
    """Remove a bare timestamp and a line terminator, which could also be part of a table."""
    return _UNMARKED_DECORATION.sub("", text)


def parse_prefix_seconds(line: str) -> float | None:
    """Return the time that the prefix of `line` states, if its unit is known."""
    if match := _TIME_OF_DAY.match(line):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(f"{match[3]}.{match[4]}")
    match = _UPTIME_MILLISECONDS.match(line)
    return int(match[1]) / 1000 if match else None
