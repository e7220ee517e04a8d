"""The image stages that the search compares."""

from bisect import bisect_left

import numpy as np
from msgspec.structs import astuple

from geotiny.model.fixed_point import UNIT_GAIN
from geotiny.model.stages.image import CellGrid, Channels, Image, PixelScale

_MAX_CELL_SIZE = 9  # in binned pixels; larger cells leave too few bits for the row weights
_MAX_PIXEL_FEATURE_COUNT = 1_024
_GRADIENT_CELL_COUNTS = (2, 3, 4, 5, 6, 7)  # on each side of a square image
_INTENSITY_CELL_COUNTS = (4, 8, 14)


def build_stage(grid: CellGrid, scale: PixelScale, stretch: float = 1.0) -> Image:
    """The stage with every feature of `grid`, and the finest row weights that cannot overflow."""
    row_weight = bisect_left(range(1, 257), True, key=lambda x: not grid.fits_row_weight(x))
    contrast = int(UNIT_GAIN * stretch / grid.bin_size**2)
    return Image(scale, grid, contrast, row_weight, np.ones(grid.feature_count, np.int64))


def build_grid(shape: tuple[int, int], side_count: int, channels: Channels) -> CellGrid:
    """About `side_count` squared cells that are nearly square, on the smallest possible bins."""
    sides = np.array(shape)
    cell_size = max(np.sqrt(sides.prod()) / side_count, sides.max() / side_count**2)
    counts = np.rint(sides / cell_size).clip(1, None).astype(int)
    bin_size = int(min(np.ceil((sides / counts).max() / (_MAX_CELL_SIZE + 0.5)), sides.min()))
    row_count, column_count = np.minimum(counts, sides // bin_size // 2).clip(1, None).tolist()
    return CellGrid(*shape, bin_size, row_count, column_count, channels)


def build_pixel_grid(shape: tuple[int, int]) -> CellGrid:
    """One feature for each pixel or, in a large image, for each bin."""
    height, width = shape
    bin_size = int(np.ceil(np.sqrt(height * width / _MAX_PIXEL_FEATURE_COUNT)))
    return CellGrid(*shape, bin_size, height // bin_size, width // bin_size, "intensity")


def list_grids(shape: tuple[int, int]) -> list[CellGrid]:
    grids = [build_grid(shape, count, "gradients") for count in _GRADIENT_CELL_COUNTS]
    grids += [build_grid(shape, count, "intensity") for count in _INTENSITY_CELL_COUNTS]
    return list({astuple(grid): grid for grid in [*grids, build_pixel_grid(shape)]}.values())
