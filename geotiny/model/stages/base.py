"""The interface of a stage."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self

import numpy as np

from geotiny.model.checks import require, require_equal
from geotiny.model.fixed_point import UINT8_MAX, Bits, Component
from geotiny.model.schema import Column
from geotiny.model.stream import Stream
from geotiny.model.tables import Table

REJECTED = -1  # the prediction for an input that resembles no class
PENDING = -2  # the reply to a sample that completes no window

OUT_OF_RANGE = ".out_of_range"  # ends the name of an operation that ordinary inputs never need

PortKind = Literal["raw", "activations", "heads", "classes", "labels", "values", "anomaly"]


@dataclass(frozen=True)
class Port:
    """The values that pass from one stage to the next.

    Attributes
    ----------
    kind : "raw" floats or integer readings; int16 "activations" in 0..bound; int32 "heads" in
        -bound..bound; or a task's output, which is int32 scores together with a prediction
    producer : the tag of the stage that computed them, or "" for the user's row
    is_integer : whether the raw row at this point is a front end's integer features
    """

    kind: PortKind
    width: int
    bound: int = 0
    producer: str = ""
    is_integer: bool = False


@dataclass(frozen=True)
class Memory:
    """Bytes of RAM in arrays: on the stack during inference, and in the caller's state."""

    stack: int = 0
    state: int = 0


_allocate_empty = partial(np.zeros, 0)


@dataclass
class Batch:
    """The values of a block of rows on the host. Each stage fills the arrays of its output port."""

    raw: np.ndarray
    is_integer: bool = False
    activations: np.ndarray = field(default_factory=_allocate_empty)
    heads: np.ndarray = field(default_factory=_allocate_empty)
    scores: np.ndarray = field(default_factory=_allocate_empty)
    predictions: np.ndarray = field(default_factory=_allocate_empty)
    is_rejected: np.ndarray | None = None


class Stage(Component, frozen=True):
    """One step of integer inference.

    A stage checks, when it is constructed, every range that the C runtime relies on. No input can
    then overflow an accumulator or index outside a table. Its tag names its C template,
    `codegen/templates/stages/<tag>.c.j2`, and identifies it in the model file.
    """

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def can_reject(self) -> bool:
        return False

    @property
    def is_in_budget(self) -> bool:
        """Whether the budgeted entry point links it, and not only the functions that score."""
        return True

    @property
    def has_compact_code(self) -> bool:
        """Whether it is hand-written assembly on a Cortex-M0, which gets a tighter size bound."""
        return False

    def infer_output(self, port: Port) -> Port:
        """The output for this input. Raises ValueError if the input does not suit the stage."""
        raise NotImplementedError

    @property
    def source_columns(self) -> np.ndarray:
        """The columns of its raw row that affect the prediction."""
        return np.zeros(0, np.int64)

    def require_row_width(self, width: int) -> None:
        """A later stage that reads the input quantiser's raw row checks its columns here."""

    def remap_columns(self, new_index: np.ndarray) -> Self:
        """The stage for a raw row in which column i has moved to `new_index[i]`."""
        return self

    def build_tables(self) -> dict[str, Table]:
        """The constants, by their names in the generated C."""
        return {}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        """The properties that determine code and stack size. `costs/` prices each term."""
        return sum((table.count_cost_terms(name) for name, table in tables.items()), Counter())

    def count_operations(self, port: Port) -> Counter[str]:
        """How often each piece of its code runs in the slowest call.

        `instruction_costs/` prices each term. "steps" is a simple loop's iteration, of about 8
        instructions, and counts whatever has no term of its own.
        """
        return Counter()

    def count_scoring_operations(self) -> Counter[str]:
        """What computing every score adds to `count_operations`. A learner always reads them."""
        return Counter()

    def get_memory(self) -> Memory:
        return Memory()

    def run(self, batch: Batch) -> None:
        """Compute the output on the host, with the runtime's C routines."""
        raise NotImplementedError

    def format_architecture(self, port: Port) -> str:
        """A few words for the model's description, or "" to be omitted."""
        return ""

    def require_input(self, port: Port, kind: PortKind, width: int, bits: Bits = 16) -> None:
        """`bits` is the width of the constants that the activations are combined with."""
        require_equal(f"the input kind of {self.tag}", port.kind, kind)
        require_equal(f"the input width of {self.tag}", port.width, width)
        require(
            bits == 16 or port.bound <= UINT8_MAX,
            f"{self.tag} with bits={bits} requires activations <= {UINT8_MAX}; got {port.bound}",
        )


class FrontEnd(Stage, frozen=True):
    """A stateful first stage, which turns a stream of samples into rows of integer features."""

    @property
    def padding_rows(self) -> int:
        """The number of missing samples that the host appends to each recording."""
        return 0

    def extract_features(
        self, stream: Stream, *, is_integer: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block: the indices of the samples that complete a row, and those rows."""
        raise NotImplementedError

    def format_input_requirement(self) -> str:
        """What a recording must hold to get a prediction."""
        raise NotImplementedError

    def format_feature_names(self, columns: Sequence[Column]) -> list[str]:
        raise NotImplementedError


def count_activation_bytes(width: int) -> int:
    """An int16 array of even length, so that a 4-bit matrix can read a trailing 0."""
    return 4 * ((width + 1) // 2)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
