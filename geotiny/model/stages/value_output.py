"""Heads to regression values."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_range
from geotiny.model.fixed_point import MAX_SHIFT, OFFSET_RANGE
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import lib

MAX_TARGET_COUNT = 255
GAIN_BITS = 16
VALUE_LIMIT = 2**24 - 1  # every fixed-point value is exactly a float32
VALUE_EXPONENT_RANGE = (-149, 104)  # from the smallest subnormal float32 to the largest finite one


class ValueOutput(Stage, frozen=True, tag="value_output"):
    """One value a target: ``fixed * 2**exponent``. Its score is the encoding of that float32.

    `fixed` is ``(head * gain >> 16 + shift) + offset``, clamped to minimum..maximum.
    """

    gain: np.ndarray
    shift: np.ndarray
    offset: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    exponent: np.ndarray

    def __post_init__(self) -> None:
        require_range("ValueOutput.width", self.width, 1, MAX_TARGET_COUNT)
        for name, value_range in {
            "gain": (1, 2**GAIN_BITS - 1),
            "shift": (0, MAX_SHIFT),
            "offset": OFFSET_RANGE,
            "minimum": (-VALUE_LIMIT, VALUE_LIMIT),
            "maximum": (-VALUE_LIMIT, VALUE_LIMIT),
            "exponent": VALUE_EXPONENT_RANGE,
        }.items():
            require_array(f"ValueOutput.{name}", getattr(self, name), (self.width,), *value_range)
        require(
            (self.minimum <= self.maximum).all(),
            f"ValueOutput.minimum must be at most maximum={self.maximum}; got {self.minimum}",
        )

    @property
    def width(self) -> int:
        return self.gain.size

    def get_value_ranges(self) -> np.ndarray:
        """The values at which each target saturates, of shape (targets, 2)."""
        return np.ldexp([self.minimum, self.maximum], self.exponent).T

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "heads", self.width)
        return Port("values", self.width, VALUE_LIMIT, self.tag)

    def _get_fields(self) -> dict[str, np.ndarray]:
        names = ("gain", "shift", "offset", "minimum", "maximum")
        biased_exponent = self.exponent - VALUE_EXPONENT_RANGE[0]
        return {name: getattr(self, name) for name in names} | {"biased_exponent": biased_exponent}

    def build_tables(self) -> dict[str, Table]:
        return {"targets": Table.build(None, **self._get_fields())}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        # The compiler fuses this loop with the one that computes the heads.
        loop_term = f"{port.producer}.{'values' if self.width > 1 else 'value'}"
        return tables["targets"].count_cost_terms("targets", "targets") + Counter([loop_term])

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=20 * self.width)  # most of them encode a float

    def get_memory(self) -> Memory:
        return Memory(4 * self.width)

    def run(self, batch: Batch) -> None:
        binding.require_width(batch.heads, self.width)
        batch.scores = binding.allocate_column_major(*batch.heads.shape)
        batch.predictions = np.zeros(len(batch.heads), np.int32)
        lib.host_compute_values(
            binding.build_records(*self._get_fields().values()),
            binding.get_pointer(batch.heads.T),
            len(batch.heads),
            binding.get_output_pointer(batch.scores),
        )
