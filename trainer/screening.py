"""Fast screening of least-squares models on a small data set, scored without refitting.

A few hundred rows cannot distinguish most candidates, and selecting the top score is worse than a
fixed default. The ranking therefore has a prior, a Laplacian kernel of median width on
relevance-weighted features, and penalises the distance from it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from geotiny.trainer.estimators import relevance, validation
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.coding import Coding, encode_one_hot
from geotiny.trainer.estimators.problem import ClassificationProblem
from geotiny.trainer.estimators.sampling import sample_stratified_indices
from geotiny.trainer.estimators.scaling import Scaling, fit_scaling
from geotiny.trainer.methods.leave_one_out import compute_held_out_scores
from geotiny.trainer.methods.lusi import LSSVM
from geotiny.trainer.methods.selection import CLASSIFICATION_SPACE
from geotiny.trainer.methods.tasks import PROBABILITY_CLAMP

_SAMPLE_ROW_COUNT = 1_200
_MAX_FEATURE_COUNT = 1_000
_MAX_CATEGORY_COUNT = 12  # an integer column with at most this many values may be categorical
_MAX_OVO_CLASS_COUNT = 12
_INTEGER_CODE_WEIGHT = 0.6  # below 1, because such a column also has indicators
_CLIP_LIMIT = 3.0
# This and `_Family.penalty` are in units of accuracy, and are divided by sqrt(row count).
_HYPERPARAMETER_PENALTY = 0.02


@dataclass(frozen=True)
class ScreeningResult:
    """The best candidate of one family.

    Attributes
    ----------
    family : the names of its kernel and its feature weighting
    estimator : unfitted and class-balanced, with every hyperparameter fixed
    score : its leave-one-out or leave-one-group-out balanced accuracy
        This is optimistic, because the feature weights were fitted to the same rows.
    """

    family: str
    estimator: HeadsClassifier
    score: float


@dataclass(frozen=True)
class _Family:
    kernel: str
    weighting: str
    scaling: Scaling
    coding: str = "ovr"
    penalty: float = 0.1

    @property
    def name(self) -> str:
        return f"{self.kernel}, {self.weighting}"


def screen(
    X: np.ndarray,
    y: np.ndarray,
    categorical: Sequence[int] = (),
    groups: np.ndarray | None = None,
    seed: int = 0,
    only: Collection[str] = (),
) -> list[ScreeningResult]:
    """Return the best candidate of each family that supports this row count, best first.

    `y` holds class indices or a 0/1 matrix, and `categorical` the indices of the text columns.
    `only` restricts the families, if all that it names are available for this data.
    """
    # Each label needs its own eigendecompositions.
    sample_size = _SAMPLE_ROW_COUNT if y.ndim == 1 else int(_SAMPLE_ROW_COUNT / y.shape[1] ** 0.4)
    indices = sample_stratified_indices(y, sample_size, seed)
    row_count, X, y = len(y), X[indices], y[indices]
    y = np.unique(y, return_inverse=True)[1] if y.ndim == 1 else y.astype(np.intp)
    if groups is not None:
        groups = np.unique(np.asarray(groups)[indices], return_inverse=True)[1]
        groups = None if groups.max() in (0, len(y) - 1) else groups
    families = _build_families(X, y, categorical, groups)
    requested = [family for family in families if family.name in only]
    scored = [
        _screen_family(family, X, y, groups)
        for family in (requested if only and len(requested) == len(only) else families)
        if row_count <= LSSVM(family.kernel).max_rows
    ]
    return [result for _, result in sorted(scored, key=lambda pair: -pair[0])]


def _build_families(
    X: np.ndarray, y: np.ndarray, categorical: Sequence[int], groups: np.ndarray | None
) -> list[_Family]:
    default = fit_scaling(X, "auto", categorical, y)
    extended = _extend_scaling(default, X, categorical)
    univariate, combined = _compute_relevance(extended.transform(X), y, groups)
    coding = "ovo" if y.max() < _MAX_OVO_CLASS_COUNT and groups is None else "ovr"
    weights = _prune_weights(combined, 0.97)
    families = [
        _Family("laplacian", "weighted", extended.apply_weights(weights), penalty=0),
        _Family("laplacian", "selected", extended.apply_weights(_prune_weights(combined**2, 0.9))),
        _Family("rbf", "weighted", extended.apply_weights(weights**0.75)),
        _Family(
            "linear", "weighted", extended.apply_weights(_prune_weights(univariate, 0.97)), coding
        ),
    ]
    if extended.feature_count <= _MAX_FEATURE_COUNT:
        families += [
            _Family("laplacian", "plain", extended),
            _Family("rbf", "plain", default, coding),
            _Family("linear", "plain", default, coding),
        ]
    return families


def _extend_scaling(scaling: Scaling, X: np.ndarray, categorical: Sequence[int]) -> Scaling:
    """Clip tails, scale binary columns to a range of 2, and also one-hot encode integer codes."""
    weights, code_columns = np.ones(scaling.feature_count), []
    for index, column in enumerate(scaling.numeric_columns):
        levels = np.unique(X[np.isfinite(X[:, column]), column])
        if len(levels) == 2:
            weights[index] = 2 * scaling.scale[index] / (levels[1] - levels[0])
        elif len(levels) < 2:
            weights[index] = 0
        elif len(levels) <= min(_MAX_CATEGORY_COUNT, len(X) / 2) and _are_small_integers(levels):
            weights[index] = _INTEGER_CODE_WEIGHT
            code_columns.append(column)
    if not weights.any():
        return scaling
    weighted = scaling.apply_weights(weights)
    one_hot = fit_scaling(X, "robust", [*categorical, *code_columns]) if code_columns else weighted
    return replace(
        weighted,
        clip_limit=np.minimum(weighted.clip_limit, np.where(weighted.knee, np.inf, _CLIP_LIMIT)),
        indicator_columns=one_hot.indicator_columns,
        indicator_codes=one_hot.indicator_codes,
        indicator_scale=one_hot.indicator_scale,
    )


def _are_small_integers(values: np.ndarray) -> bool:
    return bool(np.all(values % 1 == 0) and np.abs(values).max() < 2**24)


def _compute_relevance(
    features: np.ndarray, y: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's correlation ratio, and the sum of that and its ReliefF score."""
    targets = encode_one_hot(y)
    weights = 1 / np.bincount(y)[y] if y.ndim == 1 else np.ones(len(y))
    univariate = relevance.compute_correlation_ratio(features, targets, weights)
    top = np.argsort(-univariate, kind="stable")[:_MAX_FEATURE_COUNT]
    compute_relief = partial(relevance.compute_relief_scores, features[:, top], targets, weights)
    initial_relief = compute_relief(np.ones(len(top)), groups)
    combined = np.zeros(len(univariate))
    combined[top] = univariate[top] + compute_relief(1 + univariate[top] + initial_relief, groups)
    return univariate, combined


