"""The base of LUSI, VSVM and LSSVM: a kernel expansion on the training rows."""

from collections.abc import Callable

import numpy as np

from geotiny import limits
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.estimators.heads import Heads, KernelHeads, LinearHeads, compute_kernel_matrix
from geotiny.trainer.estimators.problem import HeadBatch, HeadParameters, Problem
from geotiny.trainer.methods import selection
from geotiny.trainer.methods.parameters import require_choice, validate_positive_or_auto

# (batch, its features, its kernel matrix) -> dual coefficients and biases
BatchSolver = Callable[[HeadBatch, np.ndarray, np.ndarray], HeadParameters]


class KernelExpansion(HeadsEstimator):
    kernel: str
    gamma: float | str

    _search_space: selection.SearchSpace

    @property
    def max_rows(self) -> int:
        """The row limit of `fit`, whose time is cubic and memory quadratic in the row count."""
        return 4_000

    def _select_hyperparameters(
        self, problem: Problem, regulariser: float | None, build_v: selection.VMatrixBuilder
    ) -> None:
        require_choice("kernel", self.kernel, selection.KERNELS)
        remedy = f"That is {type(self).__name__}.max_rows. Use {self._scalable_methods}."
        limits.require_at_most(len(problem.y), self.max_rows, "rows", remedy)
        gamma = validate_positive_or_auto("gamma", self.gamma)
        selected = selection.select_hyperparameters(
            problem, self._search_space, self.kernel, gamma, regulariser, build_v
        )
        self.kernel_, self.gamma_ = selected.kernel, selected.gamma
        self.regulariser_ = selected.regulariser

    def _fit_expansion(self, problem: Problem, solve_batch: BatchSolver) -> Heads:
        features = problem.scale_features()

        def fit_batch(batch: HeadBatch) -> HeadParameters:
            rows = features[batch.row_indices]
            if self.kernel == "linear":
                alpha, bias = solve_batch(batch, rows, rows @ rows.T)
                return rows.T @ alpha, bias
            kernel = compute_kernel_matrix(rows, rows, self.gamma_, selection.METRICS[self.kernel_])
            alpha, bias = solve_batch(batch, rows, kernel)
            coefficients = np.zeros((len(features), len(bias)))
            coefficients[batch.row_indices] = alpha
            return coefficients, bias

        coefficients, bias = problem.fit_batches(fit_batch)
        if self.kernel == "linear":
            return LinearHeads(coefficients.T, bias)
        # Duplicate rows share one vector.
        vectors, vector_indices = np.unique(features, axis=0, return_inverse=True)
        merged = np.zeros((len(vectors), len(bias)))
        np.add.at(merged, vector_indices, coefficients)
        return KernelHeads(vectors, merged, bias, self.gamma_, selection.METRICS[self.kernel_])
