"""The growth of one boosted tree.

No library grows what the device stores in the fewest bytes: leaves that each update one head, under
splits that earlier trees already use.
"""

from dataclasses import dataclass

import numpy as np

from geotiny.trainer.trees.bins import Bins, list_cuts
from geotiny.trainer.trees.features import RankedRows
from geotiny.trainer.trees.nodes import Node

_REGULARISER = 1.0
_NEW_SPLIT_DISCOUNT = 0.8  # of the gain of a split that no tree has used, which takes more bytes
_MIN_LEAF_ROW_COUNT = 2


@dataclass(frozen=True, eq=False)
class _Proposal:
    """The best split of a leaf. `sums` is from `Bins.sum_low_sides`."""

    node: Node
    sums: np.ndarray
    gain: float
    cut_index: int


class TreeGrower:
    """Grows trees that, after the first, add no distinct split beyond `max_split_count`."""

    def __init__(self, rows: RankedRows, weights: np.ndarray, max_split_count: int) -> None:
        self._rows, self._max_split_count = rows, max_split_count
        cuts = list_cuts(rows.ranks, weights)
        self._bins = Bins(rows.ranks, cuts) if cuts else None
        self._is_used = np.zeros(len(cuts), bool)

    def grow_tree(self, gradient: np.ndarray, curvature: np.ndarray, leaf_count: int) -> Node:
        """Best first. Each node gets the Newton step for the head that gains most from one."""
        root = Node(np.arange(len(gradient)))
        if not (bins := self._select_bins(leaf_count)):
            return root
        statistics = np.column_stack([gradient, curvature, np.ones(len(gradient))])
        proposals = [self._propose_split(root, bins.sum_low_sides(root.rows, statistics))]
        for _ in range(leaf_count - 1):
            if (best := max(proposals, key=lambda proposal: proposal.gain)).gain <= 0:
                break
            self._is_used[best.cut_index] = True
            cut = bins.cuts[best.cut_index]
            ranks = self._rows.ranks[best.node.rows, cut.feature]
            is_low = ~(ranks > cut.rank) if cut.is_missing_low else ranks <= cut.rank
            children = Node(best.node.rows[is_low]), Node(best.node.rows[~is_low])
            best.node.divide(*self._rows.build_split(*cut), *children)
            small, large = sorted(children, key=lambda node: len(node.rows))
            sums = bins.sum_low_sides(small.rows, statistics)
            proposals.remove(best)
            proposals += map(self._propose_split, (small, large), (sums, best.sums - sums))
        return root

    def _select_bins(self, leaf_count: int) -> Bins | None:
        """Only the used cuts remain, once another tree could exceed the limit."""
        used = np.flatnonzero(self._is_used)
        is_full = len(used) + leaf_count > self._max_split_count
        if self._bins and is_full and 0 < len(used) < len(self._is_used):
            self._bins = Bins(self._rows.ranks, [self._bins.cuts[index] for index in used])
            self._is_used = self._is_used[used]
        return self._bins

    def _propose_split(self, node: Node, sums: np.ndarray) -> _Proposal:
        head_count, low, total = len(sums) // 2, sums[:, :-1], sums[:, -1:]
        high = total - low

        def compute_gains(sums: np.ndarray) -> np.ndarray:
            return sums[:head_count] ** 2 / (sums[head_count:-1] + _REGULARISER)

        own_gains = compute_gains(total)
        node.output = head = int(own_gains.argmax())
        node.value = -total[head, 0] / (total[head_count + head, 0] + _REGULARISER)
        gains = compute_gains(low).max(axis=0) + compute_gains(high).max(axis=0) - own_gains.max()
        gains *= np.where(self._is_used, 1, _NEW_SPLIT_DISCOUNT)
        gains *= np.minimum(low[-1], high[-1]) >= _MIN_LEAF_ROW_COUNT
        return _Proposal(node, sums, gains.max(), int(gains.argmax()))
