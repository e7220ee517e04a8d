"""Trees in both forms: alone, boosted, and as a gate; on floats, and on a window's features."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import classification, regression, window
from benchmarks.size_samples.classification import StageSampler
from geotiny.model import IntegerModel
from geotiny.model.stages.base import Stage
from geotiny.model.stages.boosted_trees import BoostedTrees
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import MAX_UNROLLED_SPLIT_COUNT, Forest
from geotiny.model.stages.gate import Gate
from geotiny.model.tasks.classification import Classification


def _list_nodes(low: int, high: int) -> list[int]:
    """A balanced search tree over the splits low..high - 1, with a different leaf in each gap.

    The compiler can remove no branch of it, and every row takes nearly the longest path.
    """
    if low == high:
        return [~low]
    middle = (low + high) // 2
    return [middle, *_list_nodes(middle + 1, high), *_list_nodes(low, middle)]


def _draw_forest(sampler: StageSampler, column_count: int, max_tree_count: int) -> Forest:
    rng, is_unrolled = sampler.rng, max_tree_count == 1 and sampler.draw_flag(0.6)
    size = sampler.draw_size(3, MAX_UNROLLED_SPLIT_COUNT if is_unrolled else 900)
    tree_count = sampler.draw_size(1, min(size // 2, max_tree_count))
    rule = rng.choice(sampler.draw_choice([0, 1], [0, 1], [1], [0, 1] * 4 + [2]), size)
    values = np.geomspace(200, 10**6, size) * rng.choice(
        sampler.draw_choice([1], [-1], [1, -1]), size
    )
    bits = np.where(rule == 2, values.round(), values).astype(np.float32).view(np.int32)
    bits = np.where(rule == 2, bits, bits & sampler.draw_choice(-256, -256, -1))
    edges = np.linspace(0, size, tree_count + 1).astype(int).tolist()
    nodes = np.hstack([_list_nodes(*pair) for pair in pairwise(edges)])
    split_count = size if is_unrolled else min(size, sampler.draw_choice(200, 900))
    nodes = np.where(nodes < 0, ~(~nodes % 50), nodes % split_count)
    column = rng.integers(column_count, size=size)
    return Forest(*(field[:split_count] for field in (column, rule, bits)), nodes, is_unrolled)


def _draw_boosted_trees(sampler: StageSampler, column_count: int, head_count: int) -> Stage:
    forest = _draw_forest(sampler, column_count, 200)
    limit, count = sampler.draw_choice(127, 20_000), forest.leaf_count
    return BoostedTrees(
        forest,
        sampler.draw_field(head_count, -30_000, 30_000),
        sampler.rng.integers(head_count, size=count),
        sampler.rng.integers(-limit, limit, count),
    )


def generate_model(seed: int) -> IntegerModel:
    sampler, kind = StageSampler(seed), seed % 4
    source = regression if kind == 3 else window if seed % 3 == 2 else classification
    model = source.generate_model(seed // 4 if kind == 3 else seed)
    front_end, task = model.stages[: len(model.stages) - len(model.row_stages)], model.task
    column_count, score_count = model.infer_ports()[len(front_end)].width, task.score_count
    output: Stage = model.stages[-1]
    if isinstance(task, Classification):
        rule = "labels" if task.is_multilabel else "argmax"
        if kind < 2 and not task.is_multilabel:
            forest = _draw_forest(sampler, column_count, 1)
            classes = np.arange(forest.leaf_count) % score_count
            if kind:
                gate = Gate(forest, np.where(np.arange(len(classes)) % 3, classes, -1))
                return replace(model, stages=(*model.stages, gate))
            scores = sampler.rng.integers(1, 100, forest.leaf_count)
            tree = DecisionTree(forest, score_count, classes, scores)
            return replace(
                model, stages=(*front_end, *model.row_stages[: 2 * model.can_reject], tree)
            )
        is_binary = score_count == 2 and not task.is_multilabel
        output = Decision.from_rule("threshold" if is_binary else rule, score_count)
        score_count = output.head_count
    trees = _draw_boosted_trees(sampler, column_count, score_count)
    return replace(model, stages=(*front_end, trees, output))
