"""Linear and learned-kernel regressors as candidates of the search, each sized for the budget."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from sklearn.linear_model import RidgeCV

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.quantise.linear import quantise_linear_heads
from geotiny.trainer.search.candidates import Job
from geotiny.trainer.tasks.regression import network_quantisation
from geotiny.trainer.tasks.regression.growth import grow_network, plan_growth
from geotiny.trainer.tasks.regression.network import Network
from geotiny.trainer.tasks.regression.optimiser import Optimiser
from geotiny.trainer.tasks.regression.problem import Preprocessing, Problem
from geotiny.trainer.tasks.regression.relevance import fit_directions, rank_features
from geotiny.trainer.tasks.regression.teacher import Teacher
from geotiny.trainer.training_set import TrainingSet

MAX_NETWORK_FEATURE_COUNT = 40
_MAX_LINEAR_ROW_COUNT = 100_000
MAX_NETWORK_ROW_COUNT = 30_000
_SIZING_ROW_COUNT = 200
_ROBUST_ITERATION_COUNT = 8
_RIDGE_REGULARISERS = np.logspace(-6, 4, 21)


@dataclass(frozen=True)
class RegressionCandidate:
    """With a `teacher`, the candidate is fitted to that method's predictions."""

    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    teacher: Teacher | None = None

    @property
    def method(self) -> str:
        raise NotImplementedError

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        rows = self.teacher.label_rows(data) if self.teacher else data
        return partial(replace(self, teacher=None).fit, rows, budget, is_final)

    def fit(self, data: TrainingSet, budget: Budget, is_final: bool) -> IntegerModel | None:
        raise NotImplementedError

    def _build_problem(self, data: TrainingSet, max_row_count: int) -> Problem:
        problem = Problem.from_data(data, self.preprocessing)
        varying = np.flatnonzero(np.ptp(problem.activations, axis=0))
        problem = problem.select_features(varying if varying.size else np.arange(1))
        return problem.select_rows(np.sort(data.draw_shuffled_indices(max_row_count)))


