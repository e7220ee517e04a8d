"""The `.ts` format of the UCR and UEA archives: a series a line, with colons between axes."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.column_names import make_position_name
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.part import Part, build_part
from geotiny.trainer.data.text.decoration import decode_text, strip_invisible

_PROBLEM_NAME = re.compile(r"^@problemname\s", re.I | re.M)
_TIMESTAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")


def is_ts(source: Source, head: str) -> bool:
    return source.extension == "ts" or ("@" in head and _PROBLEM_NAME.search(head) is not None)


def read_ts(source: Source) -> Part:
    metadata: dict[str, str] = {}
    series: list[np.ndarray] = []
    labels, line_numbers = [], []
    text = strip_invisible(decode_text(source.read_bytes()))
    for line_number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if line.startswith("@"):
            key, value, *_ = [*line.lower().split(), ""]
            metadata[key] = value
        elif line and line[0] not in "#%" and "@data" in metadata:
            if metadata.get("@timestamps") == "true":
                line = _TIMESTAMPED_VALUE.sub(r"\1", line)
            axes = line.split(":")
            if "true" in (metadata.get("@classlabel"), metadata.get("@targetlabel")):
                labels.append(axes.pop().strip())
            axis_count = series[0].shape[1] if series else len(axes)
            series.append(_parse_series(axes, axis_count, f"{source.name}, line {line_number}"))
            line_numbers.append(line_number)
    if not series:
        raise GeotinyError(f"{source.name} has no series after an @data line. Export it again.")
    lengths = list(map(len, series))
    names = list(map(make_position_name, range(series[0].shape[1])))
    frame = pl.DataFrame(np.concatenate(series), names, orient="row")
    if len(labels) == len(series):
        frame = frame.hstack(
            [pl.Series("label", labels).gather(np.repeat(range(len(labels)), lengths))]
        )
    part = build_part(source, frame, np.repeat(np.array(line_numbers, np.int32), lengths))
    block_starts = np.diff(part.line_numbers, prepend=0) != 0
    return replace(part, block_starts=block_starts, has_recordings=True)


def _parse_series(axes: list[str], axis_count: int, location: str) -> np.ndarray:
    """Return an array of shape (samples, axes)."""
    cells = [axis.replace("?", "nan").split(",") for axis in axes]
    if not axes or len(axes) != axis_count or len(set(map(len, cells))) > 1:
        raise GeotinyError(
            f"{location}: expected {max(1, axis_count)} axes of equal length; got lengths "
            f"{list(map(len, cells))[:8]}. Correct or delete the line."
        )
    try:
        values = np.array(cells, float).T
    except ValueError as error:
        raise GeotinyError(f"{location}: {str(error)[:100]}. Correct or delete the line.") from None
    # The archives pad short series with missing values.
    present = np.flatnonzero(~np.isnan(values).all(axis=1))
    return values[: present[-1] + 1] if len(present) else values
