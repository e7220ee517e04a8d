"""Rejection of inputs that resemble no class."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require, require_range
from geotiny.model.stages.base import Batch, Port, Stage
from geotiny.model.tables import Table
from geotiny.model.vectors import Vectors
from geotiny.runtime._host import lib


class Rejection(Stage, frozen=True, tag="rejection"):
    """Rejects a row whose activations lie in none of these boxes, and passes them on unchanged.

    Each box is two consecutive vectors: its lower corner, then its upper corner.
    """

    corners: Vectors

    def __post_init__(self) -> None:
        count = self.corners.count
        require(count % 2 == 0, f"Rejection.corners.count must be even; got {count}")
        require_range("Rejection.corners.bits", self.corners.bits, 8, 16)

    @property
    def can_reject(self) -> bool:
        return True

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.corners.width, self.corners.bits)
        return port

    def build_tables(self) -> dict[str, Table]:
        return {"rejection_bounds": self.corners.build_table()}

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=self.corners.points.size + self.corners.count)

    def format_architecture(self, port: Port) -> str:
        return "rejection"

    def run(self, batch: Batch) -> None:
        batch.is_rejected = find_outliers(self.corners, batch.activations)


def find_outliers(corners: Vectors, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that lie in no box."""
    binding.require_width(rows, corners.width)
    is_outlier = np.empty(len(rows), np.int32)
    lib.host_find_outliers(
        binding.get_pointer(corners.points, np.int16),
        *corners.points.shape,
        binding.get_pointer(rows, np.int16),
        len(is_outlier),
        binding.get_output_pointer(is_outlier),
    )
    return is_outlier.astype(bool)
