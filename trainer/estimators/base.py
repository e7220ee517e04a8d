"""Base classes: input tags, and the validation, scaling and prediction that all methods share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state

from geotiny.model import Column
from geotiny.model.blocks import in_blocks
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.calibration import (
    compute_mean_margin,
    compute_probabilities,
    fit_inverse_temperature,
)
from geotiny.trainer.estimators.coding import HINGE_CLAMP, Coding
from geotiny.trainer.estimators.heads import Heads, KernelHeads, LinearHeads
from geotiny.trainer.estimators.problem import ClassificationProblem, RegressionProblem
from geotiny.trainer.estimators.repeats import expand_integer_weights
from geotiny.trainer.estimators.sampling import sample_stratified_indices
from geotiny.trainer.estimators.scaling import Scaling, fit_scaling, fit_target_scaling
from geotiny.trainer.estimators.sentinels import find_sentinels

_CALIBRATION_ROW_COUNT = 1_000


class Estimator(BaseEstimator):
    """An estimator that accepts missing values and sparse matrices."""

    columns_: tuple[Column, ...]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """A binary, multiclass or multilabel classifier."""

    classes_: np.ndarray
    multilabel_: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A regressor of one or more targets."""


class HeadsEstimator(Estimator):
    """An estimator whose model is a `Scaling` followed by `Heads`.

    A method implements `_fit_heads`. A task implements `_validate_targets` and `_build_problem`.

    Parameters
    ----------
    scale : {"auto", "robust", "standard", "minmax", "shared", "none"} or Scaling
    categorical : sequence of int or str, or None
        The integer-coded columns to one-hot encode. Text columns are always encoded.
    n_jobs : int or None, as in joblib
    random_state : int, RandomState or None

    Attributes
    ----------
    sentinels_ : Sentinels
        The fill values, such as -9999, that are read as missing.
    scaling_ : Scaling
    heads_ : Heads
    X_sample_, y_sample_ : ndarray
        About 1,000 unscaled training rows and their targets, to calibrate quantisation.
    """

    scale: str | Scaling
    categorical: Sequence[int | str] | None
    n_jobs: int | None
    random_state: Any

    _scalable_methods: str  # named by the error for too many rows

    def _validate_targets(self, y: np.ndarray, target_names: Sequence[str] | None) -> np.ndarray:
        raise NotImplementedError

    def _build_problem(
        self, X: Any, y: np.ndarray, sample_weights: np.ndarray | None, seed: int
    ) -> Any:
        raise NotImplementedError

    def _fit_heads(self, problem: Any) -> Heads:
        """Fit the heads to the `Problem` that `_build_problem` returned."""
        raise NotImplementedError

    def _calibrate(self, sample_weights: np.ndarray | None) -> None:
        """Fit the task's output parameters, if it has any, on `X_sample_` and `y_sample_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` multiplies each row's loss; 0 removes the row."""
        target_names = validation.get_target_names(X, y)
        source, X = X, validation.validate_features(self, X)
        y = validation.validate_target_array(self, y, X.shape[0])
        weights = validation.validate_sample_weight(sample_weight, len(y))
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        y = self._validate_targets(y, target_names)
        rows, weights = expand_integer_weights(X, y, weights)
        if rows is not None:
            X, y = X[rows], y[rows]
        categorical = validation.resolve_categorical_columns(self.columns_, self.categorical)
        self.sentinels_ = find_sentinels(source, X, y if y.ndim == 1 else None, categorical)
        X = self.sentinels_.mask(X)
        self.scaling_ = self._fit_scaling(X, y, categorical)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self.heads_ = self._fit_heads(self._build_problem(X, y, weights, seed))
        indices = sample_stratified_indices(y, _CALIBRATION_ROW_COUNT, seed=0)
        self.X_sample_, self.y_sample_ = X[indices].copy(), y[indices]
        self._calibrate(None if weights is None else weights[indices])
        return self

    def _fit_scaling(self, X: Any, y: np.ndarray, categorical: Sequence[int]) -> Scaling:
        if isinstance(self.scale, Scaling):
            return self.scale
        return fit_scaling(X, self.scale, categorical, y)

    def _compute_outputs(self, X: Any, output_count: int, head_count: int) -> np.ndarray:
        """Return the decoded head values of the validated rows `X`, computed block by block."""
        outputs = np.empty((X.shape[0], output_count))

        def compute_block(block: slice) -> None:
            outputs[block] = self._decode_heads(self._evaluate_heads(X[block]))

        vector_count = len(self.heads_.vectors) if isinstance(self.heads_, KernelHeads) else 0
        cells_per_row = 4 * max(self.scaling_.feature_count, head_count, vector_count)
        in_blocks(compute_block, len(outputs), cells_per_row)
        return outputs

    def _evaluate_heads(self, X: Any) -> np.ndarray:
        if isinstance(self.heads_, LinearHeads):
            return self.scaling_.project(X, self.heads_.weights) + self.heads_.bias
        return self.heads_(self.scaling_.transform(X))

    def _decode_heads(self, head_values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class HeadsClassifier(Classifier, HeadsEstimator):
    """A classifier that is reduced to binary heads.

    Parameters
    ----------
    coding : {"ovo", "ovr"}
        One head per pair of classes, or one per class. A binary matrix `y` has one per label.
    class_weight : None, "balanced" or dict
    scale, categorical, n_jobs, random_state : see `HeadsEstimator`
    """

    coding: str
    class_weight: Any

    _scalable_methods = "kernel-lugsi, lugsi or cda"
    _vote_clamp = HINGE_CLAMP

    def _validate_targets(self, y: np.ndarray, target_names: Sequence[str] | None) -> np.ndarray:
        return validation.encode_labels(self, y, target_names)

    def _build_problem(
        self, X: Any, y: np.ndarray, sample_weights: np.ndarray | None, seed: int
    ) -> ClassificationProblem:
        coding = "labels" if self.multilabel_ else self.coding
        self.coding_ = Coding.from_name(coding, len(self.classes_), self._vote_clamp)
        class_weights = validation.compute_class_weights(self.class_weight, self.classes_, y)
        return ClassificationProblem(
            X, y, sample_weights, self.scaling_, seed, self.n_jobs, self.coding_, class_weights
        )

    def _calibrate(self, sample_weights: np.ndarray | None) -> None:
        scores = self._compute_scores(self.X_sample_)
        self.inverse_temperature_ = fit_inverse_temperature(scores, self.y_sample_, sample_weights)
        self.mean_margin_ = compute_mean_margin(scores, self.y_sample_)

    def _decode_heads(self, head_values: np.ndarray) -> np.ndarray:
        return self.coding_.decode_scores(head_values)

    def _compute_scores(self, X: Any) -> np.ndarray:
        return self._compute_outputs(X, len(self.classes_), self.coding_.head_count)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return one score per class or label; for two classes, only that of the second."""
        scores = self._compute_scores(validation.validate_prediction_data(self, X))
        return scores[:, 1] if self.coding_.kind == "threshold" else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self._compute_scores(validation.validate_prediction_data(self, X))
        if self.multilabel_:
            return (scores > 0).astype(int)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._compute_scores(validation.validate_prediction_data(self, X))
        return compute_probabilities(scores, self.inverse_temperature_, self.multilabel_)


class HeadsRegressor(Regressor, HeadsEstimator):
    """A regressor with one head per target. The heads predict standardised targets.

    Parameters
    ----------
    scale, categorical, n_jobs, random_state : see `HeadsEstimator`

    Attributes
    ----------
    target_offset_, target_scale_ : ndarray of shape (targets,)
        A prediction is ``target_offset_ + target_scale_ * head_value``.
    target_range_ : ndarray of shape (2, targets), the minimum and maximum of `y`
    target_names_ : tuple, empty unless `y` has column names
    y_sample_ : ndarray of shape (rows, targets), in the units of `y`
    """

    _scalable_methods = "kernel-lugsi or lugsi"

    def _validate_targets(self, y: np.ndarray, target_names: Sequence[str] | None) -> np.ndarray:
        self._target_ndim, self.target_names_ = (
            y.ndim,
            tuple(() if target_names is None else target_names),
        )
        return validation.convert_numeric_targets(y)

    def _build_problem(
        self, X: Any, y: np.ndarray, sample_weights: np.ndarray | None, seed: int
    ) -> RegressionProblem:
        self.target_offset_, self.target_scale_ = fit_target_scaling(y)
        self.target_range_ = np.array([y.min(axis=0), y.max(axis=0)])
        targets = (y - self.target_offset_) / self.target_scale_
        return RegressionProblem(X, targets, sample_weights, self.scaling_, seed, self.n_jobs)

    def _decode_heads(self, head_values: np.ndarray) -> np.ndarray:
        return self.target_offset_ + self.target_scale_ * head_values

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions, with as many dimensions as the `y` that was passed to `fit`."""
        X = validation.validate_prediction_data(self, X)
        target_count = len(self.target_scale_)
        predictions = self._compute_outputs(X, target_count, target_count)
        return predictions[:, 0] if self._target_ndim == 1 else predictions
