"""Boosted trees whose leaves are refitted together, pruned and quantised."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csc_array

from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.boosted_trees import BoostedTrees
from geotiny.trainer.trees.growth import TreeGrower
from geotiny.trainer.trees.losses import Loss
from geotiny.trainer.trees.nodes import Node, build_forest, count_splits, iterate_nodes, list_leaves

_ITERATION_COUNT = 10
_MAX_LOGIT_CODE = 127  # one byte


@dataclass
class Ensemble:
    """`regulariser` multiplies half the sum of the leaves' squared values."""

    loss: Loss
    regulariser: float
    bias: np.ndarray
    roots: list[Node]

    def compute_heads(self) -> np.ndarray:
        heads = np.tile(self.bias, (len(self.loss.targets), 1))
        for leaf in list_leaves(self.roots):
            heads[leaf.rows, leaf.output] += leaf.value
        return heads

    def grow(
        self,
        grower: TreeGrower,
        split_count: int,
        leaf_count: int,
        rate: float,
        max_tree_count: float = np.inf,
    ) -> None:
        """Add trees of up to `leaf_count` leaves, with `split_count` splits in all."""
        heads = self.compute_heads()
        while split_count > 0 and len(self.roots) < max_tree_count:
            root = grower.grow_tree(
                *self.loss.evaluate(heads)[1:], min(leaf_count, split_count + 1)
            )
            if not root.children:
                return
            for leaf in list_leaves([root]):
                leaf.value *= rate
                heads[leaf.rows, leaf.output] += leaf.value
            self.roots.append(root)
            split_count -= count_splits([root])

    def refit(self, leaves: list[Node]) -> None:
        """Optimise the values of these leaves together."""
        if not leaves:
            return
        heads = self.compute_heads()
        cells = [leaf.rows * heads.shape[1] + leaf.output for leaf in leaves]
        starts = np.append(0, np.cumsum([len(indices) for indices in cells]))
        design = csc_array(
            (np.ones(starts[-1]), np.hstack(cells), starts), (heads.size, len(cells))
        )
        initial = np.array([leaf.value for leaf in leaves])
        scale = (design.T @ self.loss.evaluate(heads)[2].ravel() + self.regulariser) ** -0.5

        def evaluate(step: np.ndarray) -> tuple[float, np.ndarray]:
            values = initial + scale * step
            value, gradient, _ = self.loss.evaluate(
                heads + (design @ (scale * step)).reshape(heads.shape)
            )
            gradient = design.T @ gradient.ravel() + self.regulariser * values
            return value + self.regulariser * (values @ values) / 2, scale * gradient

        options = {"maxiter": _ITERATION_COUNT}
        step = minimize(evaluate, 0 * initial, jac=True, method="L-BFGS-B", options=options).x
        for leaf, value in zip(leaves, initial + scale * step, strict=True):
            leaf.value = value

    def prune(self, count: int) -> None:
        """Merge the `count` pairs of sibling leaves that change the loss least, to second order."""
        curvature = self.loss.evaluate(self.compute_heads())[2]
        twigs, costs = [node for node in iterate_nodes(self.roots) if node.is_twig], []
        for node in twigs:
            totals, moments, cost = self.regulariser, np.zeros(len(self.bias)), 0.0
            for leaf in node.children:
                sums = curvature[leaf.rows].sum(axis=0)
                totals += sums
                moments[leaf.output] += (sums[leaf.output] + self.regulariser) * leaf.value
                cost += (sums[leaf.output] + self.regulariser) * leaf.value**2
            totals += self.regulariser
            node.output = int(np.argmax(moments**2 / totals))
            node.value = (moments / totals)[node.output]
            costs.append(cost - moments[node.output] * node.value)
        for index in np.argsort(costs, kind="stable")[: min(count, (len(twigs) + 1) // 2)]:
            twigs[index].merge_children()
        for root in self.roots:
            self.bias[root.output] += 0 if root.children else root.value
        self.roots = [root for root in self.roots if root.children]

    def quantise(self, max_value_count: int) -> None:
        """Round the leaves to few distinct values, which lie closer together near 0.

        The largest are rounded first, so that refitting the others can compensate.
        """
        if not (leaves := list_leaves(self.roots)):
            return
        self.refit(leaves)
        leaves.sort(key=lambda leaf: -abs(leaf.value))
        outputs, values = np.array([(leaf.output, leaf.value) for leaf in leaves]).T
        step = np.sqrt(abs(values[0]) + 1e-30) / max_value_count
        while len(set(zip(outputs, _round(values, step), strict=True))) > max_value_count:
            step *= 1.1
        for end in (len(leaves) // 8, len(leaves) // 2, len(leaves)):
            for leaf in leaves[:end]:
                leaf.value = float(_round(np.array(leaf.value), step))
            self.refit(leaves[end:])

    def build_stage(self) -> tuple[BoostedTrees, float]:
        """The stage, and the factor by which its heads exceed the ensemble's."""
        largest = max([1.0, *(abs(leaf.value) for leaf in list_leaves(self.roots))])
        factor = (INT16_MAX if self.loss.link == "identity" else _MAX_LOGIT_CODE) / largest
        forest, leaves = build_forest(self.roots, lambda n: (n.output, round(n.value * factor)))
        return BoostedTrees(forest, np.rint(self.bias * factor).astype(np.int64), *leaves), factor


def _round(values: np.ndarray, step: float) -> np.ndarray:
    return np.sign(values) * (step * np.rint(np.sqrt(np.abs(values)) / step)) ** 2
