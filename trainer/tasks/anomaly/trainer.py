"""The anomaly task's steps of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.curves import compute_auroc
from geotiny.model.inference import run_inference
from geotiny.model.stages.centroids import Centroids
from geotiny.model.stages.image import Image
from geotiny.model.stages.window import Window
from geotiny.model.summary import Diagnostics
from geotiny.model.tasks.anomaly import Anomaly, AnomalyMetrics
from geotiny.model.tasks.base import Metrics, format_names
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.search.cross_validation import CrossValidator, FoldResult, Score, Trial
from geotiny.trainer.tasks.anomaly import search, threshold
from geotiny.trainer.tasks.anomaly.candidates import DetectorCandidate
from geotiny.trainer.tasks.anomaly.screening import find_isolated_rows, select_inliers
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.tasks.importance import compute_importances
from geotiny.trainer.training_set import TrainingSet

_MIN_ROW_COUNT = 8


@dataclass
class AnomalyTrainer(TaskTrainer):
    """`prepare_table` sets the labelled anomalies aside, so only `compute_metrics` can read them.

    In the table that it returns, `y` marks the rows that seem to be unlabelled anomalies. They are
    not fitted, but they count as normal in the held-out score.
    """

    false_alarm_rate: float = 0.01
    _anomalies: TrainingSet = field(init=False)
    _has_few_groups: bool = field(init=False)
    _has_window: bool = field(default=False, init=False)

    def prepare_table(self, data: TrainingSet) -> TrainingSet:
        rate = self.false_alarm_rate
        if not (isinstance(rate, float | np.floating) and 0 < rate <= 0.5):
            raise GeotinyError(
                f"`false_alarm_rate` must be above 0 and at most 0.5, such as 0.01; got {rate!r}."
            )
        self._anomalies, data = data.select_rows(data.y == 1), data.select_rows(data.y == 0)
        if len(data) < _MIN_ROW_COUNT:
            raise GeotinyError(
                f"Anomaly detection needs at least {_MIN_ROW_COUNT} normal rows or windows; "
                f"got {len(data)} sample(s)."
            )
        self._has_few_groups = threshold.has_few_groups(data)
        if self._has_few_groups:
            data = threshold.cut_groups_into_stretches(data)
        return replace(data, y=find_isolated_rows(data).astype(np.intp), classes=())

    def select_window_features(
        self, table: TrainingSet, window: Window, budget: Budget
    ) -> np.ndarray:
        self._has_window = True
        return search.select_window_features(table, window, budget)

    def search(
        self, data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
    ) -> None:
        self._has_window |= data.has_signal_features
        search.search_detectors(data, validator, has_window=self._has_window)

    def compute_score(self, results: Sequence[FoldResult]) -> Score:
        """The AUROC against generated anomalies. Margins are in units of its shortfall from 1."""
        aurocs = []
        for fold in results:
            anomalies = run_inference(fold.model, search.generate_anomalies(fold.test))
            scores = np.append(fold.result.scores[:, 0], anomalies.scores[:, 0])
            aurocs.append(compute_auroc(scores, np.arange(len(scores)) >= len(fold.test)))
        auroc = float(np.mean(aurocs))
        return Score(auroc, standard_error=1 - auroc)

    def compute_metrics(self, results: Sequence[FoldResult], protocol: str = "") -> Metrics:
        """Without `protocol` the results are the search's, whose models have no threshold yet."""
        normal_count = sum(len(fold.test) for fold in results)
        if not protocol:
            auroc = self.compute_score(results).value
            return AnomalyMetrics(protocol="", rows=normal_count, generated_auroc=auroc)
        if self._has_few_groups:
            protocol = " ".join(protocol.split()[:3]) + " in stretches of each recording"
        if len(self._anomalies):
            protocol += f", and {len(self._anomalies):,} anomalous ones"
            results = [*results, *self._score_anomalies(results)]
        margins = [fold.result.scores[:, 0] - get_task(fold.model).threshold for fold in results]
        groups = [fold.test.groups for fold in results if fold.test.groups is not None]
        is_anomaly = np.arange(normal_count + len(self._anomalies)) >= normal_count
        return AnomalyMetrics.from_margins(
            np.concatenate(margins),
            is_anomaly,
            protocol,
            np.concatenate(groups) if groups else None,
        )

    def _score_anomalies(self, results: Sequence[FoldResult]) -> list[FoldResult]:
        """Each fold's model scores an equal share of the labelled anomalies."""
        shares = (slice(index, None, len(results)) for index in range(len(results)))
        return [
            FoldResult.from_model(fold.model, self._anomalies.select_rows(share), fold.front_end)
            for fold, share in zip(results, shares, strict=True)
        ]

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        assert isinstance(trial.candidate, DetectorCandidate)
        level = threshold.fit_threshold(
            model,
            trial.candidate,
            select_inliers(data),
            self.false_alarm_rate,
            has_window=self._has_window,
        )
        centroids = structs.replace(model.get_stage(Centroids), threshold=level)
        task = structs.replace(get_task(model), threshold=level)
        return structs.replace(model, task=task, stages=(*model.stages[:-1], centroids))

    def compute_diagnostics(self, model: IntegerModel, data: TrainingSet) -> Diagnostics:
        level = get_task(model).threshold
        importances = compute_importances(model, data.X, lambda s: 1.0 * (s[:, :1] > level))
        return Diagnostics(None, importances)

    def format_notes(self, data: TrainingSet, metrics: Metrics | None) -> Sequence[str]:
        notes, rate = [], self.false_alarm_rate
        isolated_count = int(data.y.sum())
        if isolated_count:
            notes.append(
                f"{isolated_count:,} training rows ({isolated_count / len(data):.1%}) lie far from "
                "all the others, so they are taken for anomalies and are not fitted. The held-out "
                "score counts their alarms as false."
            )
        row_count = len(data) if self._has_few_groups else threshold.count_independent_rows(data)
        if rate < (supported_rate := threshold.get_supported_rate(row_count)):
            notes.append(
                f"{len(data):,} normal rows support a false-alarm rate of {supported_rate:.2g} or "
                f"more. `false_alarm_rate={rate:g}` needs about "
                f"{len(data) * supported_rate / rate:,.0f}, so the real rate may be higher."
            )
        held_out_rate = metrics.false_alarm_rate if isinstance(metrics, AnomalyMetrics) else None
        if (held_out_rate or 0) > 2 * (rate + supported_rate) + isolated_count / len(data):
            notes.append(
                f"Held-out normal data raised {held_out_rate:.1%} false alarms, so it drifts or "
                "has states that occur only once. Record every normal state, at several times."
            )
        return notes


def format_input_notes(model: IntegerModel) -> list[str]:
    """What the detector cannot see."""
    window, notes = model.find_stage(Window), []
    used = (window or model.find_stage(Image) or model.input_quantiser).source_columns
    if omitted := [column.name for i, column in enumerate(model.columns) if i not in used]:
        notes.append(f"The model has no room for the columns {format_names(omitted)}.")
    if window and window.axis_count is not None:
        notes.append(
            "A sensor's three axes count only by their combined magnitude, so tilting or "
            "remounting it is not an anomaly."
        )
    return notes


def get_task(model: IntegerModel) -> Anomaly:
    assert isinstance(model.task, Anomaly)
    return model.task
