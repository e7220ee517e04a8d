"""Trees while they are grown and pruned, and their conversion to a `Forest`."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from geotiny.model.stages.forest import Forest, Rule
from geotiny.trainer.trees.features import Split


@dataclass(eq=False)
class Node:
    """The training `rows` that reach it. A split's first child gets those that pass.

    A leaf predicts `value` for the class or head `output`.
    """

    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    output: int = 0
    value: float = 0.0
    split: Split | None = None
    children: tuple[Self, ...] = ()

    def divide(self, split: Split, do_low_pass: bool, low: Self, high: Self) -> None:
        self.split, self.children = split, (low, high) if do_low_pass else (high, low)

    def merge_children(self) -> None:
        self.split, self.children = None, ()

    @property
    def is_twig(self) -> bool:
        """Whether it is a split of two leaves."""
        return bool(self.children) and not any(child.children for child in self.children)


def iterate_nodes(roots: Sequence[Node]) -> Iterator[Node]:
    """In preorder."""
    stack = list(reversed(roots))
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def list_leaves(roots: Sequence[Node]) -> list[Node]:
    return [node for node in iterate_nodes(roots) if not node.children]


def count_splits(roots: Sequence[Node]) -> int:
    return len(list_leaves(roots)) - len(roots)


def build_forest(
    roots: Sequence[Node], encode_leaf: Callable[[Node], tuple[int, ...]]
) -> tuple[Forest, np.ndarray]:
    """The forest, and a row for each field of its distinct leaves."""
    if not any(root.children for root in roots):  # a forest has at least one split
        leaf = roots[0] if roots else Node()
        roots = [Node(split=Split(0, Rule.BEYOND, 0), children=(leaf, leaf))]
    splits: dict[Hashable, int] = {}
    leaves: dict[Hashable, int] = {}
    nodes = [
        splits.setdefault(node.split, len(splits))
        if node.split
        else ~leaves.setdefault(encode_leaf(node), len(leaves))
        for node in iterate_nodes(roots)
    ]
    column, rule, threshold_bits = np.array(list(splits), np.int64).T
    return Forest(column, rule, threshold_bits, np.array(nodes)), np.array(list(leaves), np.int64).T
