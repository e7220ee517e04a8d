"""Classification by one tree."""

import numpy as np

from geotiny import limits
from geotiny.model.checks import require_array, require_range
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.base import Batch, Port
from geotiny.model.stages.forest import ForestStage
from geotiny.model.tables import Table


class DecisionTree(ForestStage, frozen=True, tag="decision_tree"):
    """The leaf's class gets the leaf's score, and the other classes 0."""

    class_count: int
    leaf_class: np.ndarray
    leaf_score: np.ndarray

    def __post_init__(self) -> None:
        shape = (self.forest.leaf_count,)
        self.require_one_tree()
        require_range("DecisionTree.class_count", self.class_count, 2, limits.MAX_CLASS_COUNT)
        require_array("DecisionTree.leaf_class", self.leaf_class, shape, 0, self.class_count - 1)
        require_array("DecisionTree.leaf_score", self.leaf_score, shape, 1, INT16_MAX)

    def infer_output(self, port: Port) -> Port:
        self.require_row_input(port)
        return Port("classes", self.class_count, INT16_MAX, self.tag)

    def build_leaf_tables(self) -> dict[str, Table]:
        return {"leaves": Table.build(label=self.leaf_class, score=self.leaf_score)}

    def format_architecture(self, port: Port) -> str:
        return f"a tree of {self.format_size()}"

    def run(self, batch: Batch) -> None:
        leaves = self.forest.find_leaves(batch)
        batch.predictions = self.leaf_class[leaves].astype(np.int32)
        batch.scores = np.zeros((len(leaves), self.class_count), np.int32, order="F")
        batch.scores[np.arange(len(leaves)), batch.predictions] = self.leaf_score[leaves]
