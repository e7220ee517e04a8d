"""The interface of a task: how a model's output is decoded, printed and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct, structs

from geotiny.model.checks import require_equal
from geotiny.model.fixed_point import Component
from geotiny.model.result import InferenceResult
from geotiny.model.schema import Label
from geotiny.model.stages.base import Port, PortKind

_MAX_LISTED_NAMES = 12


@dataclass(frozen=True)
class MetricFormat:
    title: str
    format_spec: str


class Metrics(Struct, frozen=True, kw_only=True):
    """Scores of the integer model.

    Attributes
    ----------
    protocol : which rows were scored, in words
    interval : the 95% confidence interval of the main score
    """

    # The fields that summarise a model, the main score first.
    formats: ClassVar[dict[str, MetricFormat]]

    protocol: str
    rows: int
    interval: tuple[float, float] | None = None

    def get_headline(self) -> dict[str, float]:
        values = {name: getattr(self, name) for name in self.formats}
        return {name: value for name, value in values.items() if value is not None}

    def format_main_score(self) -> str:
        return self._format_scores()[0]

    def format_headline(self) -> str:
        return ", ".join(self._format_scores())

    def _format_scores(self) -> list[str]:
        return [
            f"{self.formats[name].title} {value:{self.formats[name].format_spec}}"
            for name, value in self.get_headline().items()
        ]

    def format_interval(self) -> str:
        if not self.interval:
            return ""
        format_spec = self.formats[next(iter(self.get_headline()))].format_spec
        return " to ".join(format(bound, format_spec) for bound in self.interval) + ", at 95%"

    def format_details(self) -> list[tuple[str, str]]:
        """Further lines of the printed summary, each with a title."""
        return []

    def build_json(self) -> dict[str, Any]:
        return structs.asdict(self)


@dataclass(frozen=True)
class TextColumn:
    """A column of text, stored as integer codes."""

    codes: np.ndarray
    names: dict[int, str]


@dataclass(frozen=True)
class EntryPoint:
    """A C function of a float row. `name` excludes the model's prefix.

    With an `output_count`, it writes that many values of `output_type` to its last argument.
    """

    name: str
    return_type: str
    output_type: str = "int32_t"
    output_count: int = 0


class Task(Component, frozen=True):
    """The meaning of the last stage's prediction and scores.

    Its tag names its C template, `codegen/templates/tasks/<tag>.j2`, and its report template.
    """

    name: ClassVar[str]  # as in the `task` option
    output_kind: ClassVar[PortKind]
    metrics_type: ClassVar[type[Metrics]]
    prediction_type: ClassVar[str] = "int"  # in C
    float_precision: ClassVar[int | None] = None  # of predictions as CSV; None round-trips

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def score_count(self) -> int:
        """The number of int32 values that `NAME_scores` writes."""
        raise NotImplementedError

    def get_classes(self) -> tuple[Label, ...]:
        """The labels that predictions index, if any."""
        return ()

    def get_budgeted_entry(self, is_streaming: bool) -> EntryPoint:
        """The function that budgets cover. Its results are the prediction, and any scores."""
        return EntryPoint("push" if is_streaming else "predict", self.prediction_type)

    def require_output(self, port: Port, can_reject: bool) -> None:
        require_equal(f"the last stage's output kind for {self.tag}", port.kind, self.output_kind)
        require_equal(f"the last stage's output width for {self.tag}", port.width, self.score_count)

    def compute_q15_probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        """What `NAME_calibrate` writes, if the task has probabilities."""
        return None

    def decode_predictions(self, result: InferenceResult) -> np.ndarray:
        """The predictions in the user's terms."""
        raise NotImplementedError

    def build_prediction_columns(
        self, result: InferenceResult
    ) -> dict[str, np.ndarray | TextColumn]:
        """The columns that `geotiny predict` prints."""
        raise NotImplementedError

    def evaluate(self, labels: np.ndarray, result: InferenceResult, protocol: str) -> Metrics:
        """Score a result against the user's labels."""
        raise NotImplementedError

    def format_evaluation_notes(self, metrics: Any) -> list[str]:
        return []

    def format_targets(self, label_columns: Sequence[str]) -> tuple[str, str]:
        """A title and a line of text that say what is predicted."""
        raise NotImplementedError

    def build_metrics_table(self, metrics: Any) -> list[Sequence[object]]:
        """Rows, the header first, that detail this task's metrics."""
        return []


def format_names(names: Sequence[object]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(str, names[:_MAX_LISTED_NAMES])) + suffix
