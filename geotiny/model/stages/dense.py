"""Linear heads."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_matrix, require_range
from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT, SCORE_LIMIT, UINT8_MAX, Bits
from geotiny.model.stages.base import Batch, Port, Stage, format_count
from geotiny.model.tables import Matrix, Table
from geotiny.runtime._host import lib


class Dense(Stage, frozen=True, tag="dense"):
    """A fully connected layer with signed weights.

    With 4 or 8 bits an output is ``(w.x * gain >> shift) + bias``. With 16 bits the gain is 1, and
    each product is shifted before it is accumulated. The device computes a head only when the next
    stage reads it, so the heads take no RAM.
    """

    bits: Bits
    weights: np.ndarray
    gain: np.ndarray
    shift: int
    bias: np.ndarray

    def __post_init__(self) -> None:
        half = 1 << self.bits - 1
        require_matrix("Dense.weights", self.weights, -half, half - 1)
        shape = (self.output_count,)
        require_array("Dense.gain", self.gain, shape, 1, 1 if self.bits == 16 else INT16_MAX)
        require_array("Dense.bias", self.bias, shape, -SCORE_LIMIT, SCORE_LIMIT)
        require_range("Dense.shift", self.shift, 0, MAX_SHIFT)
        if self.bits != 16:
            accumulator_bound = int(self._compute_accumulator_bounds().max())
            require_range("the accumulator bound of Dense", accumulator_bound, 0, SCORE_LIMIT)
        require_range("the output bound of Dense", self.output_bound, 0, SCORE_LIMIT)

    @property
    def input_count(self) -> int:
        return self.weights.shape[1]

    @property
    def output_count(self) -> int:
        return self.weights.shape[0]

    def _compute_accumulator_bounds(self) -> np.ndarray:
        activation_max = INT16_MAX if self.bits == 16 else UINT8_MAX
        return np.abs(self.weights).sum(axis=1, dtype=np.int64) * activation_max * self.gain

    @property
    def output_bound(self) -> int:
        bounds = (self._compute_accumulator_bounds() >> self.shift) + np.abs(self.bias)
        return int(bounds.max()) + self.input_count

    @property
    def weight_matrix(self) -> Matrix:
        return Matrix(self.weights, self.bits, 0 if self.bits == 16 else 1 << self.bits - 1)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.input_count, self.bits)
        return Port("heads", self.output_count, self.output_bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {"heads": Table.build(self.weight_matrix, gain=self.gain, bias=self.bias)}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        terms = self.count_layer_terms("heads", "other", tables["heads"])
        return terms + Counter({"dense.after_projection": port.producer == "projection"})

    def count_layer_terms(self, name: str, group: str, table: Table) -> Counter[str]:
        terms = table.count_cost_terms(name, group)
        if self.weight_matrix.is_unrolled:
            terms[f"{name}.{self.bits}.unrolled"] = 1
            terms["dense.unrolled_remainder"] = self.input_count % 16 != 0
        return terms

    def count_operations(self, port: Port) -> Counter[str]:
        form = f"dense.{self.bits}{'.unrolled' * self.weight_matrix.is_unrolled}"
        # An unrolled row ends with up to 15 products in a plain loop.
        steps = self.output_count * (self.input_count % 16) * self.weight_matrix.is_unrolled
        terms = {form: self.weights.size, "dense.rows": self.output_count}
        return Counter({**terms, "steps": steps + self.input_count})

    def format_architecture(self, port: Port) -> str:
        return format_count(self.output_count, f"{self.bits}-bit linear head")

    def run(self, batch: Batch) -> None:
        batch.heads = self.compute_heads(batch.activations)

    def compute_heads(self, activations: np.ndarray) -> np.ndarray:
        layer = binding.build_struct(
            weights=binding.get_pointer(self.weights, np.int16),
            output_count=self.output_count,
            is_16_bit=self.bits == 16,
            gain=binding.get_pointer(self.gain),
            shift=self.shift,
            bias=binding.get_pointer(self.bias),
        )
        batch = binding.build_batch(activations, self.input_count)
        heads = binding.allocate_column_major(len(activations), self.output_count)
        lib.host_compute_dense(layer, batch, binding.get_output_pointer(heads))
        return heads
