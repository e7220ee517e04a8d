"""Recordings, which are stretches of consecutive samples, and groups given by a column or path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.messages import quote_text
from geotiny.trainer.data.table import FILE, Table
from geotiny.trainer.data.values import (
    encode_categories,
    factorise_column,
    find_run_starts,
    renumber_codes,
)

# The value of `group` that turns the detection of origins off.
NO_GROUP = "none"
_MIN_GESTURE_LENGTH = 5
_MIN_UNEVEN_BLOCKS_PER_CLASS = 8
_MIN_ROWS_PER_RECORDING = 4


@dataclass(frozen=True)
class Recordings:
    """`uses_separators` is true if blank or marker lines delimit the recordings."""

    numbers: np.ndarray | None = None
    gesture_length: int | None = None
    notes: tuple[str, ...] = ()
    uses_separators: bool = False


def read_groups(table: Table, name: str) -> np.ndarray:
    """Number the rows by a column's value, or by file or directory, in order of appearance."""
    if table.is_path_option(name):
        keys = [
            index if name == FILE else str(p.path.parent) for index, p in enumerate(table.parts)
        ]
        return renumber_codes(renumber_codes(np.array(keys))[table.part_indices])
    codes = encode_categories(*factorise_column(table.frame[name])).codes
    if codes.min() < 0:
        raise GeotinyError(
            f"{table.format_row_location(int(codes.argmin()))}: the column {quote_text(name)} is "
            "empty, so the row has no group or recording. Fill in the cell."
        )
    return renumber_codes(codes)


def resolve_recording_column(
    table: Table, requested: str | None, claimed: Sequence[str] = ()
) -> str | None:
    """Return the requested column, or else one named "recording" that numbers runs of rows."""
    if requested:
        is_path = table.is_path_option(requested)
        return requested if is_path else table.require_column(requested, "--recording")
    name = table.find_column("recording")
    if name is None or name in claimed:
        return None
    has_runs = table.frame[name].rle_id()[-1] * _MIN_ROWS_PER_RECORDING < table.frame.height
    return name if has_runs else None


def find_recordings(table: Table, column: str | None, class_codes: np.ndarray | None) -> Recordings:
    if column:
        numbers = read_groups(table, column)
        if len(table.parts) > 1:
            numbers = renumber_codes(numbers * len(table.parts) + table.part_indices)
        note = f"Read {numbers.max() + 1:,} recordings, numbered by {quote_text(column)}."
        return Recordings(numbers, notes=(note,))
    if table.pixels is not None or (len(table.parts) == 1 and not table.block_starts.any()):
        return Recordings()
    is_file_start = np.diff(table.part_indices, prepend=-1) != 0
    is_start = is_file_start | table.block_starts
    if any(part.has_recordings for part in table.parts):
        lengths = np.unique(np.diff(np.flatnonzero(is_start), append=len(is_start)))
        is_even = len(lengths) == 1 and 2 <= lengths[0] <= limits.MAX_WINDOW_LENGTH
        return Recordings(np.cumsum(is_start) - 1, int(lengths[0]) if is_even else None)
    if table.block_starts.any() and (blocks := _find_blocks(table, is_file_start, class_codes)):
        return blocks
    return Recordings(np.cumsum(is_file_start) - 1 if is_file_start[1:].any() else None)


def find_duplicate_recordings(
    numbers: np.ndarray, features: np.ndarray, labels: np.ndarray | None
) -> np.ndarray:
    """Return a mask of the rows of each recording that equals an earlier one."""
    is_duplicate = np.zeros(len(numbers), bool)
    starts = find_run_starts(numbers)
    if len(starts) > numbers.max() + 1:
        return is_duplicate  # interleaved recordings
    candidates: dict[tuple[int, bytes], list[slice]] = {}
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(numbers)], strict=True):
        rows = slice(start, stop)
        earlier = candidates.setdefault((stop - start, features[rows][:16].tobytes()), [])
        # Two captures of a constant signal can be equal without being copies.
        if not earlier:
            earlier.append(rows)
        elif (features[rows] != features[start]).any():
            is_duplicate[rows] = any(
                np.array_equal(features[rows], features[other], equal_nan=True)
                and (labels is None or np.array_equal(labels[rows], labels[other]))
                for other in earlier
            )
            earlier += [] if is_duplicate[start] else [rows]
    return is_duplicate


def _find_blocks(
    table: Table, is_file_start: np.ndarray, class_codes: np.ndarray | None
) -> Recordings | None:
    """Separators delimit recordings only if each block has one class, and they are even or many."""
    is_start = is_file_start | table.block_starts
    if class_codes is not None and np.diff(class_codes)[~is_start[1:]].any():
        return None
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=len(is_start))
    length = int(np.sort(lengths)[len(lengths) // 2])
    class_count = 1 if class_codes is None else len(np.unique(class_codes))
    if length < _MIN_GESTURE_LENGTH or len(starts) < max(
        2 * class_count, 1.5 * is_file_start.sum()
    ):
        return None
    if np.mean(np.abs(lengths - length) <= max(1, length // 50)) < 0.7:
        if len(starts) < _MIN_UNEVEN_BLOCKS_PER_CLASS * class_count:
            return None
        note = f"Read {len(starts):,} recordings, separated by blank or marker lines."
        return Recordings(np.cumsum(is_start) - 1, notes=(note,), uses_separators=True)

    for index in np.flatnonzero(lengths != length):
        start, stop = starts[index], starts[index] + lengths[index]
        if lengths[index] % length == 0:  # a separator was lost
            is_start[start:stop:length] = True
        elif is_start[start] and lengths[index : index + 2].sum() == length:  # a stray separator
            is_same_class = class_codes is None or class_codes[start] == class_codes[stop]
            is_start[stop] = is_file_start[stop] or not is_same_class
    starts = np.flatnonzero(is_start)
    notes = [f"Read {len(starts):,} gestures of {length} rows, separated by blank or marker lines."]
    if len(uneven := starts[np.diff(starts, append=len(is_start)) != length]):
        location = table.format_row_location(uneven[0])
        notes.append(f"{len(uneven)} gesture(s) are not {length} rows long, from {location}.")
    return Recordings(np.cumsum(is_start) - 1, length, tuple(notes), uses_separators=True)
