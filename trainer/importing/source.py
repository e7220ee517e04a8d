"""A foreign model as its last estimator, that estimator's features, and calibration rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from geotiny.model import Column, Label
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.importing import rows
from geotiny.trainer.importing.features import Feature, UnsupportedError, list_raw_features
from geotiny.trainer.importing.transformers import build_lookup, convert_to_array, trace_steps

_CALIBRATION_ROW_COUNT = 2_000


@dataclass(frozen=True)
class Source:
    """
    Attributes
    ----------
    features : the inputs of `estimator`, in terms of `columns`
    rows : the calibration rows as the device takes them
    inputs : the same rows as `estimator` takes them
    """

    estimator: Any
    columns: tuple[Column, ...]
    features: list[Feature]
    rows: np.ndarray
    inputs: Any

    @classmethod
    def from_model(cls, model: Any, X: Any) -> Self:
        steps, estimator = _split_pipeline(model)
        arrays = rows.split_columns(X)
        features = trace_steps(steps, list_raw_features(len(arrays)))
        indices = _select_calibration_rows(arrays)
        sample = inputs = X.iloc[indices] if hasattr(X, "iloc") else X[indices]
        for _, step in steps:
            inputs = inputs if step in (None, "passthrough") else step.transform(inputs)
        features = _trace_internal_encoding(estimator, features, inputs)
        columns = _build_columns(X, arrays, features)
        features = [
            tuple(term.encode_keys(columns[term.column]) for term in feature)
            for feature in features
        ]
        return cls(estimator, columns, features, rows.encode_rows(sample, columns), inputs)

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        """Empty for a regressor."""
        if not hasattr(self.estimator, "classes_"):
            return ()
        if self.estimator.predict(self.inputs[:1]).ndim != 1:
            raise UnsupportedError("classifiers with several outputs are not supported")
        return tuple(self.estimator.classes_.tolist())

    @cached_property
    def input_array(self) -> np.ndarray:
        """The values of `features`. Those of text that the estimator encodes itself are NaN."""
        inputs = self.inputs
        if preprocessor := getattr(self.estimator, "_preprocessor", None):
            inputs = preprocessor.transform(inputs)
        if not hasattr(inputs, "iloc"):
            return convert_to_array(inputs)
        missing = np.full(len(inputs), np.nan)
        arrays = rows.split_columns(inputs)
        return np.column_stack([missing if array.dtype == object else array for array in arrays])


def _split_pipeline(model: Any) -> tuple[list[tuple[str, Any]], Any]:
    steps = []
    while isinstance(model := getattr(model, "best_estimator_", model), Pipeline):
        steps += model.steps[:-1]
        model = model.steps[-1][1]
    return steps, model


def _select_calibration_rows(arrays: list[np.ndarray]) -> np.ndarray:
    """A sample, with the extremes of each numeric column."""
    all_rows = np.arange(len(arrays[0]))
    indices = [all_rows[sample_row_indices(len(all_rows), _CALIBRATION_ROW_COUNT)]]
    for array in arrays:
        if array.dtype != object and len(finite_rows := np.flatnonzero(np.isfinite(array))):
            values = array[finite_rows]
            indices.append(finite_rows[[values.argmin(), values.argmax()]])
    return np.unique(np.concatenate(indices))


def _trace_internal_encoding(estimator: Any, features: list[Feature], inputs: Any) -> list[Feature]:
    """Histogram gradient boosting and LightGBM encode a frame's categorical columns themselves."""
    if preprocessor := getattr(estimator, "_preprocessor", None):
        return trace_steps([("categorical_features", preprocessor)], features)
    category_lists = getattr(getattr(estimator, "booster_", None), "pandas_categorical", None)
    if not category_lists:
        return features
    dtypes = enumerate(getattr(inputs, "dtypes", ()))
    indices = [index for index, dtype in dtypes if dtype.name == "category"]
    if len(indices) != len(category_lists):
        raise UnsupportedError("X must have the categorical columns that LightGBM was fitted to")
    features = list(features)
    for index, keys in zip(indices, category_lists, strict=True):
        features[index] = (build_lookup(features[index][0], keys, range(len(keys)), np.nan),)
    return features


def _build_columns(X: Any, arrays: list[np.ndarray], features: list[Feature]) -> tuple[Column, ...]:
    """A text column lists the categories that the features distinguish, and the others of X."""
    categories: dict[int, set[str]] = {}
    for term in (term for feature in features for term in feature):
        keys = {key for key in term.table or () if isinstance(key, str)}
        categories.setdefault(term.column, set()).update(keys)
    names = list(getattr(X, "columns", ()))
    if not names or not all(isinstance(name, str) for name in names):
        names = [f"x{index}" for index in range(len(arrays))]
    columns = []
    for index, (name, array) in enumerate(zip(names, arrays, strict=True)):
        texts = {text for text in array if isinstance(text, str)} if array.dtype == object else ()
        # One category marks an unused column, which may be a row's identifier, as text.
        listed = sorted({*texts, *categories[index]}) if index in categories else sorted(texts)[:1]
        columns.append(Column(name, tuple(listed)))
    return tuple(columns)
