from collections import Counter
from itertools import product

from oracle import input_quantiser
from oracle.arithmetic import clamp_value, convert_to_fixed


def quantise_pixel(scale, raw_value):
    fixed = convert_to_fixed(raw_value, scale.exponent)
    value = (scale.fill if fixed is None else fixed) - scale.offset
    return clamp_value((clamp_value(value, -(2**22), 2**22) * scale.gain + 128) // 256, 0, 255)


def split_value(value, pixel_index, pixel_count, cell_count, rounding):
    """Return the two nearest cells, each with its share of `value`."""
    step = 256 * cell_count // pixel_count
    start = 128 + (256 * cell_count - step * (pixel_count - 1)) // 2
    cell, fraction = divmod(start + pixel_index * step, 256)
    share = (value * fraction + rounding) // 256
    return (cell - 1, value - share), (cell, share)


def split_gradient(dx, dy):
    """Return the two channels of a gradient, each with its magnitude."""
    axis = (dx < 0) if abs(dx) >= abs(dy) else 2 + (dy < 0)
    diagonal = 4 + (dx < 0) + 2 * (dy < 0)
    return [(axis, abs(abs(dx) - abs(dy))), (diagonal, min(abs(dx), abs(dy)))]


def approximate_root(total):
    return min(2**shift + total // 2**shift for shift in range(3, 9)) // 2


def apply_stage(stage, record):
    grid, size = stage.grid, stage.grid.bin_size
    height, width = grid.height // size, grid.width // size
    bins = Counter()
    for index, raw_value in enumerate(record.raw):
        y, x = divmod(index, grid.width)
        bins[y // size, x // size] += quantise_pixel(stage.scale, raw_value)

    def get_pixel(y, x):
        total = bins[clamp_value(y, 0, height - 1), clamp_value(x, 0, width - 1)]
        return min(255, total * stage.contrast // 256)

    has_gradients, sums = grid.channels != "intensity", Counter()
    channel_count = {"gradients": 8, "intensity": 1, "both": 9}[grid.channels]
    for y, x in product(range(height), range(width)):
        dx = get_pixel(y, x + 1) - get_pixel(y, x - 1)
        dy = get_pixel(y + 1, x) - get_pixel(y - 1, x)
        values = split_gradient(dx, dy) * has_gradients
        values += [(channel_count - 1, get_pixel(y, x))] * (grid.channels != "gradients")
        rows = split_value(stage.row_weight, y, height, grid.row_count, 128)
        for (channel, value), (row, weight) in product(values, rows):
            for column, share in split_value(value, x, width, grid.column_count, 0):
                sums[row, column, channel] += share * weight
    keys = product(range(grid.row_count), range(grid.column_count), range(channel_count))
    features = [
        approximate_root(sums[key]) if has_gradients else sums[key] // 256
        for key, is_selected in zip(keys, stage.mask, strict=True)
        if is_selected
    ]
    record.raw = record.activations = features
    if stage.quantiser:
        input_quantiser.apply_stage(stage.quantiser, record)
