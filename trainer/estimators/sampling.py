"""Deterministic subsampling of rows."""

import numpy as np

_MIN_ROWS_PER_CLASS = 5


def sample_row_indices(row_count: int, max_row_count: int) -> np.ndarray | slice:
    """Return at most `max_row_count` sorted row indices, drawn with a fixed seed."""
    if row_count <= max_row_count:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(row_count, max_row_count, replace=False))


def sample_stratified_indices(y: np.ndarray, sample_size: int, seed: int) -> np.ndarray:
    """Return about `sample_size` sorted row indices.

    Class indices are sampled proportionally, with a minimum per class. A two-dimensional `y` is
    sampled uniformly.
    """
    if len(y) <= sample_size:
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    if y.ndim == 2:
        return np.sort(order[:sample_size])
    counts = np.bincount(y)
    class_rows = np.split(order[np.argsort(y[order], kind="stable")], np.cumsum(counts)[:-1])
    quotas = np.maximum(counts * sample_size // len(y), _MIN_ROWS_PER_CLASS)
    samples = [rows[:quota] for rows, quota in zip(class_rows, quotas, strict=True)]
    return np.sort(np.concatenate(samples))
