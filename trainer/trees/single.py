"""One classification tree: grown by scikit-learn, and pruned at the costs that the caller sets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.features import RankedRows
from geotiny.trainer.trees.nodes import Node

_MAX_DEPTH = 40


@dataclass(frozen=True)
class GrownTree:
    """`class_weights` has the summed weight of each node's rows of each class."""

    rows: RankedRows
    tree: Any
    class_weights: np.ndarray

    @classmethod
    def from_data(cls, data: TrainingSet, max_leaf_count: int) -> Self:
        rows = RankedRows.from_data(data, np.eye(len(data.classes), dtype=np.float32)[data.y])
        classifier = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=_MAX_DEPTH,
            max_leaf_nodes=max_leaf_count,
            random_state=data.seed,
        )
        tree = classifier.fit(rows.ranks, data.y, data.row_weights / data.row_weights.mean()).tree_
        class_weights = np.zeros((tree.node_count, len(data.classes)))
        class_weights[:, classifier.classes_] = (
            tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
        )
        return cls(rows, tree, class_weights)

    def prune(self, leaf_costs: np.ndarray, split_costs: np.ndarray | float) -> np.ndarray:
        """The mask of the nodes that stay splits in the subtree of the least total cost."""
        low, high = self.tree.children_left, self.tree.children_right
        costs, split_costs = leaf_costs.copy(), np.broadcast_to(split_costs, len(leaf_costs))
        for node in np.flatnonzero(low >= 0)[::-1]:  # children follow their parent
            costs[node] = min(costs[node], split_costs[node] + costs[low[node]] + costs[high[node]])
        return costs < leaf_costs

    def build_node(
        self, is_split: np.ndarray, outputs: np.ndarray, values: np.ndarray, index: int = 0
    ) -> Node:
        """The pruned subtree at `index`. The arrays have one value for each grown node."""
        tree, node = self.tree, Node(output=int(outputs[index]), value=float(values[index]))
        if is_split[index]:
            rank = int(min(tree.threshold[index], len(self.rows.ranks)))
            split = self.rows.build_split(tree.feature[index], rank, tree.missing_go_to_left[index])
            children = (tree.children_left[index], tree.children_right[index])
            node.divide(*split, *(self.build_node(is_split, outputs, values, i) for i in children))
        return node
