"""The pixels of a small image to gradient-orientation and intensity features."""

from collections import Counter
from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import (
    EXPONENT_RANGE,
    OFFSET_RANGE,
    UINT8_MAX,
    UNIT_GAIN,
    Component,
    compute_ceilings,
)
from geotiny.model.stages.base import Batch, Memory, Port, Stage, count_activation_bytes
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

Channels = Literal["gradients", "intensity", "both"]

_CHANNEL_NAMES = {
    "gradients": ("right", "left", "down", "up", "down-right", "down-left", "up-right", "up-left"),
    "intensity": ("intensity",),
}
_CHANNEL_NAMES["both"] = _CHANNEL_NAMES["gradients"] + _CHANNEL_NAMES["intensity"]
_MAX_BIN_SIZE = 12
_MAX_CELL_SUM = 2**16 - 1


class PixelScale(Component, frozen=True):
    """An 8-bit pixel is ``(round(x * 2**exponent) - offset) * gain / 256``, rounded and clamped.

    `fill` replaces the rounded value of a missing x.
    """

    exponent: int = 0
    offset: int = 0
    gain: int = UNIT_GAIN
    fill: int = 0

    def __post_init__(self) -> None:
        require_range("PixelScale.exponent", self.exponent, *EXPONENT_RANGE)
        require_range("PixelScale.offset", self.offset, *OFFSET_RANGE)
        require_range("PixelScale.gain", self.gain, 1, UNIT_GAIN)
        require_range("PixelScale.fill", self.fill, *OFFSET_RANGE)

    @property
    def saturation_exponent(self) -> int:
        return int(compute_ceilings(np.array(self.exponent)))

    def convert_to_raw(self, pixels: np.ndarray | int) -> np.ndarray:
        return np.ldexp(self.offset + np.asarray(pixels) / self.gain * UNIT_GAIN, -self.exponent)


class GridAxis(NamedTuple):
    """Binned pixel i lies at ``start + i * step``, in 256ths of a cell. Cell j is at j + 1."""

    pixel_count: int
    cell_count: int
    start: int
    step: int

    @classmethod
    def from_counts(cls, pixel_count: int, cell_count: int) -> Self:
        step = 256 * cell_count // pixel_count
        start = 128 + (256 * cell_count - step * (pixel_count - 1)) // 2
        return cls(pixel_count, cell_count, start, step)

    def locate_pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """The integer and the fractional part of each pixel's position."""
        return np.divmod(self.start + np.arange(self.pixel_count) * self.step, 256)

    def distribute(self, total: int, rounding: int) -> np.ndarray:
        """How each pixel divides `total` among the cells, as an array (pixels, cells)."""
        pixels, (cells, fractions) = np.arange(self.pixel_count), self.locate_pixels()
        shares = np.zeros((self.pixel_count, self.cell_count + 2), np.int64)
        shares[pixels, cells + 1] = (total * fractions + rounding) >> 8
        shares[pixels, cells] = total - shares[pixels, cells + 1]
        return shares[:, 1:-1]


