"""Kernel heads in 64-bit arithmetic, for expansions whose large coefficients cancel."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT, SCORE_LIMIT
from geotiny.model.stages.base import Batch, Memory, Port, Stage, format_count
from geotiny.model.tables import Table
from geotiny.model.vectors import Vectors
from geotiny.runtime._host import lib

# These equal the constants of gt_precise_kernel.h. Every product is then exact in a double.
Q26_ONE = 2**26
FACTOR_COUNT = 32
PRODUCT_SHIFT = 16
ZERO_POINT, KNEE = 2**14, 2**11
MAX_COEFFICIENT_COUNT = INT16_MAX


class PreciseKernel(Stage, frozen=True, tag="precise_kernel"):
    """A head is ``sum(coefficient * k >> 16) >> shift``, clamped to +-output_bound.

    Activations and vectors are companded, and `expand_codes` gives their 19-bit coordinates. The
    Q26 kernel value k is the rounded product of `factors[i]` over the set bits i of
    ``distance >> distance_shift``, or 0 if that exceeds 32 bits.

    Attributes
    ----------
    coefficients : (1 + vectors, heads). The first row holds the biases, whose k is 1.
    """

    vectors: Vectors
    distance_shift: int
    factors: np.ndarray
    coefficients: np.ndarray
    shift: int
    output_bound: int

    def __post_init__(self) -> None:
        require_equal("PreciseKernel.vectors.bits", self.vectors.bits, 16)
        require_range("PreciseKernel.distance_shift", self.distance_shift, 0, MAX_SHIFT)
        require_array("PreciseKernel.factors", self.factors, (FACTOR_COUNT,), 0, Q26_ONE)
        size = self.coefficients.size
        require_range("PreciseKernel.coefficients.size", size, 2, MAX_COEFFICIENT_COUNT)
        shape = (1 + self.vectors.count, self.output_count)
        require_array("PreciseKernel.coefficients", self.coefficients, shape, -Q26_ONE, Q26_ONE)
        require_range("PreciseKernel.shift", self.shift, 0, MAX_SHIFT)
        require_range("PreciseKernel.output_bound", self.output_bound, 1, SCORE_LIMIT)

    @property
    def output_count(self) -> int:
        return self.coefficients.shape[-1]

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.vectors.width)
        return Port("heads", self.output_count, self.output_bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {
            "precise_vectors": self.vectors.build_table(),
            "precise_factors": Table.build(factor=self.factors),
            "precise_coefficients": Table.build(coefficient=self.coefficients.ravel()),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        block_count = sum(len(table.blocks) for table in tables.values() if table.block_bits)
        return Counter({self.tag: 1, f"{self.tag}.blocks": block_count})

    def count_operations(self, port: Port) -> Counter[str]:
        step_count = self.vectors.width + self.factors.size + self.output_count
        return Counter({"precise_kernel.steps": (self.vectors.count + 1) * step_count})

    def get_memory(self) -> Memory:
        return Memory(12 * self.output_count)

    def format_architecture(self, port: Port) -> str:
        return format_count(self.vectors.count, "high-precision support vector")

    def run(self, batch: Batch) -> None:
        binding.require_width(batch.activations, self.vectors.width)
        batch.heads = np.empty((len(batch.activations), self.output_count), np.int32)
        stage = binding.build_struct(
            points=binding.get_pointer(self.vectors.points, np.int16),
            vector_count=self.vectors.count,
            width=self.vectors.width,
            head_count=self.output_count,
            is_laplacian=self.vectors.metric == "laplacian",
            factors=binding.get_pointer(self.factors),
            coefficients=binding.get_pointer(self.coefficients),
            distance_shift=self.distance_shift,
            shift=self.shift,
            output_bound=self.output_bound,
        )
        lib.host_compute_precise_kernel(
            stage,
            binding.get_pointer(batch.activations, np.int16),
            len(batch.activations),
            binding.get_output_pointer(np.empty(self.output_count, np.int64)),
            binding.get_output_pointer(batch.heads.T),
        )


def expand_codes(codes: np.ndarray) -> np.ndarray:
    """Invert the compander of `ZERO_POINT` and `KNEE`, to the midpoint of each code's interval."""
    centred = codes.astype(np.int64) - ZERO_POINT
    octaves = np.maximum(np.abs(centred) // KNEE - 1, 0)
    return np.sign(centred) * (2 * (np.abs(centred) - octaves * KNEE) + 1 << octaves >> 1)
