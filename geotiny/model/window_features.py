"""The types of signal feature that a window computes.

A feature is a type, an axis and two integer parameters, whose meaning depends on the type. Some
types have extra parameters, of which the first is a paired axis. Magnitudes are logarithms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

MAX_OCTAVE_PRODUCT = 2**16  # of an octave's half period and the window length
MAX_SEGMENT_LENGTH = 256  # of a tone
FRAME_LENGTHS = (128, 256, 512)  # of a spectrum
BAND_COUNT = 3  # of an incremental window's filter bank
EXTRA_PARAMETER_COUNT = 5


class FeatureType(IntEnum):
    MEAN = 0  # the sum of `sample_count` samples from `start_index`, divided by 4
    SPREAD = 1  # the same samples' absolute deviations from the window's mean
    PEAK = 2  # the largest deviation above the mean or, with `is_negative`, below it
    OCTAVE = 3  # the energy around a period of 2 * `half_period` samples
    TONE = 4  # the energy at `frequency` / 256 cycles a sample, in segments of `segment_length`
    CORRELATION = 5  # the odds of lying on the same side of the mean as `other_axis`, `lag` before
    CONVOLUTION = 6  # how often x[t] - x[t + lag_1] + y[t + lag_2] - y[t + lag_3] > `threshold`
    SPECTRUM = 7  # the magnitudes of `bin_count` bins from `first_bin`, over the window's frames
    # These, and a convolution, cover `sample_count` samples from `start_index`.
    BAND_SPREAD = 8  # the sum of the magnitudes of the filter bank's `band`
    BAND_PEAK = 9  # their maximum
    BAND_AGREEMENT = 10  # how often `band` has the sign of the paired axis's `paired_band`


# In the order of the runtime's enums.
BASIC_FEATURE_TYPES = tuple(FeatureType)[: FeatureType.CONVOLUTION]
INCREMENTAL_FEATURE_TYPES = (FeatureType.MEAN, *tuple(FeatureType)[FeatureType.BAND_SPREAD :])
PAIRED_FEATURE_TYPES = (FeatureType.CONVOLUTION, FeatureType.BAND_AGREEMENT)
# These types can measure a vector: the Euclidean norm of their magnitudes on its adjacent axes.
VECTOR_FEATURE_TYPES = (
    FeatureType.SPREAD,
    FeatureType.PEAK,
    FeatureType.OCTAVE,
    FeatureType.TONE,
    FeatureType.BAND_SPREAD,
    FeatureType.BAND_PEAK,
)
VECTOR_SIZE = 3
_BAND_NAMES = ("high", "middle", "low")


@dataclass(frozen=True)
class WindowShape:
    length: int
    axis_names: Sequence[str]
    frame_length: int = 0


@dataclass(frozen=True)
class FeatureSpecification:
    """Both functions take the window's shape and all the parameters; `is_valid` takes arrays."""

    constraint: str
    is_valid: Callable[..., Any]
    format_name: Callable[..., str]


def _specify_range_feature(
    format_statistic: Callable[..., str],
    constraint: str = "",
    is_valid: Callable[..., Any] = lambda *_: True,
) -> FeatureSpecification:
    """Both functions take the extra parameters in place of the range."""
    return FeatureSpecification(
        f"{constraint}{' and ' * bool(constraint)}start_index + sample_count <= length",
        lambda window, start_index, sample_count, *extra: (
            (start_index + sample_count <= window.length) & is_valid(window, *extra)
        ),
        lambda window, axis, start_index, sample_count, *extra: (
            format_statistic(window, axis, *extra)
            + f" in samples {start_index + 1} to {start_index + sample_count}"
            * (sample_count < window.length)
        ),
    )