@dataclass(frozen=True)
class LinearCandidate(RegressionCandidate):
    """Ridge regression on as many of the best `feature_count` features as fit the budget."""

    feature_count: int = 2**15

    @property
    def method(self) -> str:
        return self.teacher.method if self.teacher else "linear"

    def fit(self, data: TrainingSet, budget: Budget, is_final: bool) -> IntegerModel | None:
        problem = self._build_problem(data, _MAX_LINEAR_ROW_COUNT)
        if problem.quantiser.width <= self.feature_count:
            model = _fit_linear(problem)
            if budget.admits_model(model):
                return model
        max_count = min(self.feature_count, (budget.flash or 2**30) // 2)
        ranking = rank_features(problem.features, problem.targets, max_count, is_linear=True)
        sample = problem.select_rows(slice(_SIZING_ROW_COUNT))
        largest_count = find_largest(
            lambda count: budget.admits_model(_fit_linear(sample.select_features(ranking[:count]))),
            len(ranking),
        )
        for count in range(max(largest_count, 1), 0, -1):
            model = _fit_linear(problem.select_features(ranking[:count]))
            if budget.admits_model(model):
                return model
        return None


@dataclass(frozen=True)
class NetworkCandidate(RegressionCandidate):
    """A learned kernel with as many of `centre_count` Gaussians as fit the budget.

    Attributes
    ----------
    width : the number of the projection's outputs
    regulariser : see `Optimiser`
    iteration_counts : for a trial, and for the final fit
    """

    feature_count: int = MAX_NETWORK_FEATURE_COUNT
    width: int = 1
    centre_count: int = 1
    regulariser: float = 5.0
    iteration_counts: tuple[int, int] = (6, 12)

    @property
    def method(self) -> str:
        return self.teacher.method if self.teacher else "learned"

    def estimate_work(self, row_count: float, target_count: int, iteration_count: int) -> float:
        """A count of operations, scaled to about the seconds that one x86 core needs."""
        work = 0.05
        for centre_count, step_count in plan_growth(self.centre_count, iteration_count):
            weight_count = centre_count + self.width + 1
            shared_count = self.feature_count * self.width + centre_count * (self.width + 1)
            size, total_size = (
                shared_count + weight_count,
                shared_count + weight_count * target_count,
            )
            products = row_count * target_count * size * (size + 250)
            work += step_count * (
                2.2e-11 * products + 3e-11 * total_size**2 * (total_size + 700) + 1e-3
            )
        return work

    def count_affordable_centres(self, data: TrainingSet, budget: Budget) -> int:
        sample = self._build_problem(data, _SIZING_ROW_COUNT)
        # The last features stand for the selected ones, which are rarely the first.
        features = np.arange(sample.quantiser.width)[-self.feature_count :]
        return self._count_centres(sample.select_features(features), budget)

    def fit(self, data: TrainingSet, budget: Budget, is_final: bool) -> IntegerModel | None:
        problem = self._select_features(self._build_problem(data, MAX_NETWORK_ROW_COUNT))
        if not (centre_count := self._count_centres(problem, budget)):
            return None
        optimiser = Optimiser(problem, self.regulariser)
        width, iteration_count = self._get_width(problem), self.iteration_counts[is_final]
        network = grow_network(optimiser, width, centre_count, iteration_count, data.seed)
        # The sizes of the fields depend a little on the trained values.
        while network.centre_count:
            model = network_quantisation.quantise_network(network, optimiser)
            if budget.admits_model(model):
                return model
            network = network.drop_weakest_centre(problem.features)
        return None

    def _get_width(self, problem: Problem) -> int:
        return min(self.width, problem.quantiser.width)

    def _select_features(self, problem: Problem) -> Problem:
        if problem.quantiser.width > MAX_NETWORK_FEATURE_COUNT:
            ranking = rank_features(problem.features, problem.targets, MAX_NETWORK_FEATURE_COUNT)
            problem = problem.select_features(ranking)
        if problem.quantiser.width <= self.feature_count:
            return problem
        relevance = np.square(fit_directions(problem.features, problem.targets)).sum(axis=1)
        return problem.select_features(np.argsort(-relevance, kind="stable")[: self.feature_count])

    def _count_centres(self, problem: Problem, budget: Budget) -> int:
        rng, width = np.random.default_rng(0), self._get_width(problem)
        placeholder = Network(
            rng.normal(size=(problem.quantiser.width, width)),
            np.zeros((1, width)),
            np.zeros(1),
            rng.normal(size=(width + 2, problem.targets.shape[1])),
        )
        sample = problem.select_rows(slice(_SIZING_ROW_COUNT))
        grid = network_quantisation.NetworkGrid(placeholder, sample)
        model = network_quantisation.build_network_model(placeholder, grid, sample)
        resize = partial(network_quantisation.resize_basis, model)
        return find_largest(lambda count: budget.admits_model(resize(count)), self.centre_count)


def find_largest(is_allowed: Callable[[int], bool], maximum: int) -> int:
    """The largest allowed number in 1..maximum, or 0. Smaller numbers must be allowed too."""
    return bisect_left(range(1, maximum + 1), True, key=lambda number: not is_allowed(number))


def _fit_linear(problem: Problem) -> IntegerModel:
    features, targets = problem.features.astype(np.float64), problem.targets
    ridge = RidgeCV(_RIDGE_REGULARISERS, alpha_per_target=True)
    heads = LinearHeads(np.zeros((targets.shape[1], features.shape[1])), np.median(targets, axis=0))
    for _ in range(_ROBUST_ITERATION_COUNT if problem.is_robust else len(targets) > 1):
        weights = problem.compute_loss_weights(targets - heads(features)).min(axis=1)
        ridge.fit(features, targets, weights)
        heads = LinearHeads(ridge.coef_.reshape(heads.weights.shape), np.ravel(ridge.intercept_))
    slopes = heads.weights / problem.deviation
    layer, factor = quantise_linear_heads(
        LinearHeads(slopes, heads.bias - slopes @ problem.mean),
        problem.activations.astype(np.float64),
        16,
        SCORE_LIMIT // 4,
    )
    return problem.target_scaling.build_model(problem.columns, (problem.quantiser, layer), factor)
