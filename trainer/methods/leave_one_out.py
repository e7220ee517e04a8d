"""Leave-one-out and leave-one-group-out scores of a class-balanced LSSVM, without refitting."""

import numpy as np

from geotiny.trainer.estimators.problem import ClassificationProblem
from geotiny.trainer.methods.ridge import RidgePath


def compute_held_out_scores(
    problem: ClassificationProblem,
    kernel: np.ndarray,
    regularisers: np.ndarray,
    groups: np.ndarray | None = None,
    features: np.ndarray | None = None,
) -> np.ndarray:
    """Return scores of shape (regularisers, rows, classes or labels).

    `groups` holds indices from 0, and requires a coding in which every head uses every row. If
    `kernel` is the Gram matrix of `features`, passing them gives the same result faster.
    """
    head_values = np.empty((len(regularisers), len(kernel), problem.coding.head_count))
    for batch in problem.iterate_batches():
        rows, head_count, targets = batch.row_indices, len(batch.head_indices), batch.targets
        batch_kernel = kernel if len(rows) == len(kernel) else kernel[np.ix_(rows, rows)]
        if features is None:
            path = RidgePath.from_kernel(batch_kernel, batch.weights)
        else:
            path = RidgePath.from_features(features[rows], batch.weights)
        estimates = np.empty((len(regularisers), len(kernel), head_count))
        if len(rows) < len(kernel):
            estimates[:] = path.predict(kernel[:, rows], batch_kernel, targets, regularisers)
        one_hot = targets if head_count > 1 else np.hstack([1 - targets, targets])
        held_out = path.predict_held_out(one_hot, regularisers, groups)
        estimates[:, rows] = _correct_class_priors(held_out, one_hot, groups)[:, :, -head_count:]
        head_values[:, :, batch.head_indices] = estimates - problem.target_midpoint
    return np.array([problem.coding.decode_scores(values) for values in head_values])


def _correct_class_priors(
    estimates: np.ndarray, one_hot: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Restore, by Bayes' rule, the class weight that was removed with the held-out rows.

    Holding out a row lowers the prior of its own class. Uncorrected, that bias makes a strongly
    regularised model score far below chance.
    """
    removed = one_hot
    if groups is not None:
        removed = np.column_stack([np.bincount(groups, column) for column in one_hot.T])[groups]
    remaining = one_hot.sum(axis=0) - removed
    correction = np.clip(estimates, 0, 1) * (remaining > 0) * removed / np.maximum(remaining, 1)
    corrected = estimates + correction
    return corrected / corrected.sum(axis=2, keepdims=True)
