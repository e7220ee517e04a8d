"""One signal a line, with interleaved axes (`x0 y0 z0 x1 y1 z1 ...`), as NanoEdge AI saves it."""

from dataclasses import replace

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import LABEL_NAMES
from geotiny.trainer.data.column_names import make_position_name
from geotiny.trainer.data.part import Part, require_size


def split_signals(part: Part, axis_count: int) -> Part:
    """Turn each row into a recording of `axis_count` columns."""
    if part.has_recordings:
        return part
    frame = part.frame
    label_name = _find_label_column(part, frame, axis_count)
    values = [column for column in frame if column.name != label_name]
    length, remainder = divmod(len(values), axis_count)
    if remainder or length < 2:
        raise GeotinyError(
            f"{part.name} has {len(values)} values a line, which is not two or more samples of "
            f"{axis_count} axes. Check --axes."
        )
    require_size(frame.height * length, axis_count)
    order = np.arange(frame.height * length).reshape(length, frame.height).T.ravel()
    dtype = pl.Float64 if all(column.dtype == pl.Float64 for column in values) else pl.String
    columns = {
        make_position_name(axis): pl.concat([c.cast(dtype) for c in values[axis::axis_count]])
        .rechunk()
        .gather(order)
        for axis in range(axis_count)
    }
    numeric_names = frozenset(columns)
    if label_name:
        columns["label"] = frame[label_name].gather(np.repeat(np.arange(frame.height), length))
    return replace(
        part.with_frame(pl.DataFrame(columns)),
        numeric_names=numeric_names,
        line_numbers=np.repeat(part.line_numbers, length),
        block_starts=np.arange(len(order)) % length == 0,
        has_header=label_name is not None,
        has_recordings=True,
        sample_rate_hz=None,
    )


def _find_label_column(part: Part, frame: pl.DataFrame, axis_count: int) -> str | None:
    """A label is named as one, or is text or a small set of integers at either end of the line."""
    for name in frame.columns:
        if name.lower() in LABEL_NAMES:
            return name
    ends = [frame.columns[-1], frame.columns[0]]
    if text_names := [name for name in ends if name not in part.numeric_names]:
        return text_names[0]
    if (frame.width - 1) % axis_count == 0:
        is_integer = [
            (frame[name].cast(pl.Float64, strict=False) % 1 == 0).all()
            for name in [*ends, frame.columns[frame.width // 2]]
        ]
        # If the samples are integers too, only the column count can show that there is a label.
        if axis_count > 1 or not is_integer[2]:
            candidates = [name for name, flag in zip(ends, is_integer, strict=False) if flag]
            best = min(candidates, key=lambda name: frame[name].n_unique(), default=None)
            if best and frame[best].n_unique() * 2 <= frame.height:
                return best
    return None
