"""The interface of the stages that learn on the device."""

import zlib
from collections import Counter
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from geotiny.model.checks import require_array, require_range
from geotiny.model.fixed_point import UINT8_MAX
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.tables import MAX_ARRAY_BYTES, Matrix, Table
from geotiny.runtime._host import ffi

CHECKSUM_BYTES = 4


class Learner(Stage, frozen=True, kw_only=True):
    """Revises the output of the frozen stages before it, from a state in the caller's RAM.

    Its methods read a `Batch` with the frozen stages' scores and last activations: the embedding.
    A state is an array of bytes, which is all zeros until something is learned.

    Attributes
    ----------
    initial_state : what was learned on the host, if anything. The functions without a learner
        predict with it, and `NAME_learner_init` copies it.
    """

    element_type: ClassVar[type]  # of the state array in C
    coordinate_type: ClassVar[type | None] = None  # of the embedding's activations

    initial_state: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_range(f"the state bytes of {self.tag}", self.state_size, 1, MAX_ARRAY_BYTES)
        if self.initial_state is not None:
            name = f"the initial state of {self.tag}"
            require_array(name, self.initial_state, (self.state_size,), 0, UINT8_MAX)

    def count_elements(self) -> int:
        """The elements of the state array that the runtime uses."""
        raise NotImplementedError

    @property
    def state_size(self) -> int:
        """Bytes, in whole 32-bit words, without the checksum."""
        return -(-self.count_elements() * np.dtype(self.element_type).itemsize // 4) * 4

    @property
    def frozen_score_count(self) -> int:
        raise NotImplementedError

    @property
    def score_count(self) -> int:
        """The number of scores that `NAME_learner_scores` writes."""
        return self.frozen_score_count

    @property
    def coordinate_count(self) -> int:
        return 0

    @property
    def teachable_class_count(self) -> int:
        """The class indices that `learn` accepts are below this; it is 0 if it takes values."""
        return 0

    def require_activations(self, port: Port) -> None:
        """`port` is the last one before this stage that holds activations, or else the first."""

    def list_budgeted_functions(self, is_streaming: bool) -> list[str]:
        """The C functions that budgets cover together, without the model's prefix."""
        calls = ["learn_push", "learner_push"] if is_streaming else ["learn", "learner_predict"]
        return [*calls, "learner_init", "learner_save", "learner_restore"]

    def create_state(self) -> np.ndarray:
        """What `NAME_learner_init` writes."""
        state = np.zeros(self.state_size) if self.initial_state is None else self.initial_state
        return state.astype(np.uint8)

    def replace_state(self, state: np.ndarray, **changes: int) -> Self:
        return replace(self, initial_state=state.astype(np.int64), **changes)

    def learn(self, state: np.ndarray, batch: Batch, targets: np.ndarray) -> None:
        """Update `state` with each row in turn, as `NAME_learn` does."""
        raise NotImplementedError

    def clear_class(self, state: np.ndarray, class_index: int, *, is_forgotten: bool) -> None:
        """As `NAME_forget_class` if `is_forgotten`, and otherwise as `NAME_reset_class`."""
        raise NotImplementedError

    def predict(self, state: np.ndarray, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """What `NAME_learner_scores` returns and writes."""
        raise NotImplementedError

    def run(self, batch: Batch) -> None:
        if self.initial_state is not None:
            batch.predictions, batch.scores = self.predict(self.create_state(), batch)

    def build_tables(self) -> dict[str, Table]:
        if self.initial_state is None:
            return {}
        return {"initial_state": Table.build(Matrix(self.initial_state[None], 8))}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return Counter({self.tag: 1, f"{self.tag}.adapted": self.initial_state is not None})

    def get_memory(self) -> Memory:
        coordinate_bytes = self.coordinate_count * np.dtype(self.coordinate_type).itemsize
        # An embedding and the scores, in the entry point and in the function that it calls.
        word_count = 1 + self.frozen_score_count + -(-coordinate_bytes // 4) + 2 * self.score_count
        return Memory(4 * word_count, self.state_size + CHECKSUM_BYTES)

    def _get_state_pointer(self, state: np.ndarray) -> Any:
        if state.dtype != np.uint8 or state.shape != (self.state_size,):
            raise ValueError(f"state must be {self.state_size} bytes; got shape {state.shape}")
        return ffi.from_buffer(f"{np.dtype(self.element_type)}_t[]", state)


def append_checksum(state: np.ndarray, fingerprint: int) -> bytes:
    """The bytes of `NAME_learner_save`."""
    content = state.tobytes()
    return content + zlib.crc32(content, fingerprint).to_bytes(CHECKSUM_BYTES, "little")
