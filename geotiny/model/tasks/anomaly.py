"""Normal or anomalous, with a score and the input that contributes most to it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model.checks import require, require_range
from geotiny.model.curves import ScoreCurves, compute_auroc, compute_auroc_interval, compute_curves
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.intervals import compute_proportion_interval
from geotiny.model.result import InferenceResult
from geotiny.model.schema import Label
from geotiny.model.stages.base import Port, PortKind
from geotiny.model.tasks.base import MetricFormat, Metrics, Task, TextColumn, format_names

CLASSES = ("normal", "anomaly")
_MAX_EXPORTED_NAME_BYTES = 2_000
# Conventional labels. Those of the normal class are in order of priority.
_NORMAL_NAMES = ("normal", "healthy", "nominal", "ok", "good", "inlier", "false", "no")
_ANOMALY_NAMES = ("anomaly", "anomalous", "abnormal", "fault", "faulty", "outlier", "true", "yes")


class AnomalyMetrics(Metrics, frozen=True, kw_only=True, tag="anomaly"):
    """A score is None if the rows that it needs, normal or anomalous, were absent.

    Attributes
    ----------
    generated_auroc : against generated anomalies, by which the search ranks its candidates
    confusion : rows are the true classes and columns the predictions, normal first
    curves : of the anomaly score minus the threshold
    """

    formats: ClassVar = {
        "auroc": MetricFormat("AUROC", ".1%"),
        "recall": MetricFormat("recall", ".1%"),
        "false_alarm_rate": MetricFormat("false-alarms", ".2%"),
        "generated_auroc": MetricFormat("AUROC on generated anomalies", ".1%"),
    }

    auroc: float | None = None
    recall: float | None = None
    false_alarm_rate: float | None = None
    generated_auroc: float | None = None
    confusion: tuple[tuple[int, ...], ...] = ()
    curves: ScoreCurves | None = None

    def build_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().build_json().items() if key != "curves"}

    @classmethod
    def from_margins(
        cls,
        margins: np.ndarray,
        is_anomaly: np.ndarray,
        protocol: str,
        groups: np.ndarray | None = None,
    ) -> "AnomalyMetrics":
        """A margin is an anomaly score minus its model's threshold."""
        is_alarm = margins > 0
        confusion = np.bincount(2 * is_anomaly + is_alarm, minlength=4).reshape(2, 2).tolist()
        false_alarm_rate, recall = (row[1] / sum(row) if any(row) else None for row in confusion)
        has_both = false_alarm_rate is not None and recall is not None
        return cls(
            protocol=protocol,
            rows=len(margins),
            interval=compute_auroc_interval(margins, is_anomaly, groups)
            if has_both
            else compute_proportion_interval(is_alarm, groups),
            auroc=compute_auroc(margins, is_anomaly) if has_both else None,
            recall=recall,
            false_alarm_rate=false_alarm_rate,
            confusion=tuple(map(tuple, confusion)),
            curves=compute_curves(margins, is_anomaly, is_alarm),
        )


