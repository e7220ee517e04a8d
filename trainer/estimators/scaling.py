"""Preprocessing in floating point: median imputation, scaling and one-hot encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.estimators.tails import compand, find_informative_extent

SCALES = ("auto", "robust", "standard", "minmax", "shared", "none")
CLIP_LIMIT = 16.0  # bounds the influence of one outlier on a centroid
_SAMPLE_ROW_COUNT = 10_000
_MIN_INDICATOR_LIMIT = 32
_MAX_INDICATOR_CELL_COUNT = 100_000_000  # per column; bounds the memory of dense features
_MIN_SHARED_SCALE_COLUMNS = 16  # tables with fewer columns are rarely images or spectra


@dataclass(frozen=True)
class Scaling:
    """Maps columns to features: the numeric ones, then one indicator per frequent category.

    A numeric feature is ``clip((x - centre) / scale, -clip_limit, clip_limit)``, with
    ``fill_value`` for a missing x. Where `knee` is not 0, the result is companded: it is
    logarithmic beyond ``2 * knee``. A rare or unseen category sets none of its column's indicators.
    """

    numeric_columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    fill_value: np.ndarray
    clip_limit: np.ndarray
    knee: np.ndarray
    indicator_columns: np.ndarray
    indicator_codes: np.ndarray
    indicator_scale: np.ndarray

    @property
    def feature_count(self) -> int:
        return len(self.numeric_columns) + len(self.indicator_columns)

    @property
    def feature_limit(self) -> np.ndarray:
        """The largest magnitude of each numeric feature."""
        return self._compand(self.clip_limit.copy())

    def _compand(self, numeric: np.ndarray) -> np.ndarray:
        """Compand the features that have a knee, in place."""
        if len(indices := np.flatnonzero(self.knee)):
            numeric[..., indices] = compand(numeric[..., indices], self.knee[indices])
        return numeric

    def transform(self, X: Any, dtype: type = np.float64) -> np.ndarray:
        """Return the scaled features of `X` as a dense array."""
        X = X.toarray() if sparse.issparse(X) else X
        features: np.ndarray = np.empty((len(X), self.feature_count), dtype)
        numeric = features[:, : len(self.numeric_columns)]
        uses_all_columns = np.array_equal(self.numeric_columns, np.arange(X.shape[1]))
        with np.errstate(over="ignore"):
            np.subtract(
                X if uses_all_columns else X[:, self.numeric_columns], self.centre, out=numeric
            )
            numeric /= self.scale.astype(dtype)
        np.copyto(numeric, (self.fill_value - self.centre) / self.scale, where=np.isnan(numeric))
        clip_limit: np.ndarray = self.clip_limit.astype(dtype)
        self._compand(np.clip(numeric, -clip_limit, clip_limit, out=numeric))
        matches = np.rint(X[:, self.indicator_columns]) == self.indicator_codes
        features[:, len(self.numeric_columns) :] = matches * self.indicator_scale
        return features

    def project(self, X: Any, weights: np.ndarray) -> np.ndarray:
        """Return ``transform(X) @ weights.T``, in fewer passes if `X` is dense and numeric."""
        if (
            sparse.issparse(X)
            or self.knee.any()
            or len(self.indicator_columns)
            or len(self.numeric_columns) != X.shape[1]
        ):
            return self.transform(X) @ weights.T
        scaled_weights, clip_radius = weights / self.scale, self.clip_limit * self.scale
        clipped = np.maximum(X, self.centre - clip_radius)
        np.minimum(clipped, self.centre + clip_radius, out=clipped)
        values = clipped @ scaled_weights.T - scaled_weights @ self.centre
        missing = np.isnan(values[:, 0])
        if missing.any():
            values[missing] = self.transform(X[missing]) @ weights.T
        return values

    def apply_weights(self, weights: np.ndarray) -> "Scaling":
        """Return a scaling that multiplies each feature by its weight, or drops it if that is 0."""
        numeric, indicators = np.split(weights, [len(self.numeric_columns)])
        numeric_mask, indicator_mask = numeric > 0, indicators > 0
        return Scaling(
            self.numeric_columns[numeric_mask],
            self.centre[numeric_mask],
            self.scale[numeric_mask] / numeric[numeric_mask],
            self.fill_value[numeric_mask],
            self.clip_limit[numeric_mask] * numeric[numeric_mask],
            self.knee[numeric_mask] * numeric[numeric_mask],
            self.indicator_columns[indicator_mask],
            self.indicator_codes[indicator_mask],
            self.indicator_scale[indicator_mask] * indicators[indicator_mask],
        )


def fit_scaling(
    X: Any, scale: str = "auto", categorical: Sequence[int] = (), y: np.ndarray | None = None
) -> Scaling:
    """Fit a scaling to `X`.

    ``robust`` uses each column's median and quantiles, ``standard`` its mean and standard
    deviation and ``minmax`` its range. ``shared`` puts all columns on one scale, which suits
    images and spectra; ``auto`` selects that or ``robust``. Sparse input is not centred or clipped.
    Given the targets `y`, ``robust`` compands a tail that predicts them instead of clipping it.
    """
    if scale not in SCALES:
        raise GeotinyError(f"scale must be one of {', '.join(SCALES)}; got {scale!r}.")
    columns = np.setdiff1d(np.arange(X.shape[1]), categorical)
    if sparse.issparse(X):
        if len(categorical):
            raise GeotinyError(
                f"categorical must be empty for sparse input; got {list(categorical)}. "
                "One-hot encode these columns first."
            )
        statistics = _compute_sparse_statistics(X, scale)
    else:
        statistics = _compute_dense_statistics(X, columns, scale)
    empty = np.zeros(0, np.int64)
    scaling = Scaling(columns, *statistics, np.zeros(len(columns)), empty, empty, np.zeros(0))
    if y is not None and scale in ("auto", "robust"):
        scaling = _compand_informative_tails(scaling, X, y)
    pairs = [(index, code) for index in categorical for code in _find_frequent_codes(X[:, index])]
    if not pairs:
        return scaling
    indices, codes = np.array(pairs, np.int64).T
    return replace(
        scaling,
        indicator_columns=indices,
        indicator_codes=codes,
        indicator_scale=np.ones(len(codes)),
    )


def _compand_informative_tails(scaling: Scaling, X: Any, y: np.ndarray) -> Scaling:
    if not (scaling.clip_limit == CLIP_LIMIT).all():  # sparse, or on a shared scale
        return scaling
    columns, extent = scaling.numeric_columns, np.zeros(len(scaling.numeric_columns))
    extremes = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])[:, columns]
    is_clipped = (np.abs(extremes - scaling.centre) > CLIP_LIMIT * scaling.scale).any(axis=0)
    for index in np.flatnonzero(is_clipped):
        deviations = (X[:, columns[index]] - scaling.centre[index]) / scaling.scale[index]
        extent[index] = find_informative_extent(deviations, y, CLIP_LIMIT / 2)
    knee = np.where(extent > CLIP_LIMIT, CLIP_LIMIT / 2, 0)
    return replace(scaling, clip_limit=np.maximum(extent, CLIP_LIMIT), knee=knee)


def count_pooled_categories(codes: np.ndarray) -> int:
    """Return the number of categories in the column `codes` that get no indicator."""
    return len(np.setdiff1d(np.rint(codes[np.isfinite(codes)]), _find_frequent_codes(codes)))


def fit_target_scaling(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation. A constant column has a scale of 1."""
    # Dividing by a power of two is exact, and keeps the squares within the range of float64.
    exponents = np.frexp(np.abs(targets).max(axis=0))[1]
    normalised = np.ldexp(targets, -exponents)
    varies = np.ptp(normalised, axis=0) > 0
    offset = np.where(varies, np.ldexp(normalised.mean(axis=0), exponents), targets[0])
    return offset, np.where(varies, np.ldexp(normalised.std(axis=0), exponents), 1.0)


