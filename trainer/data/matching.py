"""Reads files for a trained model, whose columns and classes are known."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.model import Column, Label
from geotiny.model.clips import PCM_COLUMN
from geotiny.model.stages.image import Image
from geotiny.trainer.data import path_labels
from geotiny.trainer.data.assembly import read_table
from geotiny.trainer.data.cells import MISSING_WORDS, NameIndex, casefold_text, normalise_text
from geotiny.trainer.data.clips import build_clip_dataset
from geotiny.trainer.data.column_names import is_position_name
from geotiny.trainer.data.dataset import ANOMALY, CLASSIFICATION, REGRESSION, Dataset
from geotiny.trainer.data.image_shape import require_pixel_count
from geotiny.trainer.data.labels import (
    Labels,
    drop_unlabelled_rows,
    read_classes,
    read_flags,
    read_path_targets,
    read_targets,
)
from geotiny.trainer.data.messages import format_names, summarise_omissions
from geotiny.trainer.data.order_columns import classify_order_name, classify_order_values
from geotiny.trainer.data.part import ReadOptions, convert_to_text
from geotiny.trainer.data.pixels import build_picture_dataset
from geotiny.trainer.data.recordings import find_recordings, resolve_recording_column
from geotiny.trainer.data.resampling import equalise_rates
from geotiny.trainer.data.sentinels import describe_sentinels, find_sentinel, replace_sentinel
from geotiny.trainer.data.table import DIRECTORY, FILE, Table
from geotiny.trainer.data.values import (
    Categories,
    build_matrix,
    factorise_column,
    is_date_column,
    parse_numbers,
)


def read_for_model(
    paths: Sequence[str | Path],
    columns: Sequence[Column],
    label_columns: Sequence[str],
    classes: Sequence[Label],
    *,
    need_labels: bool,
    recording: str | None = None,
    task: str | None = None,
    axes: int | None = None,
    label_pattern: str | None = None,
    sample_rate_hz: float | None = None,
    sentinels: Mapping[int, float] | None = None,
    keep_input: bool = False,
    image: Image | None = None,
) -> Dataset:
    """Read files, directories and archives into the model's columns, in the model's order.

    Infinite readings are kept, for the model to saturate.

    Parameters
    ----------
    need_labels : leave out the rows without a label. Otherwise every row is kept, and `labels`
        is None unless each row has one.
    recording, axes, label_pattern : as in `read_training`
    task : the model's task; None means classification
    sample_rate_hz : the model's rate. Files of another rate are resampled to it.
    sentinels : the training set's fill values, which are read as missing. As on the device, no
        others are. None detects them in the data.
    keep_input : fill `Dataset.input_rows`
    image : the model's image stage, if it has one
    """
    task = task or CLASSIFICATION
    text_keys = {casefold_text(column.name) for column in columns if column.categories}
    has_categories = bool(text_keys)
    text_keys.add(casefold_text(recording or ""))
    if any(isinstance(label, str) for label in classes):
        text_keys.update(map(casefold_text, label_columns))

    def is_text_column(name: str) -> bool:
        return (
            keep_input
            or casefold_text(name) in text_keys
            or (has_categories and is_position_name(name))
        )

    is_sound_model = tuple(columns) == (PCM_COLUMN,) and sample_rate_hz is not None
    sound_rate_hz = round(sample_rate_hz or 0) if is_sound_model else None
    options = ReadOptions(is_text_column, not need_labels, axes, sound_rate_hz=sound_rate_hz)
    table = read_table(paths, replace(options, image_shape=image.shape if image else None))
    if table.pixels is not None and image is None:
        raise GeotinyError(f"{table.title} is an image, and the model was not trained on images.")
    if table.clips and not is_sound_model:
        raise GeotinyError(f"{table.title} is sound, and the model was not trained on sound.")
    input_names = table.frame.columns
    table = _add_sparse_columns(table, columns)
    feature_names, label_names = (
        _match_columns(table, columns, label_columns, classes, task, image)
        if table.pixels is None
        else ([], [])
    )
    labels = None
    # Prediction needs no labels, so bad ones must not stop it.
    with suppress(*(() if need_labels else (GeotinyError,))):
        labels = _read_labels(table, label_names, label_columns, classes, task, label_pattern)
    if need_labels:
        if labels is None:
            named = [name for name in label_columns if name not in (FILE, DIRECTORY)]
            raise GeotinyError(
                f"{table.title} has no labels to compare with. Add the column "
                f"{format_names(named or ['label'])}, or name the files after their labels."
            )
        table, labels = drop_unlabelled_rows(table, labels)
    elif labels and labels.codes.min() < 0:
        labels = None
    if table.clips:
        return build_clip_dataset(table, labels if need_labels else None, task)
    if image and table.pixels is not None:
        return build_picture_dataset(table, labels if need_labels else None, task, image, columns)

    series = [
        _read_feature(table, n, column) for n, column in zip(feature_names, columns, strict=True)
    ]
    found_sentinels = _replace_sentinels(series, columns, sentinels)
    recording = resolve_recording_column(table, recording, feature_names)
    matched_columns = [Column(n, c.categories) for n, c in zip(feature_names, columns, strict=True)]
    resampling = equalise_rates(
        table, matched_columns, build_matrix(series), recording, sample_rate_hz, is_training=False
    )
    if resampling.row_indices is not None:
        table = table.take_rows(resampling.row_indices)
        labels = labels and labels.take_rows(resampling.row_indices)
    recordings = find_recordings(table, recording, None)
    notes = [
        *summarise_omissions(table.omissions),
        *table.notes,
        *(labels.notes if labels and need_labels else ()),
        *_describe_unseen_categories(columns, series),
        *describe_sentinels(found_sentinels, columns),
        *resampling.notes,
    ]
    input_columns = (convert_to_text(table.frame[name]) for name in input_names)
    return Dataset(
        tuple(columns),
        resampling.features,
        tuple(label_columns),
        labels.values if labels else None,
        None,
        recordings.numbers,
        tuple(notes),
        recordings.gesture_length,
        resampling.sample_rate_hz,
        task=task,
        sentinels=found_sentinels,
        input_rows=pl.DataFrame(list(input_columns)) if keep_input else None,
    )


def _add_sparse_columns(table: Table, columns: Sequence[Column]) -> Table:
    """A sparse file omits trailing features that are zero in all of its rows."""
    if not all(part.is_sparse for part in table.parts):
        return table
    names = [
        c.name for c in columns if c.name.startswith("feature_") and not table.find_column(c.name)
    ]
    frame = table.frame.with_columns(pl.lit(0.0).alias(name) for name in names)
    return replace(table, frame=frame, column_names=(*table.column_names, *names))


def _match_columns(
    table: Table,
    columns: Sequence[Column],
    label_columns: Sequence[str],
    classes: Sequence[Label],
    task: str,
    image: Image | None,
) -> tuple[list[str], list[str]]:
    """Return the table's columns that hold the model's features, and those with its labels."""
    present, expected = list(table.column_names), [column.name for column in columns]
    found = {
        name: match for name in [*expected, *label_columns] if (match := table.find_column(name))
    }
    missing = [name for name in expected if name not in found]
    if not table.has_header and len(present) == len(expected):
        return present, []
    if not missing and len({found[name] for name in expected}) == len(expected):
        feature_names = [found[name] for name in expected]
        label_names = [found[name] for name in label_columns if name in found]
        if not label_names and (named := table.find_label_column()):
            label_names = [named]
        is_complete = len(label_names) == max(1, len(label_columns))
        return feature_names, label_names if is_complete and set(label_names).isdisjoint(
            feature_names
        ) else []
    if (
        not table.has_header
        or all(map(is_position_name, expected))
        or table.parts[0].has_recordings
        or (image and len(missing) == len(expected))
    ):
        known_classes = classes if task == CLASSIFICATION else ()
        if matched := _match_by_position(table, len(expected), len(label_columns), known_classes):
            return matched
        if image:
            count = len(present) - bool(table.find_label_column())
            require_pixel_count(count, image.shape, f"A row of {table.title}")
        if not table.has_header:
            raise GeotinyError(
                f"{table.title} has {len(present)} column(s) and no header, and the model needs "
                f"{len(expected)}: {format_names(expected)}. Add a header that names them, or give "
                "--axes if each line is one signal."
            )
    missing = missing or expected
    raise GeotinyError(
        f"{table.find_file_without(missing[0])} lacks the column(s) {format_names(missing, 20)}, "
        f"which the model needs. It has {format_names(present)}."
    )


def _match_by_position(
    table: Table, feature_count: int, label_count: int, classes: Sequence[Label]
) -> tuple[list[str], list[str]] | None:
    """The features are in order, perhaps after a clock, perhaps with the label at either end."""
    names = list(table.column_names)
    first = table.frame[names[0]]
    if len(names) > feature_count and (
        classify_order_name(first.name)
        or is_date_column(first)
        or classify_order_values(
            parse_numbers(first)[0], is_first=True, segment_codes=table.part_indices
        )
    ):
        names = names[1:]
    if len(names) == feature_count:
        return names, []
    if label_count > 1 or not classes:
        is_match = len(names) == feature_count + label_count
        return (names[:feature_count], names[feature_count:]) if is_match else None
    if len(names) == feature_count + 1:
        for label_name, others in (names[-1], names[:-1]), (names[0], names[1:]):
            cells, codes = factorise_column(table.frame[label_name].head(4096))
            if np.mean(_find_class_indices(cells, classes)[codes] >= 0) > 0.5:
                return others, [label_name]
    return None


def _read_feature(table: Table, name: str, column: Column) -> pl.Series:
    if not column.categories:
        return table.read_numbers(name)
    cells, codes = factorise_column(table.frame[name])
    table.require_decoded(Categories(tuple(cells), codes), name)
    matches = map(NameIndex(column.categories).find_index, cells)
    indices = np.array([-1 if index is None else index for index in matches], float)
    indices[(indices < 0) & _find_blank_cells(cells)] = np.nan
    return pl.Series(indices[codes])


def _replace_sentinels(
    series: list[pl.Series], columns: Sequence[Column], known: Mapping[int, float] | None
) -> dict[int, float]:
    """Replace fill values in `series` by null, and return those that occur."""
    found = {}
    for index, column in enumerate(columns):
        if column.categories:
            continue
        value = (
            find_sentinel(series[index], is_certain_only=True)
            if known is None
            else known.get(index)
        )
        if value:
            replaced = replace_sentinel(series[index], value)
            if replaced.null_count() > series[index].null_count():
                found[index], series[index] = value, replaced
    return found


def _find_blank_cells(cells: Sequence[str]) -> np.ndarray:
    return np.array([normalise_text(cell).lower() in MISSING_WORDS for cell in cells])


def _describe_unseen_categories(
    columns: Sequence[Column], series: Sequence[pl.Series]
) -> list[str]:
    names = [
        c.name for c, s in zip(columns, series, strict=True) if c.categories and (s == -1).any()
    ]
    return [f"Some values of {format_names(names)} were not seen in training."] if names else []


def _read_labels(
    table: Table,
    names: Sequence[str],
    label_columns: Sequence[str],
    classes: Sequence[Label],
    task: str,
    pattern: str | None,
) -> Labels | None:
    if pattern is not None:
        name, cells = FILE, path_labels.match_label_pattern(table.parts, pattern)
        codes = table.part_indices
    elif names and task == REGRESSION:
        return read_targets(table, names)
    elif len(label_columns) > 1:
        return read_flags(table, names) if names else None
    elif names:
        name, (cells, codes) = names[0], factorise_column(table.frame[names[0]])
    elif path_cells := _find_path_labels(table, label_columns, classes, task):
        name, cells, codes = FILE, path_cells, table.part_indices
    else:
        return None
    if task == REGRESSION:
        return read_path_targets(table, name, cells)
    if task == ANOMALY:
        return read_classes(table, name, cells, codes, ())
    table.require_decoded(Categories(tuple(cells), codes), name)
    return _convert_to_classes(name, cells, codes, classes)


def _find_path_labels(
    table: Table, label_columns: Sequence[str], classes: Sequence[Label], task: str
) -> list[str] | None:
    """Label each file in the way that yields the most known classes."""
    if classes:
        candidates = path_labels.list_label_candidates(table.parts, list(map(str, classes)))
        counts = [np.count_nonzero(_find_class_indices(c, classes) >= 0) for c in candidates]
        if max(counts) or task == CLASSIFICATION:
            return candidates[np.argmax(counts)] if max(counts) else None
    source = next((name for name in label_columns if name in (FILE, DIRECTORY)), None)
    if source is None and task == ANOMALY:
        source = path_labels.choose_label_source(table.parts)
    if source == DIRECTORY:
        return path_labels.find_directory_labels(table.parts)
    if source == FILE and task == REGRESSION:
        return [part.label or part.path.name for part in table.parts]
    return path_labels.find_file_labels(table.parts) if source else None


def _find_class_indices(cells: Sequence[str], classes: Sequence[Label]) -> np.ndarray:
    """Return each cell's class index, or -1. A numeric class matches any spelling of its value."""
    name_index = NameIndex(list(map(str, classes)))
    class_numbers = pl.Series(
        [c if isinstance(c, str) else str(float(c)) for c in classes], dtype=pl.String
    )
    values = class_numbers.cast(pl.Float64, strict=False).to_list()
    by_value = {
        v: i
        for i, v in enumerate(values)
        if v is not None and abs(v) < 2**53 and values.count(v) == 1
    }
    numbers = parse_numbers(pl.Series(cells, dtype=pl.String))[0]
    matches = zip(map(name_index.find_index, cells), numbers, strict=True)
    return np.array(
        [by_value.get(number, -1) if index is None else index for index, number in matches]
    )


def _convert_to_classes(
    name: str, cells: Sequence[str], codes: np.ndarray, classes: Sequence[Label]
) -> Labels:
    """Give the labels the model's spelling and type. An unknown label keeps its own."""
    indices = _find_class_indices(cells, classes)
    is_blank = (indices < 0) & _find_blank_cells(cells)
    is_numeric = not isinstance(classes[0], str | bool)
    labels = [
        classes[max(index, 0)] if index >= 0 or blank else _parse_unknown_label(cell, is_numeric)
        for cell, index, blank in zip(cells, indices, is_blank, strict=True)
    ]
    values = np.array(labels, None if len(set(map(type, labels))) == 1 else object)
    return Labels((name,), values[codes], np.where(is_blank[codes], -1, 0))


def _parse_unknown_label(cell: str, is_numeric: bool) -> Label:
    text = normalise_text(cell)
    number = pl.Series([text]).cast(pl.Float64, strict=False)[0] if is_numeric else None
    if number is None or not abs(number) < 2**53:
        return text
    return int(number) if number.is_integer() else number
