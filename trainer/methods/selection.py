"""Selection of the kernel, its width and the regulariser by leave-one-out squared error.

One eigendecomposition per width gives the error of every regulariser and every output.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from geotiny.model import Metric
from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.estimators.problem import Problem
from geotiny.trainer.estimators.sampling import sample_stratified_indices
from geotiny.trainer.methods.ridge import RidgePath

METRICS: dict[str, Metric] = {"rbf": "gaussian", "laplacian": "laplacian"}
KERNELS = ("auto", *METRICS, "linear")

VMatrixBuilder = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (features, row weights) -> V


@dataclass(frozen=True)
class SearchSpace:
    """The hyperparameter grid. Of candidates with equal loss, the first is selected.

    Attributes
    ----------
    widths : for each kernel, the values of gamma times the median distance
    kernel_regularisers, linear_regularisers : multiples of the kernel's variance
    sample_size : the number of rows that candidates are scored on
    """

    widths: Mapping[str, tuple[float, ...]]
    kernel_regularisers: np.ndarray
    linear_regularisers: np.ndarray
    sample_size: int

    def get_regularisers(self, kernel: str) -> np.ndarray:
        return self.linear_regularisers if kernel == "linear" else self.kernel_regularisers

    def iterate_kernels(
        self, kernel: str, features: np.ndarray, gamma: float | None = None
    ) -> Iterator[tuple[float, float, np.ndarray]]:
        """Yield (width, gamma, kernel matrix) for each width, or only for a given `gamma`."""
        if kernel == "linear":
            yield 1.0, 1.0, features @ features.T
            return
        distances = compute_distances(features, features, METRICS[kernel])
        median = _estimate_median_distance(distances)
        for value in np.divide(self.widths[kernel], median) if gamma is None else [gamma]:
            yield value * median, float(value), np.exp(-value * distances)


CLASSIFICATION_SPACE = SearchSpace(
    widths={"laplacian": (0.3, 1, 3), "rbf": (0.1, 0.3, 1, 3, 10)},
    kernel_regularisers=10 ** np.arange(1.5, -3.1, -0.5),
    linear_regularisers=10 ** np.arange(2, -7.1, -0.5),
    sample_size=700,
)
# A continuous target can be almost free of noise, which calls for smaller regularisers.
REGRESSION_SPACE = SearchSpace(
    widths={"laplacian": (0.1, 0.3, 1, 3), "rbf": (0.03, 0.1, 0.3, 1, 3, 10)},
    kernel_regularisers=10 ** np.arange(1.5, -8.1, -0.5),
    linear_regularisers=10 ** np.arange(2, -10.1, -0.5),
    sample_size=1_000,
)


@dataclass(frozen=True)
class Hyperparameters:
    kernel: str
    gamma: float
    regulariser: float


def build_diagonal_v(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the diagonal of the V-matrix of ordinary weighted least squares."""
    return weights


def select_hyperparameters(
    problem: Problem,
    space: SearchSpace,
    kernel: str,
    gamma: float | None,
    regulariser: float | None,
    build_v: VMatrixBuilder = build_diagonal_v,
) -> Hyperparameters:
    """Select the arguments that are None, on a sample. With a `gamma`, "auto" means "rbf"."""
    kernel = "rbf" if kernel == "auto" and gamma is not None else kernel
    gamma = 1.0 if kernel == "linear" else gamma
    if gamma is not None and regulariser is not None:
        return Hyperparameters(kernel, gamma, regulariser)
    indices = sample_stratified_indices(problem.y, space.sample_size, problem.seed)
    sample = problem.select_rows(indices)
    features = sample.scale_features()
    targets, weights = sample.get_selection_targets()
    v = build_v(features, weights)
    candidates = []
    for name in space.widths if kernel == "auto" else [kernel]:
        for _, candidate_gamma, matrix in space.iterate_kernels(name, features, gamma):
            if name == "linear":
                path = RidgePath.from_features(features, v)
            else:
                path = RidgePath.from_kernel(matrix, v)
            grid = path.regulariser_scale * space.get_regularisers(name)
            grid = grid if regulariser is None else np.array([regulariser])
            losses = problem.compute_loss(path.predict_held_out(targets, grid), targets, weights)
            best = Hyperparameters(name, candidate_gamma, float(grid[losses.argmin()]))
            candidates.append((losses.min(), best))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _estimate_median_distance(distances: np.ndarray) -> float:
    """Return the median of the non-zero distances from about 100 of the rows."""
    sample = distances[:: 1 + len(distances) // 100]
    sample = sample[sample > 1e-9 * sample.max()]
    return float(np.median(sample)) if len(sample) and sample.max() > 1e-12 else 1.0
