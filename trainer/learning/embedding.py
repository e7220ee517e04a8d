"""The frozen embedding of a learnable classifier.

It whitens the variation within each cluster of a class, and does not only separate the classes.
Euclidean distance then suits classes that training never saw, and directions in which the known
classes do not differ are kept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from geotiny.model.fixed_point import MAX_SHIFT, SCORE_LIMIT, UINT8_MAX, Bits
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.projection import Projection
from geotiny.trainer.compression.forward_selection import select_forward
from geotiny.trainer.compression.student_inputs import build_identity_quantiser
from geotiny.trainer.estimators.scaling import fit_scaling
from geotiny.trainer.quantise.inputs import build_input_grid
from geotiny.trainer.tasks.anomaly.clustering import fit_clusters
from geotiny.trainer.tasks.anomaly.embedding import fit_deviation_scaling
from geotiny.trainer.training_set import TrainingSet

MIDPOINT = 128
# Drift takes inputs far from the training range: they are linear to about one deviation, and then
# logarithmic to 60 or more.
_CODES_PER_DEVIATION, _KNEE = 32, 16
_MAX_ROW_COUNT = 12_000
_MAX_FEATURE_COUNT = 512  # covariances are quadratic in the feature count
_MAX_CLUSTERS_PER_CLASS, _MIN_ROWS_PER_CLUSTER = 4, 40
_RIDGE = 0.05  # of the mean variance within clusters
_TRAINING_RADIUS = 80  # of 128 codes, which leaves room for drift and for new classes
_RANKING_WIDTH = 24


@dataclass(frozen=True)
class EmbeddingData:
    """A sample of a training set as activations, in random row order.

    Attributes
    ----------
    spread : the unit of each activation in `residuals` and in the covariances
    residuals : each row minus the centre of its cluster
    """

    quantiser: InputQuantiser
    spread: np.ndarray
    activations: np.ndarray
    y: np.ndarray
    row_weights: np.ndarray
    residuals: np.ndarray

    @classmethod
    def from_training_set(cls, data: TrainingSet, quantiser: InputQuantiser | None = None) -> Self:
        quantiser, rows = (
            quantiser or _fit_quantiser(data),
            data.draw_shuffled_indices(_MAX_ROW_COUNT),
        )
        x, y, weights = quantiser.quantise(data.X[rows]), data.y[rows], data.row_weights[rows]
        if quantiser.width > _MAX_FEATURE_COUNT:
            features = _select_by_variance_ratio(x, y)
            quantiser, x = quantiser.select_features(features), x[:, features]
        spread = x.std(axis=0)
        rms = max(float(np.sqrt(np.mean(spread**2))), 1.0)
        spread = (
            np.full_like(spread, rms) if data.holds_activations else np.maximum(spread, rms / 4)
        )
        residuals = _compute_residuals(x / spread, y, data.seed)
        return cls(quantiser, spread, x, y, weights / weights.mean(), residuals)

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = (self.activations, self.y, self.row_weights, self.residuals)
        return type(self)(self.quantiser, self.spread, *(array[rows] for array in arrays))

    @cached_property
    def total(self) -> np.ndarray:
        """The covariance of the rows."""
        z = (self.activations - self.activations.mean(axis=0)) / self.spread
        return z.T @ z / len(z)

    @cached_property
    def within(self) -> np.ndarray:
        """The covariance within clusters, with a ridge: few rows underestimate most directions."""
        row_count, width = self.residuals.shape
        covariance = self.residuals.T @ self.residuals / row_count
        ridge = (_RIDGE + width / row_count) * np.trace(covariance) / width + 1e-3
        return covariance + ridge * np.eye(width)

    @cached_property
    def ranking(self) -> np.ndarray:
        """Feature indices, the most useful first."""
        width = len(self.total)
        targets = self.total @ _compute_directions(self.total, self.within, _RANKING_WIDTH).T
        return select_forward(self.total + 0.05 * np.eye(width), targets, width)

    def select_features(self, count: int) -> np.ndarray:
        return np.sort(self.ranking[:count])

    def fit_projection(self, features: np.ndarray, width: int, bits: Bits) -> Projection:
        block = np.ix_(features, features)
        weights = _compute_directions(self.total[block], self.within[block], width)
        weights /= self.spread[features]
        x = self.activations[:, features]
        centre = x.mean(axis=0)
        radius = np.quantile(np.abs((x - centre) @ weights.T), 0.995, axis=0).max()
        return _quantise_projection(weights * _TRAINING_RADIUS / max(radius, 1.0), centre, bits)


def _fit_quantiser(data: TrainingSet) -> InputQuantiser:
    if data.holds_activations:
        return build_identity_quantiser(fit_scaling(data.X, "shared").numeric_columns)
    scaling = fit_deviation_scaling(data)
    density, fill = np.full((scaling.feature_count, 2), [_CODES_PER_DEVIATION, MIDPOINT]).T
    knee = np.full(len(scaling.numeric_columns), _KNEE)
    return build_input_grid(scaling, density, fill, UINT8_MAX, is_exact=False, knee=knee).stage


def _select_by_variance_ratio(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    within = sum(x[y == label].var(axis=0) * np.mean(y == label) for label in np.unique(y))
    return np.sort(np.argsort(-x.var(axis=0) / (within + 1), kind="stable")[:_MAX_FEATURE_COUNT])


def _compute_residuals(z: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Each row minus the centre of its cluster within its class."""
    residuals = np.empty_like(z)
    for label in np.unique(y):
        rows = z[y == label]
        count = int(np.clip(len(rows) // _MIN_ROWS_PER_CLUSTER, 1, _MAX_CLUSTERS_PER_CLASS))
        centres, clusters = fit_clusters(rows, count, seed)
        residuals[y == label] = rows - centres[clusters]
    return residuals


def _compute_directions(total: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """Rows with a unit variance within clusters, in descending order of total variance."""
    return eigh(total, within)[1].T[::-1][:count].copy()


def _quantise_projection(weights: np.ndarray, centre: np.ndarray, bits: Bits) -> Projection:
    """Each row has its own gain. The activations `centre` map to `MIDPOINT`."""
    limit = (1 << bits - 1) - 1
    steps = np.abs(weights).max(axis=1) / (limit + 0.49) + 1e-9
    max_gain = min(UINT8_MAX, SCORE_LIMIT // 2 // (weights.shape[1] * limit * UINT8_MAX))
    shift = int(np.clip(np.floor(np.log2(max_gain / steps.max())), 0, MAX_SHIFT))
    gain = np.ceil(np.ldexp(steps, shift)).clip(1, max_gain).astype(np.int64)
    codes = np.rint(np.ldexp(weights / gain[:, None], shift)).clip(-limit, limit).astype(np.int64)
    bias = np.rint(MIDPOINT + 0.5 - np.ldexp(codes @ centre * gain, -shift)).astype(np.int64)
    return Projection(Dense(bits, codes, gain, shift, bias), UINT8_MAX)
