"""The whole fit, in one direction: fit the front end, reserve the fixed stages' bytes, search,
append the output stages, score on held-out rows, and write the summary."""

from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel, Summary
from geotiny.model.tasks.base import Metrics
from geotiny.trainer.budget import Budget, ReservedStage
from geotiny.trainer.columns.profile import ColumnProfile
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.front_end import FittedFrontEnd, TrainingTable
from geotiny.trainer.search.candidates import QuantisedCandidate, make_constant_factory
from geotiny.trainer.search.cross_validation import (
    CrossValidator,
    FoldResult,
    Progress,
    Trial,
    ignore_progress,
)
from geotiny.trainer.search.methods import get_method_name
from geotiny.trainer.search.parallel import limit_to_one_thread, run_jobs
from geotiny.trainer.search.result import SearchResult
from geotiny.trainer.smoothing import NO_STREAM_ERROR, SmoothingConfig, replay_stream
from geotiny.trainer.splitting.folds import Fold, split_folds, split_validation_folds
from geotiny.trainer.tasks.base import TaskTrainer
from geotiny.trainer.training_set import TrainingSet

_TEST_ROW_COUNT = 400  # held-out rows that make a score informative
_VALIDATION_ROW_COUNT = 2_000
_MAX_SEARCH_ROW_COUNT = 100_000
_MIN_PARALLEL_ROW_COUNT = 200  # below this, starting processes takes longer than it saves


@dataclass(frozen=True)
class FitOptions:
    """`estimator` is the method to fit, or None for all. `assess` asks for a held-out score."""

    task: TaskTrainer
    budget: Budget
    estimator: HeadsEstimator | None = None
    assess: bool = False
    n_jobs: int | None = None
    progress: Progress = ignore_progress
    profile: ColumnProfile = field(default_factory=ColumnProfile)
    smooth: bool = False


@dataclass(frozen=True)
class _FixedStages:
    """What is settled before the search: the front end, and the budget with every reservation."""

    front_end: FittedFrontEnd | None
    budget: Budget

    def extract_features(self, data: TrainingSet) -> TrainingSet:
        return self.front_end.extract_features(data) if self.front_end else data

    def build_training_set(self, data: TrainingSet) -> TrainingSet:
        return self.front_end.build_training_set(data) if self.front_end else data

    def split_validation_folds(self, table: TrainingTable, data: TrainingSet) -> list[Fold]:
        """`data` is the training set that was built from `table`."""
        front_end, count = self.front_end, _VALIDATION_ROW_COUNT
        folds = front_end.split_unbiased_folds(table.data, count) if front_end else None
        return folds or split_validation_folds(data, count)


@dataclass(frozen=True)
class _Fit:
    """A final model of the selected features, and the search that chose it."""

    model: IntegerModel
    fixed: _FixedStages
    search: SearchResult
    trial: Trial
    smoothing: SmoothingConfig | None = None

    def test(self, fold: Fold) -> FoldResult:
        result = FoldResult.from_model(self.model, fold.test, self.fixed.front_end)
        return self.smoothing.smooth_fold(result) if self.smoothing else result


def fit_model(table: TrainingTable, options: FitOptions) -> IntegerModel:
    task = options.task
    if options.smooth and not table.front_end:
        raise GeotinyError(NO_STREAM_ERROR)
    table = replace(table, data=task.prepare_table(table.data))
    with limit_to_one_thread():
        fit, metrics = _fit_and_assess(table, options)
        diagnostics = task.compute_diagnostics(fit.model, fit.fixed.extract_features(table.data))
    notes = [*options.profile.notes, *table.notes, *task.format_notes(table.data, metrics)]
    notes += options.budget.notes
    if options.assess and not metrics:
        notes.append(table.format_missing_score_note())
    summary = Summary(
        method=fit.trial.candidate.method,
        core=options.budget.cores[0],
        rows=table.source_row_count,
        flash_budget=options.budget.flash if options.budget.is_portable else None,
        ram_budget=options.budget.ram if options.budget.is_portable else None,
        assessment=metrics,
        contenders=fit.search.summarise_candidates(fit.trial),
        diagnostics=diagnostics,
        notes=tuple(notes),
        column_ranges=options.profile.ranges,
        version=version("geotiny"),
    )
    model = fit.fixed.front_end.attach(fit.model) if fit.fixed.front_end else fit.model
    model = fit.smoothing.attach(model) if fit.smoothing else model
    return structs.replace(options.profile.attach(model), summary=summary)


def _fit_and_assess(table: TrainingTable, options: FitOptions) -> tuple[_Fit, Metrics | None]:
    """Test rows take no part in any choice that they score."""
    data = table.data
    fit = _fit_uncompressed(table, options)
    folds = split_folds(data, _TEST_ROW_COUNT, data.seed + 1)
    if fit and not fit.fixed.budget.reserved:
        # Nothing was chosen or added, so the validation score is unbiased.
        protocol = table.format_protocol(fit.trial.metrics.rows)
        return fit, structs.replace(fit.trial.metrics, protocol=protocol) if folds else None

    is_one_fold_enough = len(folds) == 1 and len(folds[0].test) >= _TEST_ROW_COUNT
    tested_folds = folds * options.assess
    fold_tables = [replace(table, data=fold.training) for fold in tested_folds]
    if fit:
        fold_fits = _fit_each(fold_tables, options, may_skip_search=True)
    elif is_one_fold_enough:
        training_sets = [data, *(fold.training for fold in tested_folds)]
        search_table = replace(table, data=folds[0].training)
        fit, *fold_fits = _search_and_fit(search_table, training_sets, options)
    else:
        fit, *fold_fits = _fit_each([table, *fold_tables], options, may_skip_search=False)
    results = list(map(_Fit.test, fold_fits, tested_folds))
    protocol = table.format_protocol(sum(len(fold.test) for fold in tested_folds))
    return fit, options.task.compute_metrics(results, protocol) if results else None


