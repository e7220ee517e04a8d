"""One class a row, or any number of labels a row."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require, require_range
from geotiny.model.curves import ScoreCurves, compute_curves
from geotiny.model.fixed_point import Q15_ONE, ExponentialScale
from geotiny.model.intervals import compute_proportion_interval
from geotiny.model.result import InferenceResult
from geotiny.model.schema import Label
from geotiny.model.stages.base import REJECTED, Port, PortKind
from geotiny.model.tasks.base import MetricFormat, Metrics, Task, TextColumn, format_names
from geotiny.runtime._host import lib

REJECTED_LABEL = "(none)"
_MAX_TABLE_CLASS_COUNT = 30


class ClassificationMetrics(Metrics, frozen=True, kw_only=True, tag="classification"):
    """Multilabel scores are means over the labels.

    Attributes
    ----------
    confusion : rows are true classes and columns predictions; with rejection, a last column counts
        the rejected. A multilabel model has a row a label: true negatives, false positives, false
        negatives and true positives.
    classes : the labels of its rows: the model's, then any others that the data has
    recall, false_alarm_rate : with a normal class, the fractions of other and of normal rows that
        are not predicted as normal
    """

    formats: ClassVar = {
        "accuracy": MetricFormat("accuracy", ".1%"),
        "balanced_accuracy": MetricFormat("balanced", ".1%"),
        "recall": MetricFormat("recall", ".1%"),
        "false_alarm_rate": MetricFormat("false alarms", ".2%"),
    }

    accuracy: float
    balanced_accuracy: float
    confusion: tuple[tuple[int, ...], ...]
    classes: tuple[Label, ...]
    recall: float | None = None
    false_alarm_rate: float | None = None
    curves: ScoreCurves | None = None

    def build_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().build_json().items() if key != "curves"}


class Classification(Task, frozen=True, tag="classification"):
    """The prediction indexes the sorted `classes`. Probabilities are the softmax of the scores."""

    name: ClassVar[str] = "classification"
    output_kind: ClassVar[PortKind] = "classes"
    metrics_type: ClassVar[type[Metrics]] = ClassificationMetrics
    float_precision: ClassVar[int | None] = 3
    is_multilabel: ClassVar[bool] = False

    classes: tuple[Label, ...]
    logit_scale: ExponentialScale
    normal_class: int | None = None  # any other prediction is an alarm

    def __post_init__(self) -> None:
        require_range("the number of classes", len(self.classes), 2, limits.MAX_CLASS_COUNT)
        require_range("normal_class", self.normal_class or 0, 0, len(self.classes) - 1)

    @property
    def score_count(self) -> int:
        return len(self.classes)

    def get_classes(self) -> tuple[Label, ...]:
        return self.classes

    def compute_logits(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.logit_scale.rate

    def compute_q15_probabilities(self, scores: np.ndarray) -> np.ndarray:
        probabilities = np.empty(scores.shape, np.uint16)
        lib.host_compute_probabilities(
            binding.build_exp_scale(self.logit_scale),
            self.is_multilabel,
            binding.get_pointer(scores),
            *scores.shape,
            binding.get_output_pointer(probabilities.T),
        )
        return probabilities

    def compute_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.compute_q15_probabilities(scores) / Q15_ONE

    def decode_predictions(self, result: InferenceResult) -> np.ndarray:
        if result.can_reject:
            return np.array([*self.classes, REJECTED_LABEL], object)[result.predictions]
        return np.array(self.classes)[result.predictions]

    def build_prediction_columns(
        self, result: InferenceResult
    ) -> dict[str, np.ndarray | TextColumn]:
        names = {REJECTED: REJECTED_LABEL, **dict(enumerate(map(str, self.classes)))}
        probabilities = self.compute_probabilities(result.scores)
        confidence = probabilities[np.arange(len(probabilities)), result.predictions]
        return {
            "prediction": TextColumn(result.predictions, names),
            "confidence": confidence * (result.predictions != REJECTED),
        }

    def evaluate(self, labels: np.ndarray, result: InferenceResult, protocol: str) -> Metrics:
        indices = {label: index for index, label in enumerate(self.classes)}
        y = np.array([indices.setdefault(label, len(indices)) for label in labels.tolist()])
        metrics = self.compute_metrics(y, result, protocol, all_classes=tuple(indices))
        return self.add_alarm_metrics(metrics, y, result, self.compute_logits(result.scores))

    def add_alarm_metrics(
        self,
        metrics: ClassificationMetrics,
        y: np.ndarray,
        result: InferenceResult,
        logits: np.ndarray,
    ) -> ClassificationMetrics:
        """The curves of a model with a normal class or with two classes, and the former's rates."""
        if self.is_multilabel or (self.normal_class is None and len(self.classes) > 2):
            return metrics
        normal_class = self.normal_class or 0
        is_positive, is_alarm = y != normal_class, result.predictions != normal_class
        margins = compute_margins(logits, normal_class)
        metrics = replace(metrics, curves=compute_curves(margins, is_positive, is_alarm))
        if self.normal_class is None:
            return metrics
        recall, false_alarm_rate = (
            float(is_alarm[rows].mean()) if rows.any() else None
            for rows in (is_positive, ~is_positive)
        )
        return replace(metrics, recall=recall, false_alarm_rate=false_alarm_rate)

    def compute_metrics(
        self,
        y: np.ndarray,
        result: InferenceResult,
        protocol: str = "",
        groups: np.ndarray | None = None,
        all_classes: tuple[Label, ...] = (),
    ) -> ClassificationMetrics:
        """`y` indexes `all_classes`. For a class that the model lacks, rejection is correct."""
        classes, class_count = all_classes or self.classes, len(self.classes)
        predictions = np.where(result.predictions == REJECTED, class_count, result.predictions)
        width = class_count + result.can_reject
        confusion = np.bincount(y * width + predictions, minlength=len(classes) * width)
        confusion = confusion.reshape(-1, width)
        is_correct = np.minimum(y, class_count) == predictions
        correct_counts, totals = np.bincount(y, is_correct, len(classes)), confusion.sum(axis=1)
        return ClassificationMetrics(
            protocol=protocol,
            rows=len(y),
            interval=compute_proportion_interval(is_correct, groups),
            accuracy=float(is_correct.mean()),
            balanced_accuracy=float(np.mean(correct_counts[totals > 0] / totals[totals > 0])),
            confusion=tuple(map(tuple, confusion.tolist())),
            classes=classes,
        )

    def format_evaluation_notes(self, metrics: Any) -> list[str]:
        unknown = format_names(metrics.classes[len(self.classes) :])
        return [f"The model has no class {unknown}; those rows count too."] if unknown else []

    def format_targets(self, label_columns: Sequence[str]) -> tuple[str, str]:
        source = f" in {label_columns[0]}" if len(label_columns) == 1 else ""
        return "Classes", f"{len(self.classes)}{source}: {format_names(self.classes)}"

    def get_confusion_header(self, metrics: ClassificationMetrics) -> list[Label]:
        return [*self.classes, REJECTED_LABEL][: len(metrics.confusion[0])]

    def build_metrics_table(self, metrics: Any) -> list[Sequence[object]]:
        if len(metrics.classes) > _MAX_TABLE_CLASS_COUNT:
            return [["There are too many classes to show the confusion matrix; --json has it."]]
        header = [str(name)[:10] for name in self.get_confusion_header(metrics)]
        rows = zip(metrics.classes, metrics.confusion, strict=True)
        return [["true \\ answer", *header], *([name, *counts] for name, counts in rows)]


