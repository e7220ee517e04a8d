"""The validated training data that a method fits its heads to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from joblib import Parallel, delayed

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.coding import Coding, encode_one_hot
from geotiny.trainer.estimators.scaling import Scaling

Result = TypeVar("Result")
HeadParameters = tuple[np.ndarray, np.ndarray]  # coefficients (inputs, heads) and biases (heads,)

_MIN_CLASS_WEIGHT = 1e-6


@dataclass(frozen=True)
class HeadBatch:
    """Heads that have the same rows and row weights, and so can share one factorisation."""

    head_indices: list[int]
    row_indices: np.ndarray
    weights: np.ndarray
    targets: np.ndarray  # (rows, heads)


@dataclass(frozen=True)
class Problem(ABC):
    """Training rows and targets.

    Attributes
    ----------
    X : the unscaled rows, not copied: float32, float64 or uint8 in C order, or CSR
    sample_weights : one positive weight per row, or None
    target_midpoint : the target value that corresponds to a head value of 0
    target_range : the interval that an estimate of a target is clipped to
    """

    X: Any
    y: np.ndarray
    sample_weights: np.ndarray | None
    scaling: Scaling
    seed: int
    n_jobs: int | None

    target_midpoint: ClassVar[float]
    target_range: ClassVar[tuple[float, float]]

    @abstractmethod
    def iterate_batches(self) -> Iterator[HeadBatch]:
        """Yield batches that together hold every head, in order."""

    @abstractmethod
    def get_selection_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets (rows, outputs) and row weights that hyperparameters are scored on."""

    def scale_features(self, dtype: type = np.float64) -> np.ndarray:
        """Return the scaled features of all rows as a dense array."""
        return self.scaling.transform(self.X, dtype)

    def select_rows(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            X=None if self.X is None else self.X[indices],
            y=self.y[indices],
            sample_weights=None if self.sample_weights is None else self.sample_weights[indices],
        )

    def drop_features(self) -> Self:
        """Return this problem without `X`, so that `X` is not sent to worker processes."""
        return replace(self, X=None)

    def get_sample_weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.sample_weights is None else self.sample_weights

    def compute_loss(
        self, estimates: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the weighted mean squared error of `estimates`, shaped (..., rows, outputs)."""
        errors = np.clip(estimates, *self.target_range) - targets
        return (errors**2).sum(axis=-1) @ weights / weights.sum()

    def fit_batches(self, fit_batch: Callable[[HeadBatch], HeadParameters]) -> HeadParameters:
        """Call `fit_batch` on every batch in parallel, and concatenate the results."""
        parallel = Parallel(self.n_jobs, prefer="threads")
        results = parallel(map(delayed(fit_batch), self.iterate_batches()))
        coefficients, biases = zip(*results, strict=True)
        return np.hstack(coefficients), np.concatenate(biases)


@dataclass(frozen=True)
class RegressionProblem(Problem):
    """`y` holds the standardised targets, with one column per head."""

    target_midpoint = 0.0
    target_range = (-np.inf, np.inf)

    def iterate_batches(self) -> Iterator[HeadBatch]:
        row_count, head_count = self.y.shape
        weights = self.get_sample_weights()
        yield HeadBatch(list(range(head_count)), np.arange(row_count), weights, self.y)

    def get_selection_targets(self) -> tuple[np.ndarray, np.ndarray]:
        return self.y, self.get_sample_weights()


@dataclass(frozen=True)
class ClassificationProblem(Problem):
    """`y` holds class indices or a binary label matrix. The targets of a head are 0 and 1.

    Attributes
    ----------
    class_weights : one weight per class, or None. Multilabel: (labels, 2), for absent and present.
    """

    coding: Coding
    class_weights: np.ndarray | None

    target_midpoint = 0.5
    target_range = (0.0, 1.0)

    def get_signs(self, head: int) -> np.ndarray:
        return self.coding.get_signs(self.y, head)

    def get_row_weights(self, head: int) -> np.ndarray:
        """Return the product of each row's sample weight and its class weight in `head`."""
        if self.class_weights is None:
            return self.get_sample_weights()
        if self.y.ndim == 2:
            return self.class_weights[head, self.y[:, head]] * self.get_sample_weights()
        return self.class_weights[self.y] * self.get_sample_weights()

    def map_heads(self, fit_head: Callable[[int], Result]) -> list[Result]:
        """Call `fit_head` on every head index, in threads or on the configured joblib backend."""
        parallel = Parallel(self.n_jobs, prefer="threads")
        return parallel(delayed(fit_head)(head) for head in range(self.coding.head_count))

    def iterate_batches(self) -> Iterator[HeadBatch]:
        all_heads = list(range(self.coding.head_count))
        weights_differ = self.coding.kind == "pairs" or (
            self.coding.kind == "labels" and self.class_weights is not None
        )
        for heads in [[head] for head in all_heads] if weights_differ else [all_heads]:
            signs = np.column_stack([self.get_signs(head) for head in heads])
            weights = self.get_row_weights(heads[0])
            indices = np.flatnonzero((signs[:, 0] != 0) & (weights > 0))
            if not len(indices):
                raise GeotinyError(
                    "class_weight must be positive for one class of every pair; got 0 for both "
                    f"classes of head {heads[0]}."
                )
            yield HeadBatch(heads, indices, weights[indices], (signs[indices] > 0).astype(float))

    def get_selection_targets(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self.get_sample_weights()
        if self.y.ndim == 1 and self.class_weights is not None:
            weights = weights * np.maximum(self.class_weights[self.y], _MIN_CLASS_WEIGHT)
        return encode_one_hot(self.y), weights