def _fit_each(
    tables: list[TrainingTable], options: FitOptions, *, may_skip_search: bool
) -> list[_Fit]:
    """An independent fit of each table."""
    is_small = all(len(table.data) < _MIN_PARALLEL_ROW_COUNT for table in tables)
    options = replace(options, n_jobs=1) if is_small else options
    if len(tables) == 1:
        return [_fit_table(tables[0], options, may_skip_search)]
    options.progress("Repeating the fit on each fold, to score it on held-out rows")
    job_options = replace(options, n_jobs=1, progress=ignore_progress)
    jobs = [partial(_fit_table, table, job_options, may_skip_search) for table in tables]
    return run_jobs(jobs, options.n_jobs)


def _fit_table(table: TrainingTable, options: FitOptions, may_skip_search: bool) -> _Fit:
    fit = _fit_uncompressed(table, options) if may_skip_search else None
    return fit or _search_and_fit(table, [table.data], options)[0]


def _fit_fixed_stages(table: TrainingTable, options: FitOptions) -> _FixedStages:
    task, budget = options.task, options.budget
    column_stages = [options.profile] if options.profile.has_stages else []
    if not table.front_end:
        task_stages = task.get_reserved_stages(table.data, budget)
        return _FixedStages(None, budget.reserve(*task_stages, *column_stages))
    options.progress(f"Choosing the features of the {table.row_noun}")
    front_end = table.front_end.fit(table.data, task, task.get_front_end_budget(budget))
    data = replace(table.data, spread_columns=front_end.spread_columns)
    task_stages = task.get_reserved_stages(data, budget)
    later_stages: list[ReservedStage] = [*[SmoothingConfig()] * options.smooth, *column_stages]
    return _FixedStages(front_end, budget.reserve(*task_stages, front_end, *later_stages))


def _tune_smoothing(
    trial: Trial, table: TrainingTable, data: TrainingSet, fixed: _FixedStages, options: FitOptions
) -> SmoothingConfig | None:
    """Every training row is validated on, since changes of label are few."""
    if not options.smooth:
        return None
    options.progress("Tuning the smoothing")
    folds = split_validation_folds(data, len(data))
    jobs = [trial.candidate.build_job(fold.training, fixed.budget) for fold in folds]
    results = [
        FoldResult.from_model(
            options.task.finalise_model(model, trial, fold.training, fixed.budget), fold.test
        )
        for model, fold in zip(run_jobs(jobs, options.n_jobs), folds, strict=True)
        if model
    ]
    if table.samples is not None and fixed.front_end:
        results = [replay_stream(fold, fixed.front_end, table.samples) for fold in results]
    return SmoothingConfig.from_results(results)


def _fit_uncompressed(table: TrainingTable, options: FitOptions) -> _Fit | None:
    """The named method's own model, if it is within the budget."""
    if options.estimator is None:
        return None
    fixed = _fit_fixed_stages(table, options)
    data, method = fixed.build_training_set(table.data), get_method_name(options.estimator)
    candidate = QuantisedCandidate(method, make_constant_factory(options.estimator))
    options.progress(f"Fitting {method}")
    model = candidate.build_job(data, fixed.budget)()
    if model is None:
        return None
    options.progress(f"Validating {method}")
    folds = fixed.split_validation_folds(table, data)
    trials = CrossValidator(options.task, folds, fixed.budget).evaluate_candidates([candidate])
    if not trials:
        return None
    model = options.task.finalise_model(model, trials[0], data, fixed.budget)
    smoothing = _tune_smoothing(trials[0], table, data, fixed, options)
    return _Fit(model, fixed, SearchResult(trials, fixed.budget), trials[0], smoothing)


def _search_and_fit(
    table: TrainingTable, training_sets: list[TrainingSet], options: FitOptions
) -> list[_Fit]:
    """Search on the table, then fit the best candidate to each of `training_sets`."""
    task, fixed = options.task, _fit_fixed_stages(table, options)
    data = all_rows = fixed.build_training_set(table.data)
    if len(data) > _MAX_SEARCH_ROW_COUNT:
        data = data.select_rows(np.sort(data.draw_shuffled_indices(_MAX_SEARCH_ROW_COUNT)))
    folds = fixed.split_validation_folds(table, data)
    validator = CrossValidator(task, folds, fixed.budget, options.n_jobs, options.progress)
    task.search(data, validator, options.estimator)
    if (
        table.front_end
        and options.estimator is None
        and task.accepts_any_candidate
        and not validator.has_unbeatable_trial
    ):
        validator.evaluate_candidates(table.front_end.list_candidates(data))
    search = SearchResult(validator.rank_trials(), fixed.budget)

    options.progress("Fitting the chosen model")
    # Candidates cache work by the identity of their training set.
    training_sets = [
        all_rows if rows is table.data else fixed.build_training_set(rows) for rows in training_sets
    ]
    trial, models = search.fit_best(training_sets, options.n_jobs if training_sets[1:] else 1)
    smoothing = _tune_smoothing(trial, table, data, fixed, options)
    return [
        _Fit(task.finalise_model(model, trial, rows, fixed.budget), fixed, search, trial, smoothing)
        for model, rows in zip(models, training_sets, strict=True)
    ]
