"""The steps of a fit of a learnable detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs
from numpy.lib.stride_tricks import sliding_window_view

from geotiny.model import IntegerModel
from geotiny.model.learning import Embeddings, embed_rows
from geotiny.model.stages import anomaly_learner
from geotiny.model.stages.anomaly_learner import AnomalyLearner
from geotiny.model.stages.centroids import CODES_PER_OCTAVE, UNIT_WEIGHT, Centroids
from geotiny.trainer.budget import Budget, ReservedStage
from geotiny.trainer.learning import sizing
from geotiny.trainer.search.cross_validation import Trial
from geotiny.trainer.tasks.anomaly.screening import select_inliers
from geotiny.trainer.tasks.anomaly.trainer import AnomalyTrainer
from geotiny.trainer.training_set import TrainingSet

_PREFERRED_CENTROID_COUNT, _MAX_CENTROID_COUNT = 4, 16
_LEARNED_ROW_COUNT, _TESTED_ROW_COUNT = 60, 240
_REHEARSAL_COUNT = 40
_MODE_ROW_COUNT = 5  # consecutive rows at twice the usual distance are another operating mode
_PLACEHOLDER_LEVEL = 12_345


@dataclass(frozen=True)
class _ReservedLearner:
    budget: Budget

    def build_stage(self, centroids: Centroids) -> AnomalyLearner:
        """It weights each input as the factory's ellipsoids do on average."""
        weights = np.full(centroids.width, UNIT_WEIGHT)
        if centroids.weights is not None:
            weights = np.rint(np.exp(np.log(centroids.weights).mean(axis=0))).astype(np.int64)
        centroid_bytes = 2 * (anomaly_learner.CENTROID_HEADER_WORD_COUNT + centroids.width)
        header_bytes = 2 * anomaly_learner.HEADER_WORD_COUNT
        preferred_bytes = header_bytes + _PREFERRED_CENTROID_COUNT * centroid_bytes + 8
        allowance = sizing.get_state_allowance(self.budget, min(preferred_bytes, 16_384))
        return AnomalyLearner(
            weights=weights,
            centroid_count=int(
                np.clip((allowance - header_bytes) // centroid_bytes, 2, _MAX_CENTROID_COUNT)
            ),
            threshold=centroids.threshold,
            initial_level=_PLACEHOLDER_LEVEL,
            margin=0,
            input_indices=centroids.input_indices,
        )

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        centroids = model.get_stage(Centroids)
        stage = sizing.reserve_initial_state(self.build_stage(centroids), self.budget)
        return model.insert_stage(stage, after=centroids)


class LearnableAnomalyTrainer(AnomalyTrainer):
    def get_front_end_budget(self, budget: Budget) -> Budget:
        return sizing.subtract_learner(
            budget, "anomaly_learner", sizing.get_state_allowance(budget)
        )

    def get_reserved_stages(self, data: TrainingSet, budget: Budget) -> Sequence[ReservedStage]:
        return [_ReservedLearner(budget)]

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        model = super().finalise_model(model, trial, data, budget)
        centroids = model.get_stage(Centroids)
        stage = _ReservedLearner(budget).build_stage(centroids)
        embeddings = embed_rows(model.insert_stage(stage, after=centroids), select_inliers(data).X)
        stage = structs.replace(stage, initial_level=_estimate_level(stage, embeddings))
        margin = _rehearse_margin(stage, embeddings, self.false_alarm_rate)
        return model.insert_stage(structs.replace(stage, margin=margin), after=centroids)


def _estimate_level(stage: AnomalyLearner, embeddings: Embeddings) -> int:
    """The median score of the distance between consecutive rows."""
    steps = np.diff(embeddings.coordinates[:5_000].astype(float), axis=0)
    distances = 256 + np.square(steps * stage.weights / UNIT_WEIGHT).sum(axis=1)
    return round(CODES_PER_OCTAVE / 2 * (np.log2(np.median(distances)) - 6))


def _rehearse_margin(stage: AnomalyLearner, embeddings: Embeddings, rate: float) -> int:
    """Learn short runs of the normal rows from scratch, and score the rows that follow each.

    A change of operating mode would be a true alarm, so it ends the scoring of its run.
    """
    learned_count = min(_LEARNED_ROW_COUNT, len(embeddings) // 2)
    last_start, margins = max(len(embeddings) - 2 * learned_count, 0), []
    for start in np.unique(np.linspace(0, last_start, _REHEARSAL_COUNT).astype(int)).tolist():
        state, end = stage.create_state(), start + learned_count
        stage.clear_class(state, 0, is_forgotten=True)
        stage.learn(state, embeddings[start:end].batch, np.zeros(learned_count, int))
        scores = stage.predict(state, embeddings[end : end + _TESTED_ROW_COUNT].batch)[1][:, 0]
        is_far = np.append(scores - stage.threshold > CODES_PER_OCTAVE, [True] * _MODE_ROW_COUNT)
        mode_start = sliding_window_view(is_far, _MODE_ROW_COUNT).all(axis=1).argmax()
        margins += (scores[:mode_start] - stage.threshold).tolist()
    margin = np.quantile(margins or [CODES_PER_OCTAVE], 1 - rate, method="higher")
    return int(np.clip(margin, -anomaly_learner.MAX_SENSITIVITY, anomaly_learner.MAX_SENSITIVITY))
