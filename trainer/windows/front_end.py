"""The window stage as the front end of a fit."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from geotiny.model import Column, IntegerModel
from geotiny.model.stages.incremental_window import IncrementalWindow
from geotiny.model.stages.window import Window
from geotiny.trainer.budget import Budget
from geotiny.trainer.front_end import FeatureSelector, FittedFrontEnd, FrontEndTrainer
from geotiny.trainer.splitting.folds import Fold, split_validation_folds
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.feature_selection import find_spreads, reselect_features
from geotiny.trainer.windows.probe import run_probe
from geotiny.trainer.windows.sizing import ModelAllowance

_TYPICAL_OPTIONS = ("mean", "spread", "features>1", "axes>1")
_AMPLE_STACK_BYTES = 600
_MAX_INCREMENTAL_ERROR_RATIO = 0.85  # it takes several times the instructions in all
_MAX_RESELECTION_ROW_COUNT = 1_500


@dataclass(frozen=True)
class WindowFrontEnd(FittedFrontEnd):
    """The window stage that computes the selected `features` of a training table."""

    window: Window
    features: np.ndarray
    raw_columns: tuple[Column, ...]

    @property
    def spread_columns(self) -> tuple[int, ...]:
        return tuple(find_spreads(self.window).tolist())

    def extract_features(self, data: TrainingSet) -> TrainingSet:
        rows = data.select_columns(self.features)
        return replace(rows, spread_columns=self.spread_columns, has_signal_features=True)

    def attach(self, model: IntegerModel) -> IntegerModel:
        """A model of the features as a model of samples, without the features that it ignores."""
        used = model.feature_columns
        new_index = np.searchsorted(used, np.arange(self.window.width))
        row_stages = (stage.remap_columns(new_index) for stage in model.stages)
        stages = (self.window.select_features(used), *row_stages)
        return structs.replace(model, columns=self.raw_columns, stages=stages)


@dataclass(frozen=True)
class _ClassifierFrontEnd(WindowFrontEnd):
    """`features` were selected from `candidates`, which are the columns from `first_column`."""

    candidates: Window
    first_column: int
    budget: Budget

    def build_training_set(self, data: TrainingSet) -> TrainingSet:
        return replace(self.extract_features(data), has_selected_columns=True)

    def split_unbiased_folds(self, data: TrainingSet, min_row_count: int) -> list[Fold] | None:
        """Any model fits the few rows that chose its features, so each fold chooses its own."""
        if len(data) > _MAX_RESELECTION_ROW_COUNT:
            return None
        data = data.select_columns(self.first_column + np.arange(self.candidates.width))
        template, folds = (self.features - self.first_column).tolist(), []
        for fold in split_validation_folds(data, min_row_count):
            features = reselect_features(fold.training, self.candidates, self.budget, template)
            folds.append(
                Fold(*(rows.select_columns(features) for rows in (fold.training, fold.test)))
            )
        return folds


@dataclass(frozen=True)
class WindowTrainer(FrontEndTrainer):
    """The table's columns are the candidate features of `window`, then those of `incremental`."""

    window: Window
    raw_columns: tuple[Column, ...]
    incremental: IncrementalWindow | None = None

    row_noun = "windows"

    def count_typical_terms(self) -> Counter[str]:
        return Counter(["window", *(f"window.{option}" for option in _TYPICAL_OPTIONS)])

    def fit(self, data: TrainingSet, task: FeatureSelector, budget: Budget) -> WindowFrontEnd:
        """A buffered window, unless it is short of the budget and an incremental one is better."""

        def select_features(window: Window, first_column: int) -> WindowFrontEnd:
            columns = first_column + np.arange(window.width)
            features = task.select_window_features(data.select_columns(columns), window, budget)
            selection = (window.select_features(features), columns[features], self.raw_columns)
            if data.classes and data.is_supervised:
                return _ClassifierFrontEnd(*selection, window, first_column, budget)
            return WindowFrontEnd(*selection)

        buffered = select_features(self.window, 0)
        if not self.incremental or not _is_buffer_constrained(self.window, budget):
            return buffered
        incremental = select_features(self.incremental, self.window.width)
        return incremental if _is_better(incremental, buffered, data, budget) else buffered


def _is_buffer_constrained(window: Window, budget: Budget) -> bool:
    """By its RAM, or by its last push, which does nearly all of its work."""
    min_ram = window.get_memory().state + _AMPLE_STACK_BYTES
    return budget.instructions is not None or (budget.ram is not None and min_ram > budget.ram)


def _is_better(
    incremental: WindowFrontEnd, buffered: WindowFrontEnd, data: TrainingSet, budget: Budget
) -> bool:
    """Without labels, a window is better if it reads more axes."""
    pair, unlimited_flash = (incremental, buffered), replace(budget, flash=None)
    fits = [ModelAllowance().is_within_budget(item.window, unlimited_flash) for item in pair]
    if not any(fits):
        return incremental.window.get_memory().state < buffered.window.get_memory().state
    if not all(fits):
        return fits[0]
    errors = [_measure_error(item.extract_features(data)) for item in pair]
    if errors[0] is None or errors[1] is None:
        return len(incremental.window.axes) > len(buffered.window.axes)
    return errors[0] < _MAX_INCREMENTAL_ERROR_RATIO * errors[1]


def _measure_error(data: TrainingSet) -> float | None:
    """A classifier's features were selected for a linear model, which a forest judges poorly."""
    if not data.is_supervised:
        return None
    probe = run_probe(data, is_linear=data.class_indices is not None)
    return probe.error if probe else None