def _find_frequent_codes(codes: np.ndarray) -> np.ndarray:
    values, counts = np.unique(np.rint(codes[np.isfinite(codes)]), return_counts=True)
    max_count = max(_MIN_INDICATOR_LIMIT, _MAX_INDICATOR_CELL_COUNT // len(codes))
    order = np.argsort(-counts, kind="stable")[: min(max_count, limits.MAX_CATEGORY_COUNT)]
    frequent = order[counts[order] >= min(2, counts.max(initial=0))]
    return np.sort(values[frequent]) if len(frequent) else np.zeros(1)


# centre, scale, fill_value and clip_limit
_Statistics = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def is_shared_range(low: np.ndarray, high: np.ndarray) -> bool:
    """Return whether the median column spans at least half the range of all columns."""
    return len(low) >= _MIN_SHARED_SCALE_COLUMNS and np.median(high - low) >= 0.5 * (
        high.max() - low.min()
    )


def _compute_dense_statistics(X: np.ndarray, columns: np.ndarray, scale: str) -> _Statistics:
    sample = X[sample_row_indices(len(X), _SAMPLE_ROW_COUNT)]
    sample = sample if len(columns) == X.shape[1] else sample[:, columns]
    ones = np.ones(len(columns))
    if scale in ("auto", "shared") and len(columns):
        subsample = _impute_non_finite(sample[sample_row_indices(len(sample), 300)])
        if scale == "shared" or is_shared_range(subsample.min(axis=0), subsample.max(axis=0)):
            median = np.median(subsample) * ones
            return median, (subsample.std() or 1.0) * ones, median, 4 * CLIP_LIMIT * ones
    sample = _impute_non_finite(sample)
    low, p5, p25, median, p75, p95, high = np.quantile(
        sample, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1], axis=0
    )
    if scale == "none":
        return 0 * ones, ones, median, float(np.finfo(np.float32).max) * ones
    if scale == "minmax":
        return low, np.where(high > low, high - low, 1.0), median, CLIP_LIMIT * ones
    # Both estimate the standard deviation of normal data. The larger suits discrete columns.
    spread = np.maximum((p75 - p25) / 1.349, (p95 - p5) / 3.29) * (scale != "standard")
    spread = np.where(spread > 0, spread, sample.std(axis=0))
    spread = np.where(high > low, spread, np.maximum(np.abs(median), 1.0))
    return (
        (sample.mean(axis=0) if scale == "standard" else median),
        spread,
        median,
        CLIP_LIMIT * ones,
    )


def _impute_non_finite(sample: np.ndarray) -> np.ndarray:
    """Return `sample` in float64, with the column's median for values not finite in float32."""
    sample = sample.astype(np.float64)
    representable = np.abs(sample) <= np.finfo(np.float32).max
    for index in np.flatnonzero(~representable.all(axis=0)):
        values, finite = sample[:, index], representable[:, index]
        if 2 * finite.sum() < np.isfinite(values).sum():
            raise GeotinyError(
                "Feature values must be within the range of float32; "
                f"{np.nanmax(np.abs(values)):g} is too large. Rescale the column."
            )
        values[~finite] = np.median(values[finite]) if finite.any() else 0.0
    return sample


def _compute_sparse_statistics(X: Any, scale: str) -> _Statistics:
    max_abs = abs(X).max(axis=0).toarray().ravel().astype(np.float64)
    zeros, nonzero = np.zeros(len(max_abs)), max_abs[max_abs > 0]
    if scale == "shared" or (scale == "auto" and is_shared_range(0 * nonzero, nonzero)):
        max_abs[:] = max_abs.max()
    spread = np.where((max_abs > 0) & (scale != "none"), max_abs, 1.0)
    return zeros, spread, zeros, zeros + float(np.finfo(np.float32).max)
