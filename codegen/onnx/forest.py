"""The ONNX form of the tree stages."""

import numpy as np
from onnx import TensorProto

from geotiny.codegen.onnx.graph import Tensor
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.stages.boosted_trees import BoostedTrees
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import Forest, Rule
from geotiny.model.stages.gate import Gate


def _look_up(table: np.ndarray, indices: Tensor) -> Tensor:
    return indices.graph.apply("Gather", table, indices.cast(TensorProto.INT64))


def _find_leaves(forest: Forest, raw: Tensor) -> Tensor:
    """One column of leaf indices a tree. All trees descend together, and a leaf leads to itself."""
    x, thresholds = raw.cast().select_columns(forest.column), forest.thresholds.astype(float)
    is_beyond = (x * -np.copysign(1, thresholds) < -np.abs(thresholds)).cast()
    passes = (
        is_beyond * (forest.rule != Rule.EQUAL)
        + x.apply("Equal", thresholds).cast() * (forest.rule == Rule.EQUAL)
        + x.apply("IsNaN").cast() * (forest.rule == Rule.BEYOND_OR_MISSING)
    )
    second_children = forest.find_second_children()
    shortcuts = second_children - np.arange(forest.nodes.size) - (forest.nodes >= 0)
    nodes = passes.sum_rows(keep_dimension=True) * 0 + forest.find_roots()
    for _ in range(forest.compute_depths().max()):
        splits = _look_up(forest.nodes.clip(0), nodes).cast(TensorProto.INT64)
        has_passed = passes.apply("GatherElements", splits, axis=1)
        nodes = _look_up(second_children, nodes) - _look_up(shortcuts, nodes) * has_passed
    return _look_up(~forest.nodes, nodes)


@convert_stage.register
def _convert_boosted_trees(stage: BoostedTrees, values: GraphValues) -> None:
    leaves = _find_leaves(stage.forest, values.raw)
    outputs = _look_up(stage.leaf_output, leaves).cast(TensorProto.INT64)
    biases = leaves.sum_rows(keep_dimension=True) * 0 + stage.bias
    leaf_values = _look_up(stage.leaf_value, leaves)
    values.heads = biases.apply("ScatterElements", outputs, leaf_values, axis=1, reduction="add")


@convert_stage.register
def _convert_decision_tree(stage: DecisionTree, values: GraphValues) -> None:
    leaf_scores = np.eye(stage.class_count)[stage.leaf_class] * stage.leaf_score[:, None]
    values.scores = _look_up(leaf_scores, _find_leaves(stage.forest, values.raw).sum_rows())


@convert_stage.register
def _convert_gate(stage: Gate, values: GraphValues) -> None:
    scores, classes = (
        values.scores,
        _look_up(stage.leaf_class, _find_leaves(stage.forest, values.raw)),
    )
    is_overridden = (scores.apply("ArgMax", axis=1).cast() - classes).apply("Abs").clip(0, 1)
    class_indices = (scores * 0 + 1).apply("CumSum", scores.graph.add_indices(1), exclusive=1)
    raised = scores.apply("ReduceMax", axes=[1]) + is_overridden
    values.scores = class_indices.apply("Equal", classes).apply("Where", raised, scores)
