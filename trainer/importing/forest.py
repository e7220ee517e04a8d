"""Foreign trees as the stages `DecisionTree` and `BoostedTrees`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, ExponentialScale
from geotiny.model.inference import run_stages
from geotiny.model.stages.boosted_trees import BoostedTrees
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import MAX_NODE_COUNT, MAX_UNROLLED_SPLIT_COUNT, Forest, Rule
from geotiny.model.tasks.classification import Classification
from geotiny.trainer.estimators.scaling import fit_target_scaling
from geotiny.trainer.importing.features import UnsupportedError
from geotiny.trainer.importing.source import Source
from geotiny.trainer.importing.splits import SplitConverter, Test
from geotiny.trainer.importing.trees import Tree, compute_boosted_heads, is_averaging, read_trees
from geotiny.trainer.quantise.values import TargetScaling
from geotiny.trainer.trees.features import Split
from geotiny.trainer.trees.nodes import Node, build_forest

_VOTE_CODES = (120, 27_720)  # for one tree's vote; common fractions of each are exact
_VOTED_CLASS_COUNTS = (1, 2, 3, 5, 8, 16)
_LOGIT_CODES = (127, 1_023, INT16_MAX)  # for the largest leaf
_LOGIT_UNIT = 1 / 16

# A tree, with the head and the integer that each node adds to it if it is a leaf.
_Layer = tuple[Tree, np.ndarray, np.ndarray]
_Builder = Callable[[SplitConverter], IntegerModel]


class SizeError(UnsupportedError):
    def __init__(self, node_count: int) -> None:
        super().__init__(
            f"its trees need {node_count:,} nodes, over the limit of {MAX_NODE_COUNT:,}; lower "
            "n_estimators or set max_leaf_nodes"
        )


def generate_forest_models(source: Source) -> Iterator[IntegerModel]:
    """Yield integer models of increasing precision."""
    trees = read_trees(source.estimator)
    if (node_count := sum(len(tree.left) for tree in trees)) > MAX_NODE_COUNT:
        raise SizeError(node_count)
    builders = _list_builders(source, trees)
    converter = SplitConverter(source, is_exact=False)
    yield from (build(converter) for build in builders)
    yield builders[-1](SplitConverter(source, is_exact=True))


def _list_builders(source: Source, trees: list[Tree]) -> list[_Builder]:
    """In order of increasing precision of the leaves."""
    if not source.classes:
        return [partial(_build_regressor, source, trees)]
    if not is_averaging(source.estimator):
        return [partial(_build_boosted_classifier, source, trees, code) for code in _LOGIT_CODES]
    if len(trees) == 1:
        return [partial(_build_single_tree, source, trees[0])]
    class_counts = (np.count_nonzero(tree.values[tree.left < 0], axis=1) for tree in trees)
    max_count = max(int(counts.max()) for counts in class_counts)
    if max_count == 1:
        return [partial(_build_voting_classifier, source, trees, 1, 1)]
    max_count = min(max_count, len(source.classes) - 1)
    settings = [(count, _VOTE_CODES[0]) for count in _VOTED_CLASS_COUNTS if count < max_count]
    settings += [(max_count, code) for code in _VOTE_CODES]
    return [partial(_build_voting_classifier, source, trees, *setting) for setting in settings]


def _build_single_tree(source: Source, tree: Tree, converter: SplitConverter) -> IntegerModel:
    class_count = len(source.classes)
    probability = tree.values.max(axis=1).clip(0, 0.999)
    logits = np.log(probability * (class_count - 1) / (1 - probability))
    scores = np.rint(logits / _LOGIT_UNIT).clip(1, None)
    forest, leaves = _build_forest([(tree, tree.values.argmax(axis=1), scores)], converter)
    task = Classification(source.classes, ExponentialScale.from_rate(_LOGIT_UNIT))
    return IntegerModel(source.columns, task, (DecisionTree(forest, class_count, *leaves),))


def _build_voting_classifier(
    source: Source, trees: list[Tree], count: int, vote_code: int, converter: SplitConverter
) -> IntegerModel:
    """A leaf adds to one head, so each further class of an impure leaf needs a copy of the tree.

    A leaf keeps its `count` largest fractions. Only differences between classes matter, so it
    subtracts the mean of the others.
    """
    class_count, layers = len(source.classes), list[_Layer]()
    for tree in trees:
        votes = tree.values * len(trees) * vote_code
        if class_count == 2:
            layers.append((tree, np.zeros(len(votes)), np.rint(votes[:, 1] - votes[:, 0])))
            continue
        ranking = np.argsort(-votes, axis=1, kind="stable")
        votes = np.take_along_axis(votes, ranking, axis=1)
        votes = np.rint(votes[:, :count] - votes[:, count:].mean(axis=1, keepdims=True))
        layers += [(tree, ranking[:, k] * (votes[:, k] > 0), votes[:, k]) for k in range(count)]
    stage = _build_sum(layers, converter, 1 if class_count == 2 else class_count)
    return _build_classifier(source, stage, _fit_vote_rate(source, stage, vote_code * len(trees)))


def _fit_vote_rate(source: Source, stage: BoostedTrees, vote_total: int) -> float:
    """Return the logits per code whose softmax is closest to the forest's class fractions."""
    heads = run_stages([stage], source.rows).heads / vote_total
    scores = np.hstack([0 * heads, heads]) if heads.shape[1] == 1 else heads
    expected = source.estimator.predict_proba(source.inputs)

    def compute_error(rate: float) -> float:
        weights = np.exp(rate * scores)
        return float(np.square(weights / weights.sum(axis=1, keepdims=True) - expected).sum())

    return min(np.geomspace(1, 30, 24).tolist(), key=compute_error) / vote_total


