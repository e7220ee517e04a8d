"""Greedy selection of signal features under a budget.

Each step adds the feature with the largest reduction in pairwise class confusion per added byte.
The first feature of a type is charged for that type's code, and the first on an axis for the
axis. Cross-validation determines the number of features.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import expit

from geotiny.model.footprint import price_terms
from geotiny.model.stages.incremental_window import IncrementalWindow
from geotiny.model.stages.window import Window
from geotiny.model.window_features import BAND_COUNT, FeatureType
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.sizing import ModelAllowance

_SHORT_FEATURE_COUNT, _MAX_FEATURE_COUNT = 15, 128
_MIN_FEATURE_COUNT = 12  # fewer features may separate a small training set, but do not generalise
_MAX_SPREAD_COUNT = 12
_MAX_ROW_COUNT = 8_000
_VALIDATION_ROW_COUNT = 10_000
_MAX_PAIR_COUNT = 200
_AMPLE_DISTANCE = 40  # between two classes, in standard deviations
_CLIP_LIMIT = 6  # standard deviations
_ERROR_TOLERANCE = 0.04  # relative to the minimum validation error
_TOLERATED_ROW_COUNT = 0.3  # of validation errors
# So few rows cannot locate the minimum of an error that remains, and all the features are safer.
_MAX_NOISY_ROW_COUNT, _NEGLIGIBLE_ERROR = 200, 0.03
_COUNT_MARGIN = 1.5  # noise in the validation errors makes their minimum early more often than late
_CODE_COST_FRACTION = 0.25  # of a feature type's code, which later features share
_MAX_SPECTRUM_ERROR_RATIO = 0.8
_AXIS_BYTES = 4
_RAM_COST = 1 / 16  # the cost of a byte of RAM, in bytes of flash
_LEVEL_BYTES = 10  # the cost of an incremental window's filters for one axis, in bytes of flash
_RECORD_BYTES = 5  # of a feature's parameters
_NOISE_ROW_COUNT = 10  # divided by a pair's rows, the variance that is added to every feature


def select_window_features(
    data: TrainingSet, window: Window, budget: Budget, *, needs_spreads: bool = False
) -> np.ndarray:
    """Return ascending indices of the columns of `data`, which are the features of `window`.

    `needs_spreads` adds each axis's spread, which may show a signal that is of no known class.
    """
    ranking = _select_discriminative_features(data, window, budget)
    # Counts are bounded, so that only a spread shows readings in the wrong units.
    has_only_counts = bool(np.all(window.feature_type[ranking] == FeatureType.CONVOLUTION))
    spread_count = _MAX_SPREAD_COUNT if needs_spreads else int(has_only_counts)
    return np.sort(_add_spreads(ranking, window, budget, spread_count))


def find_spreads(window: Window) -> np.ndarray:
    """Return the features that measure the spread of one axis over the whole window."""
    is_middle_band = window.extra_parameter_rows[:, 1] == BAND_COUNT // 2
    is_spread = window.feature_type == FeatureType.SPREAD
    is_spread |= (window.feature_type == FeatureType.BAND_SPREAD) & is_middle_band
    return np.flatnonzero(is_spread & (window.second_parameter == window.length))


def _add_spreads(ranking: list[int], window: Window, budget: Budget, max_count: int) -> list[int]:
    """Add those that fit, if need be in place of up to half of `ranking`. Read axes come first."""
    spreads, allowance = find_spreads(window), ModelAllowance()
    is_unread = ~np.isin(window.axis[spreads], window.axis[ranking])
    selected, kept_count = list[int](), len(ranking)
    for spread in spreads[np.argsort(is_unread, kind="stable")][:max_count].tolist():
        for count in range(kept_count, len(ranking) // 2, -1):
            features = np.unique([*ranking[:count], *selected, spread])
            if allowance.is_within_budget(window.select_features(features), budget):
                selected, kept_count = [*selected, spread], count
                break
    return list({*ranking[:kept_count], *selected})


def _select_discriminative_features(data: TrainingSet, window: Window, budget: Budget) -> list[int]:
    """Return them in the order of their selection."""
    all_pairs, folds = _ClassPairs(data), split_validation_folds(data, _VALIDATION_ROW_COUNT)
    fold_pairs = [_ClassPairs(fold.training) for fold in folds]
    row_count = sum(len(fold.test) for fold in folds)
    tolerance = 0.002 * row_count + _TOLERATED_ROW_COUNT

    def validate(ranking: list[int]) -> np.ndarray:
        errors = np.zeros(len(ranking))
        for fold, pairs in zip(folds, fold_pairs, strict=True):
            steps = list(pairs.select_features_greedily(window, budget, ranking))
            fold_errors = pairs.compute_errors(steps, fold.test) * len(fold.test)
            errors += np.pad(fold_errors, (0, len(ranking) - len(steps)), "edge")
        return errors

    # A short ranking settles an easy problem.
    ranking = all_pairs.rank_features(window, budget, _SHORT_FEATURE_COUNT)
    errors = validate(ranking)
    if errors[: int(_SHORT_FEATURE_COUNT / _COUNT_MARGIN)].min() > tolerance:
        ranking = all_pairs.rank_features(window, budget, _MAX_FEATURE_COUNT)
        errors = validate(ranking)
    # No single band repays the transform's code, so the spectrum is judged as a whole.
    if window.frame_length and _MAX_SPECTRUM_ERROR_RATIO * errors.min() > tolerance:
        spectral = all_pairs.rank_features(
            window, budget, _MAX_FEATURE_COUNT, is_spectrum_free=True
        )
        if FeatureType.SPECTRUM in window.feature_type[spectral].tolist():
            spectral_errors = validate(spectral)
            if spectral_errors.min() + tolerance < _MAX_SPECTRUM_ERROR_RATIO * errors.min():
                ranking, errors = spectral, spectral_errors
    if len(data) <= _MAX_NOISY_ROW_COUNT and errors.min() > _NEGLIGIBLE_ERROR * row_count:
        return ranking
    max_error = errors.min() * (1 + _ERROR_TOLERANCE) + tolerance
    feature_count = int(_COUNT_MARGIN * (np.argmax(errors <= max_error) + 1))
    return ranking[: max(feature_count, _MIN_FEATURE_COUNT)]


def reselect_features(
    data: TrainingSet, window: Window, budget: Budget, template: Sequence[int]
) -> np.ndarray:
    """Return as many features as `template` has, of its types and axes, chosen on `data` alone."""
    steps = _ClassPairs(data).select_features_greedily(window, budget, template)
    return np.sort([step.feature for step in steps])


@dataclass(frozen=True)
class _Step:
    """A selected feature.

    Attributes
    ----------
    loadings : for each class pair, its row of the Cholesky factor
    distance : for each class pair, the difference of the means along the new orthogonal component
    """

    feature: int
    loadings: np.ndarray
    distance: np.ndarray


class _ClassPairs:
    """Class pairs as Gaussians.

    Each pair has its own covariance, because a feature can be noise for one pair and discriminative
    for another.
    """

    def __init__(self, data: TrainingSet) -> None:
        data = data.select_rows(sample_row_indices(len(data), _MAX_ROW_COUNT))
        self._centre, self._scale = np.median(data.X, axis=0), data.X.std(axis=0) + 1e-3
        standardised, membership = self._standardise(data.X), _build_membership(data)
        counts = np.maximum(membership.sum(axis=1), 1)
        self._means = membership @ standardised / counts[:, None]
        self._blocks = [
            (standardised[rows] - mean).astype(np.float32) / np.float32(np.sqrt(count))
            for rows, mean, count in zip(membership, self._means, counts, strict=True)
        ]
        self._first_class, self._second_class = _select_pairs(data, self._means)
        self._row_counts = (counts[self._first_class] + counts[self._second_class])[:, None]
        self._allowance = ModelAllowance(flash_per_feature=4 + min(len(data.classes), 10))

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        return ((X - self._centre) / self._scale).clip(-_CLIP_LIMIT, _CLIP_LIMIT)

    def _pool_pairs(self, by_class: list[np.ndarray]) -> np.ndarray:
        stacked = np.array(by_class, np.float64)
        return (stacked[self._first_class] + stacked[self._second_class]) / 2

    def rank_features(
        self, window: Window, budget: Budget, max_count: int, *, is_spectrum_free: bool = False
    ) -> list[int]:
        """Checking each step is slow, so it is done only if the unchecked result does not fit."""
        for is_checked in (False, True):
            steps = self.select_features_greedily(
                window, budget, is_checked=is_checked, is_spectrum_free=is_spectrum_free
            )
            ranking = [step.feature for step in islice(steps, max_count)]
            if self._allowance.is_within_budget(window.select_features(np.sort(ranking)), budget):
                break
        return ranking

    def select_features_greedily(
        self,
        window: Window,
        budget: Budget,
        template: Sequence[int] = (),
        *,
        is_checked: bool = False,
        is_spectrum_free: bool = False,
    ) -> Iterator[_Step]:
        """Yield the steps of one Cholesky factorisation per pair, with shared greedy pivots.

        With `is_checked`, the selection stays within the budget. With a `template` selection, it
        has that one's size, types and axes.
        """
        mean_difference = self._means[self._second_class] - self._means[self._first_class]
        variance = self._pool_pairs([np.square(block).sum(axis=0) for block in self._blocks])
        variance += (0.02 + 8 / self._row_counts) * (variance + 0.01)
        variance += _NOISE_ROW_COUNT / self._row_counts
        max_count = len(template) or _MAX_FEATURE_COUNT
        factors = np.zeros((len(mean_difference), max_count, window.width), np.float32)
        squared_distances = np.zeros((len(mean_difference), 1))
        is_excluded = _mark_unlike(window, template)
        costs = _ByteCosts(window, budget, _RECORD_BYTES + self._allowance.flash_per_feature)
        if is_spectrum_free or template:
            costs.waive_code_bytes(FeatureType.SPECTRUM)
        selected: list[int] = []
        while len(selected) < max_count and not is_excluded.all():
            is_separated = squared_distances.min() > _AMPLE_DISTANCE**2
            if is_separated and not template and len(selected) >= _MIN_FEATURE_COUNT:
                return
            confusion = _estimate_confusion(squared_distances + mean_difference**2 / variance)
            gain = (_estimate_confusion(squared_distances) - confusion).sum(axis=0)
            gain_per_byte = gain / costs.estimate_added_bytes(selected)
            limits = budget if is_checked else None
            best = self._select_within_budget(gain_per_byte, is_excluded, window, selected, limits)
            if best is None:
                return
            rank, norm = len(selected), np.sqrt(variance[:, [best]])
            previous_loadings = factors[:, :rank, best]
            factor = self._pool_pairs([block[:, best] @ block for block in self._blocks])
            factor = (factor - (previous_loadings[:, None] @ factors[:, :rank])[:, 0]) / norm
            factors[:, rank], distance = factor, mean_difference[:, [best]] / norm
            squared_distances += distance**2
            mean_difference -= factor * distance
            variance = np.maximum(variance - factor**2, 1e-9)
            selected.append(best)
            yield _Step(best, np.hstack([previous_loadings, norm]), distance[:, 0])

    def _select_within_budget(
        self,
        gain_per_byte: np.ndarray,
        is_excluded: np.ndarray,
        window: Window,
        selected: list[int],
        budget: Budget | None,
    ) -> int | None:
        """Return the best feature within `budget`, and mark the tested ones in `is_excluded`.

        A feature that exceeds the budget also excludes the others of its type and axes.
        """
        while not is_excluded.all():
            best = int(np.where(is_excluded, -np.inf, gain_per_byte).argmax())
            is_excluded[best] = True
            if not (selected and budget):
                return best
            candidate = window.select_features(np.sort([*selected, best]))
            if self._allowance.is_within_budget(candidate, budget):
                return best
            tables = (window.feature_type, window.axis, window.other_axis)
            is_excluded |= np.all([table == table[best] for table in tables], axis=0)
        return None

    def compute_errors(self, steps: list[_Step], data: TrainingSet) -> np.ndarray:
        """Return the soft error of the pairs' discriminants on `data`, after each step."""
        data = data.select_rows(sample_row_indices(len(data), _MAX_ROW_COUNT))
        features, membership = [step.feature for step in steps], _build_membership(data)
        standardised, total = self._standardise(data.X)[:, features], np.zeros(len(steps))
        for pair, class_pair in enumerate(zip(self._first_class, self._second_class, strict=True)):
            cholesky_factor = np.zeros((len(steps), len(steps)))
            for rank, step in enumerate(steps):
                cholesky_factor[rank, : rank + 1] = step.loadings[pair]
            distance = np.array([step.distance[pair] for step in steps])
            midpoint = self._means[list(class_pair)][:, features].mean(axis=0)
            for class_index, sign in zip(class_pair, (-1, 1), strict=True):
                if membership[class_index].any():
                    centred = standardised[membership[class_index]] - midpoint
                    whitened = np.linalg.solve(cholesky_factor, centred.T).T
                    margins = np.cumsum(whitened * distance, axis=1) * sign
                    margins /= np.sqrt(np.cumsum(distance**2)) + 1e-9
                    total += expit(-2.5 * margins).mean(axis=0)
        return total / len(membership)


