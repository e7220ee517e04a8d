"""A classifier's learner."""

from collections import Counter
from typing import Any, ClassVar

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_range
from geotiny.model.fixed_point import SCORE_LIMIT, UINT8_MAX
from geotiny.model.stages.base import Batch, Port
from geotiny.model.stages.learner import Learner
from geotiny.runtime._host import lib

MAX_WIDTH = 32
MAX_SLOT_COUNT = 127
MAX_CLASS_CAPACITY = 100
SLOT_HEADER_BYTES = 2
UNIT_DISTANCE_GAIN = 64


class ClassLearner(Learner, frozen=True, kw_only=True, tag="class_learner"):
    """Slots for labelled prototypes, which compete with the factory's. `gt_class_learner.h` has the
    update rule.

    A class scores the higher of its frozen score and ``-(distance * gain >> 6)``. The distance is
    to its nearest slot, or to the midpoint of its two nearest if that is nearer.

    Attributes
    ----------
    factory_class_count, class_count, class_capacity : the classes that the frozen stages score,
        those with a label in the task, and those that can be taught
    known_class_gain, new_class_gain : for a class with and without factory prototypes
    """

    element_type: ClassVar[type] = np.uint8
    coordinate_type: ClassVar[type | None] = np.uint8

    width: int
    slot_count: int
    factory_class_count: int
    class_count: int
    class_capacity: int
    known_class_gain: int
    new_class_gain: int

    def __post_init__(self) -> None:
        for name, value_range in {
            "width": (1, MAX_WIDTH),
            "class_capacity": (2, MAX_CLASS_CAPACITY),
            "class_count": (2, self.class_capacity),
            "factory_class_count": (2, self.class_count),
            "slot_count": (self.class_capacity + 1, MAX_SLOT_COUNT),
            "known_class_gain": (1, UINT8_MAX),
            "new_class_gain": (1, UINT8_MAX),
        }.items():
            require_range(f"ClassLearner.{name}", getattr(self, name), *value_range)
        super().__post_init__()
        if self.initial_state is None:
            require_range("ClassLearner.class_count", self.class_count, 2, self.factory_class_count)
            return
        # The functions without a learner must predict a class that has a label.
        probe = Batch(np.zeros(0), activations=np.zeros((1, self.width)))
        probe.scores = np.zeros((1, self.factory_class_count), np.int32)
        is_predictable = self.predict(self.create_state(), probe)[1][0] > -SCORE_LIMIT
        require(
            is_predictable.any() and not is_predictable[self.class_count :].any(),
            f"ClassLearner.initial_state must know some classes, all below {self.class_count}",
        )

    def count_elements(self) -> int:
        return self.class_capacity + self.slot_count * (SLOT_HEADER_BYTES + self.width)

    @property
    def frozen_score_count(self) -> int:
        return self.factory_class_count

    @property
    def score_count(self) -> int:
        return self.class_capacity

    @property
    def coordinate_count(self) -> int:
        return self.width

    @property
    def teachable_class_count(self) -> int:
        return self.class_capacity

    def require_activations(self, port: Port) -> None:
        self.require_input(port, "activations", self.width, bits=8)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "classes", self.factory_class_count)
        require(port.producer == "prototypes", f"{self.tag} must follow prototypes")
        return Port("classes", self.class_count, SCORE_LIMIT, self.tag)

    def list_budgeted_functions(self, is_streaming: bool) -> list[str]:
        return [*super().list_budgeted_functions(is_streaming), "forget_class", "reset_class"]

    def count_operations(self, port: Port) -> Counter[str]:
        """The slower of an update, with two searches, and a prediction."""
        distance_steps = 3 * self.width // 2 + 5
        update_steps = self.slot_count * (2 * distance_steps + 8) + 3 * distance_steps + 80
        class_steps = 2 * self.slot_count + distance_steps + 10
        prediction_steps = self.class_capacity * class_steps + self.slot_count * distance_steps
        return Counter(steps=max(update_steps, prediction_steps) + 2 * self.width)

    def format_architecture(self, port: Port) -> str:
        extra_count = self.class_capacity - self.class_count
        room = f" and room for {extra_count} more class{'es' * (extra_count > 1)}"
        return f"a learner with {self.slot_count} slots{room * bool(extra_count)}"

    def learn(self, state: np.ndarray, batch: Batch, targets: np.ndarray) -> None:
        binding.require_width(batch.activations, self.width)
        shape = (len(batch.activations),)
        require_array("the class indices", targets, shape, 0, self.class_capacity - 1)
        lib.host_learn_classes(
            self._build_struct(),
            self._get_state_pointer(state),
            binding.get_pointer(batch.activations, np.uint8),
            binding.get_pointer(targets),
            len(targets),
        )

    def clear_class(self, state: np.ndarray, class_index: int, *, is_forgotten: bool) -> None:
        require_range("class_index", class_index, 0, self.class_capacity - 1)
        pointer = self._get_state_pointer(state)
        lib.host_clear_class(self._build_struct(), pointer, class_index, is_forgotten)

    def predict(self, state: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        binding.require_width(batch.activations, self.width)
        binding.require_width(batch.scores, self.factory_class_count)
        predictions = np.empty(len(batch.scores), np.int32)
        scores = np.empty((len(predictions), self.class_capacity), np.int32)
        lib.host_score_learned_classes(
            self._build_struct(),
            self._get_state_pointer(state),
            binding.get_pointer(batch.scores),
            binding.get_pointer(batch.activations, np.uint8),
            len(predictions),
            binding.get_output_pointer(scores.T),
            binding.get_output_pointer(predictions),
        )
        return predictions, scores

    def run(self, batch: Batch) -> None:
        super().run(batch)
        batch.scores = batch.scores[:, : self.class_count]

    def _build_struct(self) -> list[dict[str, Any]]:
        names = ("width", "slot_count", "factory_class_count", "known_class_gain", "new_class_gain")
        fields = {name: getattr(self, name) for name in names}
        return binding.build_struct(class_count=self.class_capacity, **fields)
