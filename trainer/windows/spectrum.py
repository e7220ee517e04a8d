"""Bands of the spectrum as candidate features."""

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.window import Window
from geotiny.model.window_features import FRAME_LENGTHS, FeatureType

_MAX_CANDIDATE_COUNT = 800
_BIN_COUNTS = (16, 8, 4, 2, 1)  # with many axes, the narrow bands are omitted


def append_spectrum(window: Window) -> Window:
    """Add bands of several widths, if the window holds a frame. Long frames must fit it twice."""
    if window.length < FRAME_LENGTHS[0]:
        return window
    frame_length = max(n for n in FRAME_LENGTHS if n <= max(window.length // 2, FRAME_LENGTHS[0]))
    bands, end_bin = list[tuple[int, int]](), frame_length // 2
    for count in _BIN_COUNTS:
        family = [(first, min(count, end_bin - first)) for first in range(1, end_bin, count)]
        if not bands or (len(bands) + len(family)) * len(window.axes) <= _MAX_CANDIDATE_COUNT:
            bands += family
    features = [(axis, *band) for axis in range(len(window.axes)) for band in sorted(set(bands))]
    window = replace(window, frame_length=frame_length)
    return window.append_features(FeatureType.SPECTRUM, np.array(features))
