"""The rows that a search trains and validates on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geotiny.model import Column, Label

_ROW_FIELDS = (
    "X",
    "y",
    "groups",
    "time_index",
    "copy_ids",
    "sample_weights",
    "is_augmented",
    "row_ids",
)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Dense rows and their targets.

    Attributes
    ----------
    y : class indices, a 0/1 matrix of labels, or the task's own targets
    groups : one integer a row; no group straddles a split
    categorical : the indices of the columns to one-hot encode
    classes : what `y` indexes, or its columns; empty if the targets are not classes
    class_weights : the weight of a row of each class
    holds_activations : whether `X` is a front end's 8-bit features, all on one scale
    is_supervised : whether training reads `y`; otherwise `y` only scores the model
    time_index, gap : each row's position in time, if folds must be contiguous; no training row is
        within `gap` of a test row
    copy_ids : equal for equal rows; no training row equals a test row
    sample_weights : the user's weight of each row
    is_augmented : marks the rows that are fitted, but never validated or tested on
    has_selected_columns : whether a ridge criterion chose the columns from many candidates
    row_ids : each row's index in data that its front end holds, such as clips
    has_signal_features : whether the columns are statistics of a signal over time
    spread_columns : the columns that are the logarithmic spread of one axis of a window
    """

    X: np.ndarray
    y: np.ndarray
    columns: tuple[Column, ...]
    groups: np.ndarray | None = None
    categorical: tuple[int, ...] = ()
    classes: tuple[Label, ...] = ()
    class_weights: np.ndarray | None = None
    seed: int = 0
    holds_activations: bool = False
    is_supervised: bool = True
    time_index: np.ndarray | None = None
    gap: int = 0
    copy_ids: np.ndarray | None = None
    sample_weights: np.ndarray | None = None
    is_augmented: np.ndarray | None = None
    has_selected_columns: bool = False
    row_ids: np.ndarray | None = None
    has_signal_features: bool = False
    spread_columns: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_multilabel(self) -> bool:
        return bool(self.classes) and self.y.ndim == 2

    @property
    def class_indices(self) -> np.ndarray | None:
        """The class of each row, if each has exactly one."""
        return self.y if self.classes and self.y.ndim == 1 else None

    @property
    def strata(self) -> np.ndarray:
        """What samples and folds keep in proportion."""
        return np.zeros(len(self), np.intp) if self.class_indices is None else self.class_indices

    @property
    def row_weights(self) -> np.ndarray:
        weights = np.ones(len(self)) if self.sample_weights is None else self.sample_weights
        if self.class_indices is None or self.class_weights is None:
            return weights
        return weights * self.class_weights[self.class_indices]

    def draw_shuffled_indices(self, max_count: int) -> np.ndarray:
        """Row indices in random order, except that one row of each stratum comes first."""
        indices = np.random.default_rng(self.seed).permutation(len(self))
        first = np.unique(self.strata[indices], return_index=True)[1]
        return np.concatenate([indices[first], np.delete(indices, first)])[:max_count]

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        arrays = {name: getattr(self, name) for name in _ROW_FIELDS}
        return replace(self, **{name: x[rows] for name, x in arrays.items() if x is not None})

    def append_augmented(self, X: np.ndarray, source_rows: np.ndarray) -> Self:
        """With the rows of `X`, each of which takes the target and the group of its source row."""
        indices = np.arange(len(self))
        grouped = replace(self, groups=indices) if self.groups is None else self
        extended = grouped.select_rows(np.concatenate([indices, source_rows]))
        is_augmented = np.ones(len(extended), bool)
        is_augmented[indices] = False if self.is_augmented is None else self.is_augmented
        return replace(extended, X=np.concatenate([self.X, X]), is_augmented=is_augmented)

    def drop_augmented(self) -> Self:
        if self.is_augmented is None:
            return self
        return replace(self.select_rows(~self.is_augmented), is_augmented=None)

    def select_columns(self, indices: np.ndarray) -> Self:
        """Only for data without categorical columns."""
        columns = tuple(self.columns[index] for index in indices)
        return replace(self, X=np.ascontiguousarray(self.X[:, indices]), columns=columns)
