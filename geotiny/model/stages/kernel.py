"""Kernel heads."""

from collections import Counter
from typing import Any

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_range
from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT, Q15_ONE, SCORE_LIMIT, ExponentialScale
from geotiny.model.stages.base import Batch, Memory, Port, Stage, format_count
from geotiny.model.tables import Matrix, Table
from geotiny.model.vectors import Vectors
from geotiny.runtime._host import ffi, lib


class Kernel(Stage, frozen=True, tag="kernel"):
    """A head is ``bias + sum(coefficient * k >> shift)``, with k a vector's Q15 kernel value."""

    vectors: Vectors
    scale: ExponentialScale
    coefficients: np.ndarray  # (vectors, heads)
    shift: int
    bias: np.ndarray

    def __post_init__(self) -> None:
        shape = (self.vectors.count, self.output_count)
        require_range("Kernel.output_count", self.output_count, 1, INT16_MAX)
        require_array("Kernel.coefficients", self.coefficients, shape, -INT16_MAX, INT16_MAX)
        require_array("Kernel.bias", self.bias, shape[1:], -SCORE_LIMIT, SCORE_LIMIT)
        require_range("Kernel.shift", self.shift, 0, MAX_SHIFT)
        require_range("the output bound of Kernel", self.output_bound, 0, SCORE_LIMIT)

    @property
    def output_count(self) -> int:
        return self.bias.size

    @property
    def output_bound(self) -> int:
        sums = np.abs(self.coefficients).sum(axis=0, dtype=np.int64) * Q15_ONE >> self.shift
        return int((sums + np.abs(self.bias)).max()) + self.vectors.count

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.vectors.width, self.vectors.bits)
        return Port("heads", self.output_count, self.output_bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {
            "support_vectors": self.vectors.build_table(),
            "coefficients": Table.build(Matrix(self.coefficients, 16)),
            "biases": Table.build(bias=self.bias),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        metric_terms = Counter({"support_vectors.laplacian": self.vectors.metric == "laplacian"})
        return super().count_cost_terms(port, tables) + metric_terms

    def count_operations(self, port: Port) -> Counter[str]:
        terms = {"kernel.vectors": self.vectors.count, "kernel.products": self.coefficients.size}
        return self.vectors.count_operations() + Counter({**terms, "steps": self.vectors.count})

    def get_memory(self) -> Memory:
        return Memory(4 * self.output_count)

    def format_architecture(self, port: Port) -> str:
        return format_count(self.vectors.count, f"{self.vectors.bits}-bit support vector")

    def run(self, batch: Batch) -> None:
        batch.heads = self.compute_heads(batch.activations)

    def compute_heads(self, activations: np.ndarray) -> np.ndarray:
        expansion = binding.build_struct(
            coefficients=binding.get_pointer(self.coefficients, np.int16),
            output_count=self.output_count,
            shift=self.shift,
            bias=binding.get_pointer(self.bias),
        )
        return _evaluate_kernel(self.vectors, self.scale, expansion, activations, self.output_count)


def compute_kernel_values(
    vectors: Vectors, scale: ExponentialScale, activations: np.ndarray
) -> np.ndarray:
    """The Q15 kernel matrix, of shape (rows, vectors)."""
    return _evaluate_kernel(vectors, scale, ffi.NULL, activations, vectors.count)


def _evaluate_kernel(
    vectors: Vectors, scale: ExponentialScale, expansion: Any, activations: np.ndarray, width: int
) -> np.ndarray:
    results = binding.allocate_column_major(len(activations), width)
    lib.host_compute_kernel(
        vectors.build_struct(),
        binding.build_exp_scale(scale),
        expansion,
        binding.build_batch(activations, vectors.width),
        binding.get_output_pointer(results),
    )
    return results
