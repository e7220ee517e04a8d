"""Distillation of any model: it labels generated rows, which join the training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.sentinels import Sentinels
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.importing import rows
from geotiny.trainer.training_set import TrainingSet

_NO_SCORE_NOTE = (
    "There is no held-out score, and the validation scores may be too high, because the teacher "
    "may have been fitted to every row. Evaluate the model on other rows."
)
_GENERATED_PER_ROW = 10
_MAX_GENERATED_ROW_COUNT = 20_000
_MAX_GENERATED_CELL_COUNT = 4_000_000


@dataclass(frozen=True)
class Teacher:
    """A fitted model, and the training rows in the form that it takes."""

    model: Any
    X: Any

    @classmethod
    def from_model(cls, model: Any, X: Any, y: Any) -> Self:
        """An unfitted scikit-learn estimator is cloned and fitted."""
        if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
            raise GeotinyError(
                f"`teacher` must have the method predict or predict_proba; got {model!r}."
            )
        X = rows.convert_to_table(X)
        try:
            if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
                check_is_fitted(model)
        except NotFittedError:
            model = clone(model).fit(X, y)
        return cls(model, X)

    def predict_values(self, X: Any) -> np.ndarray:
        """Return the teacher's output, of shape (rows, outputs)."""
        predict = getattr(self.model, "predict", None) or self.model.predict_proba
        values = np.asarray(predict(X))
        if values.shape[:1] != (len(X),):
            raise GeotinyError(
                f"`teacher` must predict once for each of {len(X):,} rows; got {values.shape}."
            )
        return values.reshape(len(X), -1)

    def predict_labels(self, X: Any, classes: Any = None) -> np.ndarray:
        """Scores index the teacher's `classes_`, else `classes`, else the integers from 0."""
        values = self.predict_values(X)
        is_float = values.dtype.kind == "f"
        if values.shape[1] > 1 and not is_float:  # a multilabel matrix
            return values
        is_classifier = hasattr(self.model, "predict") and hasattr(self.model, "classes_")
        if values.shape[1] == 1 and (is_classifier or not is_float or not (values % 1).any()):
            return values[:, 0]
        indices = values.argmax(axis=1) if values.shape[1] > 1 else 1 * (values[:, 0] > 0.5)
        classes = getattr(self.model, "classes_", classes)
        if classes is not None and len(classes) != max(2, values.shape[1]):
            raise GeotinyError(
                f"`teacher` must give a score for each of the {len(classes)} classes; got "
                f"{values.shape[1]}."
            )
        return indices if classes is None else np.asarray(classes)[indices]

    def extend_table(
        self, table: TrainingTable, is_used: np.ndarray, sentinels: Sentinels
    ) -> TrainingTable:
        """Append generated rows. `is_used` marks the rows of X that the table holds."""
        data = table.data
        rng = np.random.default_rng(data.seed)
        max_count = min(_MAX_GENERATED_ROW_COUNT, _MAX_GENERATED_CELL_COUNT // len(data.columns))
        origins = np.resize(
            rng.permutation(len(data)), min(_GENERATED_PER_ROW * len(data), max_count)
        )
        used = self.X[is_used]
        generated = rows.generate_similar_rows(used, origins, rng)
        X = sentinels.mask(rows.encode_rows(generated, data.columns))
        # A value that moved towards or from a fill value, such as -9999, is no reading.
        values, known = X[:, list(sentinels.values)], data.X[:, list(sentinels.values)]
        is_kept = ~((values < np.fmin.reduce(known)) | (values > np.fmax.reduce(known))).any(axis=1)
        targets = self._predict_targets(generated, data)[is_kept]
        extended = data.append_augmented(X[is_kept].astype(np.float32), origins[is_kept])
        extended = replace(extended, y=np.concatenate([data.y, targets]))
        return replace(table, data=extended, notes=(*table.notes, _NO_SCORE_NOTE))

    def _predict_targets(self, X: Any, data: TrainingSet) -> np.ndarray:
        if data.class_indices is not None:
            indices = {label: index for index, label in enumerate(data.classes)}
            labels = self.predict_labels(X, data.classes).tolist()
            if unknown := [
                label for label in labels if not np.isscalar(label) or label not in indices
            ]:
                raise GeotinyError(f"`teacher` predicts {unknown[0]!r}, which is not a class of y.")
            return np.array([indices[label] for label in labels])
        values = self.predict_values(X).astype(float)
        if values.shape[1] != data.y.shape[1] or not np.isfinite(values).all():
            raise GeotinyError(
                f"`teacher` must predict {data.y.shape[1]} finite value(s) a row; got {values[0]}."
            )
        return (values > 0.5).astype(data.y.dtype) if data.is_multilabel else values
