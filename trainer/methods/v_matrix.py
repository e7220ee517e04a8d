"""The V-matrix and the v-vector, which weight rows by their position in the data distribution.

For a function G and a measure mu, v(a) is the integral of G(x - a), and V(a, b) that of
G(x - a) G(x - b). Both are computed per coordinate, on [0, 1], and then combined.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from geotiny.trainer.methods.parameters import require_choice

_GAUSSIAN_SIGMA = 0.25
_QUADRATURE_NODE_COUNT = 256  # a Gaussian G is integrated at this many quantiles of the measure


@dataclass(frozen=True)
class VDefinition:
    """The definition of v and V.

    Attributes
    ----------
    measure : ``uniform`` over each coordinate's range, or the ``empirical`` distribution
    g : ``step`` or ``gaussian``
    combine : the ``mean`` over coordinates, or the papers' ``product``
    """

    measure: str = "uniform"
    g: str = "step"
    combine: str = "mean"

    def __post_init__(self) -> None:
        require_choice("measure", self.measure, ("uniform", "empirical"))
        require_choice("g", self.g, ("step", "gaussian"))
        require_choice("combine", self.combine, ("mean", "product"))

    def compute_vector(self, rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Return v for each row. `reference` is an unlabelled sample of the distribution."""
        if self == VDefinition():
            low, span = _compute_range(reference)
            clipped = np.clip(rows, low, low + span)
            return 1 - (clipped @ (1 / span) - low @ (1 / span)) / rows.shape[1]
        return self._combine_coordinates(
            map(self._integrate, *_normalise_coordinates(rows, reference)), rows.shape[1]
        )

    def compute_matrix(self, rows: np.ndarray) -> np.ndarray:
        return self._combine_coordinates(
            map(self._integrate_pairs, *_normalise_coordinates(rows, rows)), rows.shape[1]
        )

    def compute_weighted_matrix(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        v = self.compute_matrix(rows) * np.outer(weights, weights)
        # The diagonal term keeps V positive definite: a product of many coordinates can be all 0.
        return v + np.diag(weights) * (1e-12 * v.max() or 1.0)

    def _integrate(self, values: np.ndarray, sample: np.ndarray) -> np.ndarray:
        if self.g == "step":
            if self.measure == "uniform":
                return 1 - values
            return 1 - np.searchsorted(np.sort(sample), values) / len(sample)
        if self.measure == "uniform":
            mass = ndtr((1 - values) / _GAUSSIAN_SIGMA) - ndtr(-values / _GAUSSIAN_SIGMA)
            return mass * _GAUSSIAN_SIGMA * np.sqrt(2 * np.pi)
        grid = np.linspace(0, 1, _QUADRATURE_NODE_COUNT)
        return np.interp(values, grid, self._evaluate_gaussians(grid, sample).mean(axis=1))

    def _integrate_pairs(self, values: np.ndarray, sample: np.ndarray) -> np.ndarray:
        if self.g == "step":
            upper_mass = self._integrate(values, sample)
            return np.minimum.outer(upper_mass, upper_mass)
        gaussians = self._evaluate_gaussians(values, sample)
        return gaussians @ gaussians.T / _QUADRATURE_NODE_COUNT

    def _evaluate_gaussians(self, values: np.ndarray, sample: np.ndarray) -> np.ndarray:
        nodes = (np.arange(_QUADRATURE_NODE_COUNT) + 0.5) / _QUADRATURE_NODE_COUNT
        if self.measure == "empirical":
            nodes = np.quantile(sample, nodes, method="inverted_cdf")
        return np.exp(-0.5 * (np.subtract.outer(values, nodes) / _GAUSSIAN_SIGMA) ** 2)

    def _combine_coordinates(
        self, terms: Iterator[np.ndarray], coordinate_count: int
    ) -> np.ndarray:
        total = next(terms).astype(np.float64)
        for term in terms:
            (np.add if self.combine == "mean" else np.multiply)(total, term, out=total)
        return total / coordinate_count if self.combine == "mean" else total


def _compute_range(reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = reference.min(axis=0), reference.max(axis=0)
    return low, np.where(high > low, high - low, 1)


def _normalise_coordinates(
    rows: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Map both to [0, 1] by the range of `reference`, and transpose to (coordinates, rows)."""
    low, span = _compute_range(reference)
    return np.clip((rows - low) / span, 0, 1).T, ((reference - low) / span).T
