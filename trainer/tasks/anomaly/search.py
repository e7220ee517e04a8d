"""Choosing signal features and a form of detector, without any real anomaly."""

from dataclasses import replace
from itertools import product

import numpy as np

from geotiny.model.footprint import Footprint
from geotiny.model.stages.window import Window
from geotiny.trainer.budget import Budget, BudgetError
from geotiny.trainer.search.cross_validation import CrossValidator
from geotiny.trainer.tasks.anomaly import embedding
from geotiny.trainer.tasks.anomaly.candidates import (
    MIN_CENTROID_COUNT,
    DetectorCandidate,
    select_evenly,
)
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.front_end import WindowFrontEnd
from geotiny.trainer.windows.unsupervised import list_feature_sets

# Each pair is the preferred form, then the one that fits the smallest budgets.
_PLAIN_CANDIDATES = (DetectorCandidate(8), DetectorCandidate(4, may_omit_inputs=True))
_WHITENED_CANDIDATES = (DetectorCandidate(8, 0.1), DetectorCandidate(8, 0.01))
# Signal features are continuous, and their noise differs between a machine's operating modes. In
# tables, whose columns are often discrete, ellipsoids detect real anomalies less well.
_WINDOW_CANDIDATES = (
    DetectorCandidate(16, is_weighted=True),
    DetectorCandidate(8, is_weighted=True, may_omit_inputs=True),
)
# Generated anomalies break correlations more often than real ones do, which flatters whitening.
# It must win by this multiple of its own error: more if its matrix displaces many centroids, or
# is estimated from few rows.
_WHITENING_MARGIN, _COSTLY_WHITENING_MARGIN = 0.05, 1.0
_MAX_MATRIX_FRACTION = 0.2  # of the flash
_MIN_ROWS_PER_WHITENED_INPUT = 30
_MIN_SEARCH_ROW_COUNT = 60  # fewer rows cannot rank the candidates
_MAX_SIGNAL_FEATURE_COUNT = 64
_MIN_USEFUL_COUNT = 12  # of centroids
# A budget for several cores gives way to one for fewer, rather than leave little for centroids.
_MAX_PORTABLE_FRACTION = 0.6
_ALTERED_FRACTION = 0.15
_NOISE_DEVIATIONS = 2


def select_window_features(table: TrainingSet, window: Window, budget: Budget) -> np.ndarray:
    """The largest set of features that leaves room for enough centroids."""
    quantiser = embedding.fit_quantiser(table)
    raw_columns = table.columns[:1] * (int(window.source_columns.max()) + 1)
    reserved = budget.reserve(WindowFrontEnd(window, np.arange(window.width), raw_columns))
    feature_sets = list_feature_sets(window, _MAX_SIGNAL_FEATURE_COUNT)

    def find_largest_set(limits: Budget) -> np.ndarray:
        for candidate, features in product(_WINDOW_CANDIDATES, feature_sets):
            selected = quantiser.select_features(features)
            if limits.admits_model(candidate.build_placeholder(table, selected, _MIN_USEFUL_COUNT)):
                return features
        return feature_sets[-1]

    features = find_largest_set(reserved)
    if 2 * len(features) < len(find_largest_set(replace(reserved, cores=budget.cores[:1]))):
        raise BudgetError("The budget is too small to hold on all of its cores.")
    return features


def search_detectors(data: TrainingSet, validator: CrossValidator, *, has_window: bool) -> None:
    budget, quantiser = validator.budget, embedding.fit_quantiser(data)
    candidates = _WINDOW_CANDIDATES if has_window else _PLAIN_CANDIDATES

    def measure_smallest(width: int) -> Footprint:
        narrowed = select_evenly(quantiser, width)
        return budget.measure(candidates[-1].build_placeholder(data, narrowed, MIN_CENTROID_COUNT))

    portable_limit = _MAX_PORTABLE_FRACTION * (budget.flash or np.inf)
    if (
        budget.cores[1:]
        and not has_window
        and measure_smallest(quantiser.width).flash > portable_limit
    ):
        raise BudgetError("The budget is too small to hold on all of its cores.")
    if has_window or len(data) < _MIN_SEARCH_ROW_COUNT:
        for candidate in candidates:
            if validator.evaluate_candidates([candidate]):
                break
    else:
        is_costly = 2 * quantiser.width**2 > _MAX_MATRIX_FRACTION * (budget.flash or np.inf)
        is_costly |= len(data) < _MIN_ROWS_PER_WHITENED_INPUT * quantiser.width
        margin = _COSTLY_WHITENING_MARGIN if is_costly else _WHITENING_MARGIN
        validator.set_baselines(candidates, margin)
        validator.evaluate_candidates([*candidates, *_WHITENED_CANDIDATES])
    if not validator.trials:
        raise budget.build_error(measure_smallest(1))


def generate_anomalies(data: TrainingSet) -> np.ndarray:
    """Two copies of the rows, each with a few values changed: to another row's, and by noise."""
    rng, X = np.random.default_rng(data.seed), data.X.astype(np.float64)
    is_altered = rng.random(X.shape) < _ALTERED_FRACTION
    is_altered[np.arange(len(X)), rng.integers(X.shape[1], size=len(X))] = True
    scaling, noisy = embedding.fit_deviation_scaling(data), rng.permuted(X, axis=0)
    swapped, numeric = noisy.copy(), scaling.numeric_columns
    noise = _NOISE_DEVIATIONS * scaling.scale * rng.standard_normal((len(X), len(numeric)))
    noisy[:, numeric] = X[:, numeric] + noise
    return np.vstack([np.where(is_altered, altered, X) for altered in (swapped, noisy)])