def _specify_band_feature(format_statistic: Callable[[str, str], str]) -> FeatureSpecification:
    return _specify_range_feature(
        lambda window, axis, paired_axis, band, paired_band, *_: format_statistic(
            f"{axis}'s {_BAND_NAMES[band]} band",
            f"{window.axis_names[paired_axis]}'s {_BAND_NAMES[paired_band]} band",
        ),
        f"bands < {BAND_COUNT}",
        lambda window, paired_axis, band, paired_band, *_: (
            (band < BAND_COUNT) & (paired_band < BAND_COUNT)
        ),
    )


def _format_convolution(window: WindowShape, x: str, *parameters: int) -> str:
    start_index, sample_count, paired_axis, *lags, threshold = parameters
    y = window.axis_names[paired_axis]
    response = f"{x}[t] - {x}[t+{lags[0]}] + {y}[t+{lags[1]}] - {y}[t+{lags[2]}]"
    rows = f", for {sample_count} t from {start_index}" * (sample_count < window.length)
    return f"count of {response} > {threshold}{rows}"


FEATURE_SPECIFICATIONS = {
    FeatureType.MEAN: _specify_range_feature(lambda window, axis, *_: f"mean of {axis}"),
    FeatureType.SPREAD: _specify_range_feature(lambda window, axis, *_: f"spread of {axis}"),
    FeatureType.PEAK: FeatureSpecification(
        "is_negative <= 1",
        lambda window, is_negative, *_: is_negative <= 1,
        lambda window, axis, is_negative, *_: (
            f"{'lowest' if is_negative else 'highest'} peak of {axis}"
        ),
    ),
    FeatureType.OCTAVE: FeatureSpecification(
        f"2 * half_period < length and half_period * length <= {MAX_OCTAVE_PRODUCT}",
        lambda window, _, half_period, *extra: (
            (2 * half_period < window.length) & (half_period * window.length <= MAX_OCTAVE_PRODUCT)
        ),
        lambda window, axis, _, half_period, *extra: (
            f"octave of {axis} around a period of {2 * half_period} samples"
        ),
    ),
    FeatureType.TONE: FeatureSpecification(
        f"frequency <= 128 and 1 <= segment_length <= {MAX_SEGMENT_LENGTH}",
        lambda window, frequency, segment_length, *_: (
            (frequency <= 128) & (segment_length >= 1) & (segment_length <= MAX_SEGMENT_LENGTH)
        ),
        lambda window, axis, frequency, segment_length, *_: (
            f"tone of {axis} at {frequency}/256 of the sample rate, over {segment_length} samples"
        ),
    ),
    FeatureType.CORRELATION: FeatureSpecification(
        "other_axis < the number of axes",
        lambda window, other_axis, *_: other_axis < len(window.axis_names),
        lambda window, axis, other_axis, lag, *_: (
            f"correlation of {axis} with {window.axis_names[other_axis]}"
            + f", {lag} before" * (lag > 0)
        ),
    ),
    FeatureType.CONVOLUTION: FeatureSpecification(
        "start_index and lags < length",
        lambda window, start_index, sample_count, paired_axis, *parameters: (
            np.max([start_index, *parameters[:-1]], axis=0) < window.length
        ),
        _format_convolution,
    ),
    FeatureType.SPECTRUM: FeatureSpecification(
        "1 <= first_bin < first_bin + bin_count <= frame_length / 2",
        lambda window, first_bin, bin_count, *_: (
            (first_bin > 0) & (bin_count > 0) & (first_bin + bin_count <= window.frame_length // 2)
        ),
        lambda window, axis, first_bin, bin_count, *_: (
            f"spectrum of {axis} at {first_bin}"
            + f" to {first_bin + bin_count - 1}" * (bin_count > 1)
            + f"/{window.frame_length} of the sample rate"
        ),
    ),
    FeatureType.BAND_SPREAD: _specify_band_feature(lambda band, _: f"spread of {band}"),
    FeatureType.BAND_PEAK: _specify_band_feature(lambda band, _: f"peak of {band}"),
    FeatureType.BAND_AGREEMENT: _specify_band_feature("agreement of {} with {}".format),
}
