"""Fitted heads in floating point: linear, kernel, or linear on a CRO map.

Each is called on scaled features, and returns an array of shape (rows, heads).
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from geotiny.model import Metric

_BLOCK_CELL_COUNT = 2**20


def split_rows(rows: np.ndarray, width: int) -> list[np.ndarray]:
    """Return blocks of rows, each of whose `width` values a row take little memory."""
    return np.array_split(rows, 1 + len(rows) * width // _BLOCK_CELL_COUNT)


def compute_distances(
    rows: np.ndarray, vectors: np.ndarray, metric: Metric = "gaussian"
) -> np.ndarray:
    """Return squared Euclidean distances, or Manhattan distances for the Laplacian kernel."""
    if metric == "laplacian":
        return cdist(rows, vectors, "cityblock")
    squared = rows @ (-2 * vectors.T)
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    squared += np.einsum("ij,ij->i", vectors, vectors)
    return np.maximum(squared, 0, out=squared)


def compute_kernel_matrix(
    rows: np.ndarray, vectors: np.ndarray, gamma: float, metric: Metric = "gaussian"
) -> np.ndarray:
    values = compute_distances(rows, vectors, metric)
    values *= -gamma
    return np.exp(values, out=values)


@dataclass(frozen=True)
class LinearHeads:
    weights: np.ndarray  # (heads, features)
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights.T + self.bias


@dataclass(frozen=True)
class KernelHeads:
    vectors: np.ndarray  # (vectors, features)
    coefficients: np.ndarray  # (vectors, heads)
    bias: np.ndarray
    gamma: float
    metric: Metric = "gaussian"

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = compute_kernel_matrix(features, self.vectors, self.gamma, self.metric)
        return values @ self.coefficients + self.bias


@dataclass(frozen=True)
class CroMap:
    """Sets the `top_k` largest outputs of a linear map to 1. Ties go to the lower index.

    Centring, repeating, permuting and the DCT are all linear, so `transform` composes them.
    """

    transform: LinearHeads
    top_k: int

    def __call__(self, features: np.ndarray) -> np.ndarray:
        spectrum = self.transform(features)
        top_indices = np.argsort(-spectrum, axis=1, kind="stable")[:, : self.top_k]
        indicators = np.zeros_like(spectrum)
        np.put_along_axis(indicators, top_indices, 1.0, axis=1)
        return indicators


@dataclass(frozen=True)
class CroHeads:
    feature_map: CroMap
    linear: LinearHeads

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.linear(self.feature_map(features))


Heads = LinearHeads | KernelHeads | CroHeads
