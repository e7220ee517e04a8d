"""Random anomaly detectors, whose thresholds divide the generated test inputs."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.inference import run_inference
from geotiny.model.stages.centroids import ORIGIN, Centroids
from geotiny.model.stages.window import Window
from geotiny.model.tasks.anomaly import Anomaly
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.model.window_features import VECTOR_FEATURE_TYPES, VECTOR_SIZE
from random_models import stages, window

# kind: (the centroids' bits, options)
_ARCHITECTURES = {
    "centroids4": (4, ("gain", "knee", "indicators")),
    "centroids8": (8, ("gain", "whiten")),
    "ellipsoids": (16, ("knee", "select", "weights")),
}


def _generate_centroids(rng, bits, count, width, has_weights):
    half = 1 << bits - 1
    max_step = max(1, ORIGIN // half // int(rng.choice([1, 8])))
    step_shift = int(rng.integers(max_step.bit_length()))
    step = rng.integers(1, min(255, max_step >> step_shift) + 1, count)
    points = rng.integers(-min(half, ORIGIN), min(half, ORIGIN), (count, width))
    points[-1], step[-1] = points[0], step[0]  # a tie, unless the radii or the weights differ
    radius_shift = int(rng.integers(8))
    radius = rng.choice([0, 3, 255], count)
    weights = rng.choice([1, 2, 100, 255], points.shape) if has_weights else None
    offset = int(rng.integers(-9_000, 2_000)) * has_weights
    return Centroids(bits, points, step, step_shift, radius, radius_shift, weights, offset=offset)


def _set_median_threshold(model, inputs):
    threshold = int(np.median(run_inference(model, inputs).scores[:, 0])) - 1
    model = stages.replace_stage(model, Centroids, threshold=threshold)
    return replace(model, task=replace(model.task, threshold=threshold))


def generate_detector(kind, seed=0, feature_count=None, centroid_count=None):
    rng = np.random.default_rng([seed, list(_ARCHITECTURES).index(kind)])
    bits, options = _ARCHITECTURES[kind]
    columns = stages.build_columns(feature_count or int(rng.integers(1, 30)))
    quantiser = stages.generate_input_quantiser(rng, len(columns), INT16_MAX, options)
    projection, width = None, quantiser.width
    if "whiten" in options:
        projection = stages.generate_projection(rng, 16, width, stages.get_centre(quantiser))[0]
    count = centroid_count or int(rng.integers(2, 20))
    centroids = _generate_centroids(rng, bits, count, width, "weights" in options)
    if not np.array_equal(quantiser.source_columns, np.arange(width)):
        centroids = replace(centroids, input_indices=quantiser.source_columns)
    task = Anomaly(tuple(column.name for column in columns))
    model = IntegerModel(columns, task, tuple(filter(None, (quantiser, projection, centroids))))
    return _set_median_threshold(model, generate_test_inputs(model, 100))


def generate_window_detector(seed=0, feature_count=12):
    """Its magnitudes combine up to three axes."""
    row_model = generate_detector("ellipsoids", seed, feature_count)
    model = window.prepend_window(row_model, "overlapping", seed)
    stage = model.get_stage(Window)
    counts = np.minimum(len(stage.axes) - stage.axis, VECTOR_SIZE)
    counts[~np.isin(stage.feature_type, VECTOR_FEATURE_TYPES)] = 1
    model = stages.replace_stage(model, Window, axis_count=counts)
    stream = generate_test_stream(model, 12)
    features = np.vstack([block for _, block in model.front_end.extract_features(stream)])
    quantiser = model.input_quantiser
    offset = np.ldexp(np.median(features, axis=0)[quantiser.column], quantiser.exponent)
    offset = offset.clip(-(2**29), 2**29).astype(int)
    return _set_median_threshold(
        stages.replace_stage(model, type(quantiser), offset=offset), stream
    )


KINDS = {kind: partial(generate_detector, kind) for kind in _ARCHITECTURES}
KINDS["window_detector"] = generate_window_detector
