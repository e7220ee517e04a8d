"""The features, and the directions among them, on which the targets depend."""

import numpy as np

from geotiny.trainer.compression.forward_selection import select_forward
from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.estimators.sampling import sample_row_indices

_MAX_RANKING_ROW_COUNT = 10_000
_MAX_RANKED_COLUMN_COUNT = 2_000
_KERNEL_ROW_COUNT = 500
_KERNEL_ITERATION_COUNT = 3


def rank_features(
    features: np.ndarray, targets: np.ndarray, count: int, *, is_linear: bool = False
) -> np.ndarray:
    """Up to `count` indices of standardised features, the best first, by forward selection.

    Unless `is_linear`, a feature's magnitude is a predictor too.
    """
    rows, width = sample_row_indices(len(features), _MAX_RANKING_ROW_COUNT), features.shape[1]
    design, targets = features[rows], targets[rows]
    design = design if is_linear else np.hstack([design, np.abs(design)])
    design = design - design.mean(axis=0, dtype=np.float64)
    cross = design.T @ targets
    columns = np.argsort(-np.square(cross).sum(axis=1), kind="stable")[:_MAX_RANKED_COLUMN_COUNT]
    design = design[:, columns]
    gram = design.T @ design + 0.01 * np.eye(len(columns))
    selected = columns[select_forward(gram, cross[columns], min(len(columns), 2 * count))]
    return np.array(list(dict.fromkeys(selected % width)))[:count]


def fit_directions(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A square projection whose columns are scaled by their relevance, the largest first.

    Each iteration fits a Laplace kernel in the current metric, and takes the next metric from the
    mean outer product of its gradients (a recursive feature machine).
    """
    rows = sample_row_indices(len(features), _KERNEL_ROW_COUNT)
    x, y = features[rows].astype(np.float64), targets[rows]
    # Partial whitening exposes the differences of collinear features, but not their noise.
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    directions = whitening = axes * (variances + 1e-4) ** -0.25 @ axes.T
    for _ in range(_KERNEL_ITERATION_COUNT):
        z = x @ directions
        distances = np.sqrt(compute_distances(z, z))
        bandwidth = 3 * distances.mean() + 1e-9
        kernel = np.exp(-distances / bandwidth)
        coefficients = np.linalg.solve(kernel + 0.01 * np.eye(len(x)), y)
        slopes = kernel / np.where(distances > 1e-4 * bandwidth, distances, np.inf)
        gradients = np.vstack(
            [slopes @ (a * z) - slopes @ a * z for a in coefficients.T[..., None]]
        )
        gradients = gradients @ np.linalg.solve(whitening, directions).T
        energies, axes = np.linalg.eigh(gradients.T @ gradients)
        relevance = np.maximum(energies / (energies[-1] or 1), 1e-6) ** 0.25
        directions = whitening @ (axes * relevance)[:, ::-1]
    return directions
