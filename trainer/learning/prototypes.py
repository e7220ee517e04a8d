"""The factory prototypes of a learnable classifier."""

import numpy as np

from geotiny.model.fixed_point import UINT8_MAX
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.vectors import Vectors
from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.tasks.anomaly.clustering import fit_clusters

_BATCH_SIZE = 256
_EPOCH_COUNT, _MIN_STEP_COUNT = 20, 60
_LEARNING_RATE = 0.3
_TEMPERATURE = 0.25  # of the mean squared distance to the nearest centre
_ANCHOR_WEIGHT = 0.1
_MAX_ROWS_PER_CENTRE = 60


def allocate_prototypes(y: np.ndarray, class_count: int, count: int) -> np.ndarray:
    """One for each class, and the rest by the square roots of the class sizes."""
    weights = np.sqrt(np.bincount(y, minlength=class_count))
    edges = np.rint(np.cumsum(weights) / weights.sum() * (count - class_count))
    return 1 + np.diff(edges, prepend=0).astype(np.int64)


def fit_prototypes(
    x: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    class_sizes: np.ndarray,
    seed: int,
    max_step_count: int = 600,
) -> tuple[Prototypes, float]:
    """The stage, and the mean squared distance from a row to the nearest centre of its class.

    k-means centres descend the cross-entropy, with a pull towards their own rows. Without it they
    would leave the data, and their distances could not be compared with those of learned rows.
    """
    x, centres = x.astype(np.float32), []
    for index, size in enumerate(class_sizes.tolist()):
        rows = x[y == index][: _MAX_ROWS_PER_CENTRE * size]
        absent = np.zeros((size, x.shape[1]))  # a corner, far from every row
        centres.append(fit_clusters(rows, size, seed)[0] if len(rows) else absent)
    points = np.vstack(centres, dtype=np.float32)
    owners = np.repeat(np.arange(len(class_sizes)), class_sizes)
    sample = slice(8 * _BATCH_SIZE)
    distances = np.where(y[sample, None] == owners, compute_distances(x[sample], points), np.inf)
    scatter = float(distances.min(axis=1).mean()) + x.shape[1]
    step_count = int(np.clip(_EPOCH_COUNT * len(x) // _BATCH_SIZE, _MIN_STEP_COUNT, max_step_count))
    shares = np.bincount(y, row_weights, len(class_sizes)) / row_weights.sum() / class_sizes
    expected_counts = np.maximum(_BATCH_SIZE * shares[owners], 1)
    batches = np.random.default_rng(seed).integers(len(x), size=(step_count, _BATCH_SIZE))
    for step, rows in enumerate(batches):
        logits = compute_distances(x[rows], points) / np.float32(-_TEMPERATURE * scatter)
        own = _compute_softmax(np.where(y[rows, None] == owners, logits, -np.inf))
        pull = ((1 + _ANCHOR_WEIGHT) * own - _compute_softmax(logits)) * row_weights[rows, None]
        gradient = pull.T @ x[rows] - pull.sum(axis=0)[:, None] * points
        # No step overshoots the rows that a prototype owns in this batch.
        rates = 1 / np.maximum(expected_counts / _LEARNING_RATE, np.abs(pull).sum(axis=0))
        points += (1 - step / step_count) * rates[:, None] * gradient
    vectors = Vectors(8, np.rint(points).clip(0, UINT8_MAX).astype(np.int64))
    return Prototypes(vectors, class_sizes), scatter


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    # The lower bound avoids slow subnormal values.
    values = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    return values / values.sum(axis=1, keepdims=True)
