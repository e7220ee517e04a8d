"""Points in activation space, which the distance-based stages share."""

from collections import Counter
from typing import Any, Literal

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_matrix
from geotiny.model.fixed_point import INT16_MAX, Bits, Component
from geotiny.model.tables import Matrix, Table

Metric = Literal["gaussian", "laplacian"]


class Vectors(Component, frozen=True):
    """One point a row. A 4-bit coordinate c represents the activation 16c.

    The distance is the squared Euclidean one, or the city-block one for the Laplacian metric.
    """

    bits: Bits
    points: np.ndarray
    metric: Metric = "gaussian"

    def __post_init__(self) -> None:
        require_matrix("Vectors.points", self.points, 0, min(INT16_MAX, (1 << self.bits) - 1))

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        return self.points.shape[1]

    @property
    def activations(self) -> np.ndarray:
        return self.points * 16 if self.bits == 4 else self.points

    def build_table(self) -> Table:
        return Table.build(Matrix(self.points, self.bits))

    def count_operations(self) -> Counter[str]:
        steps = 2 * self.count + self.points.size * (self.metric == "laplacian")  # a plain loop
        return Counter({f"distance.{self.bits}": self.points.size, "steps": steps})

    def build_struct(self) -> list[dict[str, Any]]:
        points = self.points.astype(np.int16) << 4 * (self.bits == 4)
        return binding.build_struct(
            points=binding.get_pointer(points, np.int16),
            count=self.count,
            is_laplacian=self.metric == "laplacian",
            is_16_bit=self.bits == 16,
        )
