"""Learnable classifiers as candidates of the search."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, Bits, ExponentialScale
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.vectors import Vectors
from geotiny.trainer.budget import Budget, find_max_count
from geotiny.trainer.compression.sizing import assemble_model
from geotiny.trainer.learning.embedding import EmbeddingData
from geotiny.trainer.learning.prototypes import allocate_prototypes, fit_prototypes
from geotiny.trainer.search.candidates import Job
from geotiny.trainer.training_set import TrainingSet

_MIN_ROWS_PER_PROTOTYPE = 10
_LOGIT_SCALE = 4.0  # per mean squared distance; validation then calibrates it


@dataclass(eq=False)
class EmbeddingCache:
    _prepared: dict[TrainingSet, EmbeddingData] = field(default_factory=dict)

    def get_data(self, data: TrainingSet) -> EmbeddingData:
        if data not in self._prepared:
            self._prepared[data] = EmbeddingData.from_training_set(data)
        return self._prepared[data]


@dataclass(frozen=True)
class LearnableCandidate:
    """A projection to at most `width` coordinates, and prototypes.

    It keeps as many features as leave room for `min_class_size` prototypes a class, and then takes
    as many prototypes as fit, up to `max_class_size` a class.
    """

    cache: EmbeddingCache
    width: int
    bits: Bits
    min_class_size: int
    max_class_size: int

    method = "learnable"

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        schema = data.select_rows(slice(0))  # the worker needs only the prepared rows
        return partial(self.fit_model, schema, self.cache.get_data(data), budget)

    def build_placeholder(
        self, schema: TrainingSet, prepared: EmbeddingData, feature_count: int, count: int
    ) -> IntegerModel:
        """A model that is no smaller than a fitted one with `count` prototypes."""
        quantiser = prepared.quantiser.select_features(prepared.select_features(feature_count))
        width = min(self.width, feature_count)
        weights, varying = np.zeros((width, feature_count), np.int16), np.arange(width)
        layer = Dense(self.bits, weights, 200 + varying, 7, varying - INT16_MAX)
        class_sizes = allocate_prototypes(prepared.y, len(schema.classes), count)
        head = Prototypes(Vectors(8, np.zeros((count, width), np.int16)), class_sizes)
        return assemble_model(schema, quantiser, layer, head, ExponentialScale(12345, 1))

    def find_sizes(
        self, schema: TrainingSet, prepared: EmbeddingData, budget: Budget
    ) -> tuple[int, int]:
        """The numbers of features and of prototypes. The former is 0 if nothing fits."""

        def is_admitted(feature_count: int, count: int) -> bool:
            model = self.build_placeholder(schema, prepared, feature_count, count)
            return budget.admits_model(model)

        class_count = len(schema.classes)
        max_count = min(
            self.max_class_size * class_count, len(prepared.y) // _MIN_ROWS_PER_PROTOTYPE
        )
        max_count = max(max_count, class_count)
        min_count = min(self.min_class_size * class_count, max_count)
        feature_count = find_max_count(
            1, prepared.quantiser.width, lambda n: is_admitted(n, min_count)
        )
        if not feature_count:
            return 0, 0
        count = find_max_count(min_count, max_count, partial(is_admitted, feature_count))
        return feature_count, max(count, min_count)

    def fit_model(
        self, schema: TrainingSet, prepared: EmbeddingData, budget: Budget
    ) -> IntegerModel | None:
        feature_count, count = self.find_sizes(schema, prepared, budget)
        if not feature_count:
            return None
        features = prepared.select_features(feature_count)
        projection = prepared.fit_projection(features, self.width, self.bits)
        x = projection.project(np.ascontiguousarray(prepared.activations[:, features]))
        quantiser, class_count = prepared.quantiser.select_features(features), len(schema.classes)
        for size in range(count, max(count - 8, class_count - 1), -1):
            class_sizes = allocate_prototypes(prepared.y, class_count, size)
            head, scatter = fit_prototypes(
                x, prepared.y, prepared.row_weights, class_sizes, schema.seed
            )
            scale = ExponentialScale.from_rate(_LOGIT_SCALE / scatter)
            model = assemble_model(schema, quantiser, projection.layer, head, scale)
            if budget.admits_model(model):  # a constant field can cost more code than its table
                return model
        return None
