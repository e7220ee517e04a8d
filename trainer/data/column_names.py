"""Generated column names, and the roles that a name suggests."""

import re
from functools import lru_cache

from geotiny.trainer.data.cells import LABEL_NAMES

ROW_NAME_COLUMN = "row name"

_TIME_UNITS = {
    1.0: "s|sec|secs|seconds?|sek|seg",
    1e3: "ms|msec|millis|milliseconds?",
    1e6: "us|usec|micros|microseconds?",
    1e9: "ns|nsec|nanos|nanoseconds?",
}
_UNIT_SUFFIX = rf"( (in )?({'|'.join(_TIME_UNITS.values())}|utc|unix))?"
# A name that matches a *_NAME pattern decides the role. A *_HINT needs support from the values.
TIME_NAME = re.compile(
    rf"(.* )?(time ?stamp|date ?time|millis|micros|uptime){_UNIT_SUFFIX}"
    rf"|unix ?time|epoch{_UNIT_SUFFIX}"
)
TIME_HINT = re.compile(
    r"(.* )?(time|date|ts|elapsed|ticks?|clock|zeit(stempel)?|tiempo|temps|tempo|tijd|tid|czas"
    rf"|время|时间|時間|시간){_UNIT_SUFFIX}|time \S+|ms|us|secs?|seconds|t (s|ms|us|ns)"
)
INDEX_NAME = re.compile(rf"id|unnamed \d+|{ROW_NAME_COLUMN}s?|row ?(id|num|number|no)")
INDEX_HINT = re.compile(
    r"(.* )?(id|index|idx|no|nr|num|number|seq|sequence|counter|row|sample|frame|packet)|n|i|"
)
_ID_SUFFIX = r"( ?(id|no|nr|num|number|name))?"
ORIGIN_NAME = re.compile(
    rf"(recording|session|subject|participant|user|person|volunteer|batch|file){_ID_SUFFIX}"
)
ORIGIN_HINT = re.compile(rf"(trial|take|run|experiment|patient|speaker|device|lot){_ID_SUFFIX}|id")
# Physical and calendar quantities, which may rise steadily or be sorted.
QUANTITY_HINT = re.compile(
    r"(.* )?(temp|temperat\w*|press\w*|pres|druck|humid\w*|hum|volt\w*|current|altitude|depth"
    r"|distance|position|angle|speed|rpm|freq\w*|wavelength|weight|load|level|age"
    r"|hour|hr|stunde|heure|hora|ora|uur|minute|day|weekday|month|year)\d*( .*)?"
)
_LABEL_CODE_HINT = re.compile(r".* (id|code|name|num|number|index|idx|encoded|enc|int|str)|y")


def make_position_name(index: int) -> str:
    return f"column_{index + 1}"


def is_position_name(name: str) -> bool:
    return re.fullmatch(r"column_\d{1,6}", name) is not None


def make_valid_name(name: str, index: int) -> str:
    """Replace an empty name, and `*` or `^a$`, which polars would take for a pattern."""
    return make_position_name(index) if re.fullmatch(r"\*?|\^.*\$", name) else name


@lru_cache(maxsize=1024)
def split_words(name: str) -> str:
    """Return `time stamp ms` for both `timeStamp_ms` and `Time stamp (ms)`."""
    name = name[:80].replace("\u00b5", "u").replace("\u03bc", "u")
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def matches_name(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.fullmatch(split_words(name)) is not None


def is_order_name(name: str) -> bool:
    return matches_name(TIME_NAME, name) or matches_name(INDEX_NAME, name)


def parse_ticks_per_second(name: str) -> float | None:
    """Return the time unit that the last word of `name`, or a leading `seconds`, states."""
    words = split_words(name).removesuffix(" elapsed").split(" ")
    if len(words) == 1 and len(words[0]) == 1:
        return None
    units = (ticks for ticks, unit in _TIME_UNITS.items() if re.fullmatch(unit, words[-1]))
    return next(units, None)


def is_sibling_label(name: str, label_name: str) -> bool:
    """Whether `name` is like `label_2` while `label_name` is like `label_1`."""
    family, _, suffix = split_words(name).partition(" ")
    label_family, _, label_suffix = split_words(label_name).partition(" ")
    return family == label_family and family in LABEL_NAMES and bool(suffix and label_suffix)


def is_label_alias(name: str, label_name: str) -> bool:
    """Whether `name` suggests another encoding of the label, as `target_name` does."""
    label_words = {*LABEL_NAMES, *split_words(label_name).split()[:1]} - {"column"}
    return matches_name(_LABEL_CODE_HINT, name) or bool(label_words & {*split_words(name).split()})
