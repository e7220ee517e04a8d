"""Joins the files that hold one sensor each of the same recording."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import LABEL_NAMES, casefold_text
from geotiny.trainer.data.clocks import Clock, find_clock
from geotiny.trainer.data.column_names import (
    ORIGIN_NAME,
    TIME_HINT,
    is_order_name,
    matches_name,
    split_words,
)
from geotiny.trainer.data.messages import Omission, format_names, quote_text
from geotiny.trainer.data.part import Part
from geotiny.trainer.data.sensor_names import find_sensor_name
from geotiny.trainer.data.values import parse_numbers

# The file name of a joined recording whose files are named only after their sensors.
JOINED_FILE_NAME = "_"
# A sensor with fewer rows than this share of the fastest one's is metadata, such as a GPS fix.
_MIN_ROW_SHARE = 0.005
_MAX_SENSOR_DIRECTORY_DEPTH = 3
_RATE = re.compile(r"[\d.]+ ?Hz", re.I)

Recording = dict[str, Part]


def get_reading_names(part: Part) -> frozenset[str]:
    """Return the keys of the numeric columns that are not a clock, an index or a label."""
    return frozenset(
        casefold_text(name) for name in part.numeric_names if not _is_metadata_name(name)
    )


def join_sensors(parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """Return the parts, with each recording's sensor files replaced by one part, and notes."""
    if len(parts) < 2:
        return list(parts), []
    recordings = _group_by_sensor_name(parts) or _group_by_columns(parts)
    paths = {id(part): path for path, members in recordings.items() for part in members.values()}
    sensors = sorted({sensor for members in recordings.values() for sensor in members})
    joined = []
    for part in parts:
        if (path := paths.get(id(part))) is None:
            joined.append(part)
        elif path in recordings:
            joined.append(_join_recording(path, recordings.pop(path)))
    note = f"Joined the files of {format_names(sensors)} in each recording."
    return joined, [note] if sensors else []


def _is_metadata_name(name: str) -> bool:
    return (
        name.lower() in LABEL_NAMES
        or is_order_name(name)
        or matches_name(TIME_HINT, name)
        or matches_name(ORIGIN_NAME, name)
        or split_words(name) in ("t", "seconds elapsed")
    )


def _remove_words(path: PurePosixPath, words: Sequence[str]) -> PurePosixPath:
    pattern = re.compile(rf"(?i)(?<![^\W\d_])(?:{'|'.join(map(re.escape, words))})(?![^\W\d_])")
    split = max(1, len(path.parts) - _MAX_SENSOR_DIRECTORY_DEPTH)
    tail = [_RATE.sub("", pattern.sub("", name)).strip(" _-.") for name in path.parts[split:]]
    return PurePosixPath(*path.parts[:split], *tail[:-1], tail[-1] or JOINED_FILE_NAME)


def _group_by_sensor_name(parts: Sequence[Part]) -> dict[PurePosixPath, Recording]:
    """Group the files whose paths differ only in a sensor's name."""
    recordings: dict[PurePosixPath, Recording] = defaultdict(dict)
    other_parts = []
    for part in parts:
        components = part.path.parts[: -_MAX_SENSOR_DIRECTORY_DEPTH - 1 : -1]
        sensor = next(filter(None, map(find_sensor_name, components)), None)
        if sensor and get_reading_names(part):
            recordings[_remove_words(part.path, [sensor])].setdefault(sensor, part)
        else:
            other_parts.append(part)
    # `pressure/1.csv` and `temperature/1.csv` with the same columns are classes of faults.
    recordings = {
        path: members
        for path, members in recordings.items()
        if len(members) > 1 and not _look_like_classes(members)
    }
    for part in other_parts:
        # A directory of files that are named after sensors may hold an unlisted sensor too.
        members = recordings.get(part.path.parent / JOINED_FILE_NAME)
        if members and get_reading_names(part) and _has_time_name(part):
            members.setdefault(part.path.name, part)
    return recordings


def _look_like_classes(members: Recording) -> bool:
    is_inertial = any(re.search("acc|gyr|beschl|acel", sensor, re.I) for sensor in members)
    return not is_inertial and len(set(map(get_reading_names, members.values()))) == 1


def _has_time_name(part: Part) -> bool:
    names = part.column_names
    return "t" in names or any(is_order_name(n) or matches_name(TIME_HINT, n) for n in names)


def _group_by_columns(parts: Sequence[Part]) -> dict[PurePosixPath, Recording]:
    """Group timestamped files that have no reading in common, whatever their sensors' names."""
    if len({part.column_names for part in parts}) == 1:
        return {}
    by_schema = defaultdict(list)
    for part in parts:
        if part.has_header and _has_time_name(part) and (names := get_reading_names(part)):
            by_schema[names].append(part)
    if len(by_schema) < 2 or sum(map(len, by_schema)) > len(frozenset().union(*by_schema)):
        return {}
    common_words = [
        set.intersection(*({*re.findall(r"[^\W\d_]+", part.path.name)} for part in members))
        for members in by_schema.values()
    ]
    recordings: dict[PurePosixPath, Recording] = defaultdict(dict)
    for members, words in zip(by_schema.values(), common_words, strict=True):
        if own_words := sorted(words - set.intersection(*common_words)):
            for part in members:
                recordings[_remove_words(part.path, own_words)].setdefault(
                    "_".join(own_words), part
                )
    return {path: members for path, members in recordings.items() if len(members) > 1}


