"""What a task contributes to training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.stages.window import Window
from geotiny.model.summary import Diagnostics
from geotiny.model.tasks.base import Metrics
from geotiny.trainer.budget import Budget, ReservedStage
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.search.cross_validation import CrossValidator, FoldResult, Score, Trial
from geotiny.trainer.training_set import TrainingSet


class TaskTrainer(ABC):
    """The steps of `fit_model` that depend on the task, in the order in which it calls them.

    An instance holds the user's options for the task, and must be picklable.
    """

    accepts_any_candidate = True  # whether a front end may add its own to the search

    def get_front_end_budget(self, budget: Budget) -> Budget:
        """The budget to size a front end for, if the task's stages are larger than is usual."""
        return budget

    def prepare_table(self, data: TrainingSet) -> TrainingSet:
        """Adjust the table of rows or windows before it is split."""
        return data

    @abstractmethod
    def select_window_features(
        self, table: TrainingSet, window: Window, budget: Budget
    ) -> np.ndarray:
        """Ascending indices of the table's columns, which are the window's candidate features."""

    def get_reserved_stages(self, data: TrainingSet, budget: Budget) -> Sequence[ReservedStage]:
        """The stages that `finalise_model` adds within the budget."""
        return ()

    @abstractmethod
    def search(
        self, data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
    ) -> None:
        """Evaluate candidates: of every method or, given an estimator, compressions of that one.

        Raises `Budget.build_error` if none fits.
        """

    @abstractmethod
    def compute_score(self, results: Sequence[FoldResult]) -> Score: ...

    @abstractmethod
    def compute_metrics(self, results: Sequence[FoldResult], protocol: str = "") -> Metrics: ...

    @abstractmethod
    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        """Apply the trial's calibration to the model that was fitted to `data`, and append the
        output stages."""

    @abstractmethod
    def compute_diagnostics(self, model: IntegerModel, data: TrainingSet) -> Diagnostics: ...

    def format_notes(self, data: TrainingSet, metrics: Metrics | None) -> Sequence[str]:
        """Caveats about the model or its held-out score."""
        return ()
