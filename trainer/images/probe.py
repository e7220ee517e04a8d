"""A quick validation loss of features, by kernel ridge regression, for any supervised task."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet

_TEST_ROW_COUNT = 600
_REGULARISERS = (0.02, 0.5)  # for clean and for noisy targets


def compute_probe_loss(data: TrainingSet) -> float:
    """The weighted mean squared error on held-out rows, with the better regulariser."""
    losses, total_weight = np.zeros(len(_REGULARISERS)), 0.0
    spread = 1.0 if data.classes else _encode_targets(data).std(axis=0) + 1e-30
    for fold in split_validation_folds(data, _TEST_ROW_COUNT):
        X, X_test = fold.training.X.astype(np.float64), fold.test.X.astype(np.float64)
        gamma = 0.3 / (X.var(axis=0).sum() + 1)
        kernel, test_kernel = (compute_kernel_matrix(rows, X, gamma) for rows in (X, X_test))
        targets, test_targets = (
            _encode_targets(rows) / spread for rows in (fold.training, fold.test)
        )
        mean = targets.mean(axis=0)
        for index, regulariser in enumerate(_REGULARISERS):
            factor = cho_factor(kernel + regulariser * np.eye(len(X)), check_finite=False)
            errors = test_kernel @ cho_solve(factor, targets - mean) + mean - test_targets
            losses[index] += fold.test.row_weights @ np.square(errors).sum(axis=1)
        total_weight += fold.test.row_weights.sum()
    return float(losses.min() / total_weight)


def _encode_targets(data: TrainingSet) -> np.ndarray:
    if data.class_indices is not None:
        return np.eye(len(data.classes))[data.class_indices]
    return data.y.reshape(len(data), -1).astype(np.float64)
