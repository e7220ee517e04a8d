"""One number a target."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct, structs

from geotiny.model.checks import require
from geotiny.model.intervals import compute_mean_margin
from geotiny.model.result import InferenceResult
from geotiny.model.stages.base import PortKind
from geotiny.model.tasks.base import (
    EntryPoint,
    MetricFormat,
    Metrics,
    Task,
    TextColumn,
    format_names,
)

_ERROR_BOUND_COVERAGE = 0.9
_MAX_POINT_COUNT = 500


class TargetMetrics(Struct, frozen=True):
    """The scores of one target, in its units.

    Attributes
    ----------
    error_bound : the absolute error that a new row stays within with a probability of 90%
    points : (true value, prediction) for evenly spaced rows
    """

    name: str
    rmse: float
    mae: float
    r2: float
    error_bound: float
    points: tuple[tuple[float, float], ...]


class RegressionMetrics(Metrics, frozen=True, kw_only=True, tag="regression"):
    """With several targets, each score is the mean of those in `targets`."""

    formats: ClassVar = {
        "rmse": MetricFormat("RMSE", ".4g"),
        "mae": MetricFormat("MAE", ".4g"),
        "r2": MetricFormat("R²", ".4f"),
    }

    rmse: float
    mae: float
    r2: float
    error_bound: float
    targets: tuple[TargetMetrics, ...]

    def format_details(self) -> list[tuple[str, str]]:
        if len(self.targets) > 1:
            return [("Targets", "The scores above are the means of these:")]
        return [("Errors", f"90% are within ±{self.error_bound:.4g}")]

    def build_json(self) -> dict[str, Any]:
        targets = [structs.asdict(target) for target in self.targets]
        for target in targets:
            del target["points"]
        return super().build_json() | {"targets": targets}


class Regression(Task, frozen=True, tag="regression"):
    """A score is the float32 encoding of a target's value. The prediction is only a status, 0."""

    name: ClassVar[str] = "regression"
    output_kind: ClassVar[PortKind] = "values"
    metrics_type: ClassVar[type[Metrics]] = RegressionMetrics

    targets: tuple[str, ...]

    def __post_init__(self) -> None:
        is_unique = len(set(self.targets)) == len(self.targets)
        require(is_unique, f"Regression.targets must be distinct; got {self.targets}")

    @property
    def score_count(self) -> int:
        return len(self.targets)

    def get_budgeted_entry(self, is_streaming: bool) -> EntryPoint:
        if len(self.targets) > 1:
            name = "push_values" if is_streaming else "predict_values"
            return EntryPoint(name, "int", "float", len(self.targets))
        if is_streaming:
            return EntryPoint("push_value", "int", "float", 1)
        return EntryPoint("predict_value", "float")

    def decode_predictions(self, result: InferenceResult) -> np.ndarray:
        """float32, of shape (rows,) for one target and (rows, targets) for several."""
        values = decode_values(result.scores)
        return values if len(self.targets) > 1 else values[:, 0]

    def build_prediction_columns(
        self, result: InferenceResult
    ) -> dict[str, np.ndarray | TextColumn]:
        names = self.targets if len(self.targets) > 1 else ("prediction",)
        return dict(zip(names, decode_values(result.scores).T, strict=True))

    def evaluate(
        self,
        labels: np.ndarray,
        result: InferenceResult,
        protocol: str,
        groups: np.ndarray | None = None,
    ) -> RegressionMetrics:
        y = labels.astype(np.float64).reshape(len(labels), -1)
        predictions = decode_values(result.scores).astype(np.float64)
        targets = tuple(map(_score_target, self.targets, y.T, predictions.T))
        margins = [compute_mean_margin(errors**2, groups) for errors in (y - predictions).T]
        mean_squares = np.square([target.rmse for target in targets])
        # A mean square is skewed to the right, so its interval is symmetric in the logarithm.
        ratios = np.exp(np.divide(margins, np.where(mean_squares, mean_squares, 1)).clip(0, 20))
        low, high = np.sqrt([mean_squares / ratios, mean_squares * ratios]).mean(axis=1).tolist()
        means = {
            name: float(np.mean([getattr(target, name) for target in targets]))
            for name in ("rmse", "mae", "r2", "error_bound")
        }
        return RegressionMetrics(
            protocol=protocol, rows=len(y), interval=(low, high), targets=targets, **means
        )

    def format_targets(self, label_columns: Sequence[str]) -> tuple[str, str]:
        title = "Targets" if len(self.targets) > 1 else "Target"
        return title, f"{format_names(self.targets)} (regression)"

    def build_metrics_table(self, metrics: Any) -> list[Sequence[object]]:
        if len(self.targets) == 1:
            return []
        rows = [
            [t.name, f"{t.rmse:.4g}", f"{t.mae:.4g}", f"{t.r2:.4f}", f"±{t.error_bound:.4g}"]
            for t in metrics.targets
        ]
        return [["target", "RMSE", "MAE", "R²", "90% within"], *rows]


def decode_values(scores: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(scores, np.int32).view(np.float32)


def _score_target(name: str, y: np.ndarray, predictions: np.ndarray) -> TargetMetrics:
    errors = np.sort(np.abs(predictions - y))
    mean_square, variance = float(np.mean(errors**2)), float(y.var())
    # The split-conformal rank, which also covers new rows when there are few held-out ones.
    rank = min(int(np.ceil(_ERROR_BOUND_COVERAGE * (len(y) + 1))), len(y))
    rows = slice(None, None, -(-len(y) // _MAX_POINT_COUNT))
    return TargetMetrics(
        name,
        rmse=mean_square**0.5,
        mae=float(errors.mean()),
        r2=1 - mean_square / variance if np.ptp(y) else float(not mean_square),
        error_bound=float(errors[rank - 1]),
        points=tuple(zip(y[rows].tolist(), predictions[rows].tolist(), strict=True)),
    )
