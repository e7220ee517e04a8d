"""A named method as the source of the targets of a smaller model."""

from dataclasses import dataclass, field, replace

import numpy as np

from geotiny.trainer.data import Dataset
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.quantise.lowering import generate_nearby_rows
from geotiny.trainer.search.candidates import fit_estimator
from geotiny.trainer.search.methods import get_method_name
from geotiny.trainer.training_set import TrainingSet

_MIN_LABELLED_ROW_COUNT = 1_500


@dataclass(eq=False)
class Teacher:
    estimator: HeadsEstimator
    _fitted: dict[TrainingSet, HeadsEstimator] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return get_method_name(self.estimator)

    def fit(self, data: TrainingSet) -> HeadsEstimator:
        if data not in self._fitted:
            self._fitted[data] = fit_estimator(self.estimator, data)
        return self._fitted[data]

    def count_rows(self, data: TrainingSet) -> int:
        return max(len(data), min(_MIN_LABELLED_ROW_COUNT, 4 * len(data)))

    def label_rows(self, data: TrainingSet) -> TrainingSet:
        """The rows, and generated neighbours if they are few, with the method's predictions."""
        teacher, rng = self.fit(data), np.random.default_rng(data.seed)
        count, columns = self.count_rows(data) - len(data), teacher.scaling_.numeric_columns
        X = np.vstack([data.X, generate_nearby_rows(data.X, columns, count, rng)])
        y = teacher.predict(Dataset(data.columns, X))
        rows = TrainingSet(X, y, data.columns, categorical=data.categorical, seed=data.seed)
        return replace(rows, sample_weights=np.append(data.row_weights, np.ones(count)))
