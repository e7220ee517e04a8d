"""The compact encodings of the training rows that the C core reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.cda._core import lib

_BLOCK_CELL_COUNT = 2**16


@dataclass(frozen=True)
class EncodedRows:
    """Features encoded as ``offset + step * values``. A constant feature may have a step of 0.

    `values` is uint8, int16 or float32 CSR. A dense float32 array is a kernel matrix.
    """

    values: Any
    step: np.ndarray
    offset: np.ndarray


def split_into_blocks(row_count: int, column_count: int) -> list[slice]:
    """Return slices of rows that fit in the CPU cache."""
    block_size = max(256, _BLOCK_CELL_COUNT // max(column_count, 1))
    return [slice(start, start + block_size) for start in range(0, row_count, block_size)]


def encode_rows(X: Any, scaling: Scaling) -> EncodedRows:
    """Keep sparse rows sparse, use uint8 rows in place if possible, and otherwise use 12 bits."""
    if sparse.issparse(X) and not len(scaling.indicator_columns):
        return _encode_sparse_rows(X, scaling)
    low, high = _compute_feature_range(X, scaling)
    varies = high > low
    unclipped = (
        _uses_all_columns(X, scaling) and (np.maximum(-low, high) < scaling.clip_limit).all()
    )
    if X.dtype == np.uint8 and unclipped and not scaling.knee.any():
        offset = np.where(varies, -scaling.centre / scaling.scale, low)
        return EncodedRows(X, varies / scaling.scale, offset)
    offset, step = (high + low) / 2, (high - low) / (2 * lib.CDA_MAX_CODE)
    codes: np.ndarray = np.empty((X.shape[0], scaling.feature_count), np.int16)
    for block in split_into_blocks(*codes.shape):
        features = scaling.transform(X[block])
        features -= offset
        features /= np.where(step > 0, step, np.inf)
        codes[block] = np.rint(features, out=features)
    # Rounding can exceed CDA_MAX_CODE where a feature's range is only a few ULPs.
    return EncodedRows(codes.clip(-lib.CDA_MAX_CODE, lib.CDA_MAX_CODE, out=codes), step, offset)


def _compute_feature_range(X: Any, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's minimum and maximum. Scaling is monotonic in a numeric column."""
    if sparse.issparse(X):
        extremes = sparse.vstack([X.min(axis=0), X.max(axis=0)]).toarray()
    else:
        # X.min is NaN for a column with a missing value, which `transform` maps to fill_value.
        extremes = np.array([np.fmin.reduce(X), np.fmax.reduce(X), X.min(axis=0)])
    features = scaling.transform(extremes)
    low, high = features.min(axis=0), features.max(axis=0)
    indicators = slice(len(scaling.numeric_columns), None)
    low[indicators], high[indicators] = 0, scaling.indicator_scale
    return low, high


def _uses_all_columns(X: Any, scaling: Scaling) -> bool:
    """Return whether the features are exactly the columns of `X`, in order."""
    return scaling.feature_count == X.shape[1] and np.array_equal(
        scaling.numeric_columns, range(X.shape[1])
    )


def _encode_sparse_rows(X: Any, scaling: Scaling) -> EncodedRows:
    if not (_uses_all_columns(X, scaling) and X.has_canonical_format):
        X = X[:, scaling.numeric_columns]
        X.sum_duplicates()
    values = sparse.csr_matrix((np.empty(len(X.data), np.float32), X.indices, X.indptr), X.shape)
    values.check_format(full_check=True)  # the core does not check the indices
    offset = np.clip(-scaling.centre / scaling.scale, -scaling.clip_limit, scaling.clip_limit)
    for block in split_into_blocks(values.nnz, 1):
        columns = values.indices[block]
        features = (X.data[block][: len(columns)] - scaling.centre[columns]) / scaling.scale[
            columns
        ]
        values.data[block] = (
            features.clip(-scaling.clip_limit[columns], scaling.clip_limit[columns])
            - offset[columns]
        )
    max_abs = float(max(values.data.max(initial=0), -values.data.min(initial=0))) or 1.0
    values.data /= max_abs
    return EncodedRows(values, np.full(scaling.feature_count, max_abs), offset)
