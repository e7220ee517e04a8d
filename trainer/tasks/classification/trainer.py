"""The classification task's steps of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.result import InferenceResult
from geotiny.model.stages.window import Window
from geotiny.model.summary import Diagnostics
from geotiny.model.tasks.base import Metrics
from geotiny.model.tasks.classification import (
    Classification,
    ClassificationMetrics,
    compute_margins,
)
from geotiny.trainer.budget import Budget, ReservedStage
from geotiny.trainer.estimators import calibration
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.search.cross_validation import CrossValidator, FoldResult, Score, Trial
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.tasks.classification import diagnostics, search
from geotiny.trainer.tasks.classification.class_weights import compute_search_weights
from geotiny.trainer.tasks.classification.confidence_limit import append_confidence_limit
from geotiny.trainer.tasks.classification.operating_point import AlarmTarget
from geotiny.trainer.tasks.classification.rejection import RejectionBoxes
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.gate import append_gate
from geotiny.trainer.trees.search import TreeSearch
from geotiny.trainer.windows.feature_selection import select_window_features

_MAX_CALIBRATION_ROW_COUNT = 20_000
_RECALL_WEIGHT = 0.9


@dataclass(frozen=True)
class _Calibration:
    """`alarm_threshold` is in logits before they are multiplied by `inverse_temperature`."""

    inverse_temperature: float
    alarm_threshold: float = 0.0


@dataclass(frozen=True)
class ClassificationTrainer(TaskTrainer):
    """`rejection_rate` is the fraction of in-distribution rows that may be rejected, if any."""

    class_weight: Any = "auto"
    rejection_rate: float | None = None
    alarm_target: AlarmTarget | None = None
    search_method: str | None = "auto"  # one of `SEARCH_METHODS`, unless an estimator is named

    def prepare_table(self, data: TrainingSet) -> TrainingSet:
        rate = self.rejection_rate
        if self.alarm_target and data.is_multilabel:
            raise GeotinyError("A multilabel model has no normal class. Drop `normal`.")
        if rate is not None and data.is_multilabel:
            raise GeotinyError("A multilabel model can already predict no label. Drop `reject`.")
        if rate is not None and not (isinstance(rate, float | np.floating) and 0 < rate <= 0.5):
            raise GeotinyError(
                "`reject` is the fraction of familiar rows that may be rejected: above 0 and up to "
                f"0.5, such as 0.05, not {rate!r}."
            )
        return replace(data, class_weights=compute_search_weights(self.class_weight, data))

    def select_window_features(
        self, table: TrainingSet, window: Window, budget: Budget
    ) -> np.ndarray:
        return select_window_features(
            table, window, budget, needs_spreads=bool(self.rejection_rate)
        )

    def get_reserved_stages(self, data: TrainingSet, budget: Budget) -> Sequence[ReservedStage]:
        boxes = RejectionBoxes.from_data(data, budget) if self.rejection_rate else None
        return [stage for stage in (boxes, self.alarm_target) if stage]

    def search(
        self, data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
    ) -> None:
        if estimator is not None:
            search.search_compressions(data, validator, estimator)
        elif self.search_method == "auto":
            search.search_methods(data, validator)
        else:
            TreeSearch(data, validator).search_method(str(self.search_method))

    def compute_score(self, results: Sequence[FoldResult]) -> Score:
        """Class-weighted accuracy, averaged with 1 minus the Brier score, which is less noisy.

        With an alarm target it is the recall at that rate, and the former only breaks ties.
        """
        y, logits = _gather_logits(results)
        rows = slice(None, None, len(y) // _MAX_CALIBRATION_ROW_COUNT + 1)
        weights = np.concatenate([fold.test.row_weights for fold in results])
        value = 1 - _compute_loss(logits[rows], y[rows], weights[rows])
        inverse_temperature = calibration.match_inverse_temperature(logits[rows], y[rows])
        row_count, threshold = len(y), 0.0
        if target := self.alarm_target:
            margins = compute_margins(logits, target.normal_class)
            recall, row_count = target.compute_recall(margins, y)
            value += _RECALL_WEIGHT * (recall - value)
            threshold = target.fit_threshold(margins, y)
        smoothed = (value * row_count + 1) / (row_count + 2)  # a perfect score is uncertain too
        standard_error = np.sqrt(smoothed * (1 - smoothed) / max(row_count, 1))
        return Score(value, standard_error, _Calibration(inverse_temperature, threshold))

    def compute_metrics(self, results: Sequence[FoldResult], protocol: str = "") -> Metrics:
        tests = [fold.test for fold in results]
        groups = [test.groups for test in tests if test.groups is not None]
        task, (y, logits) = get_task(results[0].model, tests[0]), _gather_logits(results)
        result = InferenceResult.concatenate([fold.result for fold in results])
        metrics = task.compute_metrics(
            y, result, protocol, np.concatenate(groups) if groups else None
        )
        if self.alarm_target and task.normal_class is None:  # a trial has no operating point yet
            margins = compute_margins(logits, self.alarm_target.normal_class)
            return structs.replace(metrics, recall=self.alarm_target.compute_recall(margins, y)[0])
        return task.add_alarm_metrics(metrics, y, result, logits)

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        fitted: _Calibration = trial.score.calibration
        if self.alarm_target:
            model = self.alarm_target.insert(model, fitted.alarm_threshold)
        task = get_task(model, data)
        scale = ExponentialScale.from_rate(task.logit_scale.rate * fitted.inverse_temperature)
        model = structs.replace(model, task=structs.replace(task, logit_scale=scale))
        if self.rejection_rate:
            model = RejectionBoxes.from_data(data, budget).insert(model, data, self.rejection_rate)
        elif self.search_method and not (self.alarm_target or data.is_multilabel):
            model = model if trial.candidate.method == "tree" else append_gate(model, data, budget)
        return append_confidence_limit(model, data)

    def compute_diagnostics(self, model: IntegerModel, data: TrainingSet) -> Diagnostics:
        return diagnostics.compute_diagnostics(model, data.X, data.y)

    def format_notes(self, data: TrainingSet, metrics: Metrics | None) -> Sequence[str]:
        notes = self.alarm_target.format_notes(data.y) if self.alarm_target else []
        if isinstance(metrics, ClassificationMetrics):
            rows = zip(data.classes, metrics.confusion, strict=True)
            if untested := ", ".join(str(label) for label, counts in rows if not any(counts)):
                notes.append(f"The score leaves out {untested}: too few to hold any out.")
        return notes


def get_task(model: IntegerModel, data: TrainingSet | None = None) -> Classification:
    """The model's task, with the labels of `data`: methods are fitted to class indices."""
    assert isinstance(model.task, Classification)
    return model.task if data is None else structs.replace(model.task, classes=data.classes)


def _gather_logits(results: Sequence[FoldResult]) -> tuple[np.ndarray, np.ndarray]:
    """The targets and logits of all folds. Each fold's model has its own scale of scores."""
    logits = [get_task(fold.model).compute_logits(fold.result.scores) for fold in results]
    return np.concatenate([fold.test.y for fold in results]), np.vstack(logits)


def _compute_loss(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    is_multilabel = y.ndim == 2
    inverse_temperature = calibration.fit_inverse_temperature(
        logits, y, None if is_multilabel else weights
    )
    errors = calibration.compute_probabilities(logits, inverse_temperature, is_multilabel)
    if is_multilabel:
        return float(np.mean((logits > 0) != y) + np.mean((errors - y) ** 2)) / 2
    errors[np.arange(len(y)), y] -= 1
    losses = (logits.argmax(axis=1) != y) + np.square(errors).sum(axis=1) / 2
    return float(np.average(losses, weights=weights)) / 2
