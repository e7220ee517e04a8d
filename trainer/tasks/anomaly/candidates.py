"""The forms of detector that the search compares, each as large as the budget allows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, Bits
from geotiny.model.stages.base import Stage
from geotiny.model.stages.centroids import Centroids
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.projection import Projection
from geotiny.model.tasks.anomaly import Anomaly
from geotiny.trainer.budget import Budget, find_max_count
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.search.candidates import Job
from geotiny.trainer.tasks.anomaly import clustering, embedding
from geotiny.trainer.tasks.anomaly.screening import select_inliers
from geotiny.trainer.training_set import TrainingSet

MIN_CENTROID_COUNT = 2
_PREFERRED_CENTROID_COUNT = 6  # inputs are omitted only to make room for this many
_MAX_CENTROID_COUNT = 256
_MAX_COORDINATE_COUNT = 16_384  # bounds the time of a prediction and of a fit
_MAX_ROW_COUNT = 6_000
_MAX_WHITENED_WIDTH = 64


@dataclass(frozen=True)
class DetectorCandidate:
    """`variance_floor` is that of the whitening, or None for no whitening."""

    bits: Bits
    variance_floor: float | None = None
    is_weighted: bool = False
    may_omit_inputs: bool = False

    @property
    def method(self) -> str:
        name = "ellipsoids" if self.is_weighted else "centroids"
        return name if self.variance_floor is None else f"whitened-{name}"

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        return partial(self._fit_model, data, budget)

    def fit_stages(self, x: np.ndarray, count: int, seed: int) -> tuple[Stage, ...]:
        """The stages after the input quantiser, fitted to its activations."""
        x, stages = x[sample_row_indices(len(x), _MAX_ROW_COUNT)], []
        if self.variance_floor is not None:
            residuals = clustering.compute_residuals(x.astype(np.float64), seed)
            stages.append(embedding.fit_whitening(x, residuals, self.variance_floor))
            x = stages[0].project(x)
        fit = clustering.fit_ellipsoids if self.is_weighted else clustering.fit_centroids
        return (*stages, fit(x, count, self.bits, seed))

    def build_placeholder(
        self, data: TrainingSet, quantiser: InputQuantiser, count: int
    ) -> IntegerModel:
        """A model that is no smaller than a fitted one with `count` centroids."""
        width, field = quantiser.width, np.arange(count) % 2 + 1
        points = np.ones((count, width), int)
        stages: list[Stage] = []
        if self.variance_floor is not None:
            bias = np.arange(width) % 2 * 2**17 - 2**16
            layer = Dense(16, np.eye(width, dtype=int), np.ones(width, int), 14, bias)
            stages.append(Projection(layer, INT16_MAX))
        step = points[:, 0] if self.bits == 16 else field
        weights = points if self.is_weighted else None
        stages.append(Centroids(self.bits, points, step, 0, field, 0, weights))
        return _assemble_model(data, quantiser, tuple(stages))

    def _fit_model(self, data: TrainingSet, budget: Budget) -> IntegerModel | None:
        data = select_inliers(data)
        quantiser = embedding.fit_quantiser(data)
        if self.variance_floor is not None and not 1 < quantiser.width <= _MAX_WHITENED_WIDTH:
            return None

        def fits_budget(width: int, count: int) -> bool:
            narrowed = select_evenly(quantiser, width)
            return budget.admits_model(self.build_placeholder(data, narrowed, count))

        max_width = min(quantiser.width, _MAX_COORDINATE_COUNT // _PREFERRED_CENTROID_COUNT)
        width = find_max_count(1, max_width, lambda n: fits_budget(n, _PREFERRED_CENTROID_COUNT))
        if width < max_width and not self.may_omit_inputs:
            return None
        width = max(width, 1)
        # Few dimensions need few centroids, and more would only memorise the rows.
        rows_per_centroid = 12 if self.is_weighted else max(3, 24 // width)
        max_count = min(
            _MAX_CENTROID_COUNT, _MAX_COORDINATE_COUNT // width, len(data) // rows_per_centroid
        )
        max_count = max(max_count, MIN_CENTROID_COUNT)
        max_count = find_max_count(MIN_CENTROID_COUNT, max_count, partial(fits_budget, width))
        quantiser = select_evenly(quantiser, width)
        x = quantiser.quantise(data.X[sample_row_indices(len(data), _MAX_ROW_COUNT)])
        for count in range(max_count, MIN_CENTROID_COUNT - 1, -1):
            model = _assemble_model(data, quantiser, self.fit_stages(x, count, data.seed))
            if budget.admits_model(model):  # a constant field can cost more code than its table
                return model
        return None


def select_evenly(quantiser: InputQuantiser, width: int) -> InputQuantiser:
    return quantiser.select_features(np.arange(width) * quantiser.width // width)


def _assemble_model(
    data: TrainingSet, quantiser: InputQuantiser, stages: tuple[Stage, ...]
) -> IntegerModel:
    *earlier_stages, centroids = stages
    if not np.array_equal(quantiser.source_columns, np.arange(quantiser.width)):
        centroids = replace(centroids, input_indices=quantiser.source_columns)
    task = Anomaly(tuple(column.name for column in data.columns))
    return IntegerModel(data.columns, task, (quantiser, *earlier_stages, centroids))
