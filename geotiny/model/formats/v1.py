"""Format version 1, and its upgrade to the current model.

The structs are frozen: their field names, order and defaults determine the fingerprints of models
that are already flashed. The current stages check the ranges.
"""

import zlib
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from geotiny.model import summary as current
from geotiny.model.axes import Axes
from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.formats.encoding import decode_json, encode_json
from geotiny.model.integer import IntegerModel
from geotiny.model.schema import Column
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.rejection import Rejection
from geotiny.model.stages.window import Trigger, Window
from geotiny.model.tasks.classification import Classification, ClassificationMetrics, Multilabel
from geotiny.model.vectors import Vectors

_Bits = Literal[4, 8, 16]
_Label = bool | int | float | str
_Points = tuple[tuple[int, int, int], ...]


class _Strict(Struct, forbid_unknown_fields=True):
    pass


class _Column(Struct):
    name: str
    categories: tuple[str, ...] = ()


class _Inputs(_Strict):
    top: int
    column: np.ndarray
    exponent: np.ndarray
    offset: np.ndarray
    gain: np.ndarray
    knee: np.ndarray
    fill: np.ndarray
    indicator_column: np.ndarray
    indicator_value: np.ndarray
    indicator_level: np.ndarray


class _Rate(_Strict):
    factor: int
    shift: int


class _Decision(_Strict):
    kind: Literal["threshold", "argmax", "pairs", "labels"]
    rate: _Rate
    positive: np.ndarray
    negative: np.ndarray
    low: int = 0
    high: int = 0

    def upgrade(self, class_count: int) -> Decision:
        return Decision(self.kind, class_count, self.positive, self.negative, self.low, self.high)


class _Dense(_Strict, tag="dense"):
    bits: _Bits
    weights: np.ndarray
    gain: np.ndarray
    shift: int
    bias: np.ndarray

    def upgrade(self, decision: Decision) -> list[Stage]:
        return [Dense(*astuple(self)), decision]


class _Projection(_Strict):
    rows: _Dense
    top: int
    winners: int = 0


class _Vectors(_Strict):
    bits: _Bits
    points: np.ndarray
    metric: Literal["gaussian", "laplacian"] = "gaussian"


class _Kernel(_Strict, tag="kernel"):
    vectors: _Vectors
    rate: _Rate
    coefficients: np.ndarray
    shift: int
    bias: np.ndarray

    def upgrade(self, decision: Decision) -> list[Stage]:
        vectors, scale = Vectors(*astuple(self.vectors)), ExponentialScale(*astuple(self.rate))
        return [Kernel(vectors, scale, self.coefficients, self.shift, self.bias), decision]


class _Prototypes(_Strict, tag="prototypes"):
    vectors: _Vectors
    counts: np.ndarray

    def upgrade(self, decision: Decision) -> list[Stage]:
        return [Prototypes(Vectors(*astuple(self.vectors)), self.counts)]


class _Rejection(_Strict):
    vectors: _Vectors


class _Axes(_Strict):
    column: np.ndarray
    exponent: np.ndarray
    offset: np.ndarray


class _Trigger(_Strict):
    axes: _Axes
    level: int


class _Window(_Strict):
    length: int
    stride: int
    axes: _Axes
    kind: np.ndarray
    axis: np.ndarray
    at: np.ndarray
    span: np.ndarray
    trigger: _Trigger | None = None
    slack: int = 0

    def upgrade(self) -> Window:
        old = self.trigger
        trigger = Trigger(Axes(*astuple(old.axes)), old.level) if old else None
        features = (self.kind, self.axis, self.at, self.span)
        axes = Axes(*astuple(self.axes))
        return Window(self.length, self.stride, axes, *features, trigger, self.slack)


class _Assessment(Struct):
    protocol: str
    rows: int
    accuracy: float
    balanced_accuracy: float
    confusion: tuple[tuple[int, ...], ...]


class _Contender(Struct):
    name: str
    flash_bytes: int
    accuracy: float
    balanced_accuracy: float
    chosen: bool = False

    def upgrade(self) -> current.CandidateSummary:
        scores = {"accuracy": self.accuracy, "balanced_accuracy": self.balanced_accuracy}
        return current.CandidateSummary(self.name, self.flash_bytes, scores, self.chosen)


class _Separation(Struct, tag="separation"):
    negative: str
    positive: str
    negative_counts: tuple[int, ...]
    positive_counts: tuple[int, ...]

    def upgrade(self) -> current.HeadHistogram:
        return current.HeadHistogram(*astuple(self))


class _Map(Struct, tag="map"):
    rows: _Points
    vectors: _Points

    def upgrade(self) -> current.ScatterPlot:
        return current.ScatterPlot(*astuple(self))


class _Influence(Struct):
    column: str
    change: float


class _Portrait(Struct):
    view: _Separation | _Map
    influences: tuple[_Influence, ...]

    def upgrade(self) -> current.Diagnostics:
        importances = (current.FeatureImportance(*astuple(entry)) for entry in self.influences)
        return current.Diagnostics(self.view.upgrade(), tuple(importances))


class _Summary(Struct, frozen=True):
    method: str = ""
    core: str = "cortex-m0"
    rows: int = 0
    assessment: _Assessment | None = None
    contenders: tuple[_Contender, ...] = ()
    portrait: _Portrait | None = None
    notes: tuple[str, ...] = ()

    def upgrade(self, classes: tuple[_Label, ...]) -> current.Summary:
        metrics = None
        if self.assessment:
            metrics = ClassificationMetrics(
                **msgspec.structs.asdict(self.assessment), classes=classes
            )
        return current.Summary(
            method=self.method,
            core=self.core,
            rows=self.rows,
            assessment=metrics,
            contenders=tuple(contender.upgrade() for contender in self.contenders),
            diagnostics=self.portrait.upgrade() if self.portrait else None,
            notes=self.notes,
        )


class _Model(_Strict):
    columns: tuple[_Column, ...]
    classes: tuple[_Label, ...]
    inputs: _Inputs
    projection: _Projection | None
    scores: _Dense | _Kernel | _Prototypes
    decision: _Decision
    rejection: _Rejection | None = None
    window: _Window | None = None
    label_columns: tuple[str, ...] = ()
    summary: _Summary = _Summary()


def read_model(document: msgspec.Raw) -> tuple[IntegerModel, int]:
    """The upgraded model, and the fingerprint that version 1 gave it."""
    old = decode_json(document, _Model)
    stages: list[Stage] = [old.window.upgrade()] if old.window else []
    stages.append(InputQuantiser(*astuple(old.inputs)))
    if old.rejection:
        stages.append(Rejection(Vectors(*astuple(old.rejection.vectors))))
    if projection := old.projection:
        layer = Dense(*astuple(projection.rows))
        stages.append(Projection(layer, projection.top, projection.winners))
    stages += old.scores.upgrade(old.decision.upgrade(len(old.classes)))
    task_type = Multilabel if old.decision.kind == "labels" else Classification
    model = IntegerModel(
        columns=tuple(Column(*astuple(column)) for column in old.columns),
        task=task_type(old.classes, ExponentialScale(*astuple(old.decision.rate))),
        stages=tuple(stages),
        label_columns=old.label_columns,
        summary=old.summary.upgrade(old.classes),
    )
    return model, zlib.crc32(encode_json(replace(old, summary=_Summary())))
