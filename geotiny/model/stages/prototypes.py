"""Nearest-prototype classification."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT, UINT8_MAX
from geotiny.model.stages.base import Batch, Port, Stage, format_count
from geotiny.model.tables import Table
from geotiny.model.vectors import Vectors
from geotiny.runtime._host import lib

_MAX_ASSEMBLY_ROW_BYTES = 255


class Prototypes(Stage, frozen=True, tag="prototypes"):
    """Learned vectors, sorted by class. A class scores minus the distance to its nearest one.

    The argmax is fused into this stage, so that a prediction needs no array of scores.
    """

    vectors: Vectors
    class_sizes: np.ndarray

    def __post_init__(self) -> None:
        sizes = self.class_sizes
        require_array("Prototypes.class_sizes", sizes, (sizes.size,), 1, INT16_MAX)
        require_equal("the sum of Prototypes.class_sizes", int(sizes.sum()), self.vectors.count)
        require_range("Prototypes.vectors.bits", self.vectors.bits, 4, 8)
        require_range("the distance bound of Prototypes", self.output_bound, 0, SCORE_LIMIT)

    @property
    def output_bound(self) -> int:
        return self.vectors.width * UINT8_MAX**2

    @property
    def has_compact_code(self) -> bool:
        row_bytes = self.vectors.build_table().stride
        return self.vectors.metric == "gaussian" and row_bytes <= _MAX_ASSEMBLY_ROW_BYTES

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "activations", self.vectors.width, self.vectors.bits)
        return Port("classes", self.class_sizes.size, self.output_bound, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {
            "support_vectors": self.vectors.build_table(),
            "class_sizes": Table.build(count=self.class_sizes),
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        metric_terms = Counter({"support_vectors.laplacian": self.vectors.metric == "laplacian"})
        return super().count_cost_terms(port, tables) + metric_terms

    def count_operations(self, port: Port) -> Counter[str]:
        return self.vectors.count_operations() + Counter(steps=self.class_sizes.size)

    def count_scoring_operations(self) -> Counter[str]:
        return Counter(steps=self.vectors.count * (5 + self.vectors.width // 4))

    def format_architecture(self, port: Port) -> str:
        return format_count(self.vectors.count, f"{self.vectors.bits}-bit support vector")

    def run(self, batch: Batch) -> None:
        batch.scores = binding.allocate_column_major(len(batch.activations), self.class_sizes.size)
        lib.host_score_prototypes(
            self.vectors.build_struct(),
            binding.get_pointer(self.class_sizes),
            binding.build_batch(batch.activations, self.vectors.width),
            binding.get_output_pointer(batch.scores),
        )
        batch.predictions = binding.compute_predictions(batch.scores)
