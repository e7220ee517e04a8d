"""The coordinates and colours of the report's charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from geotiny.model import IntegerModel

_MAX_TICK_INTERVAL_COUNT = 5
# In characters, in a page of 1,100 pixels.
_HALF_WIDTH, _FULL_WIDTH, _MAX_NAME_WIDTH, _CELL_PADDING = 50, 108, 24, 2
_LISTED_ERROR_COUNT = 10


@dataclass(frozen=True)
class Axis:
    """Values and labelled ticks, as fractions of the axis's length."""

    positions: list[float]
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class TradeOffChart:
    """The main score of each of the summary's candidates against its flash."""

    title: str
    x: Axis
    y: Axis
    tooltips: list[str]


@dataclass(frozen=True)
class MatrixLayout:
    """How a confusion matrix fits the page.

    Attributes
    ----------
    form : a table whose columns have "names" or "numbers", or else a scalable "image"
    errors : the largest cells off the diagonal, as (row, column, count)
    """

    form: Literal["names", "numbers", "image"]
    is_wide: bool
    errors: list[tuple[int, int, int]]


def build_matrix_layout(
    confusion: Sequence[Sequence[int]], header: Sequence[object]
) -> MatrixLayout:
    counts = np.array(confusion)
    name_widths = np.array([len(str(name)) for name in header])
    count_widths = np.char.str_len(counts.max(axis=0).astype(str))
    margin = min(name_widths.max(), _MAX_NAME_WIDTH) + 4 + _CELL_PADDING * (len(header) + 1)
    named_width = margin + np.maximum(name_widths, count_widths).sum()
    numbered_width = margin + count_widths.clip(len(str(len(header)))).sum()
    errors = counts * (1 - np.eye(len(counts), len(header), dtype=int))
    cells = np.argsort(-errors, axis=None, kind="stable")[:_LISTED_ERROR_COUNT].tolist()
    listed = [
        (cell // len(header), cell % len(header), int(errors.flat[cell]))
        for cell in cells
        if errors.flat[cell]
    ]
    if named_width <= _FULL_WIDTH:
        return MatrixLayout("names", named_width > _HALF_WIDTH, listed)
    return MatrixLayout("numbers" if numbered_width <= _FULL_WIDTH else "image", True, listed)


def get_class_colour(index: int) -> str:
    """Hues a golden angle apart stay distinct for any number of classes."""
    if index < 0:
        return "#555"
    return f"hsl({(212 + 137.5 * index) % 360:.0f} 68% {46 - index % 3 * 7}%)"


def build_linear_axis(values: np.ndarray, format_spec: str = ".4g") -> Axis:
    """Ticks at multiples of 1, 2 or 5 times a power of ten, which enclose the values."""
    extent = float(np.ptp(values) or 0.01 * np.abs(values).max() or 1)
    unit = 10 ** np.floor(np.log10(extent / _MAX_TICK_INTERVAL_COUNT))
    step = next(unit * n for n in (1, 2, 5, 10) if extent <= _MAX_TICK_INTERVAL_COUNT * unit * n)
    last = int(np.ceil(values.max() / step - 1e-9))
    first = min(int(np.floor(values.min() / step + 1e-9)), last - 1)
    ticks = [
        ((index - first) / (last - first), format(index * step, format_spec))
        for index in range(first, last + 1)
    ]
    return Axis(((values / step - first) / (last - first)).tolist(), ticks)


def build_trade_off_chart(model: IntegerModel) -> TradeOffChart:
    candidates = model.summary.contenders
    name = next(iter(candidates[0].scores))
    metric = model.task.metrics_type.formats[name]
    octaves = np.log2([max(candidate.flash_bytes, 1) for candidate in candidates])
    first, last = int(octaves.min()), int(octaves.max()) + 1
    ticks = [
        ((n - first) / (last - first), f"{2**n} B" if n < 10 else f"{2 ** (n - 10):,} KB")
        for n in range(first, last + 1)
    ]
    scores = np.array([candidate.scores[name] for candidate in candidates])
    return TradeOffChart(
        f"{metric.title[0].upper()}{metric.title[1:]} against flash",
        Axis(((octaves - first) / (last - first)).tolist(), ticks),
        build_linear_axis(scores, metric.format_spec),
        [
            f"{candidate.name}: {score:{metric.format_spec}} in {candidate.flash_bytes:,} bytes"
            for candidate, score in zip(candidates, scores, strict=True)
        ],
    )
