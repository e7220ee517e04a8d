"""The anomaly detector that `geotiny train` runs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from geotiny.errors import GeotinyError
from geotiny.estimators.base import SearchEstimator, require_learnable
from geotiny.model import Label, adaptation
from geotiny.model.tasks.anomaly import CLASSES, infer_normal_labels, match_labels
from geotiny.model.tasks.base import format_names
from geotiny.trainer.data import Dataset
from geotiny.trainer.estimators import validation
from geotiny.trainer.learning.anomaly import LearnableAnomalyTrainer
from geotiny.trainer.search.cross_validation import Progress, ignore_progress
from geotiny.trainer.tasks.anomaly.trainer import AnomalyTrainer, format_input_notes, get_task
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.training_set import TrainingSet


class GeotinyDetector(OutlierMixin, SearchEstimator):
    """An integer anomaly detector within a budget, fitted to normal rows.

    As in scikit-learn, `predict` gives -1 for an anomaly and 1 for a normal row, and lower scores
    are more anomalous. `anomaly_score` gives the device's score, which is their negative.

    Parameters
    ----------
    method : "auto", the only choice
    teacher, flash, ram, max_instructions, target, categorical, window, stride, image, input_scale,
    smooth, learnable, assess, n_jobs, random_state :
        See `SearchEstimator`.
    false_alarm_rate : the fraction of new normal rows that should be predicted as anomalies
    normal : the label of the normal rows in `y`, a list of such labels, or None to ignore `y`
        The other rows are not fitted. With `assess`, they measure the recall and the AUROC.

    Attributes
    ----------
    offset_ : int
        ``decision_function = score_samples - offset_``. It is minus the device's threshold.

    Examples
    --------
    >>> GeotinyDetector(flash="2KB").fit(healthy_rows).export("pico")  # doctest: +SKIP
    """

    _task_name = "anomaly"
    _is_supervised = False

    def __init__(
        self,
        method: str = "auto",
        *,
        teacher: Any = None,
        flash: int | str | None = "auto",
        ram: int | str | None = None,
        max_instructions: int | None = None,
        target: str | None = None,
        false_alarm_rate: float = 0.01,
        normal: Label | list[Label] | None = None,
        categorical: Any = None,
        window: int | None = None,
        stride: int | None = None,
        image: str | tuple[int, int] | None = None,
        input_scale: float | Sequence[float] | None = None,
        smooth: bool = False,
        learnable: bool = False,
        assess: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.teacher = teacher
        self.flash = flash
        self.ram = ram
        self.max_instructions = max_instructions
        self.target = target
        self.false_alarm_rate = false_alarm_rate
        self.normal = normal
        self.categorical = categorical
        self.window = window
        self.stride = stride
        self.image = image
        self.input_scale = input_scale
        self.smooth = smooth
        self.learnable = learnable
        self.assess = assess
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        recordings: Any = None,
        progress: Progress = ignore_progress,
    ) -> Self:
        """Give the rows in time order, if they have one. `groups` and `recordings` have one value
        a row; no window straddles a recording."""
        features = validation.validate_features(self, X)
        is_anomaly, notes = np.zeros(features.shape[0], bool), []
        normal_labels: tuple[Label, ...] = ()
        if self.normal is not None or (isinstance(X, Dataset) and y is not None):
            labels = validation.validate_target_array(self, y, len(is_anomaly))
            normal_labels = self._resolve_normal_labels(labels)
            is_anomaly = ~match_labels(labels, normal_labels)
            if self.normal is None and len(np.unique(labels)) > 1:
                notes.append(
                    f"Rows labelled {format_names(normal_labels)} count as normal. To choose "
                    "another label, set `normal`."
                )
        if teacher := self._make_teacher(X, None):
            is_anomaly |= teacher.predict_values(teacher.X)[:, 0] == -1
        self._fit_model(
            X,
            features,
            is_anomaly.astype(np.intp),
            classes=CLASSES if is_anomaly.any() else (),
            groups=groups,
            recordings=recordings,
            progress=progress,
        )
        model = self.model_
        all_notes = (*model.summary.notes, *notes, *format_input_notes(model))
        self.model_ = replace(
            model,
            task=replace(get_task(model), normal_labels=normal_labels),
            # A value outside the training range is an anomaly, not a reason for a warning.
            summary=replace(model.summary, notes=all_notes, column_ranges=()),
        )
        return self

    @available_if(require_learnable)
    def partial_fit(
        self, X: Any, y: Any = None, *, recordings: Any = None, from_scratch: bool = False
    ) -> Self:
        """Learn each row or window as normal, exactly as the device would. Before a fit, it is
        `fit`. `from_scratch` first forgets what was normal. `y` is read as in `fit`."""
        if not hasattr(self, "model_"):
            return self.fit(X, y, recordings=recordings)
        has_labels = bool(get_task(self.model_).normal_labels) or isinstance(X, Dataset)
        self._adapt_model(X, y if has_labels else None, recordings, from_scratch)
        return self

    @available_if(require_learnable)
    def set_sensitivity(self, sensitivity: int) -> Self:
        """Add this to every anomaly score. 512 raises an alarm at half the distance from normal."""
        self.model_ = adaptation.set_sensitivity(self.model_, sensitivity)
        return self

    def _resolve_normal_labels(self, labels: np.ndarray) -> tuple[Label, ...]:
        if labels.ndim != 1:
            raise GeotinyError(f"Anomaly detection takes one label a row; got {labels.shape[1]}.")
        names = np.unique(labels)
        if self.normal is None:
            return infer_normal_labels(names.tolist()) or tuple(names.tolist())
        if not (matches := names[match_labels(names, np.ravel(self.normal).tolist())].tolist()):
            raise GeotinyError(
                f"`normal` must be one of {format_names(names.tolist())}; got {self.normal!r}."
            )
        return tuple(matches)

    def _make_task_trainer(self) -> TaskTrainer:
        return (LearnableAnomalyTrainer if self.learnable else AnomalyTrainer)(
            self.false_alarm_rate
        )

    def _make_method(self, data: TrainingSet) -> None:
        if self.method != "auto":
            raise GeotinyError(f"`method` must be auto for anomaly detection; got {self.method!r}.")

    @property
    def offset_(self) -> int:
        return -get_task(self.model_).threshold

    def predict(self, X: Any, recordings: Any = None) -> np.ndarray:
        """-1 or 1 for each row or, from a window model, for each window of each recording."""
        return 1 - 2 * self._run_inference(X, recordings)[0].predictions.astype(np.int64)

    def anomaly_score(self, X: Any, recordings: Any = None) -> np.ndarray:
        """What `NAME_anomaly_score` returns: an integer that is higher for an anomaly."""
        return self._run_inference(X, recordings)[0].scores[:, 0]

    def score_samples(self, X: Any, recordings: Any = None) -> np.ndarray:
        return -self.anomaly_score(X, recordings).astype(np.float64)

    def decision_function(self, X: Any, recordings: Any = None) -> np.ndarray:
        """Negative for an anomaly."""
        return self.score_samples(X, recordings) - self.offset_

    def predict_top_input(self, X: Any, recordings: Any = None) -> np.ndarray:
        """The name of the column, or of the signal feature, that contributes most to each score."""
        indices = self._run_inference(X, recordings)[0].scores[:, 1]
        return np.array(get_task(self.model_).input_names)[indices]
