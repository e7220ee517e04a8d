"""A quick estimate of how well some features predict the targets."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet

_RIDGE = 0.1
_VALIDATION_ROW_COUNT = 400


def estimate_loss(data: TrainingSet) -> float:
    """The held-out squared error of kernel ridge regression, relative to the targets' variance."""
    scale = data.X.std(axis=0) + 1

    def encode_targets(y: np.ndarray) -> np.ndarray:
        if data.class_indices is not None:
            return np.eye(len(data.classes))[y]
        return (y - data.y.mean(axis=0)) / (data.y.std(axis=0) + 1e-30)

    errors = []
    for fold in split_validation_folds(data, _VALIDATION_ROW_COUNT):
        ridge = KernelRidge(_RIDGE, kernel="rbf", gamma=0.5 / len(scale))
        ridge.fit(fold.training.X / scale.astype(float), encode_targets(fold.training.y))
        errors.append((ridge.predict(fold.test.X / scale) - encode_targets(fold.test.y)) ** 2)
    return float(
        np.concatenate(errors).mean() / (encode_targets(data.y).var(axis=0).mean() + 1e-30)
    )
