"""Random window models with convolutions and spectra, and with incremental features."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.test_vectors import generate_test_stream
from geotiny.model.window_features import VECTOR_FEATURE_TYPES, VECTOR_SIZE
from geotiny.trainer.windows.candidates import build_candidate_window
from geotiny.trainer.windows.convolutions import append_convolutions
from geotiny.trainer.windows.incremental import build_incremental_window
from geotiny.trainer.windows.spectrum import append_spectrum
from random_models.window import generate_window_classifier, replace_window


def generate_spectral_classifier(seed=0, length=None, **shape):
    """Each third of the features is basic, convolutions or bands. Some seeds omit one type."""
    length = length or (150, 128)[seed % 2]
    model = generate_window_classifier("adjacent", seed, length=length, column_count=2, **shape)
    window, X = model.front_end, generate_test_stream(model, 5, seed).samples
    width, rng = window.width, np.random.default_rng(seed)
    window = append_convolutions(window, X, np.arange(len(X)), width, seed, is_aligned=True)
    window = append_spectrum(window)
    ranges = [(0, width), (width, 2 * width), (2 * width, window.width)]
    ranges = [bounds for index, bounds in enumerate(ranges) if index != seed % 8]
    features = [rng.integers(*ranges[index % len(ranges)]) for index in range(width)]
    return replace_window(model, window.select_features(np.sort(features)))


def generate_incremental_classifier(kind, seed=0, **shape):
    model, rng = generate_window_classifier(kind, seed, **shape), np.random.default_rng(seed)
    source = model.front_end
    candidates = build_candidate_window(source.axes, source.length, source.stride, is_aligned=True)
    window = build_incremental_window(replace(candidates, trigger=source.trigger))
    is_vector = np.isin(window.feature_type, VECTOR_FEATURE_TYPES)
    max_counts = np.minimum(len(window.axes) - window.axis, VECTOR_SIZE)
    window = replace(
        window,
        axis_count=np.where(is_vector, rng.integers(max_counts) + 1, 1),
        filter_shifts=tuple(rng.integers(1, [3, 5, 9]).tolist()),
    )
    features = [
        rng.choice(np.flatnonzero(window.feature_type == feature_type))
        for feature_type in np.resize(window.feature_types, source.width)
    ]
    return replace_window(model, window.select_features(np.array(features)))


KINDS = {
    "spectral": generate_spectral_classifier,
    "incremental": partial(generate_incremental_classifier, "overlapping"),
}
