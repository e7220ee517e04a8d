"""A regression's learner."""

from collections import Counter
from typing import ClassVar

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import EXPONENT_RANGE, compute_ceilings
from geotiny.model.stages.base import Batch, Port
from geotiny.model.stages.learner import Learner
from geotiny.model.stages.value_output import MAX_TARGET_COUNT
from geotiny.model.tables import Table
from geotiny.runtime._host import lib

MAX_RIDGE = 2**29
_MOMENT_COUNT = 6
_MAX_SHIFT = 24


class ValueLearner(Learner, frozen=True, kw_only=True, tag="value_learner"):
    """Corrects each target's offset and gain, by a running regression of the references on the
    frozen values. `gt_value_learner.h` has the rule.

    Attributes
    ----------
    exponent : as in `ValueOutput`
    shift : the right shift of fixed-point deviations in the variance and the covariance
    ridge : is added to the sum of the squared deviations, to shrink the gain towards 1
    """

    element_type: ClassVar[type] = np.int32

    exponent: np.ndarray
    shift: np.ndarray
    ridge: np.ndarray

    def __post_init__(self) -> None:
        require_range("the targets of ValueLearner", self.score_count, 1, MAX_TARGET_COUNT)
        for name, value_range in {
            "exponent": (-EXPONENT_RANGE[1], -EXPONENT_RANGE[0]),
            "shift": (0, _MAX_SHIFT),
            "ridge": (1, MAX_RIDGE),
        }.items():
            array = getattr(self, name)
            require_array(f"ValueLearner.{name}", array, (self.score_count,), *value_range)
        super().__post_init__()

    def count_elements(self) -> int:
        return _MOMENT_COUNT * self.score_count

    @property
    def frozen_score_count(self) -> int:
        return self.exponent.size

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "values", self.score_count)
        return port

    def _get_fields(self) -> dict[str, np.ndarray]:
        ceiling = compute_ceilings(-self.exponent)
        return {"ceiling": ceiling, "shift": self.shift, "ridge": self.ridge}

    def build_tables(self) -> dict[str, Table]:
        return super().build_tables() | {"learner_targets": Table.build(None, **self._get_fields())}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        terms = Counter({f"{self.tag}.targets>1": self.score_count > 1})
        return super().count_cost_terms(port, tables) + terms

    def count_operations(self, port: Port) -> Counter[str]:
        """An update, which divides twice."""
        return Counter(steps=150 * self.score_count)

    def format_architecture(self, port: Port) -> str:
        return "a learner of offset and gain"

    def learn(self, state: np.ndarray, batch: Batch, targets: np.ndarray) -> None:
        values = self._convert_to_fixed(batch.scores)
        with np.errstate(over="ignore"):
            references = targets.astype(np.float32).reshape(len(targets), -1)
        require_equal("the shape of the references", references.shape, values.shape)
        lib.host_learn_values(
            binding.build_records(*self._get_fields().values()),
            self._get_state_pointer(state),
            binding.get_pointer(values),
            binding.get_pointer(references.view(np.uint32), np.uint32),
            len(values),
        )

    def predict(self, state: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        values = self._convert_to_fixed(batch.scores)
        pointer = binding.get_output_pointer(values.T)
        lib.host_correct_values(
            self.score_count, self._get_state_pointer(state), pointer, len(values)
        )
        scores = np.ldexp(values, self.exponent).astype(np.float32).view(np.int32)
        return np.zeros(len(values), np.int32), scores

    def _convert_to_fixed(self, scores: np.ndarray) -> np.ndarray:
        """The host's scores are float32 encodings, each of which is exactly a fixed-point value."""
        binding.require_width(scores, self.score_count)
        values = np.ascontiguousarray(scores, np.int32).view(np.float32).astype(np.float64)
        return np.ldexp(values, -self.exponent).astype(np.int32)
