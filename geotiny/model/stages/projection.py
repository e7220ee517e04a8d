"""A linear map between activations."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_range
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.base import Batch, Memory, Port, Stage, count_activation_bytes
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import require_activation_max
from geotiny.model.tables import Table
from geotiny.runtime._host import lib


class Projection(Stage, frozen=True, tag="projection"):
    """A dense layer whose outputs are clamped to 0..activation_max.

    With `top_k` this is the CRO map: the `top_k` largest outputs become 1, and the others 0.
    """

    layer: Dense
    activation_max: int
    top_k: int = 0

    def __post_init__(self) -> None:
        require_activation_max("Projection", self.activation_max)
        require_range("Projection.width", self.width, 1, INT16_MAX)
        require_range("Projection.top_k", self.top_k, 0, self.width)

    @property
    def width(self) -> int:
        return self.layer.output_count

    @property
    def has_compact_code(self) -> bool:
        return not (self.top_k or self.layer.weight_matrix.is_unrolled or self.layer.bits == 16)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.layer.input_count, self.layer.bits)
        return Port("activations", self.width, 1 if self.top_k else self.activation_max, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {self.tag: self.layer.build_tables()["heads"]}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        terms = self.layer.count_layer_terms(self.tag, self.tag, tables[self.tag])
        return terms + Counter({"projection.top_k": bool(self.top_k)})

    def count_operations(self, port: Port) -> Counter[str]:
        steps = self.width * (2 + 20 * bool(self.top_k))
        return self.layer.count_operations(port) + Counter(steps=steps)

    def get_memory(self) -> Memory:
        return Memory(count_activation_bytes(self.width))

    def format_architecture(self, port: Port) -> str:
        return f"{self.layer.bits}-bit {'CRO map' if self.top_k else 'projection'} to {self.width}"

    def run(self, batch: Batch) -> None:
        batch.activations = self.project(batch.activations)

    def project(self, activations: np.ndarray) -> np.ndarray:
        heads = self.layer.compute_heads(activations)
        projected = np.empty_like(heads, np.int16)
        source, destination = map(binding.get_output_pointer, (heads, projected))
        lib.host_saturate(source, heads.size, self.activation_max, destination)
        if self.top_k:
            projected = np.ascontiguousarray(projected)
            rows = binding.get_output_pointer(projected.T)
            lib.host_mark_top_k(rows, *projected.shape, self.top_k)
        return projected
