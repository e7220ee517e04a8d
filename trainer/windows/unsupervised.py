"""Signal features for a model that sees no labels.

The three axes of a sensor are combined into magnitudes, so that remounting it changes no feature.
"""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from geotiny.model import Column
from geotiny.model.axes import SAMPLE_LIMIT, Axes
from geotiny.model.fixed_point import EXPONENT_RANGE
from geotiny.model.stages.window import Window
from geotiny.model.window_features import VECTOR_FEATURE_TYPES, VECTOR_SIZE, FeatureType
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.candidates import build_candidate_window, fit_axes
from geotiny.trainer.windows.gestures import has_time_profile

_SAMPLE_ROW_COUNT = 20_000
_HEADROOM_BITS = 3  # for faults far stronger than the normal signal
_GRAVITY_VALUES = np.array([1, 9.81, 1000, 16384])  # in g, m/s^2, mg and counts at +-2 g
_GRAVITY_TOLERANCE = 0.1
_MAX_DEVIATION_RATIO = 50  # between the axes of an accelerometer
_TONE_SEGMENT_LENGTH = 32  # 16 bands that cover the whole spectrum
_TYPES_BY_PRIORITY = (
    FeatureType.MEAN,
    FeatureType.SPREAD,
    FeatureType.OCTAVE,
    FeatureType.TONE,
    FeatureType.BAND_SPREAD,
    FeatureType.PEAK,
    FeatureType.BAND_PEAK,
    FeatureType.CORRELATION,
    FeatureType.BAND_AGREEMENT,
)


def build_unsupervised_window(
    data: TrainingSet, starts: np.ndarray | None, length: int, stride: int
) -> Window:
    """`starts` are those of recordings of one window each. Rows with a nonzero `y` are not read."""
    is_aligned = starts is not None and _are_aligned(data, starts[data.y[starts] == 0], length)
    X = data.X[data.y == 0] if data.y.any() else data.X
    axes, first_axes = fit_axes(X), find_vectors(X, data.columns)
    exponent = np.maximum(axes.exponent - _HEADROOM_BITS, EXPONENT_RANGE[0])
    axis_counts = np.ones(len(axes), np.int64)
    for first in first_axes:
        vector = slice(first, first + VECTOR_SIZE)
        exponent[vector] = min(exponent[vector].min(), _compute_tilt_exponent(axes, vector))
        axis_counts[vector] = VECTOR_SIZE, 0, 0
    offset = np.rint(np.ldexp(axes.offset, exponent - axes.exponent)).astype(np.int64)
    window = build_candidate_window(
        Axes(axes.column, exponent, offset), length, stride, is_aligned=is_aligned
    )
    types, counts = window.feature_type, axis_counts[window.axis]
    is_kept = (counts == 1) & (axis_counts[window.other_axis] == 1)
    is_kept |= (counts == VECTOR_SIZE) & np.isin(types, VECTOR_FEATURE_TYPES)
    is_kept &= (types != FeatureType.TONE) | (window.second_parameter == _TONE_SEGMENT_LENGTH)
    is_kept &= (types != FeatureType.CORRELATION) | (window.second_parameter == 0)
    if first_axes:
        window = replace(window, axis_count=np.where(is_kept, counts, 1))
    return window.select_features(np.flatnonzero(is_kept))


def _are_aligned(data: TrainingSet, starts: np.ndarray, length: int) -> bool:
    starts = starts[starts + length <= len(data)]
    starts = starts[sample_row_indices(len(starts), _SAMPLE_ROW_COUNT // length + 20)]
    return bool(len(starts)) and has_time_profile(data.X[starts[:, None] + np.arange(length)])


def _compute_tilt_exponent(axes: Axes, vector: slice) -> int:
    """The finest scale at which a tilt of 45 degrees does not saturate the samples."""
    gravity = np.linalg.norm(np.ldexp(axes.offset[vector], -axes.exponent[vector]))
    return max(int(np.floor(np.log2(SAMPLE_LIMIT / (0.9 * gravity + 1e-30)))), EXPONENT_RANGE[0])


def find_vectors(X: np.ndarray, columns: Sequence[Column]) -> list[int]:
    """The first of each three adjacent columns that are named x, y and z, or measure gravity."""
    X, first_axes = X[sample_row_indices(len(X), _SAMPLE_ROW_COUNT)], [-VECTOR_SIZE]
    for first in range(len(columns) - VECTOR_SIZE + 1):
        vector = slice(first, first + VECTOR_SIZE)
        if first >= first_axes[-1] + VECTOR_SIZE and (
            _has_axis_names(columns[vector])
            or (first % VECTOR_SIZE == 0 and _measures_gravity(X[:, vector]))
        ):
            first_axes.append(first)
    return first_axes[1:]


def _has_axis_names(columns: Sequence[Column]) -> bool:
    """Whether the names are equal but for one letter, which is x, y and z."""
    names = [column.name.lower() for column in columns]
    return any(
        sorted(names) == [f"{names[0][: at.start()]}{axis}{names[0][at.end() :]}" for axis in "xyz"]
        for at in re.finditer("[xyz]", names[0])
    )


def _measures_gravity(X: np.ndarray) -> bool:
    X = X[np.isfinite(X).all(axis=1)].astype(np.float64)
    if not len(X):
        return False
    deviations, norm = X.std(axis=0), np.median(np.linalg.norm(X, axis=1))
    is_isotropic = deviations.max() < _MAX_DEVIATION_RATIO * deviations.min()
    # Three signals around 0 can have any norm by chance, so it must be mostly their offset.
    is_offset = np.linalg.norm(X.mean(axis=0)) > 0.7 * norm
    has_unit_norm = (np.abs(norm / _GRAVITY_VALUES - 1) < _GRAVITY_TOLERANCE).any()
    return bool(is_isotropic and is_offset and has_unit_norm)


def list_feature_sets(window: Window, max_count: int) -> list[np.ndarray]:
    """Ascending feature indices for ever smaller budgets. A set drops whole types if it can."""
    priorities = np.array([_TYPES_BY_PRIORITY.index(value) for value in window.feature_type])
    order = np.argsort(priorities, kind="stable")
    type_ends = np.flatnonzero(np.diff(priorities[order], append=-1)) + 1
    counts = {*type_ends.tolist(), *range(1, min(type_ends[0], max_count + 1))}
    return [np.sort(order[:count]) for count in sorted(counts, reverse=True) if count <= max_count]
