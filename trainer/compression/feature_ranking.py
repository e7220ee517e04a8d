"""Rankings of a student's input features, in descending order of importance."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from geotiny.trainer.compression.discriminants import compute_discriminants
from geotiny.trainer.compression.forward_selection import select_forward


def rank_by_forest(activations: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Rank by impurity importance in extremely randomised trees."""
    fraction = min(0.5, 16 / activations.shape[1])
    forest = ExtraTreesClassifier(12, max_features=fraction, min_samples_leaf=3, random_state=seed)
    return np.argsort(-forest.fit(activations, y).feature_importances_, kind="stable")


def rank_by_discriminants(total: np.ndarray, within: np.ndarray, class_count: int) -> np.ndarray:
    """Rank by forward selection, with the discriminants of these covariances as targets."""
    directions = compute_discriminants(total, within, class_count + 6)
    return select_forward(total + 0.05 * np.eye(len(total)), total @ directions.T, len(total))