class Anomaly(Task, frozen=True, tag="anomaly"):
    """The prediction is 1 if the first score exceeds `threshold`. The second indexes `input_names`.

    Attributes
    ----------
    input_names : the model's columns or, with a front end, its signal features
    normal_labels : the labels of the training rows, if they had any
    """

    name: ClassVar[str] = "anomaly"
    output_kind: ClassVar[PortKind] = "anomaly"
    metrics_type: ClassVar[type[Metrics]] = AnomalyMetrics

    input_names: tuple[str, ...]
    threshold: int = 0
    normal_labels: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        require_range("the number of Anomaly.input_names", len(self.input_names), 1, INT16_MAX + 1)

    @property
    def score_count(self) -> int:
        return 2

    @property
    def exported_input_names(self) -> tuple[str, ...]:
        """The leading names that the C source holds. All of a wide table's would fill the flash."""
        sizes = np.cumsum([len(name.encode()) + 1 for name in self.input_names])
        return self.input_names[: np.count_nonzero(sizes <= _MAX_EXPORTED_NAME_BYTES)]

    @property
    def exported_name_sizes(self) -> list[int]:
        """The bytes of each as a C string, and of a final empty string."""
        return [len(name.encode()) + 1 for name in (*self.exported_input_names, "")]

    def get_classes(self) -> tuple[Label, ...]:
        return CLASSES

    def require_output(self, port: Port, can_reject: bool) -> None:
        super().require_output(port, can_reject)
        require(not can_reject, "an anomaly model cannot have a rejection stage")
        require_range("the largest input index", port.bound, 0, len(self.input_names) - 1)

    def decode_predictions(self, result: InferenceResult) -> np.ndarray:
        return np.array(CLASSES)[result.predictions]

    def build_prediction_columns(
        self, result: InferenceResult
    ) -> dict[str, np.ndarray | TextColumn]:
        return {
            "prediction": TextColumn(result.predictions, dict(enumerate(CLASSES))),
            "score": result.scores[:, 0],
            "top_input": TextColumn(result.scores[:, 1], dict(enumerate(self.input_names))),
        }

    def mark_normal_rows(self, labels: np.ndarray) -> np.ndarray:
        names = list(dict.fromkeys(labels.tolist()))
        normal_labels = infer_normal_labels(names)
        if self.normal_labels and (
            normal_labels is None or match_labels(labels, self.normal_labels).any()
        ):
            normal_labels = self.normal_labels
        if normal_labels is None:
            raise GeotinyError(
                f"The model was trained without labels, and none of {format_names(names)} is a "
                "usual name of the normal class. Label the normal rows 0 or normal, or train with "
                "`normal`."
            )
        return match_labels(labels, normal_labels)

    def evaluate(self, labels: np.ndarray, result: InferenceResult, protocol: str) -> Metrics:
        is_anomaly = ~self.mark_normal_rows(labels)
        return AnomalyMetrics.from_margins(
            result.scores[:, 0] - self.threshold, is_anomaly, protocol
        )

    def format_evaluation_notes(self, metrics: Any) -> list[str]:
        if metrics.false_alarm_rate is not None:
            return []
        expected = format_names(self.normal_labels or ("0", "normal"))
        return [f"No row has a normal label ({expected}), so every row counts as an anomaly."]

    def format_targets(self, label_columns: Sequence[str]) -> tuple[str, str]:
        source = f" in {label_columns[0]}" if len(label_columns) == 1 else ""
        normal = format_names(self.normal_labels) + source if self.normal_labels else "every row"
        return "Normal", f"{normal}; a score above {self.threshold} is an anomaly"

    def build_metrics_table(self, metrics: Any) -> list[Sequence[object]]:
        rows = zip(CLASSES, metrics.confusion, strict=True)
        return [["true \\ answer", *CLASSES], *([name, *row] for name, row in rows if any(row))]


def match_labels(labels: np.ndarray, expected: Sequence[Label]) -> np.ndarray:
    """Whether each label is one of `expected`. A number matches any spelling of its value."""
    keys = set(map(_normalise_label, expected))
    is_match = {label: _normalise_label(label) in keys for label in set(labels.tolist())}
    return np.array([is_match[label] for label in labels.tolist()], bool)


def infer_normal_labels(labels: Sequence[Label]) -> tuple[Label, ...] | None:
    """Those of the distinct `labels` that conventionally mean normal, or None if none applies."""
    by_key = {_normalise_label(label): label for label in labels}
    if set(by_key) == {1, -1}:
        return (by_key[1],)
    if set(by_key) <= {0, 1}:
        return tuple(label for key, label in by_key.items() if not key)
    if names := [name for name in _NORMAL_NAMES if name in by_key]:
        return (by_key[names[0]],)
    return () if set(by_key) <= set(_ANOMALY_NAMES) else None


def _normalise_label(label: Label) -> float | str:
    try:
        return float(label)
    except ValueError:
        return str(label).strip().casefold()
