"""Reads every source, sets side files aside, and stacks the rest into one table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import NameIndex
from geotiny.trainer.data.containers import find_sources
from geotiny.trainer.data.formats import read_source
from geotiny.trainer.data.formats.edge_impulse import assign_labels
from geotiny.trainer.data.formats.picture import holds_pictures, is_picture, read_picture_table
from geotiny.trainer.data.formats.sound import is_sound, read_sound_table
from geotiny.trainer.data.joining import get_reading_names, join_sensors
from geotiny.trainer.data.messages import Omission
from geotiny.trainer.data.part import (
    NoTableError,
    Part,
    ReadOptions,
    parse_parts,
    require_size,
    stack_frames,
)
from geotiny.trainer.data.table import Table

_SIDE_FILES = "side file(s) that hold no readings like the other files'"
_SIDE_FILE_NAME = re.compile(
    r"(meta ?data|annotations?|labels?|classes|info|notes?|tags|device|config\w*|settings|manifest"
    r"|summary|events?|markers?)",
    re.I,
)
_MAX_SIDE_FILE_ROW_COUNT = 2


def read_table(paths: Sequence[str | Path], options: ReadOptions) -> Table:
    inventory = find_sources(paths)
    if holds_pictures(inventory):
        return read_picture_table(inventory, options.image_shape)
    for source in filter(is_picture, inventory.sources):
        inventory.omissions.append(Omission("image(s) among other data", source.name))
    inventory.sources = list(filterfalse(is_picture, inventory.sources))
    sounds = list(filter(is_sound, inventory.sources))
    if 2 * len(sounds) > len(inventory.sources):
        return read_sound_table(inventory, options.sound_rate_hz)
    omissions = inventory.omissions + [
        Omission("sound file(s) among tables", s.name) for s in sounds
    ]
    parts: list[Part] = []
    skipped_errors, row_count = [], 0
    for source in filterfalse(is_sound, inventory.sources):
        try:
            source_parts = read_source(source, options)
        except GeotinyError as error:
            is_side_file = isinstance(error, NoTableError) or _SIDE_FILE_NAME.fullmatch(
                source.path.name
            )
            if source.is_explicit or not is_side_file:
                raise
            skipped_errors.append(error)
            omissions.append(Omission(_SIDE_FILES, source.name))
            continue
        parts += source_parts
        row_count += sum(len(part.line_numbers) for part in source_parts)
        require_size(row_count, len(parts[-1].column_names))
    if not parts:
        raise skipped_errors[0]
    parts, notes = join_sensors(assign_labels(parts, inventory.label_files))
    parts, side_parts = _split_side_files(parts)
    omissions += [Omission(_SIDE_FILES, part.name) for part in side_parts]
    omissions += [omission for part in parts for omission in part.omissions]
    return _stack_parts(_unify_names(_fill_sparse_columns(parts)), omissions, notes)


def _split_side_files(parts: list[Part]) -> tuple[list[Part], list[Part]]:
    """A side file shares no reading with the main files, and is tiny, text or named as one."""
    by_schema = defaultdict(list)
    for part in parts:
        by_schema[part.column_names, part.numeric_names].append(part)
    if len(by_schema) == 1:
        return parts, []
    main = max(
        by_schema.values(),
        key=lambda group: (
            bool(get_reading_names(group[0])),
            sum(len(part.line_numbers) for part in group),
        ),
    )[0]
    main_names = get_reading_names(main)

    def is_side_file(part: Part) -> bool:
        if part.is_explicit or part.is_sparse or not main_names:
            return False
        if not (names := get_reading_names(part)):
            return True
        if part.has_header and main.has_header:
            is_compatible = not names.isdisjoint(main_names)
        else:
            is_compatible = len(part.column_names) == len(main.column_names)
        is_tiny = len(part.line_numbers) <= _MAX_SIDE_FILE_ROW_COUNT
        return not is_compatible and (is_tiny or bool(_SIDE_FILE_NAME.fullmatch(part.path.name)))

    split: tuple[list[Part], list[Part]] = ([], [])
    for part in parts:
        split[is_side_file(part)].append(part)
    return split


def _fill_sparse_columns(parts: list[Part]) -> list[Part]:
    """Give sparse files the same columns. The last column of each is its label."""
    if len(parts) == 1 or not all(part.is_sparse for part in parts):
        return parts
    names = {name for part in parts for name in part.column_names[:-1]}
    ordered = [*sorted(names, key=lambda name: (len(name), name)), parts[0].column_names[-1]]
    return [
        part.with_frame(
            part.frame.with_columns(
                pl.lit(0.0).alias(name) for name in names.difference(part.column_names)
            ).select(ordered)
        )
        for part in parts
    ]


def _unify_names(parts: list[Part]) -> list[Part]:
    """Use the spelling of the first file that has a header. Other files match by position."""
    reference = next((part for part in parts if part.has_header), parts[0])
    expected, name_index = reference.column_names, NameIndex(reference.column_names)
    unified = []
    for part in parts:
        names = part.column_names
        if names != expected and part.has_header:
            indices = map(name_index.find_index, names)
            respelt = [n if i is None else expected[i] for n, i in zip(names, indices, strict=True)]
            names = tuple(respelt) if len(set(respelt)) == len(names) else names
        elif len(names) == len(expected):
            names = expected
        else:
            raise GeotinyError(
                f"{part.name} has {len(names)} column(s) and no header, but {reference.name} has "
                f"{len(expected)}. Give every file the same columns."
            )
        if names != part.column_names:
            renaming = dict(zip(part.column_names, names, strict=True))
            rows = part.rows if isinstance(part.rows, str) else part.rows.rename(renaming)
            part = replace(part, column_names=names, rows=rows)
        unified.append(part)
    return unified


def _stack_parts(parts: list[Part], omissions: list[Omission], notes: list[str]) -> Table:
    frame = stack_frames(parse_parts(parts))
    schemas = {part.column_names: part.name for part in reversed(parts)}
    all_names = frame.columns
    partial_columns = {
        name: file_name
        for names, file_name in schemas.items()
        if len(names) < len(all_names)
        for name in sorted(set(all_names).difference(names))
    }
    shared_names = tuple(name for name in all_names if name not in partial_columns)
    if not shared_names:
        raise GeotinyError(
            f"{partial_columns[all_names[0]]} and {parts[0].name} have no column in common. "
            "Give every file the same header."
        )
    row_counts = [len(part.line_numbers) for part in parts]
    return Table(
        frame,
        shared_names,
        partial_columns,
        tuple(replace(part, rows="") for part in parts),
        np.concatenate([np.full(n, index, np.int32) for index, n in enumerate(row_counts)]),
        np.concatenate([part.line_numbers for part in parts]),
        np.concatenate([part.block_starts for part in parts]),
        tuple(omissions),
        tuple(notes),
    )
