"""Random models with trees, whose thresholds have every sign and magnitude."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.boosted_trees import BoostedTrees
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import Forest, Rule
from geotiny.model.stages.gate import Gate
from geotiny.model.test_vectors import generate_test_stream
from random_models import classification, regression, sentinel_mask, window

_SPECIAL_THRESHOLDS = (0.0, -0.0, np.inf, -np.inf, 1e-45, 2.0**31, -(2.0**31), 2.0**24)


def _generate_nodes(rng, split_count, leaf_count, node_count):
    """One tree with node_count splits."""
    if not node_count:
        return [~int(rng.integers(leaf_count))]
    first_count = int(rng.binomial(node_count - 1, 0.5))
    counts = (first_count, node_count - 1 - first_count)
    subtrees = (_generate_nodes(rng, split_count, leaf_count, count) for count in counts)
    return [int(rng.integers(split_count)), *next(subtrees), *next(subtrees)]


def generate_forest(rng, model, tree_count, is_unrolled):
    """Trees on the row that the model's last stages read."""
    column_count = model.infer_ports()[-1 - len(model.row_stages)].width
    split_count, leaf_count = int(rng.choice([8, 30, 300])), int(rng.integers(8, 20))
    column, rule = rng.integers(column_count, size=split_count), rng.integers(3, size=split_count)
    thresholds = rng.normal(size=split_count) * 10.0 ** rng.integers(-2, 5, split_count)
    if model.front_end:
        blocks = model.front_end.extract_features(generate_test_stream(model, 8))
        features = np.vstack([block for _, block in blocks])
        thresholds = features[rng.integers(len(features), size=split_count), column]
    is_special = (rng.random(split_count) < 0.15) & (rule != Rule.EQUAL)
    thresholds = np.where(rule == Rule.EQUAL, np.rint(thresholds).clip(-9999, 9999), thresholds)
    thresholds = np.where(is_special, rng.choice(_SPECIAL_THRESHOLDS, split_count), thresholds)
    bits = thresholds.astype(np.float32).view(np.int32).astype(np.int64)
    bits = np.where(rule == Rule.EQUAL, bits, bits & -rng.choice([1, 256]))
    max_count = (60 if is_unrolled else int(rng.choice([60, 400]))) // tree_count
    counts = [max_count, *rng.integers(0, max_count, tree_count - 1)]
    nodes = np.hstack([_generate_nodes(rng, split_count, leaf_count, count) for count in counts])
    return Forest(column, rule, bits, nodes, is_unrolled)


def _generate_decision_tree(generate_base, is_unrolled, seed=0):
    rng, model = np.random.default_rng(seed), generate_base(seed)
    forest, count = generate_forest(rng, model, 1, is_unrolled), len(model.classes)
    scores = rng.integers(1, rng.choice([200, 32768]), forest.leaf_count)
    tree = DecisionTree(forest, count, rng.integers(count, size=forest.leaf_count), scores)
    # A front end stays, and so does rejection with its input quantiser.
    kept_count = 2 if model.can_reject else int(bool(model.front_end))
    return replace(model, stages=(*model.stages[:kept_count], tree))


def _generate_boosted_trees(generate_base, is_unrolled, seed=0):
    rng, model = np.random.default_rng(seed), generate_base(seed)
    forest = generate_forest(rng, model, int(rng.integers(1, 9)), is_unrolled)
    output = model.stages[-1]
    if isinstance(output, Decision) and output.rule == "pairs":
        output = Decision.from_rule("argmax", output.class_count)
    head_count = output.head_count if isinstance(output, Decision) else output.width
    limit, shape = int(rng.choice([100, 32767])), forest.leaf_count
    trees = BoostedTrees(
        forest,
        rng.integers(-limit, limit + 1, head_count),
        rng.integers(head_count, size=shape),
        rng.integers(-limit, limit + 1, shape),
    )
    return replace(model, stages=(*model.stages[: int(bool(model.front_end))], trees, output))


def _generate_gated(generate_base, is_unrolled, seed=0):
    rng, model = np.random.default_rng(seed), generate_base(seed)
    forest = generate_forest(rng, model, 1, is_unrolled)
    classes = rng.integers(len(model.classes), size=forest.leaf_count)
    gate = Gate(forest, np.where(np.arange(forest.leaf_count) % 2, classes, -1))
    return replace(model, stages=(*model.stages, gate))


_BASES = classification.KINDS | regression.KINDS | window.KINDS | sentinel_mask.KINDS
_BASES["wide"] = partial(classification.generate_classifier, "linear8", feature_count=100)

KINDS = {
    f"{base}_{name}{'_unrolled' * is_unrolled}": partial(generate, _BASES[base], is_unrolled)
    for name, generate, base, is_unrolled in (
        ("tree", _generate_decision_tree, "wide", False),
        ("tree", _generate_decision_tree, "gaussian8", True),
        ("tree", _generate_decision_tree, "triggered", False),
        ("boosted", _generate_boosted_trees, "linear4", False),
        ("boosted", _generate_boosted_trees, "radial_values", False),
        ("gate", _generate_gated, "masked_prototypes4", True),
        ("gate", _generate_gated, "prototypes8", False),
    )
}
