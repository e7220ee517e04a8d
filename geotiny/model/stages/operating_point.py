"""A classifier's trade-off between false alarms and misses."""

from collections import Counter

import numpy as np

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require_range
from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import lib


class OperatingPoint(Stage, frozen=True, tag="operating_point"):
    """Adds `offset` to the normal class's score, saturating, and predicts the first maximum."""

    class_count: int
    normal_class: int
    offset: int

    def __post_init__(self) -> None:
        require_range("OperatingPoint.class_count", self.class_count, 2, limits.MAX_CLASS_COUNT)
        require_range("OperatingPoint.normal_class", self.normal_class, 0, self.class_count - 1)
        require_range("OperatingPoint.offset", self.offset, -SCORE_LIMIT, SCORE_LIMIT)

    def infer_output(self, port: Port) -> Port:
        self.require_input(port, "classes", self.class_count)
        return Port("classes", self.class_count, SCORE_LIMIT, self.tag)

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return Counter([f"{self.tag}.after_{port.producer}"])

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=4 * self.class_count)

    def get_memory(self) -> Memory:
        return Memory(4 * self.class_count)  # the scores, which prototypes otherwise omit

    def format_architecture(self, port: Port) -> str:
        return "operating point"

    def run(self, batch: Batch) -> None:
        batch.scores = np.array(batch.scores, np.int32, order="C")
        lib.host_apply_operating_point(
            self.normal_class,
            self.offset,
            binding.get_output_pointer(batch.scores.T),
            *batch.scores.shape,
            binding.get_output_pointer(batch.predictions),
        )
