"""Integer readings, such as ADC counts, in the units of the training data."""

from collections import Counter
from typing import Self

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

SCALE_RANGE = (2.0**-60, 2.0**60)
_STEPS_PER_READING = 50  # a bit-serial multiplication
_BITS_RANGE = np.array(SCALE_RANGE, np.float32).view(np.int32).tolist()


class InputScale(Stage, frozen=True, tag="input_scale"):
    """An integer reading becomes the float32 nearest to reading * scale. A float is unchanged.

    Attributes
    ----------
    bits : the float32 encoding of each column's scale
    """

    bits: np.ndarray

    def __post_init__(self) -> None:
        require_range("the number of input scales", self.bits.size, 1, INT16_MAX)
        require_array("InputScale.bits", self.bits, (self.bits.size,), *_BITS_RANGE)

    @classmethod
    def from_scales(cls, scales: np.ndarray) -> Self:
        return cls(scales.astype(np.float32).view(np.int32).astype(np.int64))

    @property
    def scales(self) -> np.ndarray:
        return self.bits.astype(np.int32).view(np.float32)

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code

    def infer_output(self, port: Port) -> Port:
        require_equal("the stage before input_scale", port.producer, "")
        self.require_input(port, "raw", self.bits.size)
        return port

    def build_tables(self) -> dict[str, Table]:
        return {"input_scales": Table.build(bits=self.bits)}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        """The terms bound the entry points for integer readings, which link the most."""
        return Counter(["input_scale", *["input_scale.values>1"] * bool(np.ptp(self.bits))])

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=_STEPS_PER_READING * self.bits.size)

    def get_memory(self) -> Memory:
        return Memory(4 * self.bits.size)

    def run(self, batch: Batch) -> None:
        binding.require_width(batch.raw, self.bits.size)
        if batch.is_integer:
            readings = binding.get_pointer(batch.raw)
            batch.raw, batch.is_integer = np.empty(batch.raw.shape, np.float32), False
            floats = ffi.from_buffer("float[]", batch.raw)
            lib.host_scale_inputs(
                binding.build_records(self.bits), readings, len(batch.raw), floats
            )