def _join_recording(path: PurePosixPath, members: Recording) -> Part:
    """Interpolate every sensor at the times of the one with the most rows."""
    members = dict(sorted(members.items()))
    omissions = [omission for part in members.values() for omission in part.omissions]
    max_row_count = max(len(part.line_numbers) for part in members.values())
    for sensor, part in list(members.items()):
        if len(part.line_numbers) < max(min(3, max_row_count), _MIN_ROW_SHARE * max_row_count):
            omissions.append(Omission("sensor file(s) with too few rows to join", part.name))
            del members[sensor]
    frames = {sensor: part.frame for sensor, part in members.items()}
    base_sensor = max(frames, key=lambda sensor: frames[sensor].height)
    base = members[base_sensor]
    clocks = {sensor: find_clock(frame) for sensor, frame in frames.items()}
    times = _read_times(members, frames, clocks)
    is_covered = np.isfinite(times[base_sensor])
    for sensor_times in times.values():
        valid = np.sort(sensor_times[np.isfinite(sensor_times)])
        margin = 1.5 * np.median(np.diff(valid)) if len(valid) > 1 else 0
        low, high = valid[0] - margin, valid[-1] + margin
        is_covered &= (times[base_sensor] >= low) & (times[base_sensor] <= high)
    if is_covered.sum() * 2 < len(is_covered):
        raise GeotinyError(
            f"The sensor files {format_names([p.name for p in members.values()])} overlap in time "
            "for less than half of the recording. Give them one clock."
        )
    if not is_covered.all():
        uncovered_lines = base.line_numbers[~is_covered].tolist()
        omissions.append(
            Omission("row(s) that not every sensor covers", base.name, uncovered_lines)
        )

    def is_reading(sensor: str, name: str) -> bool:
        clock = clocks[sensor]
        is_clock = clock is not None and name == clock.name
        return name in members[sensor].numeric_names and not (is_clock or _is_metadata_name(name))

    readings = [(s, name) for s in frames for name in frames[s].columns if is_reading(s, name)]
    needs_prefix = len({casefold_text(name) for _, name in readings}) < len(readings)
    columns = {
        f"{sensor}_{name}" if needs_prefix else name: _interpolate_column(
            frames[sensor][name], times[sensor], times[base_sensor], members[sensor]
        )
        for sensor, name in readings
    }
    for sensor in [base_sensor, *frames]:
        for column in frames[sensor]:
            is_other_clock = sensor != base_sensor and is_order_name(column.name)
            if not (is_reading(sensor, column.name) or is_other_clock or column.name in columns):
                order = np.argsort(times[sensor], kind="stable")
                previous = np.searchsorted(times[sensor][order], times[base_sensor], "right") - 1
                columns[column.name] = (
                    column if sensor == base_sensor else column.gather(order[previous.clip(0)])
                )
    # Clocks come first and labels last, as in a single file.
    names = sorted(
        columns, key=lambda name: not (is_order_name(name) or matches_name(TIME_HINT, name))
    )
    frame = pl.DataFrame({name: columns[name] for name in names}).filter(pl.Series(is_covered))
    return replace(
        base.with_frame(frame),
        path=path,
        has_header=True,
        line_numbers=base.line_numbers[is_covered],
        block_starts=base.block_starts[is_covered],
        omissions=tuple(omissions),
    )


def _read_times(
    members: Recording, frames: dict[str, pl.DataFrame], clocks: dict[str, Clock | None]
) -> dict[str, np.ndarray]:
    """Return each sensor's times on one scale. Without clocks, equal row counts align by row."""
    known = {sensor: clock for sensor, clock in clocks.items() if clock}
    has_units = all(clock.ticks_per_second for clock in known.values())
    has_one_name = len({casefold_text(clock.name) for clock in known.values()}) == 1
    if len(known) == len(clocks) and (has_units or has_one_name):
        times = {
            sensor: clock.parse_ticks(frames[sensor][clock.name])
            / ((has_units and clock.ticks_per_second) or 1)
            for sensor, clock in known.items()
        }
        if all(np.isfinite(values).any() and not _restarts(values) for values in times.values()):
            return times
    if len({frame.height for frame in frames.values()}) > 1:
        raise GeotinyError(
            f"The sensor files {format_names([p.name for p in members.values()])} have different "
            "row counts and no common increasing clock to join them on. Add a column such as "
            "time_ms to each."
        )
    return {sensor: np.arange(frame.height, dtype=float) for sensor, frame in frames.items()}


def _restarts(times: np.ndarray) -> bool:
    """Whether the clock jumps back by more than a few samples that arrived out of order."""
    steps = np.diff(times[np.isfinite(times)])
    return bool(len(steps) and steps.min() < -10 * np.abs(steps).mean())


def _interpolate_column(
    column: pl.Series, times: np.ndarray, target_times: np.ndarray, part: Part
) -> pl.Series:
    numbers, word_indices = parse_numbers(column)
    if len(word_indices):
        raise GeotinyError(
            f"{part.name}, line {part.line_numbers[word_indices[0]]}, column "
            f"{quote_text(column.name)}: {quote_text(column[word_indices[0]])} is not a number. "
            "Write a plain number, or leave the cell empty."
        )
    if np.array_equal(times, target_times):
        return numbers
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    return pl.Series(np.interp(target_times, times[order], numbers.to_numpy()[order]))
