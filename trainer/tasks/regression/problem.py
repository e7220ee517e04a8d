"""A training set as a least-squares problem on the device's own activations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geotiny.model import Column
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.estimators.scaling import fit_scaling, fit_target_scaling
from geotiny.trainer.quantise.inputs import build_input_grid
from geotiny.trainer.quantise.values import TargetScaling
from geotiny.trainer.training_set import TrainingSet

_ZERO_POINT = (INT16_MAX + 1) // 2
_HEADROOM = 1.5  # the activations cover this multiple of the largest training deviation
# In multiples of a column's robust standard deviation:
_MAX_DEVIATION = 64
_HEAVY_TAIL_DEVIATION = 4
_LINEAR_RANGE = 1.2
_KNEE = 1024
_MIN_CENSORED_FRACTION = 0.02
_MIN_CENSORED_ROW_COUNT = 10
_MAX_ROBUST_DEVIATION = 3  # of a target from its median, in multiples of its 5% to 95% range
_HUBER_THRESHOLD = 3  # times the median absolute residual


@dataclass(frozen=True)
class Preprocessing:
    """`compand` compresses heavy-tailed columns. `is_robust` down-weights outlying targets."""

    compand: bool = False
    is_robust: bool = False


@dataclass(frozen=True)
class Problem:
    """Standardised features and targets: ``features = (activations - mean) / deviation``."""

    columns: tuple[Column, ...]
    quantiser: InputQuantiser
    activations: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    features: np.ndarray
    target_scaling: TargetScaling
    targets: np.ndarray
    row_weights: np.ndarray
    is_robust: bool

    @classmethod
    def from_data(cls, data: TrainingSet, preprocessing: Preprocessing) -> Self:
        quantiser = _fit_quantiser(data, preprocessing.compand)
        activations = quantiser.quantise(data.X)
        mean, deviation = activations.mean(axis=0), np.maximum(activations.std(axis=0), 1)
        deviation[quantiser.column.size :] = quantiser.indicator_level / 2
        y = _winsorise(data.y) if preprocessing.is_robust else data.y
        scaling = _fit_target_scaling(y)
        return cls(
            data.columns,
            quantiser,
            activations,
            mean,
            deviation,
            ((activations - mean) / deviation).astype(np.float32),
            scaling,
            scaling.standardise(y),
            data.row_weights / data.row_weights.mean(),
            preprocessing.is_robust,
        )

    def select_features(self, indices: np.ndarray) -> Self:
        indices = np.sort(indices)
        return replace(
            self,
            quantiser=self.quantiser.select_features(indices),
            activations=self.activations[:, indices],
            mean=self.mean[indices],
            deviation=self.deviation[indices],
            features=np.ascontiguousarray(self.features[:, indices]),
        )

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        names = ("activations", "features", "targets", "row_weights")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def compute_residuals(self, predictions: np.ndarray) -> np.ndarray:
        """0 for a target at the end of the output range whose prediction saturates there."""
        scaling = self.target_scaling
        low, high = scaling.standardise(scaling.minimum), scaling.standardise(scaling.maximum)
        residuals = self.targets - predictions
        is_saturated = np.where(residuals > 0, self.targets <= low, self.targets >= high)
        return np.where(is_saturated, 0, residuals)

    def compute_loss_weights(self, residuals: np.ndarray) -> np.ndarray:
        """The weight of each squared residual. If `is_robust`, they approximate Huber's loss."""
        weights = self.row_weights[:, None] * np.ones_like(residuals)
        if self.is_robust:
            threshold = _HUBER_THRESHOLD * np.median(np.abs(residuals), axis=0) + 1e-3
            weights *= threshold / np.maximum(np.abs(residuals), threshold)
        return weights


def _fit_quantiser(data: TrainingSet, compand: bool) -> InputQuantiser:
    scaling = fit_scaling(data.X, "robust", data.categorical)
    values = data.X[:, scaling.numeric_columns]
    deviations = np.abs(values - scaling.centre) / scaling.scale
    extent = np.where(np.isfinite(deviations), deviations, 0).max(axis=0)
    is_companded = compand & (extent > _HEAVY_TAIL_DEVIATION)
    density = np.where(
        is_companded,
        2 * _KNEE / _LINEAR_RANGE,
        _ZERO_POINT / (_HEADROOM * extent.clip(1, _MAX_DEVIATION)),
    )
    density = np.append(density, np.full(len(scaling.indicator_columns), _ZERO_POINT))
    fill, knee = np.full(len(density), _ZERO_POINT), _KNEE * is_companded
    return build_input_grid(scaling, density, fill, INT16_MAX, is_exact=False, knee=knee).stage


def _winsorise(y: np.ndarray) -> np.ndarray:
    low, median, high = np.quantile(y, [0.05, 0.5, 0.95], axis=0)
    radius = np.where(high > low, _MAX_ROBUST_DEVIATION * (high - low), np.inf)
    return y.clip(median - radius, median + radius)


def _fit_target_scaling(y: np.ndarray) -> TargetScaling:
    """An extreme that many rows share, such as 0% or 100%, becomes the end of the output range."""
    scaling = TargetScaling.from_range(*fit_target_scaling(y), y)
    min_count = max(_MIN_CENSORED_FRACTION * len(y), _MIN_CENSORED_ROW_COUNT)
    minimum, maximum = (
        np.where((y == extreme).sum(axis=0) >= min_count, extreme, default)
        for extreme, default in ((y.min(axis=0), scaling.minimum), (y.max(axis=0), scaling.maximum))
    )
    return replace(scaling, minimum=minimum, maximum=maximum)
