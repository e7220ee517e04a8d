"""Which classifiers the search evaluates, and in what order."""

from dataclasses import replace

import numpy as np

from geotiny.model.footprint import Footprint
from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.sizing import build_placeholder_model, get_min_vector_count
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.estimators.heads import KernelHeads, LinearHeads
from geotiny.trainer.search.candidates import make_constant_factory
from geotiny.trainer.search.cross_validation import CrossValidator
from geotiny.trainer.search.methods import get_method_name
from geotiny.trainer.tasks.classification import local_search
from geotiny.trainer.tasks.classification.candidates import (
    DistillationCache,
    DistilledCandidate,
    TeacherCandidate,
)
from geotiny.trainer.tasks.classification.default_candidates import (
    LeastSquaresScreening,
    build_linear_candidates,
    build_ridge_candidate,
)
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.search import TreeSearch

# Up to this size, kernel models on every row are cheap, and more accurate than learned vectors.
_MAX_SMALL_ROW_COUNT = 1_500
# With more classes, a least-squares head for each masks the classes that lie between others.
_MAX_LEAST_SQUARES_CLASS_COUNT = 20
_MIN_CONCLUSIVE_ROW_COUNT = 250  # on fewer, a perfect validation score may be luck
_KERNEL_CODE_BYTES = 700  # approximate


def search_methods(data: TrainingSet, validator: CrossValidator) -> None:
    cache, flash = DistillationCache("learned"), validator.budget.flash or 2**30
    # An image's features are too many to store as a kernel's vectors.
    is_small = len(data) <= _MAX_SMALL_ROW_COUNT and not data.holds_activations
    suits_least_squares = is_small and len(data.classes) <= _MAX_LEAST_SQUARES_CLASS_COUNT
    has_ridge = data.has_signal_features or (suits_least_squares and data.has_selected_columns)
    ridge_trials = validator.evaluate_candidates([build_ridge_candidate()] * has_ridge)
    if validator.has_unbeatable_trial:
        return
    validator.evaluate_candidates(build_linear_candidates(data, flash))
    trees = TreeSearch(data, validator)
    trees.probe()
    if validator.has_unbeatable_trial and len(data) >= _MIN_CONCLUSIVE_ROW_COUNT:
        trees.refine()
        return
    if is_small or (data.X.size <= flash and len(data) <= 4 * _MAX_SMALL_ROW_COUNT):
        validator.progress("Screening kernels")
        screening = LeastSquaresScreening(data)
        kernel, linear = screening.kernel_candidate, screening.linear_candidate
        if suits_least_squares:
            best = linear if screening.is_linear_best else kernel
            ridge = [trial.candidate for trial in ridge_trials if data.has_selected_columns]
            validator.set_baselines(ridge or [best, linear], standard_error_margin=0.7)
            cache = DistillationCache("learned from lssvm", best.make_estimator)
        validator.evaluate_candidates([kernel, linear])
        if validator.trials and validator.rank_trials()[0].candidate is kernel:
            validator.evaluate_candidates(screening.build_kernel_candidates())
    # On small data, learned vectors help only when the budget holds few of the rows.
    storable_row_count = (flash - _KERNEL_CODE_BYTES) / (data.X.shape[1] + 2 * len(data.classes))
    if not suits_least_squares or not validator.trials or storable_row_count < len(data) / 5:
        _search_students(data, validator, cache, linear=True, kernel=True)
    trees.refine()
    trees.require_trial("tree")


def search_compressions(
    data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator
) -> None:
    method, factory = get_method_name(estimator), make_constant_factory(estimator)
    cache = DistillationCache(method, factory)
    heads = cache.get_teacher(validator.folds[0].training).heads_
    validator.evaluate_candidates([TeacherCandidate(cache, isinstance(heads, KernelHeads))])
    is_linear = isinstance(heads, LinearHeads)
    families = {"linear": is_linear, "kernel": not is_linear}
    if len(data) > _MAX_SMALL_ROW_COUNT or not _match_teacher(data, validator, cache, **families):
        _search_students(data, validator, cache, **families)
    if not validator.trials:
        smallest = local_search.build_smallest_configs(data, **families)
        sizes = [_measure_minimum(data, validator, cache, config) for config in smallest]
        raise validator.budget.build_error(min(sizes, key=lambda size: (size.flash, size.ram)))


def _match_teacher(
    data: TrainingSet, validator: CrossValidator, cache: DistillationCache, **families: bool
) -> bool:
    """Try the initial students in turn, until one scores as the uncompressed model does.

    Few rows cannot tell further candidates apart.
    """
    unlimited = CrossValidator(validator.scorer, validator.folds, Budget())
    score = unlimited.evaluate_candidates([TeacherCandidate(cache, is_pruned=False)])[0].score
    min_value = score.value - 0.3 * score.standard_error
    return any(
        trial.score.value >= min_value
        for config in local_search.build_initial_configs(data, validator.budget, **families)
        for trial in validator.evaluate_candidates([DistilledCandidate(cache, config)])
    )


def _search_students(
    data: TrainingSet, validator: CrossValidator, cache: DistillationCache, **families: bool
) -> None:
    # More rows make trials more reliable, which justifies more of them.
    compute_budget = float(np.clip(len(data) / 150, 3, 24) * np.clip(data.X.size / 3e6, 1, 3))
    if data.holds_activations:  # warped copies make no trial more reliable
        compute_budget = min(compute_budget, len(data.drop_augmented()) / 300)
    earlier_count = len(validator.trials)
    initial = local_search.build_initial_configs(data, validator.budget, **families)
    local_search.run_local_search(validator, cache, initial, compute_budget)
    if len(validator.trials) == earlier_count:
        smallest = local_search.build_smallest_configs(data, **families)
        local_search.run_local_search(validator, cache, smallest, compute_budget)


def _measure_minimum(
    data: TrainingSet, validator: CrossValidator, cache: DistillationCache, config: StudentConfig
) -> Footprint:
    """The budget that the configuration needs, with one feature, on every training set."""
    config = replace(config, feature_count=1, vector_count=get_min_vector_count(data, config))
    return validator.budget.measure_largest(
        build_placeholder_model(rows, cache.get_data(rows, config), config)
        for rows in (data, *(fold.training for fold in validator.folds))
    )
