"""Forward selection for least squares."""

import numpy as np


def select_forward(gram: np.ndarray, cross: np.ndarray, count: int) -> np.ndarray:
    """Return `count` column indices, each the best predictor of the remaining residuals.

    `gram` holds the inner products of the columns, and `cross` their products with the targets.
    """
    residual_cross, variance = cross.copy(), gram.diagonal().copy()
    factors = np.zeros((count, len(gram)))
    selected = np.zeros(count, np.intp)
    for rank in range(count):
        gains = np.einsum("ij,ij->i", residual_cross, residual_cross) / np.maximum(variance, 1e-12)
        gains[selected[:rank]] = -1
        best = selected[rank] = gains.argmax()
        norm = np.sqrt(max(variance[best], 1e-12))
        factors[rank] = (gram[best] - factors[:rank, best] @ factors[:rank]) / norm
        residual_cross -= np.outer(factors[rank], residual_cross[best] / norm)
        variance -= factors[rank] ** 2
    return selected
