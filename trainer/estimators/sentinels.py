"""Fill values, such as -9999, in the training data of an estimator."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.stages.sentinel_mask import SentinelMask
from geotiny.trainer.data.dataset import Dataset
from geotiny.trainer.data.sentinels import find_sentinel
from geotiny.trainer.estimators.sampling import sample_row_indices

_SAMPLE_CELL_COUNT = 200_000
_MIN_SAMPLE_ROW_COUNT = 500


@dataclass(frozen=True)
class Sentinels:
    """The fill value of each column that has one, by column index."""

    values: Mapping[int, float]

    def __bool__(self) -> bool:
        return bool(self.values)

    def mask(self, X: Any) -> Any:
        """Return `X` with NaN for each fill value. `X` itself is not modified."""
        if not self or not _is_float_array(X):
            return X
        X = X.copy()
        for column, value in self.values.items():
            with np.errstate(over="ignore"):
                X[X[:, column].astype(np.float32) == np.float32(value), column] = np.nan
        return X

    def attach(self, model: IntegerModel) -> IntegerModel:
        """Return `model`, preceded by the stage that masks the fill values on the device."""
        if not self:
            return model
        stage = SentinelMask.from_sentinels(self.values, len(model.columns))
        return replace(model, stages=(stage, *model.stages))


NO_SENTINELS = Sentinels({})


def find_sentinels(
    source: Any, X: Any, class_indices: np.ndarray | None, categorical: Collection[int]
) -> Sentinels:
    """Return the fill values of a `Dataset` `source`, or else detect them in its array `X`."""
    found = source.sentinels if isinstance(source, Dataset) else {}
    if not isinstance(source, Dataset) and _is_float_array(X):
        rows = sample_row_indices(
            len(X), max(_MIN_SAMPLE_ROW_COUNT, _SAMPLE_CELL_COUNT // X.shape[1])
        )
        codes = None if class_indices is None else class_indices[rows]
        sample = X[rows]
        for column in np.setdiff1d(_find_repeated_extremes(sample), list(categorical)).tolist():
            numbers = pl.Series(sample[:, column], dtype=pl.Float64, nan_to_null=True)
            if value := find_sentinel(numbers, codes):
                found[column] = value
    with np.errstate(over="ignore"):
        return Sentinels({i: value for i, value in found.items() if np.isfinite(np.float32(value))})


def _is_float_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind == "f"


def _find_repeated_extremes(X: np.ndarray) -> np.ndarray:
    """Return the columns whose minimum or maximum is not 0 and occurs more than once."""
    extremes = np.fmin.reduce(X), np.fmax.reduce(X)
    is_repeated = [((values == X).sum(axis=0) > 1) & (values != 0) for values in extremes]
    return np.flatnonzero(np.any(is_repeated, axis=0))
