"""The training side of a front end, and the table that it is fitted to."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from geotiny.model import Column, IntegerModel
from geotiny.model.stages.window import Window
from geotiny.trainer.budget import Budget
from geotiny.trainer.splitting.folds import Fold
from geotiny.trainer.training_set import TrainingSet


class FeatureSelector(Protocol):
    """The part of a task that a front end may call."""

    def select_window_features(
        self, table: TrainingSet, window: Window, budget: Budget
    ) -> np.ndarray: ...


class FittedFrontEnd(ABC):
    """A front end whose size and features are settled. The budget reserves its bytes."""

    @property
    def spread_columns(self) -> tuple[int, ...]:
        """The `TrainingSet.spread_columns` of its features."""
        return ()

    @abstractmethod
    def extract_features(self, data: TrainingSet) -> TrainingSet:
        """The features that the device computes for each of these rows of the table."""

    def build_training_set(self, data: TrainingSet) -> TrainingSet:
        """The features to fit to. Override it to add rows with `TrainingSet.append_augmented`."""
        return self.extract_features(data)

    def split_unbiased_folds(self, data: TrainingSet, min_row_count: int) -> list[Fold] | None:
        """Validation folds of the table, if folds of `build_training_set` would flatter models."""
        return None

    @abstractmethod
    def attach(self, model: IntegerModel) -> IntegerModel:
        """A model of the features as a model of the user's input."""

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        return self.attach(model)


class FrontEndTrainer(ABC):
    """The front ends that can read a table. An instance must be picklable.

    Attributes
    ----------
    row_noun : what the table's rows are, in the plural
    """

    row_noun: str

    @abstractmethod
    def count_typical_terms(self) -> Counter[str]:
        """The cost terms of a typical small stage, to judge whether a budget suits a core."""

    @abstractmethod
    def fit(self, data: TrainingSet, task: FeatureSelector, budget: Budget) -> FittedFrontEnd:
        """Choose a front end for the budget. `data` holds the table's training rows only."""

    def list_candidates(self, data: TrainingSet) -> Sequence[Any]:
        """`Candidate`s that suit the features in `data`, to evaluate beside the task's own."""
        return ()


@dataclass(frozen=True)
class TrainingTable:
    """The rows that are split into folds: the user's own, or windows, clips or images.

    With a front end, `data.X` is whatever that reads, such as candidate features or pixels.

    Attributes
    ----------
    raw_columns, source_row_count : of the user's data
    split_protocol : how held-out rows differ from training rows, in words
    notes : what was inferred, as sentences for the user
    is_auto_selected : whether single rows may replace the table if no model of it fits the budget
    samples : the raw rows, to tune smoothing on. Each window's `row_ids` is its last one.
    """

    data: TrainingSet
    raw_columns: tuple[Column, ...]
    source_row_count: int
    front_end: FrontEndTrainer | None = None
    split_protocol: str = ""
    notes: tuple[str, ...] = ()
    is_auto_selected: bool = False
    samples: TrainingSet | None = None

    @property
    def row_noun(self) -> str:
        return self.front_end.row_noun if self.front_end else "rows"

    def format_protocol(self, test_count: int) -> str:
        return f"{test_count:,} held-out {self.row_noun}{self.split_protocol}"

    def format_missing_score_note(self) -> str:
        return f"There are too few independent {self.row_noun} for an honest score. Record more."
