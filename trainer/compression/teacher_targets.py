"""Generated rows with soft targets, from a fitted method or from a random forest."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from geotiny.trainer.estimators.base import HeadsClassifier

FOREST_ROW_COUNT = 20_000
_SWAP_PROBABILITY = 0.15


def predict_soft_targets(teacher: HeadsClassifier, X: np.ndarray) -> np.ndarray:
    """Return the calibrated softmax. A method's own `predict_proba` can be underconfident."""
    return HeadsClassifier.predict_proba(teacher, X)


def generate_forest_targets(
    activations: np.ndarray, targets: np.ndarray, row_weights: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return generated rows, a forest's predictions for them, and their weights.

    Each is a training row in which a few values are replaced by those of another.
    """
    rng, rows = np.random.default_rng(seed), activations[:FOREST_ROW_COUNT]
    fraction = min(0.4, 12 / rows.shape[1])
    forest = RandomForestRegressor(20, max_features=fraction, random_state=seed)
    forest.fit(rows, targets[: len(rows)], row_weights[: len(rows)])
    base, donor = rng.integers(len(rows), size=(2, FOREST_ROW_COUNT))
    generated = np.where(rng.random(rows[base].shape) < _SWAP_PROBABILITY, rows[donor], rows[base])
    return generated, forest.predict(generated), row_weights[base]
