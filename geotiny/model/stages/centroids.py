"""The anomaly score: the distance to the nearest centroids of the normal rows."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_matrix, require_range
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, Bits
from geotiny.model.stages.base import Batch, Port, Stage, format_count
from geotiny.model.tables import Matrix, Table
from geotiny.runtime._host import lib

ORIGIN = 2**14  # the activation that a coordinate of 0 represents
UNIT_WEIGHT = 16
CODES_PER_OCTAVE = 512  # the rise of the score when the distance doubles
_MAX_SHIFT = 14
_SCORE_BOUND = 2**16


class Centroids(Stage, frozen=True, tag="centroids"):
    """Writes two scores, the anomaly score and the input that contributes most to it, and predicts
    whether the former exceeds `threshold`.

    The squared distance to a centroid is ``radius**2 + sum((weights * (x - coordinates))**2)``,
    saturated to 32 bits.
    The score is `offset` plus the logarithms of the two smallest, at 128 codes an octave.

    Attributes
    ----------
    points, step, step_shift : coordinates are ``points * (step << step_shift)``, a row a centroid
    radius, radius_shift : ``radius << radius_shift`` is large where normal rows are sparse
    weights : one for each coordinate, in sixteenths, or None for weights of 1
    input_indices : the input that each activation comes from, or None if it has the same index
    """

    bits: Bits
    points: np.ndarray
    step: np.ndarray
    step_shift: int
    radius: np.ndarray
    radius_shift: int
    weights: np.ndarray | None = None
    input_indices: np.ndarray | None = None
    offset: int = 0
    threshold: int = 0

    def __post_init__(self) -> None:
        half = 1 << self.bits - 1
        require_matrix("Centroids.points", self.points, -half, half - 1)
        require_range("the number of centroids", self.count, 2, INT16_MAX)
        require_range("Centroids.step_shift", self.step_shift, 0, _MAX_SHIFT)
        require_range("Centroids.radius_shift", self.radius_shift, 0, _MAX_SHIFT)
        shape = (self.count,)
        max_step, max_radius = (
            min(UINT8_MAX, INT16_MAX >> shift) for shift in (self.step_shift, self.radius_shift)
        )
        require_array("Centroids.step", self.step, shape, 1, max_step)
        require_array("Centroids.radius", self.radius, shape, 0, max_radius)
        bit_range = (4, 8) if self.weights is None else (8, 16)
        require_range(f"the bits of {self._shape_name}s", self.bits, *bit_range)
        require_matrix("the coordinates of Centroids", self.coordinates, -ORIGIN, ORIGIN - 1)
        if self.weights is not None:
            require_array("Centroids.weights", self.weights, self.points.shape, 1, UINT8_MAX)
        if (indices := self.input_indices) is not None:
            require_array("Centroids.input_indices", indices, (self.width,), 0, INT16_MAX)
        require_range("Centroids.offset", self.offset, -INT16_MAX, INT16_MAX)
        require_range("Centroids.threshold", self.threshold, -_SCORE_BOUND, _SCORE_BOUND)

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        return self.points.shape[1]

    @property
    def coordinates(self) -> np.ndarray:
        return self.points * (self.step[:, None].astype(np.int64) << self.step_shift)

    @property
    def radii(self) -> np.ndarray:
        return self.radius.astype(np.int64) << self.radius_shift

    @property
    def _shape_name(self) -> str:
        return "centroid" if self.weights is None else "ellipsoid"

    @property
    def _weight_rows(self) -> np.ndarray:
        return self.points[:0] if self.weights is None else self.weights

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.width)
        largest_index = self.width - 1 if self.input_indices is None else self.input_indices.max()
        return Port("anomaly", 2, int(largest_index), self.tag)

    def build_tables(self) -> dict[str, Table]:
        points = Matrix(self.points, self.bits, 0 if self.bits == 16 else 1 << self.bits - 1)
        indices = np.zeros(0, int) if self.input_indices is None else self.input_indices
        return {
            "centroids": Table.build(points, step=self.step, radius=self.radius),
            "centroid_weights": Table.build(Matrix(self._weight_rows, 8)),
            "input_indices": Table.build(index=indices),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        # Ellipsoids follow a window, whose code varies more, so they have margins of their own.
        group = f"{self._shape_name}s"
        terms = tables["centroids"].count_cost_terms(group, group, {"step": 1})
        terms += tables["centroid_weights"].count_cost_terms("centroid_weights")
        return terms + Counter({"centroids.after_projection": port.producer == "projection"})

    def count_operations(self, port: Port) -> Counter[str]:
        size = self.points.size + self.count
        terms = {"centroids.coordinates": size + size // 2 * (self.weights is not None)}
        return Counter({**terms, "steps": 2 * self.count + 40})  # 40 for the two logarithms

    def format_architecture(self, port: Port) -> str:
        return format_count(self.count, f"{self.bits}-bit {self._shape_name}")

    def run(self, batch: Batch) -> None:
        batch.scores = self.compute_scores(batch.activations)
        batch.predictions = (batch.scores[:, 0] > self.threshold).astype(np.int32)

    def compute_scores(self, activations: np.ndarray) -> np.ndarray:
        binding.require_width(activations, self.width)
        scores = binding.allocate_column_major(len(activations), 2)
        lib.host_score_centroids(
            binding.get_pointer(np.column_stack([self.coordinates, self.radii]), np.int16),
            self.count,
            binding.get_pointer(self._weight_rows, np.int16),
            *self._weight_rows.shape,
            binding.get_pointer(activations, np.int16),
            len(scores),
            *map(binding.get_output_pointer, scores.T),
        )
        scores[:, 0] += self.offset
        if self.input_indices is not None:
            scores[:, 1] = self.input_indices[scores[:, 1]]
        return scores
