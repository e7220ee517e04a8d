"""Rejection: boxes around the training rows, as tight as rows of unseen groups allow.

A row is rejected if, for every box, some feature lies outside it. Unlike a distance, that detects
one abnormal feature among many normal ones. A window's features are selected to tell the classes
apart and may ignore whole axes, so the spreads of its axes get boxes of their own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import structs

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import UINT8_MAX
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.rejection import Rejection
from geotiny.model.stages.spread_rejection import SpreadRejection, compute_levels
from geotiny.model.vectors import Vectors
from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.student_inputs import fit_student_quantiser
from geotiny.trainer.compression.training import fit_k_means
from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.estimators.scaling import fit_scaling
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet

_MAX_BOXES_PER_CLASS = 4
_MIN_ROWS_PER_BOX = 25
_MAX_FLASH_FRACTION = 0.25
_MAX_ROW_COUNT = 20_000
_MAX_CELL_COUNT = 4_000_000
_PRIOR_ROW_COUNT = 3  # shrinks a small cluster's variance towards its class's


@dataclass(frozen=True)
class RejectionBoxes:
    """The rejection stage before it is fitted."""

    max_box_count: int
    flash: int | None
    spread_columns: tuple[int, ...]
    quantiser: InputQuantiser  # of every column, for trees, which have none of their own

    @classmethod
    def from_data(cls, data: TrainingSet, budget: Budget) -> Self:
        counts = np.clip(np.bincount(data.y) // _MIN_ROWS_PER_BOX, 1, _MAX_BOXES_PER_CLASS)
        X = data.X[sample_row_indices(len(data), _MAX_ROW_COUNT)]
        scaling = fit_scaling(X, "robust", data.categorical)
        quantiser = fit_student_quantiser(scaling, X, compand=True, is_direct=False)
        return cls(int(counts.sum()), budget.flash, data.spread_columns, quantiser)

    def _ensure_quantiser(self, model: IntegerModel) -> IntegerModel:
        if model.find_stage(InputQuantiser):
            return model
        features = np.flatnonzero(np.isin(self.quantiser.source_columns, model.feature_columns))
        quantiser = self.quantiser.select_features(features if features.size else np.arange(1))
        return structs.replace(model, stages=(quantiser, *model.stages))

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        model = self._ensure_quantiser(model)
        quantiser = model.input_quantiser
        widths = filter(None, (quantiser.width, len(self.spread_columns)))
        corner_count = 2 * self._count_boxes(quantiser)
        return self._insert_corners(model, *(np.zeros((corner_count, n), np.int16) for n in widths))

    def insert(self, model: IntegerModel, data: TrainingSet, rate: float) -> IntegerModel:
        """The model with boxes that reject about `rate` of new rows distributed like `data`."""
        model = self._ensure_quantiser(model)
        quantiser = model.input_quantiser
        max_row_count = min(_MAX_ROW_COUNT, _MAX_CELL_COUNT // quantiser.width)
        data = data.select_rows(sample_row_indices(len(data), max_row_count))
        views = [quantiser.quantise(data.X)]
        views += [compute_levels(data.X[:, self.spread_columns])] if self.spread_columns else []
        tables = [replace(data, X=X.astype(np.float32)) for X in views]
        return self._insert_corners(
            model, *_fit_corners(tables, self._count_boxes(quantiser), rate)
        )

    def _count_boxes(self, quantiser: InputQuantiser) -> int:
        if self.flash is None:
            return self.max_box_count
        box_bytes = quantiser.width * (2 if quantiser.activation_max == UINT8_MAX else 4)
        box_bytes += 2 * len(self.spread_columns)
        return min(self.max_box_count, int(_MAX_FLASH_FRACTION * self.flash) // box_bytes or 1)

    def _insert_corners(
        self, model: IntegerModel, corners: np.ndarray, spread_corners: np.ndarray | None = None
    ) -> IntegerModel:
        quantiser = model.input_quantiser
        if spread_corners is not None:
            vectors = Vectors(8, spread_corners.clip(0, UINT8_MAX))
            stage = SpreadRejection(np.array(self.spread_columns), vectors)
            model = model.insert_stage(stage, after=quantiser)
        corners = corners.clip(0, quantiser.activation_max)
        vectors = Vectors(8 if quantiser.activation_max == UINT8_MAX else 16, corners)
        return model.insert_stage(Rejection(vectors), after=quantiser)


@dataclass(frozen=True)
class _Clusters:
    centres: np.ndarray
    deviations: np.ndarray

    def compute_anomaly_scores(self, x: np.ndarray) -> np.ndarray:
        """For each row, the half-width in standard deviations at which some box contains it."""
        clusters = zip(self.centres, self.deviations, strict=True)
        scores = [(np.abs(x - centre) / deviation).max(axis=1) for centre, deviation in clusters]
        return np.min(scores, axis=0)

    def compute_corners(self, half_width: float) -> np.ndarray:
        lower = np.ceil(self.centres - half_width * self.deviations - 1e-3)
        upper = np.floor(self.centres + half_width * self.deviations + 1e-3)
        return np.stack([lower, upper], axis=1).reshape(-1, lower.shape[1]).astype(np.int64)


def _fit_corners(tables: list[TrainingSet], box_count: int, rate: float) -> list[np.ndarray]:
    """Boxes for each table of the same rows. A row is rejected if those of any table exclude it."""
    scores = np.max([_compute_held_out_scores(data, box_count) for data in tables], axis=0)
    # The conformal quantile: a new row scores higher with a probability of at most `rate`.
    rank = min(len(scores), int(np.ceil((len(scores) + 1) * (1 - rate))))
    half_width = np.sort(scores)[rank - 1]
    return [_fit_clusters(data, box_count).compute_corners(half_width) for data in tables]


def _compute_held_out_scores(data: TrainingSet, box_count: int) -> np.ndarray:
    return np.concatenate(
        [
            _fit_clusters(fold.training, box_count).compute_anomaly_scores(fold.test.X)
            for fold in split_validation_folds(data, len(data))
        ]
    )


def _fit_clusters(data: TrainingSet, max_count: int) -> _Clusters:
    """Clusters within each class or, if there are more classes than `max_count`, across them."""
    rng = np.random.default_rng(data.seed)
    data = data.select_rows(rng.permutation(len(data)))
    by_class = [data.X[data.y == label] for label in np.unique(data.y)]
    within_variance = np.mean([rows.var(axis=0) for rows in by_class], axis=0)
    variance_floor = 0.1 * within_variance + 0.002 * data.X.var(axis=0) + 1
    parts = by_class if len(by_class) <= max_count else [data.X]
    weights = np.sqrt([len(rows) for rows in parts])
    edges = np.rint(np.cumsum(weights) / weights.sum() * (max_count - len(parts)))
    centres, variances = [], []
    for rows, count in zip(parts, 1 + np.diff(edges, prepend=0).astype(int), strict=True):
        z = (rows - rows.mean(axis=0)) / np.sqrt(within_variance + variance_floor)
        nearest = compute_distances(z, fit_k_means(z, count, rng)).argmin(axis=1)
        for members in (rows[nearest == cluster] for cluster in np.unique(nearest)):
            centres.append(np.rint(members.mean(axis=0)))
            scatter = members.var(axis=0) * len(members) + _PRIOR_ROW_COUNT * rows.var(axis=0)
            variances.append(scatter / (len(members) + _PRIOR_ROW_COUNT))
    return _Clusters(np.array(centres), np.sqrt(np.array(variances) + variance_floor))
