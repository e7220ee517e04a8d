"""The pixels and the label source of a table of images."""

from collections.abc import Sequence

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.model.stages.image import Image
from geotiny.trainer.data import path_labels
from geotiny.trainer.data.dataset import REGRESSION, Dataset
from geotiny.trainer.data.features import Features, read_features
from geotiny.trainer.data.image_shape import require_pixel_count
from geotiny.trainer.data.label_selection import LabelRequest, could_be_classes
from geotiny.trainer.data.labels import Labels
from geotiny.trainer.data.messages import summarise_omissions
from geotiny.trainer.data.table import DIRECTORY, FILE, Table
from geotiny.trainer.data.values import build_matrix


def find_label_source(
    table: Table, request: LabelRequest, names: Sequence[str], shape: tuple[int, int]
) -> str | None:
    """Where the labels are, if the number of columns shows it. A pixel can resemble a label."""
    spare_count = len(names) - shape[0] * shape[1]
    if table.find_label_column() or request.names or request.pattern or not request.needs_labels:
        return None
    if spare_count == 1:
        first, last = (could_be_classes(table.frame[name]) for name in (names[0], names[-1]))
        return names[0] if first and not last and request.task != REGRESSION else names[-1]
    if table.pixels is None and (spare_count or len(table.parts) == 1):
        return None
    if len(set(path_labels.find_directory_labels(table.parts))) > 1:
        return DIRECTORY
    are_classes = request.task != REGRESSION and table.parts[0].label is None
    if are_classes and len(set(path_labels.find_file_labels(table.parts))) < 2:
        raise GeotinyError(
            f"The paths of {table.title} give only one class. Put each class in its own directory, "
            "or give --label-pattern REGEX or --task anomaly."
        )
    return FILE


def read_pixel_features(
    table: Table, names: Sequence[str], labels: Labels | None, shape: tuple[int, int]
) -> Features:
    """Every pixel is kept. Only a row that is too long is searched for clocks and origins."""
    if table.pixels is not None:
        columns = tuple(Column(f"pixel_{row}_{column}") for row, column in np.ndindex(shape))
        return Features(columns, _get_file_pixels(table).astype(np.float32), {}, {}, ())
    unused: dict[str, str] = {}
    if len(names) > shape[0] * shape[1]:
        unused = read_features(table, names, labels, detect_origins=True).unused
        names = [name for name in names if name not in unused]
    require_pixel_count(len(names), shape, f"Beside its label, a row of {table.title}")
    values = build_matrix([table.read_numbers(name) for name in names])
    notes = tuple(f"Left out {name!r}: {reason}." for name, reason in unused.items())
    return Features(tuple(map(Column, names)), values, unused, {}, notes)


def build_picture_dataset(
    table: Table, labels: Labels | None, task: str, stage: Image, columns: Sequence[Column]
) -> Dataset:
    """Image files in a model's units. Bytes mean what they do to `NAME_predict_uint8`."""
    pixels = _get_file_pixels(table)
    if pixels.dtype == np.uint8:
        pixels = stage.scale.convert_to_raw(np.arange(256)).astype(np.float32)[pixels]
    return Dataset(
        tuple(columns),
        pixels.astype(np.float32, copy=False),
        labels.column_names if labels else (),
        labels.values if labels else None,
        notes=(
            *summarise_omissions(table.omissions),
            *table.notes,
            *(labels.notes if labels else ()),
        ),
        task=task,
        input_rows=table.frame,
        image_shape=stage.shape,
    )


def _get_file_pixels(table: Table) -> np.ndarray:
    assert table.pixels is not None
    return table.pixels[table.part_indices].reshape(len(table.part_indices), -1)
