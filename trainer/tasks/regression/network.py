"""A learned kernel in floating point: a linear term plus Gaussians, on a learned projection."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from geotiny.trainer.estimators.heads import compute_distances

_MIN_LOG_GAUSSIAN = -14.0  # smaller values would slow the matrix products with subnormal numbers


@dataclass(frozen=True)
class Network:
    """``[exp(-exp(log_rates) * |z - centres|²), z, 1] @ weights``, where ``z = x @ projection``."""

    projection: np.ndarray  # (features, width)
    centres: np.ndarray  # (centres, width)
    log_rates: np.ndarray
    weights: np.ndarray  # (centres + width + 1, targets)

    @property
    def centre_count(self) -> int:
        return len(self.centres)

    @property
    def shared_parameter_count(self) -> int:
        """The number of parameters other than `weights`, which all targets share."""
        return self.projection.size + self.centres.size + self.log_rates.size

    def flatten(self) -> np.ndarray:
        """The parameters as one vector, which ends with each target's weights in turn."""
        arrays = (self.projection, self.centres, self.log_rates, self.weights.T)
        return np.concatenate([array.ravel() for array in arrays])

    def unflatten(self, vector: np.ndarray) -> Self:
        """The network of this shape with the parameters `vector`."""
        ends = np.cumsum([getattr(self, field.name).size for field in fields(self)])
        projection, centres, log_rates, weights = np.split(vector, ends[:-1])
        return type(self)(
            projection.reshape(self.projection.shape),
            centres.reshape(self.centres.shape),
            log_rates,
            weights.reshape(self.weights.shape[::-1]).T,
        )

    def drop_weakest_centre(self, features: np.ndarray) -> Self:
        count = self.centre_count
        norms = np.linalg.norm(self.compute_basis(features)[:count], axis=1)
        index = np.argmin(norms * np.linalg.norm(self.weights[:count], axis=1))
        arrays = (self.centres, self.log_rates, self.weights)
        return type(self)(self.projection, *(np.delete(array, index, axis=0) for array in arrays))

    def _compute_log_gaussians(self, z: np.ndarray) -> np.ndarray:
        values = compute_distances(self.centres.astype(np.float32), z)
        values *= -np.exp(self.log_rates).astype(np.float32)[:, None]
        return np.maximum(values, _MIN_LOG_GAUSSIAN, out=values)

    def compute_basis(self, features: np.ndarray) -> np.ndarray:
        """The float32 values that `weights` multiply, of shape (weights, rows)."""
        z = features @ self.projection.astype(np.float32)
        basis = np.ones((len(self.weights), len(z)), np.float32)
        np.exp(self._compute_log_gaussians(z), out=basis[: self.centre_count])
        basis[self.centre_count : -1] = z.T
        return basis

    def compute_jacobian(self, features: np.ndarray, basis: np.ndarray, target: int) -> np.ndarray:
        """One target's derivatives by the shared parameters and its weights, a column a row."""
        count, row_count = self.centre_count, len(features)
        jacobian = np.empty((self.shared_parameter_count + len(basis), row_count), np.float32)
        by_projection, by_centres, by_rates, by_weights = np.split(
            jacobian, np.cumsum([self.projection.size, self.centres.size, count])
        )
        weights, z = self.weights[:, [target]].astype(np.float32), basis[count:-1]
        by_weights[:] = basis
        terms = basis[:count] * weights[:count]
        np.multiply(terms, self._compute_log_gaussians(z.T), out=by_rates)
        terms *= 2 * np.exp(self.log_rates).astype(np.float32)[:, None]
        by_centres = by_centres.reshape(*self.centres.shape, row_count)
        np.subtract(z, self.centres.astype(np.float32)[:, :, None], out=by_centres)
        by_centres *= terms[:, None]
        np.multiply(
            np.ascontiguousarray(features.T)[:, None],
            weights[count:-1] - by_centres.sum(axis=0),
            out=by_projection.reshape(*self.projection.shape, row_count),
        )
        return jacobian
