"""Repeated rows and integer sample weights, which mean the same."""

from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_CELL_COUNT = 2**20
_MAX_ROW_COUNT = 1_000
_MIN_REPEATED_FRACTION = 0.25


def hash_rows(X: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's float32 values."""
    multipliers = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    step, hashes = max(1, _BLOCK_CELL_COUNT // X.shape[1]), np.empty(len(X), np.uint64)
    for start in range(0, len(X), step):
        with np.errstate(over="ignore", invalid="ignore"):
            block = X[start : start + step].astype(np.float32, order="C") + 0  # -0.0 becomes 0.0
        hashes[start : start + step] = block.view(np.uint32) @ multipliers
    return hashes


def expand_integer_weights(
    X: Any, y: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows to fit (None for all) and their weights, so that a weight of n equals n repeats.

    Scaling and cross-validation count rows and follow their order, which matters only in a small
    sample. There, integer weights become repeats, and many repeats are put in a canonical order.
    """
    counts = np.ones(len(y)) if weights is None else weights
    is_small = counts.sum() <= _MAX_ROW_COUNT and X.shape[0] * X.shape[1] <= _BLOCK_CELL_COUNT
    if not is_small or (counts % 1).any():
        return None, weights
    rows = np.repeat(np.arange(len(y)), counts.astype(np.intp))
    hashes = hash_rows(X.toarray() if sparse.issparse(X) else X)[rows]
    if len(np.unique(hashes)) > (1 - _MIN_REPEATED_FRACTION) * len(rows):
        return (None if weights is None else rows), None
    return rows[np.lexsort((*y[rows].reshape(len(rows), -1).T, hashes))], None
