"""The reduction of classes or labels to binary heads, and the decoding of head values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from geotiny.errors import GeotinyError

HINGE_CLAMP = (-np.inf, 0.0)


@dataclass(frozen=True)
class Coding:
    """An ECOC matrix of shape (classes, heads), with entries 1, -1 and 0, and its decoding.

    A positive head value votes for the classes marked 1. In one-vs-one decoding each vote is
    clipped to ``clamp``: `HINGE_CLAMP` gives hinge decoding with margin 0, and (-0.5, 0.5) sums
    clipped probabilities. In one-vs-rest decoding both reduce to the argmax of the heads.
    """

    kind: Literal["threshold", "argmax", "pairs", "labels"]
    matrix: np.ndarray
    clamp: tuple[float, float] = HINGE_CLAMP

    @classmethod
    def from_name(
        cls, name: str, class_count: int, clamp: tuple[float, float] = HINGE_CLAMP
    ) -> "Coding":
        """`name` is ``ovo``, ``ovr`` or ``labels``."""
        identity = np.eye(class_count, dtype=np.int8)
        if name == "labels":
            return cls("labels", identity)
        if name not in ("ovo", "ovr"):
            raise GeotinyError(f"coding must be 'ovo' or 'ovr'; got {name!r}.")
        if class_count == 2:
            return cls("threshold", np.array([[-1], [1]], np.int8))
        if name == "ovr":
            return cls("argmax", 2 * identity - 1)
        negative, positive = np.triu_indices(class_count, 1)
        return cls("pairs", identity[:, positive] - identity[:, negative], clamp)

    @property
    def head_count(self) -> int:
        return self.matrix.shape[1]

    def get_signs(self, y: np.ndarray, head: int) -> np.ndarray:
        """Return each row's sign in `head`: 1, -1, or 0 for a row that the head excludes."""
        return 2 * y[:, head].astype(np.int8) - 1 if self.kind == "labels" else self.matrix[y, head]

    def decode_scores(self, heads: np.ndarray) -> np.ndarray:
        """Convert one value per head to one score per class or label."""
        if self.kind == "threshold":
            return np.column_stack([np.zeros(len(heads)), heads])
        if self.kind != "pairs":
            return heads
        (positive, negative), (low, high) = self._sparse_signs, self.clamp
        values = np.ascontiguousarray(heads.T)
        scores = positive @ values.clip(low, high) - negative @ values.clip(-high, -low)
        return np.ascontiguousarray(scores.T)

    @cached_property
    def _sparse_signs(self) -> tuple[sparse.csc_array, sparse.csc_array]:
        """Masks of the entries 1 and -1. Dense products take time cubic in the class count."""
        return sparse.csc_array(self.matrix > 0), sparse.csc_array(self.matrix < 0)


def encode_one_hot(y: np.ndarray) -> np.ndarray:
    """Return one binary float column per label, or per class that occurs in `y`."""
    return (y if y.ndim == 2 else y[:, None] == np.unique(y)).astype(float)
