"""Reads files to train on, where the labels, the task and the columns' roles are inferred."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.trainer.data import path_labels
from geotiny.trainer.data.assembly import read_table
from geotiny.trainer.data.cells import casefold_text
from geotiny.trainer.data.clips import build_training_clips
from geotiny.trainer.data.column_names import TIME_HINT, is_order_name, matches_name
from geotiny.trainer.data.dataset import (
    CLASSIFICATION,
    REGRESSION,
    TASK_NAMES,
    ColumnRole,
    Dataset,
)
from geotiny.trainer.data.features import ORIGIN, Features, read_features
from geotiny.trainer.data.image_shape import parse_image_shape
from geotiny.trainer.data.label_selection import LabelRequest, resolve_normal_label, select_labels
from geotiny.trainer.data.labels import Labels, drop_unlabelled_rows
from geotiny.trainer.data.messages import Omission, format_names, quote_text, summarise_omissions
from geotiny.trainer.data.origins import can_hold_out
from geotiny.trainer.data.part import ReadOptions
from geotiny.trainer.data.pixels import find_label_source, read_pixel_features
from geotiny.trainer.data.recordings import (
    NO_GROUP,
    Recordings,
    find_duplicate_recordings,
    find_recordings,
    read_groups,
    resolve_recording_column,
)
from geotiny.trainer.data.resampling import equalise_rates
from geotiny.trainer.data.table import DIRECTORY, FILE, Table
from geotiny.trainer.data.text.reader import EMPTY_ROWS, MARKER_LINES
from geotiny.trainer.data.values import find_run_starts, renumber_codes

_MIN_SIGNAL_WIDTH = 24
_MAX_WILDCARD_COLUMN_COUNT = 100


def read_training(
    paths: Sequence[str | Path],
    *,
    label: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    recording: str | None = None,
    label_pattern: str | None = None,
    axes: int | None = None,
    task: str | None = None,
    normal: object = None,
    image: str | tuple[int, int] | None = None,
) -> Dataset:
    """Read files, directories and archives into a training set.

    Parameters
    ----------
    label, ignore : column names or patterns. Several labels are multilabel flags or targets.
    group, recording : a column name. These and `label` may also be "file" or "folder".
        `group` may be "none", for no groups and no origin columns.
    label_pattern : a regular expression whose first group is the label in a file's name
    axes : each line is one signal with this many interleaved axes
    task : one of `TASK_NAMES`, or None to infer it from the labels
    normal : the label of the normal class. With it, the labels are classes.
    image : each row is an image of this height and width, to which image files are resized
    """
    task = _resolve_task(task, normal)
    shape = None if image is None else parse_image_shape(image)
    options = _build_options(label, ignore, group, recording, axes)
    table = read_table(paths, replace(options, image_shape=shape))
    shape = shape if table.pixels is None else (table.pixels.shape[1], table.pixels.shape[2])
    if shape and (axes or table.clips):
        raise GeotinyError("--axes and sound do not go with images.")
    normal_name = None if normal is None else str(normal)
    if table.clips:
        if ignore or recording or axes:
            raise GeotinyError("--ignore, --recording and --axes do not apply to sound.")
        request = LabelRequest(label, label_pattern, task, normal_name)
        return build_training_clips(table, request, group)
    ignored = _resolve_ignored_columns(table, ignore)
    detect_origins = group != NO_GROUP or table.find_column(NO_GROUP) is not None
    group = group if detect_origins else None
    if group and not table.is_path_option(group):
        group = table.require_column(group, "--group")
    is_path_label = len(label) == 1 and table.is_path_option(label[0])
    if label_pattern is not None and label and not is_path_label:
        raise GeotinyError("--label-pattern takes the labels from file names. Leave out --label.")
    label_names = list(label) if is_path_label else table.match_columns(label, "--label")
    if group and group in label_names and not is_path_label:
        raise GeotinyError(f"{quote_text(group)} cannot be both --label and --group. Change one.")
    recording = resolve_recording_column(table, recording, [*ignored, *label_names])
    claimed = {*ignored, group, recording}
    names = [name for name in table.column_names if name not in claimed]

    request = LabelRequest(label_names, label_pattern, task, normal_name)
    default_source = shape and find_label_source(table, request, names, shape)
    labels = select_labels(table, request, names, default_source)
    if labels:
        table, labels = drop_unlabelled_rows(table, labels)
        names = [name for name in names if name not in labels.column_names]
    if shape:
        features = read_pixel_features(table, names, labels, shape)
    else:
        features = read_features(table, names, labels, detect_origins=detect_origins)
    resampling = equalise_rates(
        table, features.columns, features.values, recording, is_training=True
    )
    values = resampling.features
    if resampling.row_indices is not None:
        table = table.take_rows(resampling.row_indices)
        labels = labels and labels.take_rows(resampling.row_indices)
    table, labels, values, recordings = _read_distinct_recordings(table, labels, values, recording)
    groups, group_name = None, None
    if group:
        groups, group_name = read_groups(table, group), _describe_group(table, group)
    elif detect_origins:
        groups, group, group_name = _find_default_groups(table, labels, features)

    omissions = [
        omission
        for omission in table.omissions
        if not (recordings.uses_separators and omission.description in (EMPTY_ROWS, MARKER_LINES))
    ]
    notes = [
        *summarise_omissions(omissions),
        *table.notes,
        *_describe_columns(table, labels, may_be_signal=not (axes or shape)),
        *(labels.notes if labels else ["The data has no labels, so every row counts as normal."]),
        *features.notes,
        *resampling.notes,
        *recordings.notes,
    ]
    is_regression = labels is not None and labels.is_regression
    return Dataset(
        features.columns,
        values,
        labels.column_names if labels else (),
        labels.values if labels else None,
        groups,
        recordings.numbers,
        tuple(notes),
        recordings.gesture_length,
        resampling.sample_rate_hz,
        task=task or (REGRESSION if is_regression else CLASSIFICATION),
        group_name=group_name,
        normal_label=resolve_normal_label(labels, request.normal)
        if labels and request.normal
        else None,
        sentinels=features.sentinels,
        column_roles=_list_roles(table, labels, features, group, recording),
        image_shape=shape,
    )


def _resolve_task(task: str | None, normal: object) -> str | None:
    if task is not None and task.lower() not in TASK_NAMES:
        raise GeotinyError(f"--task must be one of {format_names(TASK_NAMES)}; got {task!r}.")
    if normal is not None and task is not None and task.lower() == REGRESSION:
        raise GeotinyError("--normal names a class, and --task regression has none. Remove one.")
    return task.lower() if task else None if normal is None else CLASSIFICATION


def _build_options(
    label: Sequence[str],
    ignore: Sequence[str],
    group: str | None,
    recording: str | None,
    axes: int | None,
) -> ReadOptions:
    identifiers = {casefold_text(name) for name in (group, recording) if name}
    named = ",".join([*(label or ["label"]), *ignore, *identifiers])
    has_wildcard = "*" in named or "?" in named
    return ReadOptions(
        lambda name: bool(identifiers) and casefold_text(name) in identifiers,
        axis_count=axes,
        spare_column_count=named.count(",") + 1 + has_wildcard * _MAX_WILDCARD_COLUMN_COUNT,
    )


def _resolve_ignored_columns(table: Table, ignore: Sequence[str]) -> list[str]:
    """A column that some files lack must be ignored, or be a clock or an index."""
    with_partial = replace(table, column_names=tuple(table.frame.columns))
    ignored = with_partial.match_columns(ignore, "--ignore")
    lacking = {
        name: file_name
        for name, file_name in table.partial_columns.items()
        if name not in ignored and not is_order_name(name) and not matches_name(TIME_HINT, name)
    }
    if lacking:
        file_name = next(iter(lacking.values()))
        names = [name for name in lacking if lacking[name] == file_name]
        has_readings = any(not part.numeric_names.isdisjoint(names) for part in table.parts)
        raise GeotinyError(
            f"{file_name} has no column {format_names(names)}, though other files do. Give every "
            f"file the same columns{'' if has_readings else ', or --ignore the text'}."
        )
    return ignored


def _read_distinct_recordings(
    table: Table, labels: Labels | None, values: np.ndarray, column: str | None
) -> tuple[Table, Labels | None, np.ndarray, Recordings]:
    """Find the recordings, and drop each one that is a copy of an earlier one."""
    recordings = find_recordings(table, column, _get_block_codes(labels))
    if recordings.numbers is None:
        return table, labels, values, recordings
    is_copy = find_duplicate_recordings(
        recordings.numbers, values, labels.values if labels else None
    )
    if not is_copy.any():
        return table, labels, values, recordings
    starts = find_run_starts(recordings.numbers)
    is_whole_file = len(starts) == len(np.unique(table.part_indices))
    omissions = [
        Omission(
            "recording(s) that are copies of others",
            table.parts[table.part_indices[start]].name
            if is_whole_file
            else table.format_row_location(start),
        )
        for start in starts[is_copy[starts]].tolist()
    ]
    row_indices = np.flatnonzero(~is_copy)
    table = replace(table.take_rows(row_indices), omissions=(*table.omissions, *omissions))
    numbers = renumber_codes(recordings.numbers[row_indices])
    recordings = replace(recordings, numbers=numbers if numbers.any() else None)
    return table, labels and labels.take_rows(row_indices), values[row_indices], recordings


def _get_block_codes(labels: Labels | None) -> np.ndarray | None:
    """Return codes that must be constant in a block for it to be a recording."""
    if labels and labels.is_regression:
        return None
    return labels.codes if labels else None


def _describe_group(table: Table, name: str) -> str:
    if table.is_path_option(name):
        return "files" if name == FILE else "directories"
    return f"column {quote_text(name)}"


def _find_default_groups(
    table: Table, labels: Labels | None, features: Features
) -> tuple[np.ndarray | None, str | None, str | None]:
    """Return the coarsest origins that can be held out, their column and their description."""
    candidates: list[tuple[np.ndarray, str | None, str]] = [
        (read_groups(table, name), name, _describe_group(table, name))
        for name, reason in features.unused.items()
        if reason == ORIGIN
    ]
    is_by_directory = (
        labels and labels.column_names == (DIRECTORY,) and table.is_path_option(DIRECTORY)
    )
    directories = path_labels.find_origin_directories(
        table.parts, DIRECTORY if is_by_directory else None
    )
    if directories:
        groups = renumber_codes(renumber_codes(np.array(directories))[table.part_indices])
        candidates.append((groups, None, "top-level directories"))
    class_codes = labels.class_codes if labels else None
    usable = [candidate for candidate in candidates if can_hold_out(candidate[0], class_codes)]
    return min(usable, key=lambda candidate: candidate[0].max(), default=(None, None, None))


def _describe_columns(table: Table, labels: Labels | None, *, may_be_signal: bool) -> list[str]:
    notes = []
    if table.partial_columns:
        notes.append(f"Left out {format_names(list(table.partial_columns))}: not in every file.")
    if not table.has_header:
        notes.append(f"{table.title} has no header, so the columns are column_1, column_2, ...")
        has_label_column = labels and not table.is_path_option(labels.column_names[0])
        width = len(table.column_names)
        if may_be_signal and not has_label_column and width >= _MIN_SIGNAL_WIDTH:
            notes.append(
                f"Read each line as {width:,} features. If it is one signal with N interleaved "
                "axes, give --axes N."
            )
    return notes


def _list_roles(
    table: Table,
    labels: Labels | None,
    features: Features,
    group: str | None,
    recording: str | None,
) -> tuple[ColumnRole, ...]:
    roles = dict.fromkeys(table.column_names, ("unused", "--ignore"))
    roles |= dict.fromkeys(table.partial_columns, ("unused", "not in every file"))
    roles |= {name: ("unused", reason) for name, reason in features.unused.items()}
    for column in features.columns:
        kind = f"{len(column.categories)} categories" if column.categories else "number"
        roles[column.name] = ("feature", kind)
    roles |= {recording or "": ("recording", ""), group or "": ("group", "")}
    roles |= dict.fromkeys(labels.column_names if labels else (), ("label", ""))
    names = table.frame.columns if table.pixels is None else [c.name for c in features.columns]
    return tuple(ColumnRole(name, *roles[name]) for name in names)
