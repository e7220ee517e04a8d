"""Random window models, whose input quantiser suits the features of `generate_test_stream`."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.axes import Axes
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.window import Trigger, Window
from geotiny.model.test_vectors import generate_test_stream
from geotiny.model.window_features import (
    BASIC_FEATURE_TYPES,
    MAX_OCTAVE_PRODUCT,
    MAX_SEGMENT_LENGTH,
    FeatureType,
)
from random_models import classification, stages

# kind: (the default classifier kind, stride / length, whether there is a trigger)
_SEGMENTATIONS = {
    "overlapping": ("linear8", 0.4, False),
    "triggered": ("prototypes8", 1, True),
    "sparse": ("gaussian16", 1.5, False),
    "adjacent": ("linear4", 1, False),
}


def _generate_axes(rng, column_count, axis_count):
    max_offset = int(rng.choice([0, 100, 20_000, 2**24]))
    exponent = np.resize(rng.integers(-3, 14, axis_count if rng.random() < 0.8 else 1), axis_count)
    column = np.sort(rng.choice(column_count, axis_count, replace=False))
    return Axes(column, exponent, rng.integers(-max_offset, max_offset + 1, axis_count))


def _generate_feature_parameters(rng, feature_type, length, axis_count):
    def draw_integer(minimum, maximum):
        """Each bound has a probability of at least 0.2."""
        return int(rng.choice([minimum, maximum, *rng.integers(minimum, maximum + 1, 3)]))

    if feature_type in (FeatureType.MEAN, FeatureType.SPREAD):
        sample_count = draw_integer(1, length)
        return draw_integer(0, length - sample_count), sample_count
    if feature_type == FeatureType.PEAK:
        return draw_integer(0, 1), 0
    if feature_type == FeatureType.OCTAVE:
        return 0, draw_integer(1, min((length - 1) // 2, MAX_OCTAVE_PRODUCT // length))
    if feature_type == FeatureType.TONE:
        return draw_integer(0, 128), draw_integer(1, min(length, MAX_SEGMENT_LENGTH))
    return draw_integer(0, axis_count - 1), draw_integer(0, length // 2)


def prepend_window(
    row_model, kind, seed=0, length=None, feature_types=BASIC_FEATURE_TYPES, column_count=5
):
    """Return `row_model`, of any task, behind a window that computes each of its columns."""
    rng = np.random.default_rng([seed, list(_SEGMENTATIONS).index(kind)])
    _, relative_stride, has_trigger = _SEGMENTATIONS[kind]
    length, feature_count = length or int(rng.integers(5, 50)), len(row_model.columns)
    axes = _generate_axes(rng, column_count, int(rng.integers(1, column_count + 1)))
    types = rng.permutation(np.resize(np.array(feature_types, int), feature_count))
    parameters = [_generate_feature_parameters(rng, value, length, len(axes)) for value in types]
    trigger = None
    if has_trigger:
        separate_axes = _generate_axes(rng, column_count, int(rng.integers(1, 4)))
        trigger = Trigger(axes if seed % 2 else separate_axes, 600)
    stride = min(round(length * relative_stride), 4096)
    axis = rng.integers(0, len(axes), feature_count)
    window = Window(length, stride, axes, types, axis, *np.array(parameters).T, trigger)
    columns = stages.build_columns(column_count)
    return replace_window(
        replace(row_model, columns=columns, stages=(window, *row_model.stages)), window
    )


def replace_window(model, window):
    """Return `model` with this window, and an input quantiser that suits its features."""
    model = replace(model, stages=(window, *model.row_stages))
    blocks = replace(window, trigger=None).extract_features(generate_test_stream(model, 12))
    return fit_quantiser_to_features(model, np.vstack([block for _, block in blocks]))


def fit_quantiser_to_features(model, features):
    """Return `model` with an input quantiser that spreads these rows over its range."""
    quantiser = model.input_quantiser
    features = features[:, quantiser.column]
    scale = quantiser.activation_max / 8 * 256 / quantiser.gain / (features.std(axis=0) + 1)
    exponent = np.log2(scale).astype(int)
    offset = np.ldexp(np.median(features, axis=0), exponent).clip(-(2**29), 2**29).astype(int)
    return stages.replace_stage(model, InputQuantiser, exponent=exponent, offset=offset)


def generate_window_classifier(kind, seed=0, feature_count=12, classifier=None, **window_shape):
    row_model = classification.generate_classifier(
        classifier or _SEGMENTATIONS[kind][0],
        seed,
        feature_count,
        projection_width=6,
        vector_count=12,
    )
    return prepend_window(row_model, kind, seed, **window_shape)


def generate_mixed_window_classifier(seed):
    """Return any combination of segmentation, features and classifier that fits an Uno's RAM."""
    rng, type_count = np.random.default_rng(seed), len(BASIC_FEATURE_TYPES)
    feature_types = tuple(rng.choice(type_count, rng.integers(1, type_count + 1), replace=False))
    length = int(rng.choice([8, 50, 64, 119, 128]))
    feature_count = int(rng.choice([1, 6, 12, 25, 40], p=[0.08, 0.17, 0.25, 0.25, 0.25]))
    kind, classifier = rng.choice(list(KINDS)), rng.choice(list(classification.KINDS))
    return generate_window_classifier(
        kind, seed, feature_count, classifier, length=length, feature_types=feature_types
    )


KINDS = {kind: partial(generate_window_classifier, kind) for kind in _SEGMENTATIONS}
