"""Regularised least squares for a `Network`, by Levenberg-Marquardt with variable projection."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, lapack

from geotiny.trainer.tasks.regression.network import Network
from geotiny.trainer.tasks.regression.problem import Problem

_BLOCK_ROW_COUNT = 1_024
_MAX_ATTEMPT_COUNT = 6
_EVIDENCE_INTERVAL = 3  # iterations
_JITTER = 1e-6  # of the diagonal, which covers the rounding of float32 products
_MIN_NOISE_VARIANCE = 1e-9
_BIAS_PRECISION = 1e-3


class Optimiser:
    """Minimises the squared residuals over the noise variances, plus Gaussian priors.

    `regulariser` is the prior precision of a Gaussian's coefficient. The noise variances, and the
    precision of each feature's row of the projection, maximise the evidence (MacKay's updates).
    """

    def __init__(self, problem: Problem, regulariser: float) -> None:
        self.problem, self._regulariser = problem, regulariser
        features = problem.features.astype(np.float64)
        self.noise_variance = np.full(problem.targets.shape[1], 0.1)
        self._feature_precision = np.full(features.shape[1], 3.0)
        # Damping the projection by its effect on the rows copes with collinear features.
        self._metric = 3 * (
            features.T @ features / len(features) + 1e-5 * np.eye(features.shape[1])
        )

    def get_weight_precision(self, network: Network) -> np.ndarray:
        counts = (network.centre_count, network.centres.shape[1], 1)
        return np.repeat([self._regulariser, 1, _BIAS_PRECISION], counts)

    def compute_residuals(self, network: Network, basis: np.ndarray) -> np.ndarray:
        return self.problem.compute_residuals(basis.T @ network.weights.astype(np.float32))

    def refit_weights(self, network: Network) -> Network:
        basis = network.compute_basis(self.problem.features)
        row_scales = self._compute_row_scales(self.compute_residuals(network, basis))
        return self._solve_weights(network, basis, row_scales)

    def optimise(self, network: Network, iteration_count: int) -> Network:
        network, damping = self.refit_weights(network), 10.0
        basis = network.compute_basis(self.problem.features)
        for iteration in range(1, iteration_count + 1):
            residuals = self.compute_residuals(network, basis)
            row_scales = self._compute_row_scales(residuals)
            hessian, gradient = self._build_normal_equations(network, basis, residuals, row_scales)
            precision, metric = self._get_precision(network), self._build_metric(network)
            hessian[np.diag_indices_from(hessian)] += precision + _JITTER * hessian.diagonal()
            gradient -= precision * _get_prior_deviations(network)
            loss = self._compute_loss(network, residuals)
            for _ in range(_MAX_ATTEMPT_COUNT):
                _, step, failure = lapack.dposv(hessian + damping * metric, gradient, lower=True)
                if not failure:
                    trial = network.unflatten(network.flatten() + step)
                    trial = replace(trial, log_rates=trial.log_rates.clip(-8, 8))
                    trial_basis = trial.compute_basis(self.problem.features)
                    trial = self._solve_weights(trial, trial_basis, row_scales)
                    trial_residuals = self.compute_residuals(trial, trial_basis)
                    if self._compute_loss(trial, trial_residuals) < loss:
                        network, basis, residuals = trial, trial_basis, trial_residuals
                        break
                damping *= 4
            damping /= 3
            if iteration % _EVIDENCE_INTERVAL == 0:
                self._maximise_evidence(network, residuals, hessian)
        return network

    def _compute_row_scales(self, residuals: np.ndarray) -> np.ndarray:
        """The square root of each residual's weight, of shape (targets, rows)."""
        weights = self.problem.compute_loss_weights(residuals) * (residuals != 0)
        return np.sqrt(weights / self.noise_variance).T.astype(np.float32, order="C")

    def _compute_loss(self, network: Network, residuals: np.ndarray) -> float:
        penalty = self._get_precision(network) @ _get_prior_deviations(network) ** 2
        return float(np.sum(self._sum_squares(residuals) / self.noise_variance) + penalty)

    def _sum_squares(self, residuals: np.ndarray) -> np.ndarray:
        return np.sum(self.problem.compute_loss_weights(residuals) * residuals**2, axis=0)

    def _get_precision(self, network: Network) -> np.ndarray:
        return Network(
            self._feature_precision[:, None] * np.ones_like(network.projection),
            np.ones_like(network.centres),
            np.ones_like(network.log_rates),
            self.get_weight_precision(network)[:, None] * np.ones_like(network.weights),
        ).flatten()

    def _build_metric(self, network: Network) -> np.ndarray:
        """The weights are hardly damped, because every step solves for them exactly."""
        counts = (network.shared_parameter_count, network.weights.size)
        metric, size = np.diag(np.repeat([1, 1e-3], counts)), network.projection.size
        metric[:size, :size] = np.kron(self._metric, np.eye(network.centres.shape[1]))
        return metric.T  # in the column-major order of the Hessian

    def _solve_weights(
        self, network: Network, basis: np.ndarray, row_scales: np.ndarray
    ) -> Network:
        """A Newton step from the current weights, which is more precise than a fresh solve."""
        residuals, weights = self.compute_residuals(network, basis), network.weights.copy()
        precision = self.get_weight_precision(network)
        for target, scales in enumerate(row_scales):
            design = basis * scales
            gram = (design @ design.T).astype(np.float64)
            gram[np.diag_indices_from(gram)] += precision + _JITTER * gram.diagonal()
            gradient = design @ (residuals[:, target] * scales).astype(np.float32)
            weights[:, target] += np.linalg.solve(gram, gradient - precision * weights[:, target])
        return replace(network, weights=weights)

    def _build_normal_equations(
        self, network: Network, basis: np.ndarray, residuals: np.ndarray, row_scales: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower triangle of the Gauss-Newton Hessian, and the descent gradient."""
        shared_count, weight_count = network.shared_parameter_count, len(basis)
        size, shared = shared_count + network.weights.size, slice(shared_count)
        hessian, gradient = np.zeros((size, size), order="F"), np.zeros(size)
        for target, scales in enumerate(row_scales):
            gram = np.zeros((shared_count + weight_count,) * 2, np.float32, order="F")
            products = np.zeros(len(gram))
            for start in range(0, len(scales), _BLOCK_ROW_COUNT):
                rows = slice(start, start + _BLOCK_ROW_COUNT)
                jacobian = network.compute_jacobian(
                    self.problem.features[rows], basis[:, rows], target
                )
                jacobian *= scales[rows]
                gram = blas.ssyrk(1, jacobian.T, 1, gram, trans=1, lower=1, overwrite_c=1)
                products += jacobian @ (residuals[rows, target] * scales[rows]).astype(np.float32)
            start = shared_count + target * weight_count
            own = slice(start, start + weight_count)
            hessian[shared, shared] += gram[shared, shared]
            hessian[own, shared] = gram[shared_count:, shared]
            hessian[own, own] = gram[shared_count:, shared_count:]
            gradient[shared] += products[shared]
            gradient[own] = products[shared_count:]
        return hessian, gradient

    def _maximise_evidence(
        self, network: Network, residuals: np.ndarray, hessian: np.ndarray
    ) -> None:
        hessian[np.diag_indices_from(hessian)] *= 1 + 10 * _JITTER
        factor, failure = lapack.dpotrf(hessian, lower=True, overwrite_a=True)
        if failure:
            return
        inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        # For each parameter, the degree to which the data rather than the prior determines it.
        determined = 1 - self._get_precision(network) * np.einsum("ij,ij->j", inverse, inverse)
        row_count, target_count = residuals.shape
        degrees_of_freedom = max(row_count - determined.sum() / target_count, 0.1 * row_count)
        self.noise_variance = (
            self._sum_squares(residuals) / degrees_of_freedom + _MIN_NOISE_VARIANCE
        )
        counts = network.unflatten(determined.clip(0, 1)).projection.sum(axis=1)
        squares = np.square(network.projection)
        self._feature_precision = (counts + 0.5) / (
            squares.sum(axis=1) + squares.mean() / 20 + 1e-6
        )


def _get_prior_deviations(network: Network) -> np.ndarray:
    """The parameters minus their prior means, which are 0 except for the rates' common mean."""
    return replace(network, log_rates=network.log_rates - network.log_rates.mean()).flatten()
