"""Ridge regression with an unpenalised bias: minimise (f - y)' V (f - y) + regulariser * |f|^2.

In this module `v` is a V-matrix, or a vector of positive row weights that represents a diagonal
one. `targets` has shape (rows, heads).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg


def multiply_by_v(v: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return V times a vector or a matrix."""
    return v @ columns if v.ndim == 2 else (v * columns.T).T


def _compute_mean_weights(v: np.ndarray) -> np.ndarray:
    """Return the weights of the mean that is the optimal constant prediction."""
    row_sums = multiply_by_v(v, np.ones(len(v)))
    return row_sums / row_sums.sum()


def solve_kernel(
    kernel: np.ndarray, v: np.ndarray, targets: np.ndarray, regulariser: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients (rows, heads) and biases. `kernel` is overwritten."""
    right_hand_sides = np.column_stack([np.ones(len(v)), targets])
    diagonal = np.diag_indices(len(v))
    if v.ndim == 1:
        kernel[diagonal] += regulariser / v
        solution = linalg.cho_solve(linalg.cho_factor(kernel.T, overwrite_a=True), right_hand_sides)
    else:
        system = v @ kernel
        system[diagonal] += regulariser
        solution = np.linalg.solve(system, v @ right_hand_sides)
    bias = solution[:, 1:].sum(axis=0) / solution[:, 0].sum()
    return solution[:, 1:] - solution[:, :1] * bias, bias


def solve_linear(
    features: np.ndarray, v: np.ndarray, targets: np.ndarray, regulariser: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (features, heads) and biases, using the smaller Gram matrix."""
    mean_weights = _compute_mean_weights(v)
    centre = mean_weights @ features
    centred = features - centre
    if features.shape[1] > len(features):
        coefficients, bias = solve_kernel(centred @ centred.T, v, targets, regulariser)
        weights = centred.T @ coefficients
    else:
        weighted = multiply_by_v(v, centred).T
        system = weighted @ centred + regulariser * np.eye(features.shape[1])
        weights, bias = np.linalg.solve(system, weighted @ targets), mean_weights @ targets
    return weights, bias - centre @ weights


@dataclass(frozen=True)
class RidgePath:
    """The ridge solutions for every regulariser r, from one eigendecomposition.

    The fitted values are H y, where H = 1 mean_weights' + left diag(1 / (eigenvalues + r)) right'.
    """

    mean_weights: np.ndarray
    left: np.ndarray
    eigenvalues: np.ndarray
    right: np.ndarray

    @classmethod
    def from_kernel(cls, kernel: np.ndarray, v: np.ndarray) -> "RidgePath":
        mean_weights = _compute_mean_weights(v)
        centred = kernel - mean_weights @ kernel
        centred -= (centred @ mean_weights)[:, None]
        magnitude = (v.sum() if v.ndim == 1 else v.trace()) * kernel.diagonal().mean()
        if v.ndim == 1:
            sqrt_v = np.sqrt(v)[:, None]
            eigenvalues, eigenvectors = _compute_eigenpairs(sqrt_v * centred * sqrt_v.T, magnitude)
            return cls(
                mean_weights,
                eigenvectors * eigenvalues / sqrt_v,
                eigenvalues,
                eigenvectors * sqrt_v,
            )
        v_eigenvalues, v_eigenvectors = _compute_eigenpairs(v)
        sqrt_v = v_eigenvectors * np.sqrt(v_eigenvalues)
        eigenvalues, eigenvectors = _compute_eigenpairs(sqrt_v.T @ centred @ sqrt_v, magnitude)
        right = sqrt_v @ eigenvectors
        return cls(mean_weights, centred @ right, eigenvalues, right)

    @classmethod
    def from_features(cls, features: np.ndarray, v: np.ndarray) -> "RidgePath":
        mean_weights = _compute_mean_weights(v)
        centred = features - mean_weights @ features
        if features.shape[1] > len(features):
            return cls.from_kernel(centred @ centred.T, v)
        eigenvalues, eigenvectors = _compute_eigenpairs(centred.T @ multiply_by_v(v, centred))
        components = centred @ eigenvectors
        return cls(
            mean_weights,
            components * np.sqrt(eigenvalues),
            eigenvalues,
            multiply_by_v(v, components) / np.sqrt(eigenvalues),
        )

    @property
    def regulariser_scale(self) -> float:
        """The kernel's weighted variance, which regulariser grids are multiples of."""
        return float(self.eigenvalues.sum() / len(self.mean_weights)) or 1.0

    def predict(
        self,
        cross_kernel: np.ndarray,
        kernel: np.ndarray,
        targets: np.ndarray,
        regularisers: np.ndarray,
    ) -> np.ndarray:
        """Predict new rows from `cross_kernel`, of shape (new rows, training rows)."""
        centred = cross_kernel - self.mean_weights @ kernel
        centred -= (centred @ self.mean_weights)[:, None]
        return self._compute_predictions(centred @ self.right, targets, regularisers)

    def _compute_predictions(
        self, left: np.ndarray, targets: np.ndarray, regularisers: np.ndarray
    ) -> np.ndarray:
        target_means = self.mean_weights @ targets
        loadings = self.right.T @ (targets - target_means)
        coefficients = loadings[:, None] / (self.eigenvalues[:, None] + regularisers)[:, :, None]
        return target_means + np.tensordot(left, coefficients, 1).transpose(1, 0, 2)

    def predict_held_out(
        self, targets: np.ndarray, regularisers: np.ndarray, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """Predict each row with it, or its group, held out: (regularisers, rows, heads).

        This is exact for a diagonal V. For a full V-matrix the result is the fixed point of
        replacing the row's target by its prediction, which is also independent of that target.
        """
        shrinkage = 1 / (self.eigenvalues + regularisers[:, None])
        residuals = targets - self._compute_predictions(self.left, targets, regularisers)
        if groups is None:
            leverage = self.mean_weights + shrinkage @ (self.left * self.right).T
            return targets - residuals / np.maximum(1 - leverage, 1e-12)[:, :, None]
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            block = (
                self.mean_weights[rows]
                + (self.left[rows] * shrinkage[:, None]) @ self.right[rows].T
            )
            residuals[:, rows] = np.linalg.solve(np.eye(len(rows)) - block, residuals[:, rows])
        return targets - residuals


def _compute_eigenpairs(matrix: np.ndarray, magnitude: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenpairs above the rounding error of data of the given `magnitude`."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    start = np.searchsorted(eigenvalues, 1e-13 * max(eigenvalues[-1], magnitude), side="right")
    return eigenvalues[start:], eigenvectors[:, start:]
