"""Ranks in bins, and the cuts between bins that a tree may use."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

_BIN_COUNT_RANGE = (16, 128)
_ROWS_PER_BIN = 25


class Cut(NamedTuple):
    """The low side has the ranks up to `rank`."""

    feature: int
    rank: int
    is_missing_low: bool


def list_cuts(ranks: np.ndarray, weights: np.ndarray) -> list[Cut]:
    """After every rank of a feature that has few, and otherwise at weighted quantiles."""
    cuts, bin_count = [], int(np.clip(len(ranks) / _ROWS_PER_BIN, *_BIN_COUNT_RANGE))
    for feature, column in enumerate(ranks.T):
        is_present = ~np.isnan(column)
        sums = np.cumsum(np.bincount(column[is_present].astype(int), weights[is_present], 1))
        quantiles = np.searchsorted(sums, sums[-1] * np.linspace(0, 1, bin_count + 1)[1:])
        for rank in range(len(sums)) if len(sums) <= bin_count else np.unique(quantiles).tolist():
            if not is_present.all():
                cuts += [Cut(feature, rank, False), Cut(feature, rank, True)]
            elif rank < len(sums) - 1:  # a missing value would join the larger side
                cuts.append(Cut(feature, rank, bool(2 * sums[rank] >= sums[-1])))
    return cuts


class Bins:
    """The bins of all features are numbered together. Each feature's last is for NaN."""

    def __init__(self, ranks: np.ndarray, cuts: Collection[Cut]) -> None:
        self.cuts = sorted(cuts)
        features, cut_ranks, is_missing_low = np.array(self.cuts).T
        self._last_low_bin, self._missing_bin, self._feature_index = np.zeros((3, len(cuts)), int)
        columns, self._bin_count = [], 0
        for index, feature in enumerate(np.unique(features)):
            is_own = features == feature
            edges = np.append(np.unique(cut_ranks[is_own]), np.inf)
            columns.append(self._bin_count + np.searchsorted(edges, ranks[:, feature]))
            self._last_low_bin[is_own] = self._bin_count + np.searchsorted(edges, cut_ranks[is_own])
            self._bin_count += len(edges) + 1
            self._missing_bin[is_own], self._feature_index[is_own] = self._bin_count - 1, index
        self._bins = np.column_stack(columns).astype(np.int32)
        self._ones = np.ones(self._bins.size)
        self._missing_low_cuts = np.flatnonzero(
            is_missing_low * np.isnan(ranks).any(axis=0)[features]
        )

    def sum_low_sides(self, rows: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """The sums of these rows' statistics on the low side of each cut, then on both sides."""
        bins = self._bins[rows]
        starts = np.arange(0, bins.size + 1, bins.shape[1], dtype=np.int32)
        membership = csc_array(
            (self._ones[: bins.size], bins.ravel(), starts), (self._bin_count, len(rows))
        )
        histogram = membership @ statistics[rows]
        sums = np.cumsum(histogram, axis=0)
        total = sums[self._missing_bin[0]]  # the same for every feature
        low = sums[self._last_low_bin] - self._feature_index[:, None] * total
        low[self._missing_low_cuts] += histogram[self._missing_bin[self._missing_low_cuts]]
        return np.vstack([low, total]).T.copy()
