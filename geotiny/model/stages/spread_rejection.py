"""Rejection of windows whose axes move more or less than those of any class."""

from collections import Counter
from typing import Self

import numpy as np
from msgspec.structs import replace

from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.stages.rejection import find_outliers
from geotiny.model.tables import Table
from geotiny.model.vectors import Vectors

_LEVEL_SHIFT = 4  # leaves 8 levels an octave of a logarithmic feature


class SpreadRejection(Stage, frozen=True, tag="spread_rejection"):
    """Rejects a window whose levels lie in none of these boxes, and passes its input on unchanged.

    A level is a `column` of the window's features, divided by 16 and clamped to 0..255. The
    classifier need not read that column. The boxes are laid out as those of `Rejection`.
    """

    column: np.ndarray
    corners: Vectors

    def __post_init__(self) -> None:
        count = self.corners.count
        require(count % 2 == 0, f"SpreadRejection.corners.count must be even; got {count}")
        require_equal("SpreadRejection.corners.bits", self.corners.bits, 8)
        require_array("SpreadRejection.column", self.column, (self.corners.width,), 0, INT16_MAX)

    @property
    def can_reject(self) -> bool:
        return True

    @property
    def source_columns(self) -> np.ndarray:
        return self.column

    def infer_output(self, port: Port) -> Port:
        require_equal(f"the input kind of {self.tag}", port.kind, "activations")
        return port

    def require_row_width(self, width: int) -> None:
        require_range("SpreadRejection.column", int(self.column.max()), 0, width - 1)

    def remap_columns(self, new_index: np.ndarray) -> Self:
        return replace(self, column=new_index[self.column])

    def build_tables(self) -> dict[str, Table]:
        return {
            "spread_columns": Table.build(column=self.column),
            "spread_bounds": self.corners.build_table(),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return Counter([self.tag]) + tables["spread_bounds"].count_cost_terms("rejection_bounds")

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=self.corners.points.size + self.corners.count + 4 * self.column.size)

    def get_memory(self) -> Memory:
        return Memory(stack=2 * self.column.size)

    def run(self, batch: Batch) -> None:
        is_outlier = find_outliers(self.corners, compute_levels(batch.raw[:, self.column]))
        is_rejected = batch.is_rejected
        batch.is_rejected = is_outlier if is_rejected is None else is_outlier | is_rejected


def compute_levels(features: np.ndarray) -> np.ndarray:
    rounded = np.nan_to_num(features.astype(float)).clip(0, UINT8_MAX << _LEVEL_SHIFT) + 0.5
    return rounded.astype(np.int16) >> _LEVEL_SHIFT
