"""What training recorded about a model. Nothing here affects its predictions."""

from msgspec import Struct

from geotiny.model.tasks import AnyMetrics

DEFAULT_CORE = "cortex-m0"


class CandidateSummary(Struct, frozen=True):
    """An integer model that the search evaluated, with its headline scores on validation rows."""

    name: str
    flash_bytes: int
    scores: dict[str, float]
    chosen: bool = False

    @property
    def accuracy(self) -> float:
        return self.scores["accuracy"]

    @property
    def balanced_accuracy(self) -> float:
        return self.scores["balanced_accuracy"]


class HeadHistogram(Struct, frozen=True, tag="histogram"):
    """Histograms of two classes along a linear head. The OOP lies between the two middle bins."""

    negative: str
    positive: str
    negative_counts: tuple[int, ...]
    positive_counts: tuple[int, ...]


class ScatterPlot(Struct, frozen=True, tag="scatter"):
    """Points as (x, y, class), with x and y in 0..1000. A vector without a class has class -1."""

    rows: tuple[tuple[int, int, int], ...]
    vectors: tuple[tuple[int, int, int], ...]


class FeatureImportance(Struct, frozen=True):
    """The mean change of the model's output when a column is permuted."""

    column: str
    change: float


class Diagnostics(Struct, frozen=True):
    plot: HeadHistogram | ScatterPlot | None
    importances: tuple[FeatureImportance, ...]


class ColumnRange(Struct, frozen=True):
    """The values that a numeric column had in training, without a lone glitch."""

    column: int
    low: float
    high: float


class Summary(Struct, frozen=True):
    """The record of one training run.

    Attributes
    ----------
    core : the core that the reported sizes are for
    rows : the number of training rows
    assessment : the scores on held-out rows
    contenders : the search's candidates
    flash_budget, ram_budget : bytes that the model may take on any board that it is exported to
    version : of the geotiny that fitted the model
    command, data : the command line that fitted it, if any, and a line about each input path
    """

    method: str = ""
    core: str = DEFAULT_CORE
    rows: int = 0
    assessment: AnyMetrics | None = None
    contenders: tuple[CandidateSummary, ...] = ()
    diagnostics: Diagnostics | None = None
    notes: tuple[str, ...] = ()
    column_ranges: tuple[ColumnRange, ...] = ()
    flash_budget: int | None = None
    ram_budget: int | None = None
    version: str = ""
    command: str = ""
    data: tuple[str, ...] = ()
