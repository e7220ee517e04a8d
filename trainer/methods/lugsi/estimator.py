"""The LUGSI classifier and regressor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.estimators.heads import (
    CroHeads,
    Heads,
    KernelHeads,
    LinearHeads,
    compute_kernel_matrix,
)
from geotiny.trainer.estimators.problem import HeadBatch, HeadParameters, Problem
from geotiny.trainer.estimators.sampling import sample_row_indices, sample_stratified_indices
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.lugsi.cro import fit_cro_map
from geotiny.trainer.methods.lugsi.granules import (
    BLOCK_CELL_COUNT,
    Invariants,
    assign_granules,
    assign_view_granules,
)
from geotiny.trainer.methods.parameters import (
    require_choice,
    validate_count,
    validate_positive_or_auto,
)
from geotiny.trainer.methods.ridge import RidgePath, solve_linear
from geotiny.trainer.methods.selection import SearchSpace, select_hyperparameters
from geotiny.trainer.methods.tasks import LeastSquaresClassifier, LeastSquaresRegressor
from geotiny.trainer.methods.v_matrix import VDefinition

_AUTO_GRANULE_COUNT = 1_000
_REFERENCE_ROW_COUNT = 10_000
_MAX_CENTROID_CELLS = 100_000_000
_MAX_CACHED_CELLS = 2**24
_MAX_CRO_OUTPUTS = 8_192

FeatureMap = Callable[[np.ndarray], np.ndarray]


class _BaseLUGSI(HeadsEstimator):
    _search_space: SearchSpace
    # The kernels for which granules="auto" is finer, because centroids lose too much accuracy.
    _fine_granule_kernels: tuple[str, ...]

    def __init__(
        self,
        kernel: str = "linear",
        *,
        granules: int | str = "auto",
        regulariser: float | str = "auto",
        gamma: float | str = "auto",
        basis: int | None = 2_000,
        outputs: int = 256,
        winners: int | str = "auto",
        measure: str = "uniform",
        g: str = "step",
        combine: str = "mean",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.granules = granules
        self.regulariser = regulariser
        self.gamma = gamma
        self.basis = basis
        self.outputs = outputs
        self.winners = winners
        self.measure = measure
        self.g = g
        self.combine = combine
        self.scale = scale
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def max_rows(self) -> int:
        return 100_000 if self.kernel == "rbf" and self.basis is None else limits.MAX_ROW_COUNT

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Fit the model. `unlabelled` rows, with the columns of `X`, extend the measure of v."""
        self._unlabelled = unlabelled
        try:
            return super().fit(X, y, sample_weight)
        finally:
            del self._unlabelled

    def _fit_heads(self, problem: Problem) -> Heads:
        require_choice("kernel", self.kernel, ("linear", "rbf", "dct"))
        remedy = f"That is max_rows for basis=None. Set basis, or use {self._scalable_methods}."
        limits.require_at_most(len(problem.y), self.max_rows, "rows", remedy)
        features = problem.scale_features(np.float32)
        if self.kernel == "linear":
            return self._fit_linear_heads(problem, features, np.asarray)
        if self.kernel == "dct":
            sample = features[sample_row_indices(len(features), _REFERENCE_ROW_COUNT)]
            cro_map = fit_cro_map(sample, *self._validate_cro_sizes(), problem.seed)
            return CroHeads(cro_map, self._fit_linear_heads(problem, features, cro_map))
        gamma = validate_positive_or_auto("gamma", self.gamma)
        self.gamma_ = gamma or self._select_gamma(problem)
        basis_size = len(features) if self.basis is None else validate_count("basis", self.basis)
        basis_indices = sample_stratified_indices(problem.y, basis_size, problem.seed)
        vectors = features[basis_indices].astype(np.float64)
        kernel_map = partial(_compute_kernel_features, vectors=vectors, gamma=self.gamma_)
        linear = self._fit_linear_heads(problem, features, kernel_map)
        return KernelHeads(vectors, linear.weights.T, linear.bias, self.gamma_)

    def _select_gamma(self, problem: Problem) -> float:
        # Ridge on kernel features squares the kernel's eigenvalues, so a gamma that needs an LSSVM
        # regulariser below the square root of the smallest penalty would underfit here.
        space = self._search_space
        is_reachable = space.kernel_regularisers**2 >= space.linear_regularisers.min()
        space = replace(space, kernel_regularisers=space.kernel_regularisers[is_reachable])
        return select_hyperparameters(problem, space, "rbf", None, None).gamma

    def _validate_cro_sizes(self) -> tuple[int, int]:
        output_count = validate_count("outputs", self.outputs)
        limits.require_at_most(output_count, _MAX_CRO_OUTPUTS, "outputs", "Reduce outputs.")
        if self.winners == "auto":
            top_k = max(1, output_count // 2)
        else:
            top_k = validate_count("winners", self.winners)
        if top_k >= output_count:
            raise GeotinyError(f"winners must be < outputs={output_count}; got {top_k}.")
        return output_count, top_k

    def _fit_linear_heads(
        self, problem: Problem, features: np.ndarray, feature_map: FeatureMap
    ) -> LinearHeads:
        """Fit heads that are linear in ``feature_map(features)``."""
        regulariser = validate_positive_or_auto("regulariser", self.regulariser)
        mapped_count = feature_map(features[:1]).shape[1]
        v = self._compute_v_vector(problem, features)
        granule_indices = self._assign_granules(features, mapped_count, problem.seed)
        cache = feature_map(features) if len(features) * mapped_count <= _MAX_CACHED_CELLS else None

        def map_rows(indices: np.ndarray) -> np.ndarray:
            return feature_map(features[indices]) if cache is None else cache[indices]

        def fit_batch(batch: HeadBatch) -> HeadParameters:
            invariants = Invariants.from_batch(batch, granule_indices, v, map_rows)
            if regulariser is None:
                penalty = self._select_penalty(problem, invariants)
            else:
                penalty = regulariser * len(invariants.weights)
            targets = invariants.targets - problem.target_midpoint
            return solve_linear(invariants.centroids, invariants.weights, targets, penalty)

        weights, bias = problem.fit_batches(fit_batch)
        return LinearHeads(weights.T, bias)

    def _select_penalty(self, problem: Problem, invariants: Invariants) -> float:
        """Return the ridge penalty with the lowest leave-one-granule-out error."""
        path = RidgePath.from_features(invariants.centroids, invariants.weights)
        grid = path.regulariser_scale * self._search_space.linear_regularisers
        estimates = path.predict_held_out(invariants.targets, grid)
        losses = problem.compute_loss(estimates, invariants.targets, invariants.weights)
        return float(grid[losses.argmin()])

    def _assign_granules(self, features: np.ndarray, mapped_count: int, seed: int) -> np.ndarray:
        row_count = len(features)
        is_fine = self.kernel in self._fine_granule_kernels
        if self.granules != "auto":
            granule_count = min(row_count, validate_count("granules", self.granules))
            limits.require_at_most(
                granule_count * mapped_count,
                _MAX_CENTROID_CELLS,
                "granules times features",
                "Reduce granules or basis.",
            )
        elif is_fine and row_count * mapped_count <= _MAX_CACHED_CELLS:
            granule_count = row_count
        elif self.kernel == "linear" and mapped_count <= _AUTO_GRANULE_COUNT < row_count:
            return assign_view_granules(features, max(256, 4 * mapped_count), seed)
        else:
            granule_count = 4 * _AUTO_GRANULE_COUNT if is_fine else _AUTO_GRANULE_COUNT
        return assign_granules(features, granule_count, seed)

    def _compute_v_vector(self, problem: Problem, features: np.ndarray) -> np.ndarray:
        if self.measure == "none":
            return np.ones(len(features))
        definition = VDefinition(self.measure, self.g, self.combine)
        reference = features[sample_row_indices(len(features), _REFERENCE_ROW_COUNT)]
        if self._unlabelled is not None:
            unlabelled = validation.validate_prediction_data(self, self._unlabelled)
            unlabelled = unlabelled[sample_row_indices(unlabelled.shape[0], _REFERENCE_ROW_COUNT)]
            reference = np.vstack([reference, problem.scaling.transform(unlabelled, np.float32)])
        step = max(4 * len(reference), BLOCK_CELL_COUNT // features.shape[1])
        blocks = (features[start : start + step] for start in range(0, len(features), step))
        v = np.concatenate(
            [definition.compute_vector(block, reference) for block in blocks], dtype=float
        )
        # A row that is maximal in every coordinate has v = 0, which leaves its centroid undefined.
        return np.maximum(v, 1e-6 * v.max() or 1.0)


class LUGSI(_BaseLUGSI, LeastSquaresClassifier):
    """Learning using granularity statistical invariants. Time and memory are linear in the rows.

    k-means partitions the rows into granules, and the model preserves the v-weighted frequency of
    the positive class in each granule.

    Parameters
    ----------
    kernel : {"linear", "rbf", "dct"}
    granules : int or "auto"
        The number of granules. "auto" uses one per row on small data.
    regulariser : float or "auto"
        The paper's gamma. "auto" minimises the leave-one-granule-out error.
    gamma : float or "auto"
        The "rbf" kernel is exp(-gamma * squared distance). "auto" selects gamma on a sample.
    basis : int or None
        The maximum number of "rbf" basis rows. None uses all, as in the paper, in quadratic time.
    outputs : int
        The number of outputs of the "dct" map.
    winners : int or "auto"
        The number of those outputs that are set to 1. "auto" is half.
    measure : {"uniform", "empirical", "none"}
        The measure that v is integrated over. With "none", v is 1.
    g : {"step", "gaussian"}
    combine : {"mean", "product"}
        The reduction over coordinates.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    References
    ----------
    "Learning using granularity statistical invariants for classification".

    Examples
    --------
    >>> model = LUGSI(regulariser=0.01).fit([[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1])
    >>> model.predict([[1], [8]])
    array([0, 1])
    """

    _fine_granule_kernels = ("dct",)

    def __init__(
        self,
        kernel: str = "linear",
        *,
        granules: int | str = "auto",
        regulariser: float | str = "auto",
        gamma: float | str = "auto",
        basis: int | None = 2_000,
        outputs: int = 256,
        winners: int | str = "auto",
        measure: str = "uniform",
        g: str = "step",
        combine: str = "mean",
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            kernel,
            granules=granules,
            regulariser=regulariser,
            gamma=gamma,
            basis=basis,
            outputs=outputs,
            winners=winners,
            measure=measure,
            g=g,
            combine=combine,
            scale=scale,
            categorical=categorical,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.coding = coding
        self.class_weight = class_weight


class LUGSIRegressor(_BaseLUGSI, LeastSquaresRegressor):
    """LUGSI for regression: the model preserves each granule's v-weighted mean of each target.

    Parameters
    ----------
    kernel, granules, regulariser, gamma, basis, outputs, winners, measure, g, combine : see `LUGSI`
    scale, categorical, n_jobs, random_state : see `HeadsRegressor`

    Examples
    --------
    >>> LUGSIRegressor().fit([[0], [1], [4], [5]], [1, 3, 9, 11]).predict([[2]]).round(3)
    array([5.])
    """

    _fine_granule_kernels = ("linear", "rbf", "dct")


def _compute_kernel_features(features: np.ndarray, vectors: np.ndarray, gamma: float) -> np.ndarray:
    return compute_kernel_matrix(features.astype(np.float64), vectors, gamma)
