"""Validation of features, targets and weights: arrays, sparse matrices, frames and datasets."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data.dataset import Dataset

_CHECK_ARRAY_OPTIONS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32, np.uint8],
    "order": "C",
    "ensure_all_finite": False,
}


def validate_features(estimator: BaseEstimator, X: Any) -> Any:
    """Return the training features as an array or a CSR matrix, and set `columns_`."""
    dataset_columns = X.columns if isinstance(X, Dataset) else None
    categories = _find_categories(X)
    X = validate_data(estimator, _encode_categories(X, categories), **_CHECK_ARRAY_OPTIONS)
    limits.require_at_most(X.shape[0], limits.MAX_ROW_COUNT, "rows", "Train on a sample.")
    names = getattr(estimator, "feature_names_in_", _make_default_names(X.shape[1]))
    estimator.columns_ = dataset_columns or tuple(
        Column(name, categories.get(index, ())) for index, name in enumerate(names)
    )
    return _zero_sparse_missing_values(X)


def validate_prediction_data(estimator: BaseEstimator, X: Any) -> Any:
    """Return `X` as an array or a CSR matrix, checked against the columns seen in `fit`."""
    check_is_fitted(estimator)
    categories = {
        index: column.categories
        for index, column in enumerate(estimator.columns_)
        if column.categories
    }
    X = _encode_categories(X, categories)
    X = validate_data(estimator, X, reset=False, **_CHECK_ARRAY_OPTIONS)
    X = estimator.sentinels_.mask(X) if hasattr(estimator, "sentinels_") else X
    return _zero_sparse_missing_values(X)


def get_target_names(X: Any, y: Any) -> Sequence[str] | None:
    """Return the names of the target columns of a `Dataset` `X` or a data frame `y`, if any."""
    return (isinstance(X, Dataset) and X.label_columns) or getattr(y, "columns", None)


def validate_target_array(estimator: BaseEstimator, y: Any, row_count: int) -> np.ndarray:
    """Return `y` as a dense array of one or two dimensions, with `row_count` rows and no NaN."""
    if y is None:
        raise GeotinyError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    y = check_array(y, accept_sparse="csr", ensure_2d=False, dtype=None, input_name="y")
    if y.shape[0] != row_count:
        raise GeotinyError(
            "X and y have inconsistent numbers of samples: "
            f"expected {row_count:,} rows in y; got {y.shape[0]:,}."
        )
    return y.toarray() if sparse.issparse(y) else y


def encode_labels(
    estimator: BaseEstimator, y: np.ndarray, label_names: Sequence[str] | None
) -> np.ndarray:
    """Return class indices or a binary label matrix, and set `classes_` and `multilabel_`."""
    with warnings.catch_warnings():  # small data sets often have few rows per class
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(y)
    estimator.multilabel_ = y.ndim == 2 and y.shape[1] > 1
    if estimator.multilabel_:
        if len(invalid := y[~np.isin(y, (0, 1))]):
            raise GeotinyError(
                f"With several label columns, y must contain only 0 and 1; got {invalid[0]}."
            )
        remedy = "Split the labels over several models."
        limits.require_at_most(y.shape[1], limits.MAX_LABEL_COUNT, "labels", remedy)
        estimator.classes_ = np.arange(y.shape[1]) if label_names is None else np.array(label_names)
        return y.astype(np.intp)
    classes, y = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    if len(classes) < 2:
        raise GeotinyError(
            f"Classification requires at least 2 classes; got only one class, {classes[0]}."
        )
    limits.require_at_most(len(classes), limits.MAX_CLASS_COUNT, "classes", "Merge some classes.")
    estimator.classes_ = classes
    return y


def convert_numeric_targets(y: np.ndarray) -> np.ndarray:
    """Return a finite float64 copy of `y`, of shape (rows, targets)."""
    try:
        targets = y.astype(np.float64).reshape(len(y), -1)
    except (TypeError, ValueError) as error:
        raise GeotinyError(f"Regression requires a numeric y; {error}.") from None
    if len(invalid := targets[~np.isfinite(targets)]):
        raise GeotinyError(f"Regression requires a finite y; got {invalid[0]}.")
    return targets


def validate_sample_weight(sample_weight: Any, row_count: int) -> np.ndarray | None:
    """Return `sample_weight` as `row_count` non-negative floats. None is returned unchanged."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(row_count, weights) if weights.ndim == 0 else weights
    if weights.shape != (row_count,):
        raise GeotinyError(f"sample_weight must have shape ({row_count},); got {weights.shape}.")
    if len(invalid := weights[~np.isfinite(weights) | (weights < 0)]):
        raise GeotinyError(f"sample_weight must be finite and >= 0; got {invalid[0]}.")
    if not weights.any():
        raise GeotinyError("sample_weight must contain a positive value; got all zeros.")
    return weights


