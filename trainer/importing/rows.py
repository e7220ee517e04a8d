"""Rows in the form that a foreign estimator takes: an array or a pandas frame, text included."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data.dataset import Dataset
from geotiny.trainer.estimators.validation import convert_to_dense

_SWAP_PROBABILITY = 0.15


def convert_to_table(X: Any) -> Any:
    """Return a pandas frame unchanged, and anything else as a dense array."""
    if isinstance(X, Dataset):
        X = X.features
    elif not hasattr(X, "iloc") and not hasattr(X, "toarray"):
        X = np.asarray(X)
    if X.ndim != 2 or not min(X.shape):
        raise GeotinyError(f"X must have the shape (rows, columns), neither 0; got {X.shape}.")
    return convert_to_dense(X)


def split_columns(X: Any) -> list[np.ndarray]:
    """Return each column as float64 or, if it holds text, as objects. NaN is a missing value."""
    if hasattr(X, "iloc"):
        arrays = [
            series.to_numpy(object if series.dtype.kind in "OM" else float, na_value=np.nan)
            for _, series in X.items()
        ]
    else:
        arrays = list(X.T.astype(object) if X.dtype.kind == "U" else X.T)
    return [array if has_text(array) else _convert_to_floats(array) for array in arrays]


def has_text(values: np.ndarray) -> bool:
    return values.dtype == object and any(isinstance(value, str) for value in values)


def _convert_to_floats(values: np.ndarray) -> np.ndarray:
    try:
        return values.astype(float)
    except TypeError:
        raise GeotinyError(f"X must hold numbers or text; got {values[0]!r}.") from None


def encode_rows(X: Any, columns: Sequence[Column]) -> np.ndarray:
    """Return the rows as the device takes them: text as its category's index, or -1."""
    arrays = split_columns(X)
    for index, column in enumerate(columns):
        if column.categories:
            codes = {category: code for code, category in enumerate(column.categories)}
            arrays[index] = np.array(
                [codes.get(text, -1) if isinstance(text, str) else np.nan for text in arrays[index]]
            )
    return np.column_stack(arrays).astype(float)


def generate_similar_rows(X: Any, source_rows: np.ndarray, rng: np.random.Generator) -> Any:
    """Return `source_rows` of X, each moved a little towards or away from a random other row.

    A few values are instead taken from that row. Integer and text columns keep to known values.
    """
    donor_rows = rng.integers(len(X), size=len(source_rows))
    fractions = rng.uniform(-0.1, 0.35, len(source_rows))
    swap_probabilities = rng.choice([0, _SWAP_PROBABILITY], len(source_rows))
    is_frame = hasattr(X, "iloc")
    generated = X.iloc[source_rows].reset_index(drop=True) if is_frame else X[source_rows]
    for index, values in enumerate(split_columns(X)):
        is_swapped = rng.random(len(source_rows)) < swap_probabilities
        rows = np.where(is_swapped, donor_rows, source_rows)
        moved = None
        if values.dtype != object:
            with np.errstate(invalid="ignore"):
                steps = fractions * (values[donor_rows] - values[rows])
            moved = values[rows] + np.where(np.isfinite(steps), steps, 0)
            if not (values[np.isfinite(values)] % 1).any() or _is_categorical(X, index):
                rows, moved = np.where(np.isfinite(moved), _find_nearest(values, moved), rows), None
        if is_frame:
            generated.isetitem(index, X.iloc[rows, index].array if moved is None else moved)
        else:
            generated[:, index] = X[rows, index] if moved is None else moved
    return generated


def _is_categorical(X: Any, index: int) -> bool:
    return hasattr(X, "iloc") and X.dtypes.iloc[index].name == "category"


def _find_nearest(values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the index of the finite value that is nearest to each query."""
    distinct, indices = np.unique(values, return_index=True)
    distinct, indices = distinct[np.isfinite(distinct)], indices[np.isfinite(distinct)]
    if not len(distinct):
        return np.zeros(len(queries), np.intp)
    return indices[np.searchsorted((distinct[1:] + distinct[:-1]) / 2, queries)]
