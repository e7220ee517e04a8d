"""The binary problem of one head, and its solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.estimators.problem import ClassificationProblem


@dataclass(frozen=True)
class BinaryProblem:
    """The rows of one head, negatives first, and their weights."""

    row_indices: np.ndarray
    weights: np.ndarray
    negative_count: int

    @classmethod
    def from_head(cls, problem: ClassificationProblem, head: int) -> "BinaryProblem":
        signs, weights = problem.get_signs(head), problem.get_row_weights(head)
        negative, positive = (np.flatnonzero((signs == sign) & (weights > 0)) for sign in (-1, 1))
        row_indices = np.concatenate([negative, positive], dtype=np.int32)
        weights = weights[row_indices].astype(np.float64, copy=False)
        weights /= weights.max(initial=0)
        return cls(row_indices, weights, len(negative))

    def select_rows(self, mask: np.ndarray) -> "BinaryProblem":
        negative_count = int(mask[: self.negative_count].sum())
        return BinaryProblem(self.row_indices[mask], self.weights[mask], negative_count)

    @property
    def row_count(self) -> int:
        return len(self.row_indices)

    @property
    def has_both_classes(self) -> bool:
        return 0 < self.negative_count < self.row_count

    @property
    def prior_odds(self) -> float:
        negative, positive = np.split(self.weights, [self.negative_count])
        return float(
            _compute_prior_odds(positive.sum() / negative.sum(), len(positive) / len(negative))
        )


@dataclass(frozen=True)
class PairProblems:
    """The one-vs-one heads whose two classes both have weight, on rows sorted by class."""

    row_indices: np.ndarray
    weights: np.ndarray
    class_starts: np.ndarray
    head_indices: np.ndarray
    negative_classes: np.ndarray
    positive_classes: np.ndarray
    row_counts: np.ndarray
    prior_odds: np.ndarray

    @classmethod
    def split_problem(cls, problem: ClassificationProblem, part_count: int) -> list["PairProblems"]:
        """Divide the heads into `part_count` parts of similar cost."""
        weights, class_count = problem.get_row_weights(0), len(problem.coding.matrix)
        row_indices = np.argsort(problem.y, kind="stable").astype(np.int32)
        row_indices = row_indices[weights[row_indices] > 0]
        weights = weights[row_indices] / np.float64(weights.max())
        counts = np.bincount(problem.y[row_indices], minlength=class_count)
        sums = np.bincount(problem.y[row_indices], weights, class_count)
        pairs = np.array(np.triu_indices(class_count, 1))
        head_indices = np.flatnonzero(counts[pairs].all(axis=0))

        def build_part(heads: np.ndarray) -> "PairProblems":
            negative, positive = np.ascontiguousarray(pairs[:, heads], np.int64)
            return cls(
                row_indices,
                weights,
                np.append(0, np.cumsum(counts)).astype(np.int64),
                heads,
                negative,
                positive,
                counts[negative] + counts[positive],
                _compute_prior_odds(
                    sums[positive] / sums[negative], counts[positive] / counts[negative]
                ),
            )

        return [build_part(head_indices[part::part_count]) for part in range(part_count)]


def _compute_prior_odds(weight_ratio: Any, size_ratio: Any) -> np.ndarray:
    """The odds of the positive class that the weights imply, beyond balancing the classes.

    The AC-score and the nearest mean are already invariant to the class sizes, so this is 1 both
    without class weights and with balanced ones.
    """
    mean_ratio = weight_ratio / size_ratio
    return np.clip(1.0, np.minimum(mean_ratio, weight_ratio), np.maximum(mean_ratio, weight_ratio))


@dataclass(frozen=True)
class Discriminant:
    """A unit direction (beta, in a kernel's feature space) and a bias, which is minus its OOP."""

    direction: np.ndarray
    bias: float
    p_value: float = 0.0
    rotation_count: int = 0

    @classmethod
    def build_constant(cls, feature_count: int, binary: BinaryProblem) -> "Discriminant":
        """Return a head that always predicts the class with the larger total weight."""
        negative, positive = np.split(binary.weights, [binary.negative_count])
        return cls(np.zeros(feature_count), 1.0 if positive.sum() > negative.sum() else -1.0)


def stack_discriminants(heads: Sequence[Discriminant]) -> LinearHeads:
    return LinearHeads(
        np.array([head.direction for head in heads]), np.array([head.bias for head in heads])
    )
