"""Rows of pixels as a training table."""

from dataclasses import replace

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model.fixed_point import UINT8_MAX
from geotiny.model.summary import ColumnRange
from geotiny.trainer.data.image_shape import require_pixel_count
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.images import grids
from geotiny.trainer.images.front_end import ImageTrainer
from geotiny.trainer.images.pixels import fit_pixel_scale
from geotiny.trainer.windows.segmentation import RecordingSet

_MONITORED_PIXEL_COUNT = 5


def build_image_table(
    rows: RecordingSet, shape: tuple[int, int]
) -> tuple[TrainingTable, tuple[ColumnRange, ...]]:
    """The table of 8-bit images, and the range of a few pixels, to detect data in other units."""
    data = rows.samples
    require_pixel_count(len(data.columns), shape, "A row")
    if data.categorical:
        name = data.columns[data.categorical[0]].name
        raise GeotinyError(f"Every pixel of an `image` must be a number, and {name!r} is not.")
    scale, stretch = fit_pixel_scale(data.X if data.is_supervised else data.X[data.y == 0])
    pixels = grids.build_stage(grids.build_pixel_grid(shape), scale).quantise(data.X)
    table = replace(rows, samples=replace(data, X=pixels)).build_table(0, None)
    low, high = scale.convert_to_raw(np.array([0, UINT8_MAX / stretch])).tolist()
    columns = np.linspace(0, len(data.columns), _MONITORED_PIXEL_COUNT + 2)[1:-1].astype(int)
    ranges = tuple(ColumnRange(column, low, high) for column in np.unique(columns).tolist())
    return replace(table, front_end=ImageTrainer(shape, scale, stretch, data.columns)), ranges
