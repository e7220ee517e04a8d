"""LSSVM and VSVM, which are fitted by one linear solve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geotiny import limits
from geotiny.trainer.estimators.heads import Heads, LinearHeads
from geotiny.trainer.estimators.problem import HeadBatch, HeadParameters, Problem
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.lusi.expansion import KernelExpansion
from geotiny.trainer.methods.parameters import validate_positive_or_auto
from geotiny.trainer.methods.ridge import solve_kernel, solve_linear
from geotiny.trainer.methods.selection import VMatrixBuilder, build_diagonal_v
from geotiny.trainer.methods.tasks import LeastSquaresClassifier, LeastSquaresRegressor
from geotiny.trainer.methods.v_matrix import VDefinition


class _BaseRidge(KernelExpansion):
    regulariser: float | str

    def _fit_ridge(self, problem: Problem, build_v: VMatrixBuilder) -> Heads:
        regulariser = validate_positive_or_auto("regulariser", self.regulariser)
        self._select_hyperparameters(problem, regulariser, build_v)
        solve = solve_linear if self.kernel == "linear" else solve_kernel

        def solve_batch(
            batch: HeadBatch, features: np.ndarray, design: np.ndarray
        ) -> HeadParameters:
            targets = batch.targets - problem.target_midpoint
            return solve(design, build_v(features, batch.weights), targets, self.regulariser_)

        if self.kernel != "linear":
            return self._fit_expansion(problem, solve_batch)

        def solve_primal(batch: HeadBatch) -> HeadParameters:
            features = problem.scaling.transform(problem.X[batch.row_indices])
            return solve_batch(batch, features, features)

        weights, bias = problem.fit_batches(solve_primal)
        return LinearHeads(weights.T, bias)


class _BaseLSSVM(_BaseRidge):
    def __init__(
        self,
        kernel: str = "auto",
        *,
        gamma: float | str = "auto",
        regulariser: float | str = "auto",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.regulariser = regulariser
        self.scale = scale
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def max_rows(self) -> int:
        return limits.MAX_ROW_COUNT if self.kernel == "linear" else 10_000

    def _fit_heads(self, problem: Problem) -> Heads:
        return self._fit_ridge(problem, build_diagonal_v)


class LSSVM(_BaseLSSVM, LeastSquaresClassifier):
    """The least-squares support vector machine: minimise |f - y|^2 + regulariser * |f|^2.

    Parameters
    ----------
    kernel : {"auto", "rbf", "laplacian", "linear"}
        "auto" selects "rbf" or "laplacian".
    gamma : float or "auto"
        The kernel is exp(-gamma * distance). "auto" minimises the leave-one-out error.
    regulariser : float or "auto"
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    Examples
    --------
    >>> LSSVM().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[4.5]])[0]
    np.str_('high')
    """

    def __init__(
        self,
        kernel: str = "auto",
        *,
        gamma: float | str = "auto",
        regulariser: float | str = "auto",
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            kernel,
            gamma=gamma,
            regulariser=regulariser,
            scale=scale,
            categorical=categorical,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.coding = coding
        self.class_weight = class_weight


class LSSVMRegressor(_BaseLSSVM, LeastSquaresRegressor):
    """Least-squares support vector regression: kernel ridge regression with a bias.

    Parameters
    ----------
    kernel, gamma, regulariser : see `LSSVM`
    scale, categorical, n_jobs, random_state : see `HeadsRegressor`

    Examples
    --------
    >>> LSSVMRegressor("linear").fit([[0], [1], [4], [5]], [1, 3, 9, 11]).predict([[2]]).round(3)
    array([5.])
    """


class _BaseVSVM(_BaseRidge):
    def __init__(
        self,
        kernel: str = "auto",
        *,
        gamma: float | str = "auto",
        regulariser: float | str = "auto",
        measure: str = "uniform",
        g: str = "step",
        combine: str = "mean",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.regulariser = regulariser
        self.measure = measure
        self.g = g
        self.combine = combine
        self.scale = scale
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_heads(self, problem: Problem) -> Heads:
        definition = VDefinition(self.measure, self.g, self.combine)
        return self._fit_ridge(problem, definition.compute_weighted_matrix)


class VSVM(_BaseVSVM, LeastSquaresClassifier):
    """The V-matrix support vector machine: minimise (f - y)' V (f - y) + regulariser * |f|^2.

    Parameters
    ----------
    kernel, gamma, regulariser : see `LSSVM`
    measure : {"uniform", "empirical"}
    g : {"step", "gaussian"}
    combine : {"mean", "product"}
        The reduction over coordinates.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    References
    ----------
    "Learning using granularity statistical invariants for classification", section 2.
    """

    def __init__(
        self,
        kernel: str = "auto",
        *,
        gamma: float | str = "auto",
        regulariser: float | str = "auto",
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
            gamma=gamma,
            regulariser=regulariser,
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


class VSVMRegressor(_BaseVSVM, LeastSquaresRegressor):
    """V-matrix support vector regression.

    Parameters
    ----------
    kernel, gamma, regulariser, measure, g, combine : see `VSVM`
    scale, categorical, n_jobs, random_state : see `HeadsRegressor`
    """