def compute_class_weights(
    class_weight: Any, classes: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    """Return one weight per class or, for a label matrix, an array of shape (labels, 2)."""
    if class_weight is None:
        return None
    if y.ndim == 1:
        return compute_class_weight(class_weight, classes=classes, y=classes[y])
    if class_weight == "balanced":
        positive_counts = y.sum(axis=0)
        counts = np.column_stack([len(y) - positive_counts, positive_counts])
        return len(y) / 2 / np.maximum(counts, 1)
    return np.tile([class_weight.get(0, 1.0), class_weight.get(1, 1.0)], (y.shape[1], 1))


def convert_to_dense(X: Any) -> np.ndarray:
    limits.require_at_most(X.shape[1], limits.MAX_FEATURE_COUNT, "features", "Use fewer columns.")
    if not sparse.issparse(X):
        return X
    cell_count = X.shape[0] * X.shape[1]
    limits.require_at_most(cell_count, limits.MAX_CELL_COUNT, "cells", "Use fewer rows.")
    return X.astype(np.float32).toarray()


def select_columns_by_name(frame: Any, columns: Sequence[Column]) -> Any:
    """Reorder a pandas frame to match `columns`, unless either has only default names."""
    names = [column.name for column in columns]
    frame_has_names = all(isinstance(name, str) for name in frame.columns)
    if names == _make_default_names(len(names)) or not frame_has_names:
        return frame
    if missing := [name for name in names if name not in frame.columns]:
        raise GeotinyError(f"The data lacks the columns {', '.join(missing)}.")
    return frame[names].set_axis(range(len(names)), axis=1)


def resolve_categorical_columns(
    columns: Sequence[Column], categorical: Sequence[int | str] | None
) -> list[int]:
    """Return the sorted indices of the text columns and of those listed in `categorical`."""
    names = [column.name for column in columns]
    indices = {index for index, column in enumerate(columns) if column.categories}
    for key in () if categorical is None else categorical:
        if key not in names and key not in range(len(names)):
            raise GeotinyError(
                f"categorical must list column names or indices below {len(names)}; got {key!r}."
            )
        indices.add(names.index(key) if isinstance(key, str) else int(key))
    return sorted(indices)


def _make_default_names(column_count: int) -> list[str]:
    return [f"x{index}" for index in range(column_count)]


def _zero_sparse_missing_values(X: Any) -> Any:
    if sparse.issparse(X) and not np.isfinite(X.data).all():
        X = X.copy()
        X.data[~np.isfinite(X.data)] = 0
    return X


def _find_categories(X: Any) -> dict[int, tuple[str, ...]]:
    """Return the sorted values of each text column of a pandas frame, by column index."""
    if not hasattr(X, "select_dtypes"):
        return {}
    frame = X.infer_objects()
    return {
        index: tuple(sorted(set(frame.iloc[:, index].dropna().astype(str))))
        for index, dtype in enumerate(frame.dtypes)
        if dtype.kind == "O"
    }


def _encode_categories(X: Any, categories: dict[int, tuple[str, ...]]) -> Any:
    """Replace text by its index in `categories`. An unknown value becomes -1."""
    if isinstance(X, Dataset):
        return X.features
    if not categories or not hasattr(X, "isetitem") or X.shape[1] <= max(categories):
        return X
    X = X.copy()
    for index, values in categories.items():
        text = X.iloc[:, index]
        codes = text.astype(str).map({value: code for code, value in enumerate(values)})
        X.isetitem(index, codes.astype(float).fillna(-1).where(text.notna()))
    return X
