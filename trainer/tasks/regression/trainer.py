"""The regression task's steps of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from geotiny.model import IntegerModel
from geotiny.model.result import InferenceResult
from geotiny.model.stages.window import Window
from geotiny.model.summary import Diagnostics
from geotiny.model.tasks.base import Metrics
from geotiny.model.tasks.regression import Regression, decode_values
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.estimators.scaling import fit_target_scaling
from geotiny.trainer.search.cross_validation import CrossValidator, FoldResult, Score, Trial
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.tasks.importance import compute_importances
from geotiny.trainer.tasks.regression.search import search_regressors
from geotiny.trainer.tasks.regression.window_features import select_window_features
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.search import TreeSearch

_SCORE_PER_LOG_ERROR = 0.25  # 4% of the error counts as a point of accuracy does
_TYPICAL_ERROR_WEIGHT = 0.15
_NEGLIGIBLE_ERROR = 2e-5  # of a target's spread


@dataclass(frozen=True)
class RegressionTrainer(TaskTrainer):
    """The training set's `y` has one column for each of `target_names`."""

    target_names: tuple[str, ...]
    search_method: str | None = "auto"  # one of `SEARCH_METHODS`, unless an estimator is named

    def select_window_features(
        self, table: TrainingSet, window: Window, budget: Budget
    ) -> np.ndarray:
        return select_window_features(table, window, budget)

    def search(
        self, data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
    ) -> None:
        trees = TreeSearch(data, validator)
        if self.search_method not in ("auto", None):
            trees.search_method(str(self.search_method))
            return
        search_regressors(data, validator, estimator)
        if estimator is None:
            trees.probe()
            trees.refine()

    def compute_score(self, results: Sequence[FoldResult]) -> Score:
        """The negated logarithm of the RMSE, so that targets of any scale count alike.

        The upper quartile of the errors takes part too: it decides where a few outliers dominate
        the RMSE of every candidate.
        """
        y = np.vstack([fold.test.y for fold in results])
        errors = np.abs(np.vstack([decode_values(fold.result.scores) for fold in results]) - y)
        # Outliers inflate the standard deviation, but not the central range.
        central_range = np.ptp(np.quantile(y, [0.05, 0.95], axis=0), axis=0)
        errors /= np.minimum(
            fit_target_scaling(y)[1], np.where(central_range, central_range, np.inf)
        )
        weights = np.concatenate([fold.test.row_weights for fold in results])
        rmse = np.sqrt(np.average(errors**2, axis=0, weights=weights))
        quartile = np.quantile(errors, 0.75, axis=0, weights=weights, method="inverted_cdf")
        quartile = np.maximum(quartile, np.minimum(rmse, 1e-3))  # saturated rows have no error
        log_errors = np.log(np.add([rmse, quartile], _NEGLIGIBLE_ERROR)).mean(axis=1)
        log_error = log_errors @ [1 - _TYPICAL_ERROR_WEIGHT, _TYPICAL_ERROR_WEIGHT]
        return Score(-_SCORE_PER_LOG_ERROR * log_error, _SCORE_PER_LOG_ERROR / np.sqrt(2 * len(y)))

    def compute_metrics(self, results: Sequence[FoldResult], protocol: str = "") -> Metrics:
        groups = [fold.test.groups for fold in results if fold.test.groups is not None]
        return Regression(self.target_names).evaluate(
            np.vstack([fold.test.y for fold in results]),
            InferenceResult.concatenate([fold.result for fold in results]),
            protocol,
            np.concatenate(groups) if groups else None,
        )

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        return structs.replace(model, task=Regression(self.target_names))

    def compute_diagnostics(self, model: IntegerModel, data: TrainingSet) -> Diagnostics:
        scale = fit_target_scaling(data.y)[1]
        importances = compute_importances(
            model, data.X, lambda scores: decode_values(scores) / scale
        )
        return Diagnostics(None, importances)
