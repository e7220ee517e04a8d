"""The classifier that `geotiny train` runs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from geotiny.estimators.base import SearchEstimator, require_learnable
from geotiny.model import IntegerModel, Label
from geotiny.model.result import InferenceResult
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.base import Classifier, HeadsClassifier, HeadsEstimator
from geotiny.trainer.learning.classification import LearnableClassificationTrainer
from geotiny.trainer.search.cross_validation import Progress, ignore_progress
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.tasks.classification.class_weights import apply_class_weight
from geotiny.trainer.tasks.classification.operating_point import AlarmTarget
from geotiny.trainer.tasks.classification.trainer import ClassificationTrainer, get_task
from geotiny.trainer.training_set import TrainingSet


class GeotinyClassifier(Classifier, SearchEstimator):
    """The most accurate integer classifier within a budget.

    Parameters
    ----------
    method, teacher, flash, ram, max_instructions, target, categorical, window, stride, image,
    input_scale, smooth, learnable, assess, n_jobs, random_state :
        See `SearchEstimator`.
    class_weight : "auto", "balanced", None or a dict
        "auto" leaves the CDA family unweighted, and otherwise balances the classes: in full up to
        1,500 rows, and less beyond, down to the weights' fourth root at 6,000.
    reject : the fraction of familiar rows that may be predicted as "(none)", or None
    normal, false_alarm_rate : a label and a fraction, or None
        Any other prediction is an alarm, and this fraction of normal rows (by default 0.01) may
        raise one. The search then ranks by the recall at that rate.
    extra_classes : how many new classes `partial_fit` and the device can add; implies `learnable`

    Examples
    --------
    >>> GeotinyClassifier(flash="2KB").fit(X, y).export("esp32")  # doctest: +SKIP
    """

    _task_name = "classification"

    def __init__(
        self,
        method: str | HeadsClassifier = "auto",
        *,
        teacher: Any = None,
        flash: int | str | None = "auto",
        ram: int | str | None = None,
        max_instructions: int | None = None,
        target: str | None = None,
        class_weight: Any = "auto",
        categorical: Any = None,
        window: int | None = None,
        stride: int | None = None,
        image: str | tuple[int, int] | None = None,
        reject: float | None = None,
        normal: Label | None = None,
        false_alarm_rate: float | None = None,
        input_scale: float | Sequence[float] | None = None,
        smooth: bool = False,
        learnable: bool = False,
        extra_classes: int = 0,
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
        self.class_weight = class_weight
        self.categorical = categorical
        self.window = window
        self.stride = stride
        self.image = image
        self.reject = reject
        self.normal = normal
        self.false_alarm_rate = false_alarm_rate
        self.input_scale = input_scale
        self.smooth = smooth
        self.learnable = learnable
        self.extra_classes = extra_classes
        self.assess = assess
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: IntegerModel) -> Self:
        classifier = super().from_model(model)
        classifier.classes_ = np.array(model.classes)
        classifier.multilabel_ = get_task(model).is_multilabel
        return classifier

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        recordings: Any = None,
        sample_weight: Any = None,
        progress: Progress = ignore_progress,
    ) -> Self:
        """No validation split straddles one of `groups`, and no window one of `recordings`. Each
        has one value a row. Without groups, the recordings are the groups. A window has the
        `sample_weight` of its last row."""
        teacher = self._make_teacher(X, y)
        y = teacher.predict_labels(teacher.X) if teacher and y is None else y
        label_names = validation.get_target_names(X, y)
        features = validation.validate_features(self, X)
        labels = validation.validate_target_array(self, y, features.shape[0])
        weights = validation.validate_sample_weight(sample_weight, len(labels))
        # A class whose rows all have weight 0 is no class.
        is_used = np.ones(len(labels), bool) if weights is None else weights > 0
        encoded = validation.encode_labels(self, labels[is_used], label_names)
        y = np.zeros((len(labels), *encoded.shape[1:]), np.intp)
        y[is_used] = encoded
        classes = tuple(self.classes_.tolist())
        self._fit_model(
            X,
            features,
            y,
            classes=classes,
            label_columns=tuple(map(str, classes)) if self.multilabel_ else (),
            groups=groups,
            recordings=recordings,
            sample_weight=weights,
            teacher=teacher,
            progress=progress,
        )
        return self

    def _is_learnable(self) -> bool:
        return bool(self.learnable or self.extra_classes)

    @available_if(require_learnable)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        *,
        recordings: Any = None,
        from_scratch: bool = False,
    ) -> Self:
        """Learn each row or window in turn, exactly as the device would. Before a fit, it is `fit`.

        A new label is appended to `classes_`, so `classes` is not needed and is ignored.
        `from_scratch` first forgets the classes that occur in `y`.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y, recordings=recordings)
        self._adapt_model(X, y, recordings, from_scratch)
        if len(self.model_.classes) > len(self.classes_):
            self.classes_ = np.array(self.model_.classes)
        return self

    def _make_task_trainer(self) -> TaskTrainer:
        classes = tuple(self.classes_.tolist())
        alarm_target = AlarmTarget.from_options(self.normal, self.false_alarm_rate, classes)
        options = (self.class_weight, self.reject, alarm_target, self._get_search_method())
        if self._is_learnable():
            return LearnableClassificationTrainer(*options, self.extra_classes)
        return ClassificationTrainer(*options)

    def _make_method(self, data: TrainingSet) -> HeadsEstimator | None:
        method = super()._make_method(data)
        if isinstance(method, HeadsClassifier):
            apply_class_weight(method, self.class_weight, data)
        return method

    def predict(self, X: Any, recordings: Any = None) -> np.ndarray:
        """One label a row or, from a window model, one a window of each recording."""
        return self._decode_labels(self._run_inference(X, recordings)[0])

    def score(self, X: Any, y: Any, sample_weight: Any = None, recordings: Any = None) -> float:
        """The accuracy over the rows, or over the windows that have one label."""
        y = np.asarray(y)
        result, rows = self._run_inference(X, recordings, y)
        predicted = self._decode_labels(result).reshape(len(rows), -1)
        is_correct = (predicted == y.reshape(len(y), -1)[rows]).all(axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(is_correct, weights=weights))

    def _decode_labels(self, result: InferenceResult) -> np.ndarray:
        if self.multilabel_ or result.can_reject:
            return self.model_.task.decode_predictions(result)
        return self.classes_[result.predictions]  # keeps the dtype of y

    def decision_function(self, X: Any, recordings: Any = None) -> np.ndarray:
        """The device's scores as logits; with two classes, the second's minus the first's."""
        scores = self._run_inference(X, recordings)[0].scores
        logits = get_task(self.model_).compute_logits(scores)
        is_binary = logits.shape[1] == 2 and not self.multilabel_
        return logits[:, 1] - logits[:, 0] if is_binary else logits

    def predict_proba(self, X: Any, recordings: Any = None) -> np.ndarray:
        """The device's probabilities, which are multiples of 1/32768, normalised to sum to 1."""
        scores = self._run_inference(X, recordings)[0].scores
        probabilities = get_task(self.model_).compute_probabilities(scores)
        if self.multilabel_:
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)
