"""Columns as ranks, which trees are grown on, and the device's split for a cut between ranks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from geotiny.model.stages.forest import MIN_SELECTOR_BITS, Rule
from geotiny.trainer.training_set import TrainingSet

_MAX_FEATURE_COUNT = 64
_MAX_CATEGORY_COUNT = 256  # of one column; rarer categories pass no split
_MAX_CATEGORY_CODE = 2**24
_RANKING_ROW_COUNT = 2_000
_NEGLIGIBLE_SHIFT = 2e-4  # of a threshold, relative to its column's spread


class Split(NamedTuple):
    column: int
    rule: Rule
    threshold_bits: int


@dataclass(frozen=True)
class Feature:
    """A numeric column with its sorted distinct `values`, or an indicator of `category`."""

    column: int
    values: np.ndarray
    category: float | None = None

    def compute_ranks(self, X: np.ndarray) -> np.ndarray:
        """NaN for a missing number."""
        x = X[:, self.column]
        if self.category is not None:
            return x == self.category
        return np.where(np.isnan(x), np.nan, np.searchsorted(self.values, x))

    def build_split(
        self, rank: int, is_missing_low: bool, low_bit_count: int
    ) -> tuple[Split, bool]:
        """The split after `rank`, and whether the lower ranks pass it."""
        if self.category is not None:
            return Split(self.column, Rule.EQUAL, _encode(self.category)), False
        threshold = self._place_threshold(rank, low_bit_count)
        do_low_pass = bool(np.signbit(threshold))
        rule = Rule.BEYOND_OR_MISSING if is_missing_low == do_low_pass else Rule.BEYOND
        return Split(self.column, rule, _encode(threshold)), do_low_pass

    def _place_threshold(self, rank: int, low_bit_count: int) -> float:
        """Midway between two values, without the low bits that would need another table field."""
        if rank + 1 >= len(self.values):
            return np.inf
        low, high = self.values[rank : rank + 2].astype(float)
        limit = float(np.finfo(np.float32).max)
        middle = float(np.float32((max(low, -limit) + min(high, limit)) / 2))
        if not low < middle < high:
            return low + 0.0 if low >= 0 else -abs(high)
        short = float(np.int32(_encode(middle) >> low_bit_count << low_bit_count).view(np.float32))
        inner = self.values[[len(self.values) // 10, -1 - len(self.values) // 10]].astype(float)
        tolerance = _NEGLIGIBLE_SHIFT * np.ptp(inner.clip(-limit, limit))
        return short if low < short < high or abs(short - middle) <= tolerance else middle


def _encode(value: float) -> int:
    return int(np.float32(value).view(np.int32))


@dataclass(frozen=True)
class RankedRows:
    """`ranks` has a column for each of `features`."""

    features: list[Feature]
    ranks: np.ndarray

    @classmethod
    def from_data(cls, data: TrainingSet, targets: np.ndarray) -> Self:
        """Of wide data, only the features that best predict `targets` are kept."""
        with np.errstate(over="ignore"):
            X = data.X.astype(np.float32)
        sample = data.draw_shuffled_indices(_RANKING_ROW_COUNT)
        features = _list_features(X[sample], data.categorical)
        if len(features) > _MAX_FEATURE_COUNT:
            ranks = np.nan_to_num(_compute_ranks(features, X[sample]), nan=-1)
            forest = ExtraTreesRegressor(20, max_features=0.1, max_leaf_nodes=128)
            forest.set_params(random_state=data.seed).fit(ranks, np.squeeze(targets[sample]))
            ranking = np.argsort(-forest.feature_importances_, kind="stable")
            columns = {features[index].column for index in ranking[:_MAX_FEATURE_COUNT]}
        else:
            columns = set(range(X.shape[1]))
        features = _list_features(X, data.categorical, sorted(columns))
        return cls(features, _compute_ranks(features, X))

    def build_split(self, feature: int, rank: int, is_missing_low: bool) -> tuple[Split, bool]:
        low_bit_count = max(MIN_SELECTOR_BITS, self.features[-1].column.bit_length() + 2)
        return self.features[feature].build_split(rank, is_missing_low, low_bit_count)


def _list_features(
    X: np.ndarray, categorical: tuple[int, ...], columns: list[int] | None = None
) -> list[Feature]:
    features = []
    for column in range(X.shape[1]) if columns is None else columns:
        values, counts = np.unique(X[~np.isnan(X[:, column]), column], return_counts=True)
        if column in categorical and len(values):
            codes = values[np.argsort(-counts, kind="stable")[:_MAX_CATEGORY_COUNT]]
            codes = codes[(np.abs(codes) <= _MAX_CATEGORY_CODE) & (codes == np.rint(codes))]
            features += [Feature(column, np.arange(2), code) for code in codes.tolist()]
        else:
            features.append(Feature(column, values))
    return features


def _compute_ranks(features: list[Feature], X: np.ndarray) -> np.ndarray:
    ranks = np.empty((len(X), len(features)), np.float32, order="F")
    for index, feature in enumerate(features):
        ranks[:, index] = feature.compute_ranks(X)
    return ranks
