"""Tuning the smoothing stage on validation streams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.centroids import CODES_PER_OCTAVE
from geotiny.model.stages.confidence_limit import ConfidenceLimit
from geotiny.model.stages.smoothing import MAX_EVIDENCE, Smoothing
from geotiny.model.stages.window import Window
from geotiny.model.stream import mark_run_starts
from geotiny.model.tasks.anomaly import Anomaly
from geotiny.model.tasks.classification import Classification
from geotiny.trainer.front_end import FittedFrontEnd
from geotiny.trainer.search.cross_validation import FoldResult
from geotiny.trainer.training_set import TrainingSet

NO_STREAM_ERROR = "`smooth` needs a stream of windows. For rows in time order, set `window` too."

_MAX_LEADS = (0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 12.0)
_MARGINS = (0.0, 0.15, 0.3)  # as fractions of the maximum lead
_DELAYS = (0.0, 0.3, 0.6, 0.9, 1.2, 1.6, 2.2)  # the windows of maximal evidence that a change needs
_MAX_ACCURACY_LOSS = 0.009
_TOLERATED_CHANGE_RATIO = 1.05


@dataclass(frozen=True)
class SmoothingConfig:
    """`Smoothing`'s parameters in logits or, for a detector, in octaves of distance."""

    max_lead: float = 2.0**40
    margin: float = 2.0**40
    threshold: float = 2.0**40

    def build_stage(self, model: IntegerModel) -> Smoothing:
        task = model.task
        if isinstance(task, Anomaly):
            shape, unit = (1, True, task.threshold), float(CODES_PER_OCTAVE)
        elif isinstance(task, Classification):
            shape, unit = (task.score_count, task.is_multilabel, 0), 1 / task.logit_scale.rate
        else:
            raise GeotinyError(f"`smooth` does not apply to the task {task.name}.")
        values = (self.max_lead, self.margin, self.threshold)
        return Smoothing(*shape, *(min(round(value * unit), MAX_EVIDENCE) for value in values))

    def attach(self, model: IntegerModel) -> IntegerModel:
        """The confidence limit is dropped: a push now scores, so it would be linked."""
        if not model.front_end:
            raise GeotinyError(NO_STREAM_ERROR)
        if (audio := model.find_stage(Audio)) and audio.words:
            raise GeotinyError(
                "`smooth` does not apply to words, which are reported once each. For steady sound, "
                "set `window`."
            )
        stages = (stage for stage in model.stages if not isinstance(stage, ConfidenceLimit))
        return structs.replace(model, stages=(*stages, self.build_stage(model)))

    insert_placeholder = attach

    def smooth_fold(self, fold: FoldResult) -> FoldResult:
        """The fold's rows are one stream, in file order, so that it has changes of label."""
        return replace(fold, result=fold.result.smooth(self.build_stage(fold.model)))

    @classmethod
    def from_results(cls, results: Sequence[FoldResult]) -> Self:
        """The most accurate of those that change about as seldom as the labels do.

        If none does within the tolerated loss of accuracy, it is the one that changes least.
        """
        labels = [_encode_labels(fold) for fold in results]

        def measure(folds: Sequence[FoldResult]) -> tuple[float, int]:
            predictions = [fold.result.predictions for fold in folds]
            accuracy = np.mean(np.concatenate(predictions) == np.concatenate(labels))
            return float(accuracy), sum(map(_count_runs, predictions))

        min_accuracy = measure(results)[0] - _MAX_ACCURACY_LOSS
        tolerated_count = _TOLERATED_CHANGE_RATIO * sum(map(_count_runs, labels))

        def compute_rank(config: Self) -> tuple[float, ...]:
            accuracy, run_count = measure(list(map(config.smooth_fold, results)))
            return max(min_accuracy - accuracy, 0), max(run_count, tolerated_count), -accuracy

        # Of equal ranks the first is chosen, which has the shortest delay.
        configs = (
            cls(lead, margin * lead, delay * (1 - margin) * lead)
            for delay, margin, lead in product(_DELAYS, _MARGINS, _MAX_LEADS)
        )
        return min(configs, key=compute_rank)


def replay_stream(fold: FoldResult, front_end: FittedFrontEnd, samples: TrainingSet) -> FoldResult:
    """The fold's windows as a device would see them: some straddle a change of label.

    Each has the label of its middle sample.
    """
    model, last_rows = front_end.attach(fold.model), fold.test.row_ids
    window = model.get_stage(Window)
    assert last_rows is not None
    boundaries = np.zeros(len(samples) + 1, int)
    np.add.at(boundaries, (last_rows - window.length + 1).clip(0), 1)
    np.add.at(boundaries, (last_rows + window.stride).clip(max=len(samples)), -1)
    rows = samples.select_rows(boundaries.cumsum()[:-1] > 0)
    result = run_inference(model, rows.X)
    middle_rows = rows.select_rows(result.sample_indices - window.length // 2)
    return replace(fold, test=middle_rows, result=result) if len(middle_rows) else fold


def _encode_labels(fold: FoldResult) -> np.ndarray:
    """The correct predictions."""
    y = fold.test.y
    return y @ (1 << np.arange(y.shape[1])) if y.ndim == 2 else y


def _count_runs(values: np.ndarray) -> int:
    return int(mark_run_starts(len(values), values).sum())
