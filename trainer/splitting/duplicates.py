"""Rows that are copies of each other."""

from dataclasses import replace

import numpy as np

from geotiny.trainer.estimators.repeats import hash_rows
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.training_set import TrainingSet

_MAX_SIMULATED_CELL_COUNT = 2_000_000
_MIN_CHANCE_FRACTION = 0.5


def find_copies(data: TrainingSet) -> np.ndarray | None:
    """For each row, the index of the first row with equal features; None if no row is a copy.

    Columns with few values repeat rows by chance, and new data will repeat them too. Such rows are
    not copies: the test is whether permuting each column within its class repeats nearly as many.
    """
    _, first_rows, row_ids = np.unique(hash_rows(data.X), return_index=True, return_inverse=True)
    if len(first_rows) == len(data):
        return None
    rows = sample_row_indices(len(data), _MAX_SIMULATED_CELL_COUNT // data.X.shape[1])
    permuted, rng = data.X[rows].copy(), np.random.default_rng(0)
    # A class of very few distinct rows repeats them under any permutation.
    is_varied = np.bincount(data.strata[first_rows], minlength=data.strata.max() + 1) >= 20
    strata = np.where(is_varied[data.strata[rows]], data.strata[rows], -1)
    for stratum in np.unique(strata):
        permuted[strata == stratum] = rng.permuted(permuted[strata == stratum], axis=0)
    observed, by_chance = (
        len(strata) - len(np.unique(keys)) for keys in (row_ids[rows], hash_rows(permuted))
    )
    return None if by_chance > _MIN_CHANCE_FRACTION * observed else first_rows[row_ids]


def merge_copies(data: TrainingSet, copies: np.ndarray) -> TrainingSet:
    """One weighted row for the copies that share a target. Those that do not form a group."""
    keys = np.column_stack([copies, data.y.reshape(len(data), -1)])
    _, first_rows, merged_rows = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(merged_rows.ravel(), data.sample_weights).astype(np.float64)
    merged = replace(data, groups=copies).select_rows(first_rows)
    has_groups = len(np.unique(copies)) < len(merged)
    return replace(merged, groups=merged.groups if has_groups else None, sample_weights=weights)


def normalise_weights(data: TrainingSet) -> TrainingSet:
    """Weights with a mean of 1, or none if they are equal.

    Weighted rows are put in a canonical order, so that a weight of n equals n copies in any order.
    """
    weights = data.sample_weights
    if weights is None or not np.ptp(weights):
        return replace(data, sample_weights=None)
    data = replace(data, sample_weights=weights / weights.mean())
    return data.select_rows(np.argsort(hash_rows(data.X), kind="stable"))
