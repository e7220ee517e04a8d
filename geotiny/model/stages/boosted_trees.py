"""Heads that are sums of trees."""

from collections import Counter

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT
from geotiny.model.stages.base import Batch, Memory, Port, format_count
from geotiny.model.stages.forest import ForestStage
from geotiny.model.tables import Table
from geotiny.runtime._host import lib


class BoostedTrees(ForestStage, frozen=True, tag="boosted_trees"):
    """The heads start at `bias`. Each tree adds its leaf's value to the head `leaf_output`."""

    bias: np.ndarray
    leaf_output: np.ndarray
    leaf_value: np.ndarray

    def __post_init__(self) -> None:
        count, shape = self.bias.size, (self.forest.leaf_count,)
        require_equal("BoostedTrees.forest.is_unrolled", self.forest.is_unrolled, False)
        require_range("the number of heads of BoostedTrees", count, 1, INT16_MAX)
        require_array("BoostedTrees.bias", self.bias, (count,), -SCORE_LIMIT, SCORE_LIMIT)
        require_array("BoostedTrees.leaf_output", self.leaf_output, shape, 0, count - 1)
        require_array("BoostedTrees.leaf_value", self.leaf_value, shape, -INT16_MAX, INT16_MAX)
        require_range("the output bound of BoostedTrees", self.output_bound, 0, SCORE_LIMIT)

    @property
    def output_bound(self) -> int:
        largest_value = int(np.abs(self.leaf_value).max())
        return int(np.abs(self.bias).max()) + self.forest.find_roots().size * largest_value

    def infer_output(self, port: Port) -> Port:
        self.require_row_input(port)
        return Port("heads", self.bias.size, self.output_bound, self.tag)

    def _count_words(self) -> np.ndarray:
        """For each tree."""
        return np.diff(self.forest.compute_word_offsets()[[*self.forest.find_roots(), -1]])

    def build_leaf_tables(self) -> dict[str, Table]:
        return {
            "trees": Table.build(word_count=self._count_words()),
            "biases": Table.build(bias=self.bias),
            "leaves": Table.build(output=self.leaf_output, value=self.leaf_value),
        }

    def count_operations(self, port: Port) -> Counter[str]:
        return super().count_operations(port) + Counter(steps=self.bias.size)

    def get_memory(self) -> Memory:
        return Memory(4 * self.bias.size)

    def format_architecture(self, port: Port) -> str:
        return f"{format_count(self.forest.find_roots().size, 'tree')} of {self.format_size()}"

    def run(self, batch: Batch) -> None:
        batch.heads = np.tile(self.bias.astype(np.int32), (len(batch.raw), 1))
        lib.host_add_trees(
            self.forest.build_struct(batch),
            binding.build_records(self._count_words()),
            binding.build_records(self.leaf_output, self.leaf_value),
            self.bias.size,
            binding.get_output_pointer(batch.heads.T),
        )
