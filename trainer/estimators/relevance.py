"""Measures of the relevance of each feature to the label, normalised to a mean of 1."""

import numpy as np

from geotiny.trainer.estimators.heads import compute_distances

_NEIGHBOUR_COUNT = 30
_BANDWIDTH = 0.35  # of the neighbour weights, in standard deviations of the distances


def compute_correlation_ratio(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the univariate relevance of each feature to the one-hot `targets`."""
    centred = features - np.average(features, axis=0, weights=weights)
    membership = targets.T * weights
    class_means = membership @ centred / np.maximum(membership.sum(axis=1, keepdims=True), 1e-12)
    variance = np.average(centred**2, axis=0, weights=weights)
    return _normalise_mean(np.sqrt((class_means**2).mean(axis=0) / np.maximum(variance, 1e-12)))


def compute_relief_scores(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    feature_weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Return ReliefF scores: a feature's mean difference at near misses minus that at near hits.

    These detect feature interactions. Distances are computed on ``features * feature_weights``.
    Neighbour weights decay with distance, because a hard cutoff would break the many ties of
    discrete columns arbitrarily. Rows of the same group are not neighbours.
    """
    weighted_features = features * feature_weights
    distances = compute_distances(weighted_features, weighted_features, "laplacian")
    eligible = distances > 0
    if groups is not None:
        eligible &= groups[:, None] != groups
    if not eligible.any():
        return np.ones(features.shape[1])
    distances /= _BANDWIDTH * distances[eligible].std() + 1e-6 * distances.max()
    same_class = targets @ targets.T > 0
    miss_differences, hit_differences = (
        _average_neighbour_differences(
            features, np.where(eligible & mask, distances, np.inf), weights
        )
        for mask in (~same_class, same_class)
    )
    return _normalise_mean(np.maximum(miss_differences - hit_differences, 0))


def _average_neighbour_differences(
    features: np.ndarray, distances: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return each feature's mean absolute difference between a row and its neighbours."""
    rows = np.flatnonzero(np.isfinite(distances).any(axis=1))
    if not len(rows):
        return np.zeros(features.shape[1])
    neighbour_count = min(_NEIGHBOUR_COUNT, len(features) - 1)
    neighbours = np.argpartition(distances[rows], neighbour_count - 1, axis=1)[:, :neighbour_count]
    neighbour_distances = distances[rows[:, None], neighbours]
    neighbour_weights = np.exp(neighbour_distances.min(axis=1, keepdims=True) - neighbour_distances)
    neighbour_weights *= (weights[rows] / neighbour_weights.sum(axis=1))[:, None]
    differences = [
        neighbour_weights[:, rank] @ np.abs(features[rows] - features[neighbours[:, rank]])
        for rank in range(neighbour_count)
    ]
    return np.sum(differences, axis=0) / neighbour_weights.sum()


def _normalise_mean(values: np.ndarray) -> np.ndarray:
    return values / values.mean() if values.max() > 1e-12 else np.ones(len(values))
