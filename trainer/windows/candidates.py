"""The window stage with all candidate signal features."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from geotiny.model.axes import SAMPLE_LIMIT, Axes
from geotiny.model.fixed_point import EXPONENT_RANGE
from geotiny.model.stages.window import Window
from geotiny.model.window_features import MAX_OCTAVE_PRODUCT, MAX_SEGMENT_LENGTH, FeatureType
from geotiny.trainer.estimators.sampling import sample_row_indices

Feature = tuple[int, int, int, int]  # feature type, axis, first and second parameter

_SAMPLE_ROW_COUNT = 200_000
_RANGE_MARGIN = 3  # times the range of all but the rarest samples
_MAX_CANDIDATE_COUNT = 1_200
_MAX_AXIS_DISTANCE = 8  # more distant columns rarely belong to one sensor


def fit_axes(X: np.ndarray) -> Axes:
    """Return axes centred on each column's median, at the finest scale that covers its range."""
    median, radius = np.zeros((2, X.shape[1]))
    for index, column in enumerate(X[sample_row_indices(len(X), _SAMPLE_ROW_COUNT)].T):
        if (values := column[np.isfinite(column)].astype(np.float64)).size:
            median[index] = np.median(values)
            deviations = np.abs(values - median[index])
            # The quantile ignores outliers. Excluding zeros keeps the range of a sparse signal.
            radius[index] = (
                np.quantile(deviations[deviations > 0], 0.995, method="lower")
                if deviations.any()
                else 1
            )
    return build_axes(np.arange(X.shape[1]), median, _RANGE_MARGIN * radius)


def build_axes(column: np.ndarray, origin: np.ndarray, radius: np.ndarray | float) -> Axes:
    """Return axes whose samples cover `radius` on each side of `origin`."""
    max_scale = np.minimum(SAMPLE_LIMIT / (radius + 1e-40), 2**28 / (np.abs(origin) + 1e-40))
    exponent = np.floor(np.log2(max_scale)).clip(*EXPONENT_RANGE).astype(np.int64)
    return Axes(
        column, exponent, np.rint(np.ldexp(origin, exponent)).clip(-(2**29), 2**29).astype(np.int64)
    )


def build_candidate_window(axes: Axes, length: int, stride: int, *, is_aligned: bool) -> Window:
    """Only windows that start with a gesture (`is_aligned`) get features of time segments."""
    features: list[Feature] = []
    for family in _generate_families(len(axes), length, is_aligned):
        if not features or len(features) + len(family) <= _MAX_CANDIDATE_COUNT:
            features += family
    # Sorting by feature type makes the branches of the generated code predictable.
    return Window(length, stride, axes, *np.array(sorted(set(features)), np.int64).T)


def _generate_families(axis_count: int, length: int, is_aligned: bool) -> Iterator[list[Feature]]:
    """Yield feature families by priority; with many axes, the later ones are omitted."""

    def build_for_each_axis(
        feature_type: FeatureType, parameter_pairs: list[tuple[int, int]]
    ) -> list[Feature]:
        return [
            (feature_type, axis, *pair) for axis in range(axis_count) for pair in parameter_pairs
        ]

    def build_segments(feature_type: FeatureType, segment_count: int) -> list[Feature]:
        edges = np.unique(np.arange(segment_count + 1) * length // segment_count)
        return build_for_each_axis(feature_type, list(zip(edges[:-1], np.diff(edges), strict=True)))

    def build_tones(sample_count: int, bins: range) -> list[Feature]:
        is_valid = sample_count <= min(length, MAX_SEGMENT_LENGTH)
        return build_for_each_axis(
            FeatureType.TONE,
            [(256 // sample_count * index, sample_count) for index in bins if is_valid],
        )

    yield build_segments(FeatureType.MEAN, 1) + build_segments(FeatureType.SPREAD, 1)
    yield build_for_each_axis(FeatureType.PEAK, [(0, 0), (1, 0)])
    max_lag = min(length // 4, MAX_OCTAVE_PRODUCT // length)
    yield build_for_each_axis(
        FeatureType.OCTAVE, [(0, 1 << bit) for bit in range(max_lag.bit_length())]
    )
    for segment_count in (2, 4, 8) if is_aligned else ():
        yield build_segments(FeatureType.MEAN, segment_count) + build_segments(
            FeatureType.SPREAD, segment_count
        ) * (segment_count <= length // 4)
    pairs = [
        (a, b) for a, b in product(range(axis_count), repeat=2) if abs(a - b) <= _MAX_AXIS_DISTANCE
    ]
    yield [(FeatureType.CORRELATION, a, b, 0) for a, b in pairs if a > b]
    yield build_tones(32, range(1, 17))
    lag = max(1, length // 32)
    yield [(FeatureType.CORRELATION, a, b, lag) for a, b in pairs]
    yield build_tones(128, range(1, 9))
    yield build_tones(128, range(9, 65)) * (length >= 512)
