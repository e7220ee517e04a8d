"""Granules: k-means clusters, each of which gives one statistical invariant."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geotiny.trainer.estimators.problem import HeadBatch
from geotiny.trainer.estimators.sampling import sample_row_indices

BLOCK_CELL_COUNT = 2**19
_ROWS_PER_CENTRE = 20  # the size of the k-means sample, per granule
_ITERATION_COUNT = 8
_AXES_PER_VIEW = 8
_MAX_VIEW_COUNT = 8


def assign_granules(features: np.ndarray, granule_count: int, seed: int) -> np.ndarray:
    """Return each row's granule index. The centres are fitted to a sample by Lloyd's algorithm."""
    if granule_count >= len(features):
        return np.arange(len(features))
    rng = np.random.default_rng(seed)
    sample_size = min(len(features), max(_ROWS_PER_CENTRE * granule_count, 2_000))
    sample = features[rng.choice(len(features), sample_size, replace=False)]
    centres = sample[:granule_count]
    for _ in range(_ITERATION_COUNT):
        membership = _build_membership(
            _find_nearest_centres(sample, centres), np.ones(sample_size, features.dtype)
        )
        centres = membership @ sample / membership.sum(axis=1)[:, None]
    return _find_nearest_centres(features, centres)


def assign_view_granules(features: np.ndarray, granule_count: int, seed: int) -> np.ndarray:
    """Return granule indices (rows, views), where each view clusters a few whitened axes.

    In high dimensions a granule is almost as wide as the data, so its centroid loses most of the
    variance that a linear model needs, especially along minor axes. Low-dimensional views keep it.
    """
    sample = features[sample_row_indices(len(features), 10_000)]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))
    whitening = (axes / np.sqrt(np.abs(variances) + (1e-4 * variances.mean() or 1))).astype("f4")
    view_count = min(_MAX_VIEW_COUNT, -(-len(axes) // _AXES_PER_VIEW))
    granules_per_view = granule_count // view_count
    assignments = [
        assign_granules(features @ whitening[:, view::view_count], granules_per_view, seed)
        for view in range(view_count)
    ]
    return np.column_stack(assignments) + granules_per_view * np.arange(view_count)


def _find_nearest_centres(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    # Centring avoids cancellation at large offsets, and the column of ones reduces the distance
    # comparison to one matrix product.
    origin = centres.mean(axis=0)
    centres = centres - origin
    hyperplanes = np.vstack([centres.T, -0.5 * (centres**2).sum(axis=1)])
    step = max(16, BLOCK_CELL_COUNT // 2 // max(hyperplanes.shape))
    padded = np.ones((step, len(hyperplanes)), rows.dtype)
    nearest = np.empty(len(rows), np.intp)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        np.subtract(block, origin, out=padded[: len(block), :-1])
        nearest[start : start + step] = (padded[: len(block)] @ hyperplanes).argmax(axis=1)
    return nearest


def _build_membership(granule_indices: np.ndarray, weights: np.ndarray) -> sparse.csc_array:
    """Return the (granules, rows) matrix of `weights`, without the empty granules."""
    view_count, flat_indices = granule_indices.size // len(granule_indices), granule_indices.ravel()
    compact_indices = np.cumsum(np.bincount(flat_indices) > 0) - 1
    starts = np.arange(0, flat_indices.size + 1, view_count)
    return sparse.csc_array((np.repeat(weights, view_count), compact_indices[flat_indices], starts))


@dataclass(frozen=True)
class Invariants:
    """V_k = v_k v_k' has rank 1, so a granule contributes one weighted row to the objective.

    The row is the granule's v-weighted centroid, and its weight is the squared sum of v.
    """

    centroids: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_batch(
        cls,
        batch: HeadBatch,
        granule_indices: np.ndarray,
        v: np.ndarray,
        map_rows: Callable[[np.ndarray], np.ndarray],
    ) -> "Invariants":
        """`map_rows` returns the features of the given row indices, one block at a time."""
        membership = _build_membership(
            granule_indices[batch.row_indices], v[batch.row_indices] * batch.weights
        )
        weight_sums = membership.sum(axis=1)
        feature_count = map_rows(batch.row_indices[:1]).shape[1]
        sums = np.zeros((len(weight_sums), feature_count))
        step = max(64, BLOCK_CELL_COUNT // feature_count)
        for start in range(0, len(batch.row_indices), step):
            block = membership[:, start : start + step]
            present = np.flatnonzero(np.bincount(block.indices))
            sums[present] += block[present] @ map_rows(batch.row_indices[start : start + step])
        sums /= weight_sums[:, None]
        # Row weights enter one of the two factors, so that they are applied once.
        weights = weight_sums * (membership @ (1 / batch.weights))
        return cls(sums, membership @ batch.targets / weight_sums[:, None], weights)
