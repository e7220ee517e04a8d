"""Columns as 15-bit samples."""

from typing import Any, Self

import numpy as np

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require_array, require_range
from geotiny.model.fixed_point import (
    EXPONENT_RANGE,
    INT16_MAX,
    OFFSET_RANGE,
    Component,
    compute_ceilings,
)
from geotiny.model.tables import Table

SAMPLE_LIMIT = 16383  # the difference of two samples fits in 16 bits


class Axes(Component, frozen=True):
    """A sample is ``round(x * 2**exponent) - offset``, clamped to +-SAMPLE_LIMIT."""

    column: np.ndarray
    exponent: np.ndarray
    offset: np.ndarray

    def __post_init__(self) -> None:
        shape = (len(self),)
        require_range("the number of axes", len(self), 0, limits.MAX_FEATURE_COUNT)
        require_array("Axes.column", self.column, shape, 0, INT16_MAX)
        require_array("Axes.exponent", self.exponent, shape, *EXPONENT_RANGE)
        require_array("Axes.offset", self.offset, shape, *OFFSET_RANGE)

    def __len__(self) -> int:
        return self.column.size

    def select_axes(self, indices: np.ndarray | slice) -> Self:
        return type(self)(self.column[indices], self.exponent[indices], self.offset[indices])

    def build_table(self, **extra_fields: np.ndarray) -> Table:
        ceiling = compute_ceilings(self.exponent)
        return Table.build(
            None, column=self.column, ceiling=ceiling, offset=self.offset, **extra_fields
        )

    def build_records(self, *extra_fields: np.ndarray) -> dict[str, Any]:
        ceiling = compute_ceilings(self.exponent)
        return binding.build_records(self.column, ceiling, self.offset, *extra_fields)
