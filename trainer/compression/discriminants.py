"""Covariances and regularised linear discriminants."""

import numpy as np
from scipy.linalg import eigh


def compute_covariances(centred: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the total and the within-class covariance of the rows `centred`."""
    row_count = len(centred)
    design = np.column_stack([targets, np.ones(row_count)])
    residuals = centred - design @ np.linalg.lstsq(design, centred)[0]
    return centred.T @ centred / row_count, residuals.T @ residuals / row_count


def compute_discriminants(total: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """Return `count` directions as rows: the discriminants, then principal components."""
    _, directions = eigh(1.05 * total - within, within + 0.3 * np.eye(len(total)))
    return directions.T[::-1][:count]
