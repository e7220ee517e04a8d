"""The trees of scikit-learn's and LightGBM's models, in one form."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree

from geotiny.trainer.importing.features import UnsupportedError

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM_BOOSTERS = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)


@dataclass(frozen=True)
class Tree:
    """Arrays with one value a node. A leaf has a negative `left`. Children follow their parent.

    A row goes left if its feature is at most the threshold, or is in the node's `categories`.

    Attributes
    ----------
    values : what a leaf adds to each head, of shape (nodes, heads)
    dtype : the precision in which the feature is compared
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    is_missing_left: np.ndarray
    values: np.ndarray
    dtype: type = np.float64
    categories: dict[int, set[int]] = field(default_factory=dict)


def is_averaging(estimator: Any) -> bool:
    """Whether the prediction is the mean of the leaves' values or class fractions."""
    return isinstance(estimator, (BaseDecisionTree, *_FORESTS))


def has_trees(estimator: Any) -> bool:
    is_booster = isinstance(estimator, _BOOSTERS + _HISTOGRAM_BOOSTERS)
    return is_averaging(estimator) or is_booster or hasattr(estimator, "booster_")


def read_trees(estimator: Any) -> list[Tree]:
    if is_averaging(estimator):
        members = getattr(estimator, "estimators_", [estimator])
        return [_read_tree(member.tree_, 1 / len(members)) for member in members]
    if isinstance(estimator, _BOOSTERS):
        rate = estimator.learning_rate
        rounds = [[_read_tree(tree.tree_, rate) for tree in row] for row in estimator.estimators_]
    elif isinstance(estimator, _HISTOGRAM_BOOSTERS):
        rounds = [list(map(_read_histogram_tree, row)) for row in estimator._predictors]
    else:
        rounds = _read_lightgbm_rounds(estimator.booster_.dump_model())
    return [
        replace(tree, values=tree.values * np.eye(len(trees))[head])
        for trees in rounds
        for head, tree in enumerate(trees)
    ]


def compute_boosted_heads(estimator: Any, inputs: Any) -> np.ndarray:
    """Return the sums of the trees and the initial estimate, of shape (rows, heads)."""
    if hasattr(estimator, "booster_"):
        heads = estimator.predict(inputs, raw_score=True)
    else:
        heads = getattr(estimator, "decision_function", estimator.predict)(inputs)
    return heads.reshape(len(heads), -1)


def _read_tree(tree: Any, weight: float) -> Tree:
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        weight * tree.value.reshape(tree.node_count, -1),
        np.float32,
    )


def _read_histogram_tree(predictor: Any) -> Tree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    bits = np.unpackbits(bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    categories = {
        int(node): set(np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist())
        for node in np.flatnonzero(nodes["is_categorical"])
    }
    return Tree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        nodes["right"].astype(int),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        categories=categories,
    )


def _read_lightgbm_rounds(model: dict[str, Any]) -> list[list[Tree]]:
    trees = [_read_lightgbm_tree(item["tree_structure"]) for item in model["tree_info"]]
    count = model["num_tree_per_iteration"]
    if model["average_output"]:
        raise UnsupportedError("LightGBM's boosting='rf' is not supported")
    return [trees[start : start + count] for start in range(0, len(trees), count)]


def _read_lightgbm_tree(root: dict[str, Any]) -> Tree:
    nodes, records, categories = [root], [], {}
    for index, node in enumerate(nodes):  # the list grows in breadth-first order
        if "leaf_coeff" in node or node.get("missing_type") == "Zero":
            raise UnsupportedError("LightGBM's linear_tree and zero_as_missing are not supported")
        if "leaf_value" in node:
            records.append((-1, -1, 0, 0.0, False, [node["leaf_value"]]))
            continue
        threshold = node["threshold"]
        if node["decision_type"] == "==":
            categories[index] = set(map(int, str(threshold).split("||")))
            threshold, is_missing_left = 0.0, False
        else:  # a feature that had no missing value in training reads one as 0
            is_missing_left = (
                node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
            )
        children = (len(nodes), len(nodes) + 1)
        records.append((*children, node["split_feature"], threshold, is_missing_left, [0.0]))
        nodes += [node["left_child"], node["right_child"]]
    left, right, feature, threshold, is_left, values = map(np.array, zip(*records, strict=True))
    return Tree(left, right, feature, threshold, is_left, values, categories=categories)
