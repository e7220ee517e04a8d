"""Linear heads plus Gaussians that each have their own centre and width."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, MAX_SHIFT, Q15_ONE, SCORE_LIMIT, UINT8_MAX
from geotiny.model.stages.base import Batch, Memory, Port, Stage, format_count
from geotiny.model.stages.dense import Dense
from geotiny.model.tables import Matrix, Table
from geotiny.runtime._host import lib

CENTRE_STEP = 128  # activations per unit of a centre's coordinate
MAX_INVERSE_WIDTH = 2**16 - 1


class RadialBasis(Stage, frozen=True, tag="radial_basis"):
    """A head is ``linear(x) + sum(coefficient * g >> shift)``, with g a centre's Q15 Gaussian.

    g is ``2 ** -(sum(u ** 2) / 2**27)``, where ``u = |x - 128 * centre| * inverse_width >>
    width_shift``. Centres take 8 bits, and the activations keep their 15.
    """

    linear: Dense
    centres: np.ndarray
    inverse_width: np.ndarray
    width_shift: int
    coefficients: np.ndarray  # (centres, heads)
    shift: int

    def __post_init__(self) -> None:
        count, linear = self.inverse_width.size, self.linear
        require_equal("RadialBasis.linear.bits", linear.bits, 16)
        require_range("the number of RadialBasis.centres", count, 1, INT16_MAX)
        for name, shape, minimum, maximum in (
            ("centres", (count, linear.input_count), 0, UINT8_MAX),
            ("inverse_width", (count,), 1, MAX_INVERSE_WIDTH),
            ("coefficients", (count, linear.output_count), -INT16_MAX, INT16_MAX),
        ):
            require_array(f"RadialBasis.{name}", getattr(self, name), shape, minimum, maximum)
        require_range("RadialBasis.width_shift", self.width_shift, 0, MAX_SHIFT)
        require_range("RadialBasis.shift", self.shift, 0, MAX_SHIFT)
        require_range("the output bound of RadialBasis", self.output_bound, 0, SCORE_LIMIT)

    @property
    def output_bound(self) -> int:
        sums = np.abs(self.coefficients).sum(axis=0, dtype=np.int64) * Q15_ONE >> self.shift
        return int(sums.max()) + len(self.centres) + self.linear.output_bound

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.linear.input_count)
        return Port("heads", self.linear.output_count, self.output_bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {
            "linear_terms": self.linear.build_tables()["heads"],
            "centres": Table.build(Matrix(self.centres, 8), inverse_width=self.inverse_width),
            "centre_coefficients": Table.build(Matrix(self.coefficients, 16)),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        terms = (table.count_cost_terms(name, self.tag) for name, table in tables.items())
        return sum(terms, Counter({"radial_basis.width>1": self.linear.input_count > 1}))

    def count_operations(self, port: Port) -> Counter[str]:
        return self.linear.count_operations(port) + Counter(
            {
                "radial_basis.coordinates": self.centres.size,
                "kernel.vectors": len(self.centres),
                "kernel.products": self.coefficients.size,
            }
        )

    def get_memory(self) -> Memory:
        return Memory(4 * self.linear.output_count)

    def format_architecture(self, port: Port) -> str:
        return format_count(len(self.centres), "Gaussian")

    def run(self, batch: Batch) -> None:
        gaussians = evaluate_gaussians(
            self.centres, self.inverse_width, self.width_shift, batch.activations
        )
        batch.heads = self.linear.compute_heads(batch.activations)
        for head, coefficients in enumerate(self.coefficients.T.astype(np.int32)):
            batch.heads[:, head] += (gaussians * coefficients >> self.shift).sum(axis=1)


def evaluate_gaussians(
    centres: np.ndarray, inverse_width: np.ndarray, width_shift: int, activations: np.ndarray
) -> np.ndarray:
    """The Q15 Gaussians, of shape (rows, centres)."""
    binding.require_width(activations, centres.shape[1])
    records = np.column_stack([centres, inverse_width & 255, inverse_width >> 8])
    gaussians = np.empty((len(activations), len(centres)), np.int32)
    lib.host_evaluate_gaussians(
        binding.get_pointer(records, np.uint8),
        *centres.shape,
        width_shift,
        binding.get_pointer(activations, np.int16),
        len(activations),
        binding.get_output_pointer(gaussians.T),
    )
    return gaussians
