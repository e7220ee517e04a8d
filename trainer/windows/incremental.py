"""The candidate features of a window that stores no samples."""

from itertools import combinations, product

import numpy as np
from msgspec.structs import asdict

from geotiny.model.stages.incremental_window import (
    MAX_FILTER_SHIFT,
    MAX_SLOT_COUNT,
    IncrementalWindow,
)
from geotiny.model.stages.window import Window
from geotiny.model.window_features import BAND_COUNT, EXTRA_PARAMETER_COUNT, FeatureType

_MAX_AGREEMENT_COUNT = 300
_BANDS = range(BAND_COUNT)


def build_incremental_window(window: Window) -> IncrementalWindow | None:
    """The counterpart of a window of candidates, or None if too many windows overlap.

    It has the same means, and band features over the axes and rows of each spread.
    """
    if window.length > MAX_SLOT_COUNT * window.stride:
        return None
    # A feature is its type, axis count, axis, two parameters, and extra parameters.
    features: list[tuple[int, ...]] = []
    scalar_axes = []
    fields = (window.axis_counts, window.axis, window.first_parameter, window.second_parameter)
    for feature_type, *source in np.column_stack([window.feature_type, *fields]).tolist():
        axis_count, axis, _, sample_count = source
        if feature_type == FeatureType.MEAN:
            features.append((feature_type, *source))
        elif feature_type == FeatureType.SPREAD:
            features += [(FeatureType.BAND_SPREAD, *source, 0, band) for band in _BANDS]
            if sample_count == window.length:
                features += [(FeatureType.BAND_PEAK, *source, 0, band) for band in _BANDS]
                scalar_axes += [axis] * (axis_count == 1)
    pairs = sorted(
        combinations(product(scalar_axes, _BANDS), 2), key=lambda pair: pair[1][0] - pair[0][0]
    )
    features += [
        (FeatureType.BAND_AGREEMENT, 1, axis, 0, window.length, paired_axis, band, paired_band)
        for (axis, band), (paired_axis, paired_band) in pairs[:_MAX_AGREEMENT_COUNT]
    ]
    rows = np.zeros((len(features), 5 + EXTRA_PARAMETER_COUNT), np.int64)
    for row, feature in zip(rows, sorted(features), strict=True):
        row[: len(feature)] = feature
    names = ("feature_type", "axis_count", "axis", "first_parameter", "second_parameter")
    # The slowest filter's time constant is about an eighth of the window.
    shift = int(np.clip(round(np.log2(window.length)) - 3, 2, MAX_FILTER_SHIFT))
    arguments = asdict(window)
    arguments.update(zip(names, rows.T, strict=False), extra_parameters=rows[:, len(names) :])
    del arguments["frame_length"]
    return IncrementalWindow(**arguments, filter_shifts=(1, shift // 2, shift))
