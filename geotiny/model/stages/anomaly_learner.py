"""A detector's learner."""

from collections import Counter
from typing import Any, ClassVar

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_range
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX
from geotiny.model.stages.base import Batch, Port
from geotiny.model.stages.learner import Learner
from geotiny.model.tables import Matrix, Table
from geotiny.runtime._host import lib

MAX_CENTROID_COUNT = 32
MAX_SENSITIVITY = 4096
HEADER_WORD_COUNT, CENTROID_HEADER_WORD_COUNT = 4, 2
_SENSITIVITY_INDEX = 1
_THRESHOLD_BOUND = 2**16


class AnomalyLearner(Learner, frozen=True, kw_only=True, tag="anomaly_learner"):
    """Centroids of the normal rows that the device has seen. `gt_anomaly_learner.h` has the rules.

    The score is the lower of the frozen one and a learned one, which equals `threshold` where the
    distance's score exceeds the nearest centroid's level by the mean deviation plus `margin`.

    Attributes
    ----------
    weights : of each activation in a distance, in sixteenths
    initial_level : the score of a typical distance between normal rows
    input_indices : as in `Centroids`
    """

    element_type: ClassVar[type] = np.uint16
    coordinate_type: ClassVar[type | None] = np.uint16

    weights: np.ndarray
    centroid_count: int
    threshold: int
    initial_level: int
    margin: int
    input_indices: np.ndarray | None = None

    def __post_init__(self) -> None:
        shape = (max(self.width, 1),)
        require_array("AnomalyLearner.weights", self.weights, shape, 1, UINT8_MAX)
        if self.input_indices is not None:
            require_array("AnomalyLearner.input_indices", self.input_indices, shape, 0, INT16_MAX)
        for name, value_range in {
            "centroid_count": (2, MAX_CENTROID_COUNT),
            "threshold": (-_THRESHOLD_BOUND, _THRESHOLD_BOUND),
            "initial_level": (0, INT16_MAX),
            "margin": (-MAX_SENSITIVITY, MAX_SENSITIVITY),
        }.items():
            require_range(f"AnomalyLearner.{name}", getattr(self, name), *value_range)
        super().__post_init__()

    @property
    def width(self) -> int:
        return self.weights.size

    def count_elements(self) -> int:
        return HEADER_WORD_COUNT + self.centroid_count * (CENTROID_HEADER_WORD_COUNT + self.width)

    @property
    def frozen_score_count(self) -> int:
        return 2

    @property
    def coordinate_count(self) -> int:
        return self.width

    @property
    def teachable_class_count(self) -> int:
        return 1

    def require_activations(self, port: Port) -> None:
        self.require_input(port, "activations", self.width)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "anomaly", 2)
        return Port("anomaly", 2, max(port.bound, int(self._get_input_indices().max())), self.tag)

    def list_budgeted_functions(self, is_streaming: bool) -> list[str]:
        functions = super().list_budgeted_functions(is_streaming)
        return [*functions, "forget_class", "reset_class", "set_sensitivity"]

    def build_tables(self) -> dict[str, Table]:
        indices = np.zeros(0, int) if self.input_indices is None else self.input_indices
        return super().build_tables() | {
            "learner_weights": Table.build(Matrix(self.weights[None], 8)),
            "learner_inputs": Table.build(index=indices),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        terms = Counter({f"{self.tag}.input_indices": self.input_indices is not None})
        return super().count_cost_terms(port, tables) + terms

    def count_operations(self, port: Port) -> Counter[str]:
        """An update searches twice, and the frozen stage also finds its top input."""
        return Counter(steps=(10 * self.centroid_count + 14) * (self.width + 1) + 100)

    def format_architecture(self, port: Port) -> str:
        return f"a learner with {self.centroid_count} centroids"

    def learn(self, state: np.ndarray, batch: Batch, targets: np.ndarray) -> None:
        binding.require_width(batch.activations, self.width)
        require_array("the class indices", targets, (len(batch.activations),), 0, 0)
        x = binding.get_pointer(batch.activations, np.uint16)
        lib.host_learn_normal(self._build_struct(), self._get_state_pointer(state), x, len(targets))

    def clear_class(self, state: np.ndarray, class_index: int, *, is_forgotten: bool) -> None:
        require_range("class_index", class_index, 0, 0)
        lib.host_clear_normal(self._get_state_pointer(state), is_forgotten)

    def set_sensitivity(self, state: np.ndarray, sensitivity: int) -> None:
        require_range("sensitivity", sensitivity, -MAX_SENSITIVITY, MAX_SENSITIVITY)
        state.view(np.int16)[_SENSITIVITY_INDEX] = sensitivity

    def predict(self, state: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        binding.require_width(batch.activations, self.width)
        scores, top_indices = batch.scores[:, 0].copy(), np.empty(len(batch.scores), np.int32)
        lib.host_score_learned_normal(
            self._build_struct(),
            self._get_state_pointer(state),
            binding.get_pointer(batch.activations, np.uint16),
            len(scores),
            *map(binding.get_output_pointer, (scores, top_indices)),
        )
        top_inputs, is_learned = batch.scores[:, 1].copy(), top_indices != self.width
        top_inputs[is_learned] = self._get_input_indices()[top_indices[is_learned]]
        return (scores > self.threshold).astype(np.int32), np.column_stack([scores, top_inputs])

    def _get_input_indices(self) -> np.ndarray:
        return np.arange(self.width) if self.input_indices is None else self.input_indices

    def _build_struct(self) -> list[dict[str, Any]]:
        names = ("width", "centroid_count", "threshold", "initial_level", "margin")
        fields = {name: getattr(self, name) for name in names}
        return binding.build_struct(weights=binding.get_pointer(self.weights, np.uint8), **fields)
