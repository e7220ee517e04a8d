"""The ranked trials of a search."""

from dataclasses import dataclass

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.summary import CandidateSummary
from geotiny.trainer.budget import Budget, BudgetError
from geotiny.trainer.search.cross_validation import Trial
from geotiny.trainer.search.parallel import run_jobs
from geotiny.trainer.training_set import TrainingSet


@dataclass(frozen=True)
class SearchResult:
    """`trials` are ranked, the best first."""

    trials: list[Trial]
    budget: Budget

    def fit_best(
        self, training_sets: list[TrainingSet], n_jobs: int | None
    ) -> tuple[Trial, list[IntegerModel]]:
        """The best trial that stays within the budget on every set, and its model for each."""
        for trial in self.trials:
            build_job = trial.candidate.build_job
            jobs = [build_job(data, self.budget, is_final=True) for data in training_sets]
            models = [model for model in run_jobs(jobs, n_jobs) if model]
            if len(models) == len(training_sets):
                return trial, models
        raise BudgetError("No model fits this budget. Allow a few more bytes.")

    def summarise_candidates(self, chosen: Trial) -> tuple[CandidateSummary, ...]:
        """Each method's best trial, and the Pareto front of score against flash."""
        best_by_method = {trial.candidate.method: trial for trial in reversed(self.trials)}
        always_kept = (chosen, *best_by_method.values())
        kept, best_score = [], -np.inf
        for trial in sorted(self.trials, key=lambda trial: (trial.flash, -trial.score.value)):
            if trial.score.value > best_score or any(trial is other for other in always_kept):
                kept.append(trial)
            best_score = max(best_score, trial.score.value)
        return tuple(
            CandidateSummary(
                f"{trial.candidate.method}: {trial.architecture}",
                trial.flash,
                trial.metrics.get_headline(),
                trial is chosen,
            )
            for trial in kept
        )
