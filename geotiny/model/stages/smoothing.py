"""Hysteresis between the predictions of a stream."""

from collections import Counter

import numpy as np
from msgspec.structs import asdict

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require, require_equal, require_range
from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.model.stages.base import Memory, Port, Stage
from geotiny.model.stream import mark_run_starts
from geotiny.model.tables import Table
from geotiny.runtime._host import lib

MAX_EVIDENCE = 2**29


class Smoothing(Stage, frozen=True, tag="smoothing"):
    """Holds a prediction until the evidence for another exceeds `threshold`. Scores are unchanged.

    Each window adds a class's lead over the best other class, clamped to +-`max_lead`, less
    `margin`. Evidence is never negative. A rejection passes, and leaves the state unchanged.

    Attributes
    ----------
    is_binary, origin : whether each score decides one bit, by its lead over `origin`
        Its evidence is then for the opposite of the held bit.
    """

    score_count: int
    is_binary: bool
    origin: int
    max_lead: int
    margin: int
    threshold: int

    def __post_init__(self) -> None:
        max_count = limits.MAX_LABEL_COUNT if self.is_binary else limits.MAX_CLASS_COUNT
        require_range("Smoothing.score_count", self.score_count, 1, max_count)
        require_range("Smoothing.origin", self.origin, -SCORE_LIMIT, SCORE_LIMIT)
        for name in "max_lead", "margin", "threshold":
            require_range(f"Smoothing.{name}", getattr(self, name), 0, MAX_EVIDENCE)

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code, whatever precedes it

    def infer_output(self, port: Port) -> Port:
        kinds = ("labels", "anomaly") if self.is_binary else ("classes",)
        require(
            port.kind in kinds, f"the input kind of smoothing must be in {kinds}; got {port.kind}"
        )
        score_count = 1 if port.kind == "anomaly" else port.width
        require_equal("Smoothing.score_count", self.score_count, score_count)
        return port

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return Counter([self.tag, *[f"{self.tag}.binary"] * self.is_binary])

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=10 * (self.score_count + 2))

    def get_memory(self) -> Memory:
        return Memory(stack=4 * (self.score_count + 1), state=4 * (self.score_count + 2))

    def format_architecture(self, port: Port) -> str:
        return "smoothed"

    def smooth_predictions(
        self, predictions: np.ndarray, scores: np.ndarray, recordings: np.ndarray | None
    ) -> np.ndarray:
        """The rows are in time order, and the state is reset wherever `recordings` changes."""
        predictions = predictions.astype(np.int32)
        lib.host_smooth_predictions(
            binding.build_struct(**asdict(self)),
            len(predictions),
            binding.get_pointer(mark_run_starts(len(predictions), recordings), np.uint8),
            binding.get_pointer(scores[:, : self.score_count]),
            binding.get_output_pointer(np.zeros(self.score_count + 2, np.int32)),
            binding.get_output_pointer(predictions),
        )
        return predictions