class CellGrid(Component, frozen=True):
    """The cells over an image of height x width pixels, binned by `bin_size` each way.

    Rows and columns that fill no bin are not read. An axis has one cell for each binned pixel, or
    at most half as many.
    """

    height: int
    width: int
    bin_size: int
    row_count: int
    column_count: int
    channels: Channels

    def __post_init__(self) -> None:
        require_range("CellGrid.bin_size", self.bin_size, 1, _MAX_BIN_SIZE)
        for side, count in (self.height, self.row_count), (self.width, self.column_count):
            require_range("a side of CellGrid", side, self.bin_size, limits.MAX_IMAGE_SIDE)
            if count != side // self.bin_size:
                require_range("a cell count of CellGrid", count, 1, side // self.bin_size // 2)

    @property
    def rows(self) -> GridAxis:
        return GridAxis.from_counts(self.height // self.bin_size, self.row_count)

    @property
    def columns(self) -> GridAxis:
        return GridAxis.from_counts(self.width // self.bin_size, self.column_count)

    @property
    def has_gradients(self) -> bool:
        return self.channels != "intensity"

    @property
    def has_intensity(self) -> bool:
        return self.channels != "gradients"

    @property
    def channel_count(self) -> int:
        return len(_CHANNEL_NAMES[self.channels])

    @property
    def feature_count(self) -> int:
        return self.row_count * self.column_count * self.channel_count

    def fits_row_weight(self, row_weight: int) -> bool:
        """Whether no image can overflow the 16 bits of a cell's sum."""
        row_sum = self.columns.distribute(UINT8_MAX, 0).sum(axis=0).max()
        return row_sum * self.rows.distribute(row_weight, 128).sum(axis=0).max() <= _MAX_CELL_SUM

    def format_feature_names(self) -> list[str]:
        return [
            f"cell {row},{column} {channel}"
            for row, column in np.ndindex(self.row_count, self.column_count)
            for channel in _CHANNEL_NAMES[self.channels]
        ]


class Image(Stage, frozen=True, tag="image"):
    """Features in 0..255 of one greyscale image, given row by row.

    A binned pixel is ``min(255, sum * contrast // 256)``. Its gradient is the central differences,
    with the edges repeated. The smaller magnitude goes to a diagonal channel, and the difference of
    the magnitudes to an axial one. Each channel is divided between two columns of cells, rounding
    the right share down, and times `row_weight` between two rows of cells.

    A feature is an approximate square root of a cell's sum or, without gradients, its high byte.

    Attributes
    ----------
    mask : for each feature of `grid`, 1 if it is output
    outputs_activations : otherwise the features are a raw row of integers
    quantiser : converts each feature to its activation; without one they are equal
    """

    scale: PixelScale
    grid: CellGrid
    contrast: int
    row_weight: int
    mask: np.ndarray
    outputs_activations: bool = False
    quantiser: InputQuantiser | None = None

    def __post_init__(self) -> None:
        require_range("Image.contrast", self.contrast, 1, 2**16)
        require_range("Image.row_weight", self.row_weight, 1, 256)
        require(
            self.grid.fits_row_weight(self.row_weight),
            f"Image.row_weight={self.row_weight} can overflow a cell's sum",
        )
        require_array("Image.mask", self.mask, (self.grid.feature_count,), 0, 1)
        require_range("the feature count of Image", self.mask.size, 1, limits.MAX_FEATURE_COUNT)
        require_range("Image.width", self.width, 1, self.mask.size)
        if quantiser := self.quantiser:
            require(self.outputs_activations, "Image.quantiser requires outputs_activations")
            require_equal("Image.quantiser.width", quantiser.width, self.width)
            require(
                np.array_equal(quantiser.column, range(self.width)),
                "Image.quantiser must read each feature in order, as a number",
            )

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def shape(self) -> tuple[int, int]:
        return self.grid.height, self.grid.width

    @property
    def source_columns(self) -> np.ndarray:
        return np.arange(self.grid.height * self.grid.width)

    @property
    def has_compact_code(self) -> bool:
        return not self.quantiser or self.quantiser.has_compact_code  # its terms bound the rest

    def select_features(self, features: np.ndarray) -> Self:
        """The stage with only these of its outputs."""
        mask = np.zeros_like(self.mask)
        mask[np.flatnonzero(self.mask)[features]] = 1
        return replace(self, mask=mask)

    def absorb_quantiser(self, quantiser: InputQuantiser) -> Self:
        """The stage with the activations of a numeric quantiser, whose columns must ascend."""
        in_order = replace(quantiser, column=np.arange(quantiser.width))
        return replace(
            self.select_features(quantiser.column),
            outputs_activations=True,
            quantiser=None if quantiser.is_identity else in_order,
        )

    def infer_output(self, port: Port) -> Port:
        require_equal("the stage before image", port.producer, "")
        self.require_input(port, "raw", self.grid.height * self.grid.width)
        kind: Literal["raw", "activations"] = "activations" if self.outputs_activations else "raw"
        bound = self.quantiser.activation_max if self.quantiser else UINT8_MAX
        return Port(kind, self.width, bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        bits = np.append(self.mask, np.ones(-self.mask.size % 8)).astype(bool)
        masks = np.packbits(bits, bitorder="little").astype(np.int64)
        tables = {"feature_masks": Table.build(mask=masks)}
        return tables | (self.quantiser.build_tables() if self.quantiser else {})

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        if not self.quantiser:
            return self.count_options()
        return self.count_options() + self.quantiser.count_cost_terms(self._feature_port, tables)

    @property
    def _feature_port(self) -> Port:
        return Port("raw", self.width, UINT8_MAX, self.tag, is_integer=True)

    def count_options(self) -> Counter[str]:
        options = {
            "image": True,
            "image.gradients": self.grid.has_gradients,
            "image.both": self.grid.channels == "both",
            "image.binned": self.grid.bin_size > 1,
            "image.contrast": self.contrast != UNIT_GAIN,
            "image.gain": self.scale.gain != UNIT_GAIN,
            "image.offset": bool(self.scale.offset),
            "image.selected": not self.mask.all(),
            "image.quantiser": bool(self.quantiser),
            "image.readings": not self.outputs_activations,
        }
        return Counter(name for name in options if options[name])

    def count_operations(self, port: Port) -> Counter[str]:
        grid = self.grid
        binned_count = grid.rows.pixel_count * grid.columns.pixel_count
        pixel_count = binned_count * grid.bin_size**2
        product_count = pixel_count * (self.scale.gain != UNIT_GAIN)
        product_count += binned_count * (self.contrast != UNIT_GAIN)
        product_count += grid.rows.pixel_count * grid.feature_count // grid.row_count
        terms = Counter(
            {
                "image.pixels": pixel_count,
                "image.bins": binned_count,
                "image.gradients": binned_count * grid.has_gradients,
                "steps": 2 * product_count,
                "image.features": grid.feature_count,
            }
        )
        return (
            terms + self.quantiser.count_operations(self._feature_port) if self.quantiser else terms
        )

    def get_memory(self) -> Memory:
        window_bytes = 4 * -(-3 * (self.grid.columns.pixel_count + 2) // 4)
        sum_bytes = 4 * (self.grid.column_count + 2) * self.grid.channel_count
        output_bytes = (
            count_activation_bytes(self.width) if self.outputs_activations else 4 * self.width
        )
        return Memory(window_bytes + sum_bytes + output_bytes)

    def format_architecture(self, port: Port) -> str:
        grid = self.grid
        kinds = {
            "gradients": "gradient",
            "intensity": "intensity",
            "both": "gradient and intensity",
        }
        features = (
            f"{kinds[grid.channels]} features of {grid.row_count} x {grid.column_count} cells"
        )
        if (grid.row_count, grid.column_count) == self.shape and not grid.has_gradients:
            features = "raw pixels"
        return f"{grid.height} x {grid.width} image, {self.width:,} {features}"

    def run(self, batch: Batch) -> None:
        features = self.extract_features(self.quantise(batch.raw, is_integer=batch.is_integer))
        if self.quantiser:
            batch.activations = self.quantiser.quantise(features, is_integer=True)
        elif self.outputs_activations:
            batch.activations = features
        else:
            batch.raw, batch.is_integer = features, True

    def quantise(self, X: np.ndarray, *, is_integer: bool = False) -> np.ndarray:
        """The 8-bit pixels of float rows or, with `is_integer`, of int32 readings."""
        with np.errstate(over="ignore"):
            raw = np.ascontiguousarray(X, np.int32 if is_integer else np.float32)
        pixels = np.empty(raw.shape, np.uint8)
        source, destination = ffi.from_buffer(raw), binding.get_output_pointer(pixels.T)
        lib.host_quantise_pixels(
            self._build_struct(), not is_integer, source, raw.size, destination
        )
        return pixels

    def extract_features(self, pixels: np.ndarray) -> np.ndarray:
        """The row-major int16 outputs for rows of 8-bit pixels."""
        binding.require_width(pixels, self.grid.height * self.grid.width)
        features = np.empty((len(pixels), self.mask.size), np.int16)
        lib.host_extract_image_features(
            self._build_struct(),
            binding.get_pointer(pixels, np.uint8),
            *pixels.shape,
            self.mask.size,
            binding.get_output_pointer(features.T),
        )
        return features if self.mask.all() else np.compress(self.mask, features, axis=1)

    def _build_struct(self) -> list[dict]:
        scale, grid = self.scale, self.grid
        return binding.build_struct(
            saturation_exponent=scale.saturation_exponent,
            fill=scale.fill,
            offset=scale.offset,
            gain=scale.gain,
            row_stride=grid.width,
            bin_size=grid.bin_size,
            contrast=self.contrast,
            rows=grid.rows,
            columns=grid.columns,
            row_weight=self.row_weight,
            has_gradients=grid.has_gradients,
            has_intensity=grid.has_intensity,
        )
