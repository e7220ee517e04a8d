"""Fitting the centroids stage to activations."""

import numpy as np

from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, Bits
from geotiny.model.stages.centroids import CODES_PER_OCTAVE, ORIGIN, UNIT_WEIGHT, Centroids
from geotiny.trainer.estimators.heads import compute_distances

_SEED_TRIAL_COUNT = 3
_ITERATION_COUNT = 8
_NEIGHBOUR_COUNT = 20
# Radii, as fractions of a centroid's mean distance to its nearest rows.
_RADIUS_FACTOR, _ELLIPSOID_RADIUS_FACTOR = 0.55, 0.275
_PRIOR_ROW_COUNT = 2  # shrinks a small cluster's variances towards the pooled ones
_MIN_EMPHASIS = 0.15
_SCALING_CLUSTER_COUNT = 12
_CHANCE_PRECISION = 8  # what that many clusters can reach in one feature of data without modes
_MAX_CODES_PER_DEVIATION = 128  # leaves room for 500 deviations before a distance saturates


def fit_clusters(z: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and the cluster of each row, by k-means from greedy k-means++ seeds.

    Those seeds also cover the sparse regions, which is where false alarms come from.
    """
    rng, z = np.random.default_rng(seed), z.astype(np.float64)
    squared_norms, distances = np.square(z).sum(axis=1), np.full(len(z), 1e30)
    centres = np.empty((count, z.shape[1]))
    for index, fractions in enumerate(rng.random((count, _SEED_TRIAL_COUNT))):
        cumulative = distances.cumsum()
        rows = np.searchsorted(cumulative, fractions * cumulative[-1])
        trials = (squared_norms[rows, None] - 2 * z[rows] @ z.T + squared_norms).clip(0, distances)
        best = trials.sum(axis=1).argmin()
        centres[index], distances = z[rows[best]], trials[best]
    for _ in range(_ITERATION_COUNT):
        clusters = (z @ (-2 * centres.T) + np.square(centres).sum(axis=1)).argmin(axis=1)
        centres = _compute_cluster_means(z, clusters, centres, 1e-6)
    return centres, clusters


def compute_residuals(z: np.ndarray, seed: int) -> np.ndarray:
    """Each row minus the centre of its operating mode."""
    count = int(np.clip(len(z) // _NEIGHBOUR_COUNT, 1, _SCALING_CLUSTER_COUNT))
    centres, clusters = fit_clusters(z, count, seed)
    return z - centres[clusters]


def fit_centroids(x: np.ndarray, count: int, bits: Bits, seed: int) -> Centroids:
    z = x.astype(np.float64) - ORIGIN
    centres = fit_clusters(z, count, seed)[0]
    points, step, step_shift = _quantise_centres(centres, bits)
    radius, radius_shift = _quantise_to_bytes(
        _compute_radii(compute_distances(centres, z), _RADIUS_FACTOR)
    )
    return Centroids(bits, points, step, step_shift, radius, radius_shift)


def fit_ellipsoids(x: np.ndarray, count: int, bits: Bits, seed: int) -> Centroids:
    """Centroids that weight each coordinate by the inverse of its deviation in their cluster.

    A feature that is precise within operating modes, relative to its range across them, gets a
    further emphasis: it shows the smallest changes.
    """
    z = x.astype(np.float64) - ORIGIN
    noise = np.ones(z.shape[1])
    for _ in range(2):
        noise = (compute_residuals(z / noise, seed) * noise).std(axis=0) + 1
    precision = np.maximum(z.std(axis=0) / noise, _CHANCE_PRECISION)
    emphasis = (precision / precision.max()).clip(_MIN_EMPHASIS)
    centres, clusters = fit_clusters(z * emphasis / noise, count, seed)
    centres *= noise / emphasis
    points, step, step_shift = _quantise_centres(centres, bits)
    squares = np.square(z - (points * (step[:, None] << step_shift))[clusters]) + 1
    pooled = np.tile(squares.mean(axis=0), (count, 1))
    variances = _compute_cluster_means(squares, clusters, pooled, _PRIOR_ROW_COUNT)
    precisions = emphasis / np.sqrt(variances)
    unit = min(UINT8_MAX / UNIT_WEIGHT / precisions.max(), _MAX_CODES_PER_DEVIATION)
    weights = np.rint(precisions * unit * UNIT_WEIGHT).clip(1, UINT8_MAX)
    factors = np.square(weights / UNIT_WEIGHT)
    distances = np.square(z) @ factors.T - z @ (2 * factors * centres).T
    distances += (factors * np.square(centres)).sum(axis=1)
    radius, radius_shift = _quantise_to_bytes(
        _compute_radii(distances.T.clip(0), _ELLIPSOID_RADIUS_FACTOR)
    )
    offset = round(CODES_PER_OCTAVE * np.log2(256 / unit))  # keeps the scores of refits comparable
    return Centroids(
        bits, points, step, step_shift, radius, radius_shift, weights.astype(int), offset=offset
    )


def _compute_cluster_means(
    values: np.ndarray, clusters: np.ndarray, prior: np.ndarray, prior_row_count: float
) -> np.ndarray:
    sums = np.column_stack([np.bincount(clusters, column, len(prior)) for column in values.T])
    counts = np.bincount(clusters, minlength=len(prior))[:, None]
    return (sums + prior_row_count * prior) / (counts + prior_row_count)


def _compute_radii(distances: np.ndarray, factor: float) -> np.ndarray:
    """A centroid with few rows near it gets a large radius, and so explains them only weakly."""
    count = int(np.clip(distances.shape[1] // 4, 1, _NEIGHBOUR_COUNT))
    nearest = np.partition(distances, count - 1, axis=1)[:, :count]
    return np.minimum(factor * np.sqrt(nearest).mean(axis=1), INT16_MAX // 2)


def _quantise_centres(centres: np.ndarray, bits: Bits) -> tuple[np.ndarray, np.ndarray, int]:
    """Each centre has its own step, so that a distant one does not coarsen the others."""
    half = 1 << bits - 1
    step, shift = _quantise_to_bytes(np.abs(centres).max(axis=1) / (half - 0.75))
    scale = step[:, None] << shift
    lowest, highest = np.maximum(-half, -(ORIGIN // scale)), (ORIGIN - 1) // scale
    points = np.rint(centres / scale).clip(lowest, np.minimum(half - 1, highest))
    return points.astype(np.int64), step, shift


def _quantise_to_bytes(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Values in 1..255 and their common left shift, rounded up."""
    shift = max(0, int(np.ceil(np.log2(values.max() / UINT8_MAX + 1e-9))))
    return np.ceil(values / 2**shift).clip(1, UINT8_MAX).astype(np.int64), shift
