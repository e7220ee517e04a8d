"""Scoring and ranking candidates, as integer models, on validation folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.model.result import InferenceResult
from geotiny.model.tasks.base import Metrics
from geotiny.trainer.budget import Budget
from geotiny.trainer.front_end import FittedFrontEnd
from geotiny.trainer.search.candidates import Candidate
from geotiny.trainer.search.parallel import run_jobs
from geotiny.trainer.splitting.folds import Fold
from geotiny.trainer.training_set import TrainingSet

Progress = Callable[[str], None]

# The standard errors of validation score that a model must gain to be twice as slow, or as large.
_INSTRUCTION_DOUBLING_PENALTY = 0.2
_FLASH_DOUBLING_PENALTY = 0.08
_STANDARD_ERROR_RANGE = (2e-4, 4e-3)  # the ceiling keeps speed from costing accuracy on few rows


def ignore_progress(_: str) -> None:
    pass


@dataclass(frozen=True)
class FoldResult:
    """A model's output on rows that it was not fitted to. `front_end` computed their features."""

    model: IntegerModel
    test: TrainingSet
    result: InferenceResult
    front_end: FittedFrontEnd | None = None

    @classmethod
    def from_model(
        cls, model: IntegerModel, rows: TrainingSet, front_end: FittedFrontEnd | None = None
    ) -> "FoldResult":
        test = front_end.extract_features(rows) if front_end else rows
        return cls(model, test, run_inference(model, test.X), front_end)


@dataclass(frozen=True)
class Score:
    """How the search ranks a candidate.

    Attributes
    ----------
    value : higher is better, on a scale where 0.01 is comparable to a point of accuracy
    calibration : whatever the task learned from the validation outputs, for the final model
    """

    value: float
    standard_error: float
    calibration: Any = None


class Scorer(Protocol):
    def compute_score(self, results: Sequence[FoldResult]) -> Score: ...

    def compute_metrics(self, results: Sequence[FoldResult], protocol: str = "") -> Metrics: ...


@dataclass(frozen=True)
class Trial:
    """The validation of one candidate. Its costs are the largest over the folds."""

    candidate: Candidate
    architecture: str
    flash: int
    instructions: int
    metrics: Metrics
    score: Score


@dataclass
class CrossValidator:
    """Validation folds, and the trials made on them so far."""

    scorer: Scorer
    folds: list[Fold]
    budget: Budget
    n_jobs: int | None = 1
    progress: Progress = ignore_progress
    trials: list[Trial] = field(default_factory=list)
    _baselines: Sequence[Candidate] = ()
    _standard_error_margin: float = 0.0

    def set_baselines(self, baselines: Sequence[Candidate], standard_error_margin: float) -> None:
        """Subtract `standard_error_margin` standard errors from the score of every candidate that
        is not in `baselines`, to limit selection bias."""
        self._baselines, self._standard_error_margin = baselines, standard_error_margin

    def evaluate_candidates(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """The new trials: one for each candidate that fits the budget on every fold."""
        jobs = [
            candidate.build_job(fold.training, self.budget)
            for candidate in candidates
            for fold in self.folds
        ]
        fitted_models = iter(run_jobs(jobs, self.n_jobs))
        earlier_count = len(self.trials)
        for candidate in candidates:
            models = [model for _ in self.folds if (model := next(fitted_models))]
            if len(models) == len(self.folds):
                self.trials.append(self._build_trial(candidate, models))
        if self.trials:
            best = self.rank_trials()[0]
            self.progress(
                f"Tried {len(self.trials)} models; the best takes {best.flash:,} bytes, with "
                f"{best.metrics.format_main_score()}"
            )
        return self.trials[earlier_count:]

    def rank_trials(self) -> list[Trial]:
        return sorted(self.trials, key=self.compute_penalised_score, reverse=True)

    def compute_penalised_score(self, trial: Trial) -> float:
        is_baseline = trial.candidate in self._baselines
        margin = 0 if is_baseline else self._standard_error_margin * trial.score.standard_error
        best = max(self.trials, key=lambda other: other.score.value)
        doubling_costs = np.log2([trial.instructions, trial.flash])
        penalty = doubling_costs @ [_INSTRUCTION_DOUBLING_PENALTY, _FLASH_DOUBLING_PENALTY]
        unit = np.clip(best.score.standard_error, *_STANDARD_ERROR_RANGE)
        return float(trial.score.value - margin - unit * penalty)

    @property
    def has_unbeatable_trial(self) -> bool:
        """Whether the best score is within two standard errors of 1."""
        if not self.trials:
            return False
        score = self.rank_trials()[0].score
        return bool(1 - score.value < 2 * np.clip(score.standard_error, *_STANDARD_ERROR_RANGE))

    def is_within_reach(self, trial: Trial, margin: float = 0) -> bool:
        """Whether it trails the best by at most `margin` plus the best's standard error."""
        best = self.rank_trials()[0]
        shortfall = self.compute_penalised_score(best) - self.compute_penalised_score(trial)
        return shortfall <= margin + best.score.standard_error

    def _build_trial(self, candidate: Candidate, models: list[IntegerModel]) -> Trial:
        results = list(map(FoldResult.from_model, models, (fold.test for fold in self.folds)))
        return Trial(
            candidate,
            models[0].format_architecture(),
            max(self.budget.measure(model, self.budget.cores[0]).flash for model in models),
            max(self.budget.count_instructions(model, is_in_range=True) for model in models),
            self.scorer.compute_metrics(results),
            self.scorer.compute_score(results),
        )
