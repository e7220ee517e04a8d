"""A bound on the confidence for inputs outside the training range."""

from typing import Self

import numpy as np
from msgspec.structs import replace

from geotiny.model import binding
from geotiny.model.axes import Axes
from geotiny.model.checks import require, require_array, require_range
from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT
from geotiny.model.stages.base import Batch, Port, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

# Distances are in Q15 half ranges. These equal the constants of gt_confidence_limit.h.
ONSET_DISTANCE = 3 << 14
HALVING_SHIFT = 13


class ConfidenceLimit(Stage, frozen=True, tag="confidence_limit"):
    """Clamps the scores of a row that is far from the training data. The prediction is unchanged.

    A row's distance is the maximum of ``abs(sample) * gain`` over `axes`, which read the input
    quantiser's raw row. From `ONSET_DISTANCE`, the limit is `max_margin`, halved for each further
    ``2**HALVING_SHIFT``, but at least 1. It bounds the margin of the predicted class over each
    other class or, with `is_multilabel`, the magnitude of each score.
    """

    axes: Axes
    gain: np.ndarray
    max_margin: int
    is_multilabel: bool = False

    def __post_init__(self) -> None:
        require_range("the number of ConfidenceLimit.axes", len(self.axes), 1, INT16_MAX)
        require_array("ConfidenceLimit.gain", self.gain, (len(self.axes),), 1, INT16_MAX)
        require_range("ConfidenceLimit.max_margin", self.max_margin, 1, SCORE_LIMIT)

    @property
    def is_in_budget(self) -> bool:
        return False

    def infer_output(self, port: Port) -> Port:
        kind = "labels" if self.is_multilabel else "classes"
        require(port.kind == kind, f"the input kind of {self.tag} must be {kind}; got {port.kind}")
        return port

    def require_row_width(self, width: int) -> None:
        require_range("ConfidenceLimit.axes.column", int(self.axes.column.max()), 0, width - 1)

    def remap_columns(self, new_index: np.ndarray) -> Self:
        return replace(self, axes=replace(self.axes, column=new_index[self.axes.column]))

    def build_tables(self) -> dict[str, Table]:
        return {"input_ranges": self.axes.build_table(gain=self.gain)}

    def run(self, batch: Batch) -> None:
        self.require_row_width(batch.raw.shape[1])
        with np.errstate(over="ignore"):
            raw = np.ascontiguousarray(batch.raw, np.int32 if batch.is_integer else np.float32)
        batch.scores = np.array(batch.scores, np.int32, order="C")
        lib.host_limit_confidence(
            self.axes.build_records(self.gain),
            self.max_margin,
            self.is_multilabel,
            not batch.is_integer,
            ffi.from_buffer(raw),
            *raw.shape,
            binding.get_pointer(batch.predictions),
            batch.scores.shape[1],
            binding.get_output_pointer(batch.scores.T),
        )


def get_max_table_bytes(column_count: int) -> int:
    """Return the flash that a board reserves for the table. The minimum covers any window model."""
    return min(max(8 * column_count, 512), 2048)