def _build_boosted_classifier(
    source: Source, trees: list[Tree], max_code: int, converter: SplitConverter
) -> IntegerModel:
    heads = compute_boosted_heads(source.estimator, source.inputs)
    stage, factor = _quantise_sum(source, trees, converter, heads, np.ones(1), max_code)
    return _build_classifier(source, stage, 1 / factor)


def _build_classifier(source: Source, stage: BoostedTrees, rate: float) -> IntegerModel:
    class_count = len(source.classes)
    decision = Decision.from_rule("threshold" if class_count == 2 else "argmax", class_count)
    task = Classification(source.classes, ExponentialScale.from_rate(rate))
    return IntegerModel(source.columns, task, (stage, decision))


def _build_regressor(source: Source, trees: list[Tree], converter: SplitConverter) -> IntegerModel:
    values = np.asarray(source.estimator.predict(source.inputs), float)
    values = values.reshape(len(values), -1)
    scaling = TargetScaling.from_range(*fit_target_scaling(values), values)
    heads = scaling.standardise(values)
    stage, factor = _quantise_sum(source, trees, converter, heads, scaling.scale, INT16_MAX)
    return scaling.build_model(source.columns, [stage], factor)


def _quantise_sum(
    source: Source,
    trees: list[Tree],
    converter: SplitConverter,
    heads: np.ndarray,
    scale: np.ndarray,
    max_code: int,
) -> tuple[BoostedTrees, float]:
    """Return a stage that reproduces `heads`, and the factor by which it exceeds them.

    Each tree is centred. The biases restore that and the initial estimate from `heads`.
    """
    centred = [(tree.values - np.median(tree.values[tree.left < 0], 0)) / scale for tree in trees]
    centred = [values * (t.left < 0)[:, None] for t, values in zip(trees, centred, strict=True)]
    factor = max_code / max(1e-3, *(np.abs(values).max() for values in centred))
    layers = [
        (tree, np.full(len(values), head), np.rint(values[:, head] * factor))
        for tree, values in zip(trees, centred, strict=True)
        for head in np.flatnonzero(values.any(axis=0))
    ]
    stage = _build_sum(layers, converter, heads.shape[1])
    errors = heads * factor - run_stages([stage], source.rows).heads
    return replace(stage, bias=np.rint(np.median(errors, axis=0)).astype(np.int64)), factor


def _build_sum(
    layers: Sequence[_Layer], converter: SplitConverter, head_count: int
) -> BoostedTrees:
    layers = [layer for layer in layers if layer[2][layer[0].left < 0].any()]
    forest, leaves = _build_forest(layers, converter)
    return BoostedTrees(forest, np.zeros(head_count, np.int64), *leaves)


