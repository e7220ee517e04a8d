"""The LUSI classifier and regressor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators import validation
from geotiny.trainer.estimators.heads import Heads
from geotiny.trainer.estimators.problem import (
    ClassificationProblem,
    HeadBatch,
    HeadParameters,
    Problem,
    RegressionProblem,
)
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.lusi import reference, solver
from geotiny.trainer.methods.lusi.bound import vc_bound
from geotiny.trainer.methods.lusi.expansion import KernelExpansion
from geotiny.trainer.methods.lusi.predicates import Predicate, evaluate_predicates
from geotiny.trainer.methods.lusi.program import InfeasibleError, QuadraticProgram
from geotiny.trainer.methods.parameters import (
    require_choice,
    validate_positive,
    validate_positive_or_auto,
)
from geotiny.trainer.methods.selection import VMatrixBuilder, build_diagonal_v
from geotiny.trainer.methods.tasks import LeastSquaresClassifier, LeastSquaresRegressor
from geotiny.trainer.methods.v_matrix import VDefinition

_SOLVERS: dict[str, Callable[[QuadraticProgram], np.ndarray]] = {
    "fast": solver.solve_program,
    "cvxpy": reference.solve_program,
}
_V_BUILDERS: dict[str, VMatrixBuilder] = {
    "identity": build_diagonal_v,
    "matrix": VDefinition().compute_weighted_matrix,
}
_MIN_PROBABILITY = 1e-9  # keeps the log loss finite


class _BaseLUSI(KernelExpansion):
    def __init__(
        self,
        predicates: Predicate | Sequence[Predicate] = (),
        *,
        kernel: str = "auto",
        gamma: float | str = "auto",
        rho: float | str = "auto",
        v: str = "identity",
        delta: float = 0.05,
        tolerance: float = 0.5,
        centre: bool = True,
        solver: str = "fast",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.predicates = predicates
        self.kernel = kernel
        self.gamma = gamma
        self.rho = rho
        self.v = v
        self.delta = delta
        self.tolerance = tolerance
        self.centre = centre
        self.solver = solver
        self.scale = scale
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_bounded(
        self, problem: Problem, low: np.ndarray | float, span: np.ndarray | float, threshold: float
    ) -> Heads:
        """Fit heads that estimate ``target - threshold``, for targets in [low, low + span]."""
        require_choice("v", self.v, tuple(_V_BUILDERS))
        require_choice("solver", self.solver, tuple(_SOLVERS))
        hoeffding_bound = np.sqrt(np.log(2 / validate_positive("delta", self.delta, 1)) / 2)
        epsilon = hoeffding_bound * validate_positive("tolerance", self.tolerance)
        build_v = _V_BUILDERS[self.v]
        rho = validate_positive_or_auto("rho", self.rho, 1)
        self._select_hyperparameters(problem, None if rho is None else rho / (1 - rho), build_v)
        self.rho_ = self.regulariser_ / (1 + self.regulariser_)
        column_names = [column.name for column in self.columns_]
        predicate_values, names = evaluate_predicates(self.predicates, problem, column_names)

        def solve_batch(
            batch: HeadBatch, features: np.ndarray, kernel: np.ndarray
        ) -> HeadParameters:
            v = build_v(features, batch.weights)
            phi = predicate_values[:, batch.row_indices] * batch.weights
            phi /= np.maximum(np.linalg.norm(phi, axis=1, keepdims=True), 1e-300)
            targets = (batch.targets - low) / span
            centres = np.average(targets, axis=0, weights=batch.weights) * bool(self.centre)
            programs = (
                QuadraticProgram(kernel, v, y, centre, self.regulariser_, phi, epsilon)
                for y, centre in zip(targets.T, centres, strict=True)
            )
            alpha = np.column_stack([self._solve_program(program, names) for program in programs])
            return span * alpha, low + span * centres - threshold

        return self._fit_expansion(problem, solve_batch)

    def _solve_program(self, program: QuadraticProgram, names: list[str]) -> np.ndarray:
        try:
            return _SOLVERS[self.solver](program)
        except InfeasibleError:
            infeasible = _find_infeasible_predicates(program, names)
        conflict = (
            f"The predicates {' and '.join(infeasible)} contradict each other"
            if len(infeasible) > 1
            else f"The predicate {infeasible[0]} contradicts the bounds on the estimate"
        )
        raise GeotinyError(
            f"{conflict} with kernel={self.kernel_!r} and tolerance={self.tolerance}. "
            "Remove a predicate, increase tolerance, or use a narrower kernel."
        )


class LUSI(_BaseLUSI, LeastSquaresClassifier):
    """Learning using statistical invariants: a kernel estimate of P(y = 1 | x).

    The estimate is constrained to [0, 1] on the training rows, and preserves each predicate's sum
    over the positive class. ``LUSI(predicates=("constant", "mean"))`` is the paper's LUSI+.

    Parameters
    ----------
    predicates : sequence of "constant", "mean", "second-moment", `Region`, `Mirror` or callable
        A callable receives the unscaled rows as a float array, and returns one or more values
        per row.
    kernel, gamma : see `LSSVM`
    rho : float in (0, 1) or "auto"
        The weight of the regulariser in the objective.
    v : {"identity", "matrix"}
    delta : float in (0, 1)
        The significance level of the Hoeffding tolerance and of the VC bound.
    tolerance : float
        The tolerance of an invariant, as a multiple of the Hoeffding tolerance.
    centre : bool
        Whether to use the class frequency as the bias. The paper has no bias.
    solver : {"fast", "cvxpy"}
    threshold : float in (0, 1)
        The probability above which the second class, or a label, is predicted.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    References
    ----------
    "Statistical Invariants for Classification on Tiny Datasets".

    Examples
    --------
    >>> model = LUSI(predicates=("constant", "mean")).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> model.predict([[0.5], [4.5]])
    array([0, 1])
    """

    def __init__(
        self,
        predicates: Predicate | Sequence[Predicate] = (),
        *,
        kernel: str = "auto",
        gamma: float | str = "auto",
        rho: float | str = "auto",
        v: str = "identity",
        delta: float = 0.05,
        tolerance: float = 0.5,
        centre: bool = True,
        solver: str = "fast",
        threshold: float = 0.5,
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            predicates,
            kernel=kernel,
            gamma=gamma,
            rho=rho,
            v=v,
            delta=delta,
            tolerance=tolerance,
            centre=centre,
            solver=solver,
            scale=scale,
            categorical=categorical,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.threshold = threshold
        self.coding = coding
        self.class_weight = class_weight

    def _fit_heads(self, problem: ClassificationProblem) -> Heads:
        self.threshold_ = validate_positive("threshold", self.threshold, 1)
        if problem.coding.kind in ("pairs", "argmax") and self.threshold_ != 0.5:
            raise GeotinyError(
                f"threshold must be 0.5 with more than two classes; got {self.threshold}. "
                "Use class_weight to favour a class."
            )
        return self._fit_bounded(problem, low=0.0, span=1.0, threshold=self.threshold_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the clipped estimates, normalised to sum to 1 for more than two classes."""
        scores = self._compute_scores(validation.validate_prediction_data(self, X))
        if self.coding_.kind == "pairs":
            estimates = scores + (len(self.classes_) - 1) / 2
        else:
            estimates = np.clip(scores + self.threshold_, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        if self.coding_.kind == "threshold":
            return np.column_stack([1 - estimates[:, 1], estimates[:, 1]])
        return estimates if self.multilabel_ else estimates / estimates.sum(axis=1, keepdims=True)

    def vc_bound(self, X: Any, y: Any, vc_dimension: float) -> float:
        """Return the VC bound on the test error rate, given the training data `X` and `y`."""
        return vc_bound(1 - self.score(X, y), len(y), vc_dimension, self.delta)


class LUSIRegressor(_BaseLUSI, LeastSquaresRegressor):
    """Learning using statistical invariants: a kernel estimate of E[y | x].

    Each target is mapped to [0, 1] by its training range, and fitted by the quadratic program of
    `LUSI`. The estimate stays in that range on the training rows, and preserves the sum of each
    predicate times the target.

    Parameters
    ----------
    predicates, kernel, gamma, rho, v, delta, tolerance, solver : see `LUSI`
    centre : bool
        Whether the bias is the target's mean. Otherwise it is the target's minimum.
    scale, categorical, n_jobs, random_state : see `HeadsRegressor`

    Examples
    --------
    >>> model = LUSIRegressor(("constant", "mean")).fit([[0], [1], [4], [5]], [1, 3, 9, 11])
    >>> model.predict([[2]]).round()
    array([5.])
    """

    def _fit_heads(self, problem: RegressionProblem) -> Heads:
        span = np.ptp(problem.y, axis=0)
        span[span == 0] = 1
        return self._fit_bounded(problem, problem.y.min(axis=0), span, threshold=0.0)


def _find_infeasible_predicates(program: QuadraticProgram, names: list[str]) -> list[str]:
    """Return an irreducible infeasible subset of the predicates."""
    infeasible = list(dict.fromkeys(names))
    for name in tuple(infeasible):
        remaining = [other for other in infeasible if other != name]
        try:
            solver.solve_program(replace(program, phi=program.phi[np.isin(names, remaining)]))
        except InfeasibleError:
            infeasible = remaining
    return infeasible