def compute_margins(logits: np.ndarray, normal_class: int) -> np.ndarray:
    """By how much the best other class leads the normal class."""
    return np.delete(logits, normal_class, axis=1).max(axis=1) - logits[:, normal_class]


class Multilabel(Classification, frozen=True, tag="multilabel"):
    """The prediction has a bit for each of `classes`. Probabilities are the scores' sigmoids."""

    output_kind: ClassVar[PortKind] = "labels"
    prediction_type: ClassVar[str] = "int32_t"
    is_multilabel: ClassVar[bool] = True

    def require_output(self, port: Port, can_reject: bool) -> None:
        super().require_output(port, can_reject)
        require(not can_reject, "a multilabel model cannot have a rejection stage")

    def decode_predictions(self, result: InferenceResult) -> np.ndarray:
        return result.predictions[:, None] >> np.arange(len(self.classes)) & 1

    def build_prediction_columns(
        self, result: InferenceResult
    ) -> dict[str, np.ndarray | TextColumn]:
        names = {
            mask: ";".join(str(name) for bit, name in enumerate(self.classes) if mask >> bit & 1)
            for mask in set(result.predictions.tolist())
        }
        headers = [f"{name}_label" if name == "prediction" else str(name) for name in self.classes]
        flags = dict(zip(headers, self.decode_predictions(result).T, strict=True))
        return {"prediction": TextColumn(result.predictions, names), **flags}

    def evaluate(self, labels: np.ndarray, result: InferenceResult, protocol: str) -> Metrics:
        return self.compute_metrics(labels.astype(np.intp), result, protocol)

    def compute_metrics(
        self,
        y: np.ndarray,
        result: InferenceResult,
        protocol: str = "",
        groups: np.ndarray | None = None,
        all_classes: tuple[Label, ...] = (),
    ) -> ClassificationMetrics:
        flags = self.decode_predictions(result)
        confusion = np.array([np.bincount(cells, minlength=4) for cells in (2 * y + flags).T])
        correct_counts, totals = confusion[:, [0, 3]], confusion.reshape(-1, 2, 2).sum(axis=2)
        return ClassificationMetrics(
            protocol=protocol,
            rows=len(y),
            interval=compute_proportion_interval((flags == y).mean(axis=1), groups),
            accuracy=float(correct_counts.sum() / totals.sum()),
            balanced_accuracy=float(np.mean(correct_counts[totals > 0] / totals[totals > 0])),
            confusion=tuple(map(tuple, confusion.tolist())),
            classes=self.classes,
        )

    def format_targets(self, label_columns: Sequence[str]) -> tuple[str, str]:
        return "Labels", f"{len(self.classes)}: {format_names(self.classes)}"

    def get_confusion_header(self, metrics: ClassificationMetrics) -> list[Label]:
        return ["true no", "false yes", "false no", "true yes"]

    def build_metrics_table(self, metrics: Any) -> list[Sequence[object]]:
        rows = zip(metrics.classes, metrics.confusion, strict=True)
        header = ["", *self.get_confusion_header(metrics)]
        return [header, *([name, *counts] for name, counts in rows)]
