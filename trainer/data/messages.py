"""Formatting of user text in messages, and the summary of unused input."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

_MAX_QUOTED_LENGTH = 60
_MAX_LISTED_FILE_COUNT = 3
_MAX_LISTED_LINE_COUNT = 8


@dataclass(frozen=True)
class Omission:
    """Unused input: the lines `line_numbers` of `file_name`, or the whole file if there are none.

    `description` completes "Skipped 3 ...", so that equal descriptions share one note.
    """

    description: str
    file_name: str
    line_numbers: Sequence[int] | np.ndarray = ()


def quote_text(text: object) -> str:
    """Escape and truncate user text for a message."""
    text = str(text)
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_names(names: Sequence[object], max_count: int = 8) -> str:
    return _join_truncated(list(map(quote_text, names[:max_count])), len(names))


def format_location(file_name: str, line_numbers: Sequence[int] | np.ndarray) -> str:
    if not len(line_numbers):
        return file_name
    listed = _join_truncated(
        list(map(str, line_numbers[:_MAX_LISTED_LINE_COUNT])), len(line_numbers)
    )
    return f"{file_name}, line{'s' * (len(line_numbers) > 1)} {listed}"


def summarise_omissions(omissions: Iterable[Omission]) -> list[str]:
    """Return one note for each distinct description."""
    by_description = defaultdict(list)
    for omission in omissions:
        by_description[omission.description].append(omission)
    notes = []
    for description, group in by_description.items():
        total = sum(len(omission.line_numbers) or 1 for omission in group)
        locations = [
            format_location(omission.file_name, omission.line_numbers)
            for omission in group[:_MAX_LISTED_FILE_COUNT]
        ]
        if len(group) > len(locations):
            locations.append(f"and {len(group) - len(locations):,} more file(s)")
        notes.append(f"Skipped {total:,} {description}: {'; '.join(locations)}.")
    return notes


def _join_truncated(items: Sequence[str], total_count: int) -> str:
    remainder = total_count - len(items)
    return ", ".join(items) + (f" and {remainder:,} more" if remainder else "")
