"""The search over students: a few initial configurations, then one hyperparameter at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.distillation_data import DistillationData, find_coded_columns
from geotiny.trainer.compression.sizing import count_heads, get_min_vector_count
from geotiny.trainer.compression.student_config import ALL_FEATURES, StudentConfig
from geotiny.trainer.compression.training import count_steps, is_trial_truncated
from geotiny.trainer.search.cross_validation import CrossValidator, Trial
from geotiny.trainer.tasks.classification.candidates import DistillationCache, DistilledCandidate
from geotiny.trainer.training_set import TrainingSet

_MAX_USEFUL_FLASH = 32 * 1024
_MIN_WIDE_FEATURE_COUNT = 100  # from here on, the projection is most of a model
_MAX_KERNEL_HEAD_COUNT = 8  # up to here, a coefficient for each vector and head is affordable
_MIN_FOREST_ROW_COUNT = 1_000  # on fewer, trees are a cheaper way to sharp thresholds
_HYPERPARAMETERS = (
    *("vector_count", "noise", "head", "one_hot", "width"),
    *("sparsity", "feature_count", "bits", "compand"),
)


def build_smallest_configs(data: TrainingSet, *, linear: bool, kernel: bool) -> list[StudentConfig]:
    """The configurations with the least code: no projection and no compander."""
    smallest = StudentConfig("linear", 0, compand=False)
    configs = [replace(smallest, weight_bits=8), smallest] * linear
    if kernel:
        nearest = replace(smallest, head="nearest", vector_count=64)
        configs.append(replace(nearest, head="kernel") if data.is_multilabel else nearest)
    return configs


def build_initial_configs(
    data: TrainingSet, budget: Budget, *, linear: bool, kernel: bool
) -> list[StudentConfig]:
    class_count = len(data.classes)
    noise = 0.6 if data.X.shape[1] >= _MIN_WIDE_FEATURE_COUNT else 0.2
    configs = _build_vector_configs(data, budget, noise) if kernel else []
    if linear:
        plain = StudentConfig("linear", 0, weight_bits=8, noise=noise / 2)
        configs.append(plain)
        if not kernel:
            configs.append(replace(plain, weight_bits=4))
            low_rank = replace(plain, width=_round_to_even(class_count / 2), weight_bits=4)
            configs += [low_rank] * (class_count > 4)
    return configs


def _build_vector_configs(data: TrainingSet, budget: Budget, noise: float) -> list[StudentConfig]:
    feature_count, class_count, head_count = data.X.shape[1], len(data.classes), count_heads(data)
    flash, is_wide = budget.flash or _MAX_USEFUL_FLASH, feature_count >= _MIN_WIDE_FEATURE_COUNT
    width = _round_to_even(min(0.3 * np.sqrt(min(flash, _MAX_USEFUL_FLASH)), 1.25 * feature_count))
    large = StudentConfig(
        "nearest",
        width,
        max(class_count, min(len(data) // 10, 2000)),
        weight_bits=8 if feature_count * width < flash / 12 else 4,
        noise=noise,
    )
    sparse = StudentConfig(
        "nearest",
        min(width, 14),
        max(24, 4 * class_count),
        weight_bits=8,
        is_axis_aligned=True,
        noise=0.05,
        sparsity=0.04,
    )
    if data.is_multilabel:
        large, sparse = (
            replace(large, head="kernel", vector_count=48),
            replace(sparse, head="kernel"),
        )
    if data.holds_activations:
        # An image's features are smooth and redundant: directions matter more than vectors.
        wide = _round_to_even(min(1.25 * width, 1.25 * feature_count))
        return [replace(large, width=wide, projection_fraction=0.75, noise=0.8 * noise)]
    configs = [large, sparse]
    if head_count <= _MAX_KERNEL_HEAD_COUNT and not is_wide and len(data) >= _MIN_FOREST_ROW_COUNT:
        configs.append(replace(sparse, head="kernel", uses_forest=True))
    if class_count > 2 * feature_count and not data.is_multilabel:  # too dense for 4-bit vectors
        configs.append(StudentConfig("nearest", 0, class_count, vector_bits=8, noise=0.01))
    if head_count <= 4 and not is_wide:
        configs.append(StudentConfig("kernel", 0, 8 * head_count, vector_bits=8, noise=0.1))
    return configs


def run_local_search(
    validator: CrossValidator,
    cache: DistillationCache,
    initial_configs: Sequence[StudentConfig],
    compute_budget: float,
) -> None:
    """Improve the best initial configuration until no change helps, or `compute_budget` is spent.

    Computation is estimated, not timed, so that the same data and seed give the same model.
    """
    data, score = validator.folds[0].training, validator.compute_penalised_score
    visited: set[StudentConfig] = set()
    compute_spent = 0.0

    def evaluate(configs: Sequence[StudentConfig]) -> list[Trial]:
        nonlocal compute_spent
        candidates = []
        for candidate in (DistilledCandidate(cache, config) for config in configs):
            sized = candidate.size_config(data, validator.budget)
            if sized and (key := replace(sized, projection_fraction=0)) not in visited:
                visited.add(key)
                candidates.append(candidate)
                compute_spent += len(validator.folds) * _estimate_seconds(sized, len(data))
        return validator.evaluate_candidates(candidates)

    best = max(evaluate(initial_configs), key=score, default=None)
    if best is None or not validator.is_within_reach(best, 2 * best.score.standard_error):
        return
    has_coded_columns = compute_budget > compute_spent and bool(find_coded_columns(data))
    has_improved = True
    while has_improved:
        has_improved = False
        for hyperparameter in _HYPERPARAMETERS:
            if compute_spent >= compute_budget:
                return
            candidate = best.candidate
            assert isinstance(candidate, DistilledCandidate)
            config, sized = candidate.config, candidate.size_config(data, validator.budget)
            assert sized is not None
            if is_trial_truncated(config, len(data)) and validator.rank_trials()[0] is best:
                # A truncated trial also rewards fast convergence, which a final fit does not need.
                validator.set_baselines(
                    [candidate], standard_error_margin=0.3 + 0.7 * data.holds_activations
                )
            if hyperparameter != "one_hot" or has_coded_columns:
                prepared = cache.get_data(data, config)
                neighbours = _generate_neighbours(hyperparameter, config, sized, data, prepared)
                winner = max([best, *evaluate(list(neighbours))], key=score)
                has_improved, best = has_improved or winner is not best, winner


def _generate_neighbours(
    hyperparameter: str,
    config: StudentConfig,
    sized: StudentConfig,
    data: TrainingSet,
    prepared: DistillationData,
) -> Iterator[StudentConfig]:
    """Variations of `config` in one hyperparameter. `sized` is `config` fitted to the budget."""
    is_budget_bound = sized.vector_count < config.vector_count
    has_weights = config.width or config.head == "linear"
    if hyperparameter == "vector_count" and sized.vector_count:
        fewer = max(get_min_vector_count(data, config), int(sized.vector_count / 2.5))
        more = max(config.vector_count, min(len(data) // 3, sized.vector_count * 5 // 2))
        yield from (replace(config, vector_count=count) for count in (fewer, more))
    if hyperparameter == "noise":
        yield from (replace(config, noise=config.noise * factor) for factor in (0.6, 1.5))
    if hyperparameter == "sparsity" and has_weights:
        yield replace(config, sparsity=max(0.04, 1.8 * config.sparsity))
        yield replace(config, sparsity=0.4 * config.sparsity)
    if hyperparameter == "feature_count":
        if is_budget_bound and sized.feature_count >= _MIN_WIDE_FEATURE_COUNT / 2:
            for fraction in config.projection_fraction + np.array([-0.15, 0.15]):
                yield replace(config, projection_fraction=min(0.9, float(fraction)))
        else:
            for factor in (0.45, 0.7):
                yield replace(config, feature_count=int(np.ceil(sized.feature_count * factor)))
    if hyperparameter == "width" and config.width:
        for factor in (0.72, 1.4):
            yield replace(config, width=_round_to_even(config.width * factor))
    if hyperparameter == "one_hot":
        yield replace(config, one_hot=not config.one_hot, feature_count=ALL_FEATURES)
    if hyperparameter == "bits":
        if has_weights:
            yield replace(config, weight_bits=4 if config.weight_bits == 8 else 8)
        if sized.vector_count and not is_budget_bound:
            yield replace(config, vector_bits=4 if config.vector_bits == 8 else 8)
    if hyperparameter == "head":
        is_narrow = sized.feature_count < _MIN_WIDE_FEATURE_COUNT
        if config.head != "linear" and is_narrow and len(data) >= _MIN_FOREST_ROW_COUNT:
            yield replace(config, uses_forest=not config.uses_forest)
        if config.head == "nearest" and count_heads(data) <= _MAX_KERNEL_HEAD_COUNT:
            yield replace(config, head="kernel", vector_count=min(sized.vector_count, 64))
        if config.head == "kernel" and not data.is_multilabel:
            yield replace(config, head="nearest")
    if hyperparameter == "compand" and prepared.quantiser.knee.any():
        yield replace(config, compand=False)


def _round_to_even(width: float) -> int:
    """Two 4-bit values share a byte."""
    return max(2, 2 * round(width / 2))


def _estimate_seconds(config: StudentConfig, row_count: int) -> float:
    """The approximate duration of one trial on one core."""
    step_cost = 220 + 1.2 * config.vector_count + config.feature_count
    return count_steps(config, row_count, is_final=False) * step_cost / 1e6
