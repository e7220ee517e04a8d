"""The structure of decision trees, which the tree stages share."""

from collections import Counter
from enum import IntEnum
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_range
from geotiny.model.fixed_point import INT16_MAX, Component
from geotiny.model.stages.base import Batch, Port, Stage, format_count
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

MAX_NODE_COUNT = 43_000  # so that a 16-bit int indexes the words
MAX_UNROLLED_SPLIT_COUNT = 64  # more need long branches on the small cores
MIN_SELECTOR_BITS = 8
_MAX_CATEGORY_CODE = 2**24


class Rule(IntEnum):
    """A value is beyond a threshold if it has the same sign and a greater magnitude."""

    BEYOND = 0
    BEYOND_OR_MISSING = 1
    EQUAL = 2


class Forest(Component, frozen=True):
    """Binary trees on raw values. Their nodes share the splits and the leaves.

    Attributes
    ----------
    column, rule, threshold_bits : one value a split; the last is a float32's encoding as an int32
    nodes : the trees in preorder: a split's index, or the bitwise complement of a leaf's. The rows
        that pass a split take its first subtree.
    is_unrolled : whether the C is a branch for each node, which is larger and faster than tables
    """

    column: np.ndarray
    rule: np.ndarray
    threshold_bits: np.ndarray
    nodes: np.ndarray
    is_unrolled: bool = False

    def __post_init__(self) -> None:
        shape = (self.column.size,)
        require_array("Forest.column", self.column, shape, 0, INT16_MAX)
        require_array("Forest.rule", self.rule, shape, 0, max(Rule))
        require_array("Forest.threshold_bits", self.threshold_bits, shape, -(2**31), 2**31 - 1)
        require(not np.isnan(self.thresholds).any(), "a threshold of Forest must not be NaN")
        codes = self.thresholds[self.rule == Rule.EQUAL]
        require(
            (np.abs(codes) <= _MAX_CATEGORY_CODE).all() and not (codes % 1).any(),
            f"an equality of Forest must test an integer up to {_MAX_CATEGORY_CODE}; got {codes}",
        )
        require_range("the number of nodes of Forest", self.nodes.size, 3, MAX_NODE_COUNT)
        require_array("Forest.nodes", self.nodes, (self.nodes.size,), -INT16_MAX, shape[0] - 1)
        levels = self._compute_levels()
        require(levels[-1] < levels[:-1].min(), "Forest.nodes must end with a complete tree")
        maximum = MAX_UNROLLED_SPLIT_COUNT if self.is_unrolled else MAX_NODE_COUNT
        require_range("the number of split nodes of Forest", self.split_node_count, 1, maximum)

    @property
    def thresholds(self) -> np.ndarray:
        return self.threshold_bits.astype(np.int32).view(np.float32)

    def get_rule(self, split: int) -> Rule:
        return Rule(self.rule[split])

    @property
    def split_node_count(self) -> int:
        return int(np.count_nonzero(self.nodes >= 0))

    @property
    def leaf_count(self) -> int:
        return int(-self.nodes.min())

    @property
    def has_equality(self) -> bool:
        return bool((self.rule == Rule.EQUAL).any())

    @property
    def selector_bits(self) -> int:
        return max(MIN_SELECTOR_BITS, int(self.column.max()).bit_length() + 2)

    def _compute_levels(self) -> np.ndarray:
        """The splits minus the leaves before each node, and after the last. A subtree lowers the
        level by 1."""
        return np.append(0, np.cumsum(np.where(self.nodes >= 0, 1, -1)))

    def find_roots(self) -> np.ndarray:
        minima = np.minimum.accumulate(self._compute_levels()[:-1])
        return np.flatnonzero(np.diff(minima, prepend=1))

    def find_second_children(self) -> np.ndarray:
        """For a split node, the next node on its level; for a leaf, itself."""
        order = np.argsort(self._compute_levels()[:-1], kind="stable")
        successors = np.empty_like(order)
        successors[order] = np.roll(order, -1)
        return np.where(self.nodes >= 0, successors, np.arange(self.nodes.size))

    def compute_depths(self) -> np.ndarray:
        """The number of splits on each tree's longest path."""
        second_children, depths = self.find_second_children().tolist(), [0] * self.nodes.size
        for node in np.flatnonzero(self.nodes >= 0)[::-1].tolist():
            depths[node] = 1 + max(depths[node + 1], depths[second_children[node]])
        return np.array(depths)[self.find_roots()]

    def compute_word_offsets(self) -> np.ndarray:
        """Where each node starts among the device's words, and where the last ends."""
        return np.append(0, np.cumsum(1 + (self.nodes >= 0)))

    def _get_fields(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The words, splits and low bits of `gt_forest`."""
        offsets, is_split = self.compute_word_offsets(), self.nodes >= 0
        words = np.repeat(offsets[self.find_second_children()] - offsets[:-1], 1 + is_split)
        words[offsets[:-1]] = np.where(is_split, self.nodes, self.column.size + ~self.nodes)
        bits = self.threshold_bits.astype(np.int64)
        low_bits = bits % 2**self.selector_bits
        return words, bits - low_bits + 4 * self.column.astype(np.int64) + self.rule, low_bits

    def build_tables(self, name: str) -> dict[str, Table]:
        words, splits, low_bits = self._get_fields()
        return {
            f"{name}_nodes": Table.build(word=words),
            f"{name}_splits": Table.build(split=splits, low_bits=low_bits),
        }

    def build_struct(self, batch: Batch) -> list[dict[str, Any]]:
        binding.require_width(batch.raw, max(batch.raw.shape[-1], int(self.column.max()) + 1))
        with np.errstate(over="ignore", invalid="ignore"):
            raw = np.ascontiguousarray(batch.raw, np.int32 if batch.is_integer else np.float32)
        words, splits, low_bits = self._get_fields()
        return binding.build_struct(
            nodes=binding.build_records(words),
            splits=binding.build_records(splits, low_bits),
            selector_bits=self.selector_bits,
            is_float=not batch.is_integer,
            raw=ffi.from_buffer(raw),
            row_count=len(raw),
            column_count=raw.shape[1],
        )

    def find_leaves(self, batch: Batch) -> np.ndarray:
        """The leaf that each raw row reaches in the first tree."""
        leaves = np.empty(len(batch.raw), np.int32)
        lib.host_find_leaves(self.build_struct(batch), binding.get_output_pointer(leaves))
        return leaves


class ForestStage(Stage, frozen=True):
    """A stage whose trees read the raw row, whichever stage precedes it."""

    forest: Forest

    @property
    def source_columns(self) -> np.ndarray:
        return self.forest.column

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code

    def require_row_width(self, width: int) -> None:
        require_range("Forest.column", int(self.forest.column.max()), 0, width - 1)

    def require_one_tree(self) -> None:
        require_range(f"the number of trees of {self.tag}", self.forest.find_roots().size, 1, 1)

    def require_row_input(self, port: Port) -> None:
        """Activations, which rejection needs, are ignored."""
        require(
            port.kind in ("raw", "activations"),
            f"the input kind of {self.tag} must be raw or activations; got {port.kind}",
        )

    def remap_columns(self, new_index: np.ndarray) -> Self:
        return replace(self, forest=replace(self.forest, column=new_index[self.forest.column]))

    def build_leaf_tables(self) -> dict[str, Table]:
        raise NotImplementedError

    def build_tables(self) -> dict[str, Table]:
        if self.forest.is_unrolled:
            return {}
        return self.forest.build_tables(self.tag) | self.build_leaf_tables()

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        forest, form = self.forest, self._get_form(port)
        terms = Counter([f"{self.tag}.{form}"])
        if forest.is_unrolled:
            splits = forest.nodes[forest.nodes >= 0]
            terms[f"forest.{form}.splits"] = len(splits)
            terms["forest.unrolled.far_columns"] = int(np.sum(forest.column[splits] >= 16))
        else:
            terms["forest.equality"] = forest.has_equality
            terms["forest.wide_selector"] = forest.selector_bits > MIN_SELECTOR_BITS
        for table in tables.values():
            terms["forest.field_bytes"] += table.stride
            terms["forest.long_tables"] += table.count > 127
        return terms

    def count_operations(self, port: Port) -> Counter[str]:
        depths = self.forest.compute_depths()
        count, terms = int(depths.sum()), Counter(steps=len(depths))
        if self.forest.is_unrolled:
            return terms + Counter(steps=count)
        tables = self.forest.build_tables("").values()
        wide_table_count = sum(table.stride not in (1, 4) for table in tables)
        block_count = sum(table.block_bits is not None for table in tables)
        extra_steps = count * (wide_table_count + 2 * (block_count + port.is_integer))
        return terms + Counter({"forest.nodes": count + len(depths), "steps": extra_steps})

    def _get_form(self, port: Port) -> str:
        """Integer features from a front end take other code than floats do."""
        layout = "unrolled" if self.forest.is_unrolled else "tables"
        return f"{layout}.{'integer' if port.is_integer else 'float'}"

    def format_size(self) -> str:
        return format_count(self.forest.split_node_count, "split")