def _build_forest(layers: Sequence[_Layer], converter: SplitConverter) -> tuple[Forest, np.ndarray]:
    subtrees = [_build_tree(*layer, converter) for layer in layers]
    if (node_count := sum(count for _, count in subtrees)) > MAX_NODE_COUNT:
        raise SizeError(node_count)
    roots = [root for root, _ in subtrees]
    if roots and not any(root.children for root in roots):  # `build_forest` keeps only one leaf
        roots[0] = Node(split=Split(0, Rule.BEYOND, 0), children=(roots[0], roots[0]))
    return build_forest(roots, lambda node: (node.output, int(node.value)))


def _build_tree(
    tree: Tree, outputs: np.ndarray, codes: np.ndarray, converter: SplitConverter
) -> tuple[Node, int]:
    """Return the root and the number of nodes, without splits between equal leaves."""
    subtrees: dict[int, tuple[Node, int]] = {}
    for index in reversed(range(len(tree.left))):
        if tree.left[index] < 0:
            subtrees[index] = Node(output=int(outputs[index]), value=codes[index]), 1
            continue
        left, right = subtrees.pop(tree.left[index]), subtrees.pop(tree.right[index])
        if left[1] == right[1] == 1 and _get_leaf(left[0]) == _get_leaf(right[0]):
            subtrees[index] = left
            continue
        feature, is_missing_left = int(tree.feature[index]), bool(tree.is_missing_left[index])
        if index in tree.categories:
            test = converter.convert_categories(feature, tree.categories[index], is_missing_left)
        else:
            threshold = float(tree.threshold[index])
            test = converter.convert_threshold(feature, threshold, is_missing_left, tree.dtype)
        subtrees[index] = _join_subtrees(test, left, right)
    return subtrees[0]


def _get_leaf(node: Node) -> tuple[int, float]:
    return node.output, node.value


def _join_subtrees(test: Test, left: tuple[Node, int], right: tuple[Node, int]) -> tuple[Node, int]:
    """Each split of the test repeats the subtree of the rows that pass."""
    (passed, passed_count), (node, count) = (left, right) if test.is_pass_left else (right, left)
    for split in test.splits:
        node, count = Node(split=split, children=(passed, node)), count + passed_count + 1
    return node, count


def convert_forest(forest: Forest, source: Source) -> Forest:
    """Return a forest of `source.features` as a forest of its raw columns, with the same leaves."""
    converter, subtrees = SplitConverter(source, is_exact=True), list[tuple[Node, int]]()
    for word in forest.nodes[::-1].tolist():
        if word < 0:
            subtrees.append((Node(output=~word), 1))
            continue
        feature, rule = int(forest.column[word]), forest.get_rule(word)
        threshold, does_missing_pass = forest.thresholds[word], rule == Rule.BEYOND_OR_MISSING
        passed, failed = subtrees.pop(), subtrees.pop()
        if rule == Rule.EQUAL:
            test = converter.convert_categories(feature, {int(threshold)}, False)
        elif np.signbit(threshold):
            threshold = np.nextafter(threshold, np.float32(-np.inf))
            test = converter.convert_threshold(
                feature, float(threshold), does_missing_pass, np.float32
            )
        else:
            test = converter.convert_threshold(
                feature, float(threshold), not does_missing_pass, np.float32
            )
            passed, failed = failed, passed
        subtrees.append(_join_subtrees(test, passed, failed))
    if (node_count := sum(count for _, count in subtrees)) > MAX_NODE_COUNT:
        raise SizeError(node_count)
    converted, (leaves,) = build_forest([root for root, _ in subtrees[::-1]], lambda n: (n.output,))
    nodes = np.where(
        converted.nodes < 0, ~leaves[~np.minimum(converted.nodes, -1)], converted.nodes
    )
    is_unrolled = forest.is_unrolled and converted.split_node_count <= MAX_UNROLLED_SPLIT_COUNT
    return replace(converted, nodes=nodes, is_unrolled=is_unrolled)
