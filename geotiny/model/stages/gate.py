"""The first step of a cascade: a tree that classifies the easy rows."""

import numpy as np

from geotiny.model.checks import require_array, require_equal
from geotiny.model.stages.base import Batch, Port
from geotiny.model.stages.forest import ForestStage
from geotiny.model.tables import Table

UNDECIDED = -1


class Gate(ForestStage, frozen=True, tag="gate"):
    """Overrides the prediction with the leaf's class, unless that is `UNDECIDED`.

    The device runs it first, and skips the other stages if it decides and no scores are needed. A
    class that it puts in place of another scores 1 more than that one.
    """

    leaf_class: np.ndarray

    def __post_init__(self) -> None:
        self.require_one_tree()

    def infer_output(self, port: Port) -> Port:
        require_equal("the input kind of gate", port.kind, "classes")
        shape = (self.forest.leaf_count,)
        require_array("Gate.leaf_class", self.leaf_class, shape, UNDECIDED, port.width - 1)
        return port

    def build_leaf_tables(self) -> dict[str, Table]:
        return {"gate_leaves": Table.build(label=self.leaf_class)}

    def format_architecture(self, port: Port) -> str:
        return f"a gate of {self.format_size()}"

    def find_classes(self, batch: Batch) -> np.ndarray:
        return self.leaf_class[self.forest.find_leaves(batch)]

    def run(self, batch: Batch) -> None:
        classes = self.find_classes(batch)
        rows = np.flatnonzero((classes != UNDECIDED) & (classes != batch.predictions))
        batch.scores[rows, classes[rows]] = batch.scores[rows, batch.predictions[rows]] + 1
        batch.predictions[rows] = classes[rows]
