"""Captures of gestures: detection of their length, and fitting of their trigger."""

from collections.abc import Iterator

import numpy as np

from geotiny import limits
from geotiny.model.stages.window import Trigger
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.candidates import build_axes

MIN_CAPTURE_COUNT = 12  # with fewer, a trigger could fit by chance
_MIN_CAPTURE_LENGTH, _MIN_UNEVEN_LENGTH = 16, 8  # rows
_MAX_OUTLIER_RATIO = 1.5
_PROFILE_LENGTH, _MAX_PROFILE_COUNT = 64, 200
_MIN_PROFILE_FRACTION = 0.1  # of the variance within windows
_MIN_BOUNDARY_COUNT = 8
_MAX_ROW_COUNT = 200_000
_MAX_TRIGGER_ERROR = 0.25  # the false negative rate plus the false positive rate
_MAX_SINGLE_AXIS_COUNT = 12


def find_capture_length(X: np.ndarray, starts: np.ndarray) -> int | None:
    """Return the length of captures that are concatenated without a separator, or None.

    The length divides that of every recording, and each capture starts with a jump from rest.
    """
    common_divisor = int(np.gcd.reduce(np.diff(starts, append=len(X))))
    lengths = [
        length
        for length in range(_MIN_CAPTURE_LENGTH, min(common_divisor, limits.MAX_WINDOW_LENGTH) + 1)
        if common_divisor % length == 0
    ]
    if not lengths:
        return None
    with np.errstate(invalid="ignore"):
        differences = np.nan_to_num(
            np.abs(np.diff(X[:_MAX_ROW_COUNT].astype(float), axis=0)), posinf=0
        )
    jumps = (differences / (differences.mean(axis=0) + 1e-30)).sum(axis=1)
    for length in lengths:
        boundaries = np.setdiff1d(np.arange(length, len(jumps), length), starts) - 1
        if len(boundaries) >= _MIN_BOUNDARY_COUNT:
            lags = np.arange(1, length // 8 + 1)
            before = jumps[boundaries[:, None] - lags].mean(axis=1)
            after = jumps[boundaries[:, None] + lags[: len(jumps) - 1 - boundaries[-1]]].mean(
                axis=1
            )
            baseline = np.maximum(before, np.median(jumps))
            if np.mean((jumps[boundaries] > 3 * baseline) & (after > 2 * before)) >= 0.8:
                return length
    return None


def find_uneven_length(data: TrainingSet, starts: np.ndarray, requested: int | None) -> int | None:
    """Return the window for recordings that are captures of uneven length, or None.

    They are if the `requested` length exceeds most of them or, without one, if they fit a trigger
    or share a profile in time. The window then covers all but the outliers.
    """
    lengths = np.diff(starts, append=len(data))
    median = np.median(lengths)
    longest = int(lengths[lengths <= _MAX_OUTLIER_RATIO * np.quantile(lengths, 0.9)].max())
    if len(starts) < MIN_CAPTURE_COUNT or np.ptp(np.quantile(lengths, [0.1, 0.9])) < median / 10:
        return None
    if requested:
        return requested if median < requested <= _MAX_OUTLIER_RATIO * longest else None
    if median < _MIN_UNEVEN_LENGTH or longest > min(4 * median, limits.MAX_WINDOW_LENGTH):
        return None
    is_capture = fit_trigger(data.X, starts, longest) or _has_class_profiles(data, starts, lengths)
    return longest if is_capture else None


def _has_class_profiles(data: TrainingSet, starts: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether most classes' recordings, stretched to one length, share a shape or an envelope."""
    if not (data.classes and data.is_supervised):
        return False
    rows = starts[:, None] + np.arange(_PROFILE_LENGTH) * lengths[:, None] // _PROFILE_LENGTH
    strata, has_profile = data.strata[starts], []
    for stratum in np.unique(strata):
        windows = centre_windows(data.X[rows[strata == stratum][:_MAX_PROFILE_COUNT]])
        has_profile.append(has_time_profile(windows) or has_time_profile(np.abs(windows)))
    return bool(np.mean(has_profile) >= 0.5)


def centre_windows(windows: np.ndarray) -> np.ndarray:
    windows = np.nan_to_num(windows, posinf=0, neginf=0)
    return windows - windows.mean(axis=1, keepdims=True, dtype=np.float64)


def has_time_profile(windows: np.ndarray) -> bool:
    """Whether the windows share a course in time, as gestures do but vibrations do not."""
    windows, fraction = centre_windows(windows), _MIN_PROFILE_FRACTION + 2 / len(windows)
    return bool((windows.mean(axis=0).var(axis=0) > fraction * windows.var(axis=(0, 1))).any())


def fit_trigger(X: np.ndarray, starts: np.ndarray, length: int) -> Trigger | None:
    """Return a trigger that separates the captures' first rows from their last quarters."""
    lengths = np.diff(starts, append=len(X)).clip(max=length)
    is_whole = lengths >= np.median(lengths) / 2  # a fragment need not end at rest
    starts, lengths = starts[is_whole], lengths[is_whole, None]
    offsets = lengths * 3 // 4 + np.arange(length // 4 + 1)
    ends = (starts[:, None] + offsets)[offsets < lengths]
    start_rows, rest_rows = (_select_finite_rows(X[rows]) for rows in (starts, ends))
    if not len(start_rows) or not len(rest_rows):
        return None
    rules = []
    for columns, origin in _generate_trigger_forms(np.median(rest_rows, axis=0)):
        start_norms, rest_norms = (
            np.abs(rows[:, columns] - origin).sum(axis=1) for rows in (start_rows, rest_rows)
        )
        for min_norm in np.quantile(start_norms, [0, 0.1], method="lower"):
            # New gestures may start with a slightly lower norm than any capture.
            level = min_norm - 0.1 * max(0, min_norm - np.quantile(rest_norms, 0.95))
            error = np.mean(start_norms < level) + np.mean(rest_norms >= level)
            rules.append((error, columns, origin, level))
    min_error = min(error for error, *_ in rules)
    if min_error > _MAX_TRIGGER_ERROR:
        return None
    _, columns, origin, level = next(rule for rule in rules if rule[0] <= min_error + 0.02)
    axes = build_axes(columns, origin, max(level, np.abs(origin).max() / 2**14))
    # Each sample is rounded, by at most a half.
    return Trigger(axes, int(np.clip(np.ldexp(level, axes.exponent[0]) - len(axes), 1, 16383)))


def _select_finite_rows(rows: np.ndarray) -> np.ndarray:
    return rows[np.isfinite(rows).all(axis=1)].astype(np.float64)


def _generate_trigger_forms(rest_values: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the columns and origins of candidate triggers.

    First comes |x| + |y| + |z| of one sensor, which capture sketches use and which depends little
    on orientation. The distance from `rest_values` follows.
    """
    indices = np.arange(len(rest_values))
    sensors = [*np.split(indices, indices[3::3]), *indices[:_MAX_SINGLE_AXIS_COUNT, None]]
    yield from ((columns, np.zeros(len(columns))) for columns in sensors)
    yield from ((columns, rest_values[columns]) for columns in sensors)
