"""Folds that keep each group on one side, and every class among the training rows."""

from dataclasses import dataclass, replace

import numpy as np

from geotiny.trainer.training_set import TrainingSet

FOLD_COUNT = 5
_MIN_TESTED_GROUP_COUNT = 3  # fewer say little about the variation between groups
_NEVER_TESTED = -1


@dataclass(frozen=True)
class Fold:
    training: TrainingSet
    test: TrainingSet


def split_folds(data: TrainingSet, min_row_count: int, seed: int) -> list[Fold]:
    """As many of five stratified folds as test `min_row_count` rows. There may be none.

    Data with a time index gets contiguous folds, the latest first. An augmented row is fitted with
    its group, and never tested.
    """
    row_folds = _assign_folds(data, np.random.default_rng(seed))
    folds: list[Fold] = []
    is_tested = np.zeros(len(data), bool)
    for fold in np.unique(row_folds[row_folds != _NEVER_TESTED]):
        is_test = row_folds == fold
        is_training = ~is_test & ~_find_dependent_rows(data, is_test)
        if data.is_augmented is not None:
            is_test &= ~data.is_augmented
        required = data.strata if data.is_supervised else [0]
        if is_test.any() and np.isin(np.unique(required), data.strata[is_training]).all():
            folds.append(Fold(data.select_rows(is_training), data.select_rows(is_test)))
            is_tested |= is_test
        if is_tested.sum() >= min_row_count and _is_representative(
            data, is_tested, row_folds > fold
        ):
            break
    return folds


def split_validation_folds(data: TrainingSet, min_row_count: int) -> list[Fold]:
    """Never empty: it falls back from groups to contiguous blocks, then to the training rows."""
    if folds := split_folds(data, min_row_count, data.seed):
        return folds
    data = data.drop_augmented()  # blocks would separate them from their sources
    blocks = replace(data, groups=assign_blocks(data), gap=0, copy_ids=None)
    return split_folds(blocks, min_row_count, data.seed) or [Fold(data, data)]


def assign_blocks(data: TrainingSet) -> np.ndarray:
    """Groups that divide each stratum's rows into five contiguous blocks."""
    blocks = np.zeros(len(data), np.intp)
    for stratum in np.unique(data.strata):
        rows = np.flatnonzero(data.strata == stratum)
        blocks[rows] = stratum * FOLD_COUNT + np.arange(len(rows)) * FOLD_COUNT // len(rows)
    return blocks


def _is_representative(data: TrainingSet, is_tested: np.ndarray, is_left: np.ndarray) -> bool:
    """Whether the tested rows span enough groups, and every class that a later fold has."""
    if data.groups is None:
        return True
    has_all_classes = np.isin(np.unique(data.strata[is_left]), data.strata[is_tested]).all()
    return (
        bool(has_all_classes) and len(np.unique(data.groups[is_tested])) >= _MIN_TESTED_GROUP_COUNT
    )


def _find_dependent_rows(data: TrainingSet, is_test: np.ndarray) -> np.ndarray:
    """The rows that equal a test row, or lie within the gap around one."""
    is_dependent = np.zeros(len(data), bool)
    if data.copy_ids is not None:
        is_dependent |= np.isin(data.copy_ids, data.copy_ids[is_test])
    if data.time_index is not None and data.gap:
        test_times = np.sort(data.time_index[is_test])
        first = np.searchsorted(test_times, data.time_index - data.gap)
        is_dependent |= first < np.searchsorted(test_times, data.time_index + data.gap, "right")
    return is_dependent


def _assign_folds(data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    groups = np.arange(len(data)) if data.groups is None else data.groups
    _, first_rows, row_groups = np.unique(groups, return_index=True, return_inverse=True)
    if data.time_index is None:
        order = np.lexsort((rng.random(len(first_rows)), data.strata[first_rows]))
        group_folds = np.empty(len(order), np.intp)
        group_folds[order] = np.arange(len(order)) % FOLD_COUNT
    else:
        group_folds = _assign_contiguous_folds(data, first_rows, row_groups)
    for stratum in np.unique(data.strata) if data.is_supervised else ():
        stratum_groups = row_groups[data.strata == stratum]
        if np.ptp(group_folds[stratum_groups]) == 0:
            group_folds[stratum_groups] = _NEVER_TESTED
    return group_folds[row_groups]


def _assign_contiguous_folds(
    data: TrainingSet, first_rows: np.ndarray, row_groups: np.ndarray
) -> np.ndarray:
    """Divide each stratum's groups by time. A group of several strata counts as its rarest."""
    assert data.time_index is not None
    stratum_ranks = np.argsort(np.argsort(np.bincount(data.strata), kind="stable"))
    group_strata = np.full(len(first_rows), len(stratum_ranks))
    np.minimum.at(group_strata, row_groups, stratum_ranks[data.strata])
    sizes, group_folds = np.bincount(row_groups), np.empty(len(first_rows), np.intp)
    latest_first = np.argsort(-data.time_index[first_rows], kind="stable")
    for stratum in np.unique(group_strata):
        members = latest_first[group_strata[latest_first] == stratum]
        starts = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        group_folds[members] = np.unique((starts * FOLD_COUNT).astype(int), return_inverse=True)[1]
    return group_folds
