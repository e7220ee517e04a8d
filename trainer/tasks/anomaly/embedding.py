"""The stages before the centroids, which define the metric: scaling, and optionally whitening."""

from dataclasses import replace

import numpy as np

from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.centroids import ORIGIN
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.projection import Projection
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.estimators.scaling import Scaling, fit_scaling
from geotiny.trainer.quantise.inputs import build_input_grid, has_shared_scale
from geotiny.trainer.training_set import TrainingSet

_CODES_PER_DEVIATION = 250  # not a power of two, so that every gain fits in a byte
_KNEE = 1024  # linear to 8 deviations, then logarithmic to 8,000 or more
_MAX_ROW_COUNT = 10_000
_CLIP_FACTOR = 5  # times the 99th percentile, so that a glitch does not set a column's scale
_CONSTANT_SCALE = 0.05  # of a constant column's value, or of 1 if that is 0
_MIN_SHARED_SCALE = 0.25  # of the common scale of an image's or a spectrum's columns
_CATEGORY_DEVIATIONS, _UNKNOWN_CATEGORY_DEVIATIONS = 1.5, 16
_WEIGHT_SHIFT = 14


def fit_deviation_scaling(data: TrainingSet) -> Scaling:
    """Each number in standard deviations from its median, and an indicator for each category."""
    X = data.X[sample_row_indices(len(data), _MAX_ROW_COUNT)]
    scaling = fit_scaling(X, "auto", data.categorical)
    median, scale = np.zeros((2, len(scaling.numeric_columns)))
    for index, column in enumerate(scaling.numeric_columns):
        median[index], scale[index] = _compute_median_and_deviation(X[:, column])
    if has_shared_scale(scaling):
        scale = np.maximum(scale, _MIN_SHARED_SCALE * scaling.scale)
    # The code -1, which stands for any unseen text, gets an indicator of its own.
    text_columns = np.flatnonzero([bool(column.categories) for column in data.columns])
    return replace(
        scaling,
        centre=median,
        fill_value=median,
        scale=scale,
        indicator_columns=np.append(scaling.indicator_columns, text_columns),
        indicator_codes=np.append(scaling.indicator_codes, np.full(len(text_columns), -1)),
        indicator_scale=np.append(
            scaling.indicator_scale * _CATEGORY_DEVIATIONS,
            np.full(len(text_columns), _UNKNOWN_CATEGORY_DEVIATIONS),
        ),
    )


def _compute_median_and_deviation(column: np.ndarray) -> tuple[float, float]:
    values = column[np.abs(column) <= np.finfo(np.float32).max].astype(np.float64)
    median = float(np.median(values)) if values.size else 0.0
    deviations = values - median
    if not deviations.any():
        return median, _CONSTANT_SCALE * (abs(median) or 1)
    limit = _CLIP_FACTOR * np.quantile(np.abs(deviations[deviations != 0]), 0.99, method="lower")
    return median, float(deviations.clip(-limit, limit).std())


def fit_quantiser(data: TrainingSet) -> InputQuantiser:
    """16-bit activations around `ORIGIN`, companded so that the score keeps rising far outside the
    training range."""
    scaling = fit_deviation_scaling(data)
    density, fill = np.full((scaling.feature_count, 2), [_CODES_PER_DEVIATION, ORIGIN]).T
    knee = np.full(len(scaling.numeric_columns), _KNEE)
    return build_input_grid(scaling, density, fill, INT16_MAX, is_exact=True, knee=knee).stage


def fit_whitening(x: np.ndarray, residuals: np.ndarray, variance_floor: float) -> Projection:
    """Shrink the directions in which `residuals` vary most, and map the mean of `x` to `ORIGIN`.

    The matrix is symmetric, so each output still corresponds to one input. `variance_floor` is a
    fraction of the mean variance.
    """
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    variances = variances.clip(0) + variance_floor * variances.mean() + 1
    matrix = directions * np.sqrt(variances[0] / variances) @ directions.T
    weights = np.rint(matrix * 2**_WEIGHT_SHIFT).astype(np.int64)
    # The runtime rounds each product down, by half a code on average.
    centre = np.ldexp(weights @ x.mean(axis=0), -_WEIGHT_SHIFT) - len(weights) / 2
    bias = np.rint(ORIGIN - centre).astype(np.int64)
    return Projection(Dense(16, weights, np.ones_like(bias), _WEIGHT_SHIFT, bias), INT16_MAX)
