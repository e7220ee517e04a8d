"""The ONNX form of the image stage. Images are tensors of shape (rows, height, width)."""

import numpy as np

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.graph import Tensor
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.fixed_point import UINT8_MAX, UNIT_GAIN
from geotiny.model.stages.image import Image


@convert_stage.register
def _convert_image(stage: Image, values: GraphValues) -> None:
    grid, graph = stage.grid, values.raw.graph
    pixels = _compute_binned_pixels(stage, values.raw)
    channels = _split_gradients(stage, pixels) if grid.has_gradients else []
    cells = [
        _pool_cells(stage, channel).apply("Unsqueeze", graph.add_indices([3]))
        for channel in channels + [pixels] * grid.has_intensity
    ]
    sums = graph.apply("Concat", *cells, axis=3).apply("Flatten")
    sums = sums.select_columns(np.flatnonzero(stage.mask))
    # The runtime's loop stops at the power of two whose Newton step is the least.
    roots = ((sums >> shift) + 2**shift >> 1 for shift in range(3, 9))
    features = graph.apply("Min", *roots) if grid.has_gradients else sums >> 8
    values.raw = values.activations = features
    if stage.quantiser:
        convert_stage(stage.quantiser, values)


def _compute_binned_pixels(stage: Image, raw: Tensor) -> Tensor:
    scale, grid, graph = stage.scale, stage.grid, raw.graph
    fixed = raw.apply("IsNaN").apply(
        "Where", scale.fill, arithmetic.convert_to_fixed(raw, scale.exponent)
    )
    scaled = (fixed - scale.offset).clip(-(2**22), 2**22) * scale.gain + UNIT_GAIN // 2 >> 8
    pixels = scaled.clip(0, UINT8_MAX).apply("Reshape", graph.add_indices([-1, *stage.shape]))
    row_bins, column_bins = (
        np.arange(side)[:, None] // grid.bin_size == np.arange(side // grid.bin_size)
        for side in stage.shape
    )
    sums = graph.add_constant(row_bins.T) @ pixels @ column_bins
    return (sums * stage.contrast >> 8).clip(0, UINT8_MAX)


def _split_gradients(stage: Image, pixels: Tensor) -> list[Tensor]:
    def build_differences(count: int) -> np.ndarray:
        identity, indices = np.eye(count), np.arange(count)
        return identity[(indices + 1).clip(None, count - 1)] - identity[(indices - 1).clip(0)]

    dx = pixels @ build_differences(stage.grid.columns.pixel_count).T
    dy = pixels.graph.add_constant(build_differences(stage.grid.rows.pixel_count)) @ pixels
    axial = [dx - abs(dy), -dx - abs(dy), dy - abs(dx), -dy - abs(dx)]
    diagonal = [x.apply("Min", y) for y in (dy, -dy) for x in (dx, -dx)]
    return [channel.clip(0, UINT8_MAX) for channel in axial + diagonal]


def _pool_cells(stage: Image, channel: Tensor) -> Tensor:
    rows, columns = stage.grid.rows, stage.grid.columns
    left_cells, fractions = columns.locate_pixels()
    right_share, cells = channel * fractions >> 8, np.arange(1, columns.cell_count + 1)
    row_sums = (channel - right_share) @ (left_cells[:, None] == cells)
    row_sums += right_share @ (left_cells[:, None] + 1 == cells)
    return channel.graph.add_constant(rows.distribute(stage.row_weight, 128).T) @ row_sums