def _prune_weights(weights: np.ndarray, fraction: float) -> np.ndarray:
    """Keep the largest weights that sum to `fraction` of the total, scaled to a maximum of 1."""
    descending = np.sort(weights)[::-1]
    threshold = descending[np.searchsorted(np.cumsum(descending), fraction * descending.sum())]
    return np.where(weights >= threshold, weights / descending[0], 0)


def _screen_family(
    family: _Family, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None
) -> tuple[float, ScreeningResult]:
    """Return the best penalised score of the family, and the candidate that has it."""
    classes = np.arange(y.max() + 1 if y.ndim == 1 else y.shape[1])
    coding_name = family.coding if y.ndim == 1 else "labels"
    coding = Coding.from_name(coding_name, len(classes), PROBABILITY_CLAMP)
    class_weights = validation.compute_class_weights("balanced", classes, y)
    problem = ClassificationProblem(X, y, None, family.scaling, 0, None, coding, class_weights)
    weights = _compute_balanced_weights(y)
    features = problem.scale_features()
    linear_features = features if family.kernel == "linear" else None
    multiples = CLASSIFICATION_SPACE.get_regularisers(family.kernel)
    candidates = []
    for width, gamma, kernel in CLASSIFICATION_SPACE.iterate_kernels(family.kernel, features):
        variance = float(kernel.diagonal().mean() - kernel.mean())
        regularisers = (variance if variance > 1e-9 else 1.0) * multiples
        scores = compute_held_out_scores(problem, kernel, regularisers, groups, linear_features)
        margins = np.array([_compute_margins(class_scores, y) for class_scores in scores])
        rms_margin = np.sqrt((margins**2 * weights).sum(axis=(1, 2), keepdims=True)) + 1e-12
        # A sigmoid of the margin has a lower variance than the 0/1 accuracy.
        soft_accuracy = (expit(4 * margins / rms_margin) * weights).sum(axis=(1, 2))
        prior_distance = np.minimum(np.log(width) ** 2 + np.log10(multiples) ** 2, 9)
        penalty = (family.penalty + _HYPERPARAMETER_PENALTY * prior_distance) / np.sqrt(len(y))
        penalised = soft_accuracy - penalty
        best = penalised.argmax()
        accuracy = float(((margins[best] > 0) * weights).sum())
        candidates.append((penalised[best], gamma, float(regularisers[best]), accuracy))
    penalised_score, gamma, regulariser, accuracy = max(candidates, key=lambda entry: entry[0])
    estimator = LSSVM(
        family.kernel,
        gamma=gamma,
        regulariser=regulariser,
        coding=family.coding,
        scale=family.scaling,
        class_weight="balanced",
    )
    return penalised_score, ScreeningResult(family.name, estimator, accuracy)


def _compute_balanced_weights(y: np.ndarray) -> np.ndarray:
    """Return each prediction's weight in the balanced accuracy: (rows, 1) or (rows, labels)."""
    columns = y.reshape(len(y), -1).T
    weights = np.column_stack([1 / np.bincount(column)[column] for column in columns])
    return weights / weights.sum(axis=0) / weights.shape[1]


def _compute_margins(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the margin of each prediction, which is positive if the prediction is correct."""
    if y.ndim == 2:
        return scores * (2 * y - 1)
    is_true = y[:, None] == np.arange(scores.shape[1])
    return scores[is_true][:, None] - np.where(is_true, -np.inf, scores).max(axis=1, keepdims=True)