def _mark_unlike(window: Window, template: Sequence[int]) -> np.ndarray:
    """Return a mask of the features with a type or an axis that a non-empty `template` lacks."""
    if not template:
        return np.zeros(window.width, bool)
    features, axes = list(template), np.array([window.axis, window.other_axis])
    has_type = np.isin(window.feature_type, window.feature_type[features])
    return ~has_type | ~np.isin(axes, axes[:, features]).all(axis=0)


class _ByteCosts:
    """What each feature of a window costs: its own bytes, its type's code, and its axes."""

    def __init__(self, window: Window, budget: Budget, feature_bytes: int) -> None:
        self._feature_bytes, self._types = feature_bytes, window.feature_type
        self._axes = np.array([window.axis, window.other_axis])
        self._type_bytes = np.zeros(len(FeatureType))
        for feature_type in window.feature_types:
            terms = Counter([f"{window.tag}.{feature_type.name.lower()}"])
            code_bytes = max(price_terms(terms, core).flash for core in budget.cores)
            self._type_bytes[feature_type] = _CODE_COST_FRACTION * code_bytes
        is_incremental = isinstance(window, IncrementalWindow)
        state_bytes = _LEVEL_BYTES if is_incremental else 2 * window.length * _RAM_COST
        self._axis_bytes = np.full(len(window.axes), _AXIS_BYTES + state_bytes)

    def waive_code_bytes(self, feature_type: FeatureType) -> None:
        self._type_bytes[feature_type] = 0

    def estimate_added_bytes(self, selected: list[int]) -> np.ndarray:
        type_bytes, axis_bytes = self._type_bytes.copy(), self._axis_bytes.copy()
        type_bytes[self._types[selected]] = axis_bytes[self._axes[:, selected]] = 0
        axis, other_axis = self._axes
        axis_bytes = axis_bytes[axis] + axis_bytes[other_axis] * (other_axis != axis)
        return self._feature_bytes + type_bytes[self._types] + axis_bytes


def _estimate_confusion(squared_distances: np.ndarray) -> np.ndarray:
    """Return the confusion of two classes, assuming heavier tails than a Gaussian's."""
    return 1 / (1 + squared_distances / 4)


def _build_membership(data: TrainingSet) -> np.ndarray:
    """Return a row mask per class or, for multilabel, per absent and then per present label."""
    if data.is_multilabel:
        return np.vstack([data.y.T == 0, data.y.T == 1])
    return data.y == np.arange(len(data.classes))[:, None]


def _select_pairs(data: TrainingSet, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class indices of all pairs or, with many classes, of the nearest pairs."""
    class_count = len(data.classes)
    if data.is_multilabel:
        return np.arange(class_count), class_count + np.arange(class_count)
    distances = np.array([np.square(means - mean).sum(axis=1) for mean in means])
    rank = distances.argsort(axis=1, kind="stable").argsort(axis=1, kind="stable")
    first, second = np.triu_indices(class_count, 1)
    selected = np.argsort(np.minimum(rank, rank.T)[first, second], kind="stable")[
        : max(_MAX_PAIR_COUNT, class_count)
    ]
    return first[selected], second[selected]
