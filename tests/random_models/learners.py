"""Random learnable models. From seed 4 on they have learned, which ONNX does not cover."""

import numpy as np
from msgspec.structs import replace

from geotiny.model.adaptation import replace_state
from geotiny.model.learning import embed_stream
from geotiny.model.stages.anomaly_learner import AnomalyLearner
from geotiny.model.stages.centroids import Centroids
from geotiny.model.stages.class_learner import ClassLearner
from geotiny.model.stages.value_learner import ValueLearner
from geotiny.model.stages.value_output import ValueOutput
from geotiny.model.stream import Stream
from geotiny.model.tasks.regression import decode_values
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from random_models import anomaly, classification, regression, smoothing, stages, window

_FIRST_ADAPTED_SEED = 4


def _build_learner(model, rng):
    if centroids := model.find_stage(Centroids):
        return AnomalyLearner(
            weights=rng.choice([1, 16, 255], centroids.width),
            centroid_count=int(rng.integers(2, 7)),
            threshold=centroids.threshold,
            initial_level=int(rng.integers(500, 6_000)),
            margin=int(rng.integers(-300, 300)),
            input_indices=centroids.input_indices,
        )
    if output := model.find_stage(ValueOutput):
        shift, ridge = rng.integers(0, 12, output.width), rng.choice([1, 2**29], output.width)
        return ValueLearner(exponent=output.exponent, shift=shift, ridge=ridge)
    class_count = len(model.classes)
    return ClassLearner(
        width=model.find_last_activations().width,
        slot_count=class_count + int(rng.integers(3, 12)),
        factory_class_count=class_count,
        class_count=class_count,
        class_capacity=class_count + 2,
        known_class_gain=int(rng.integers(30, 70)),
        new_class_gain=int(rng.choice([40, 255])),
    )


def generate_embeddings(model, count, seed):
    if model.front_end:
        return embed_stream(model, generate_test_stream(model, count, seed))
    return embed_stream(model, Stream.from_rows(generate_test_inputs(model, count, seed)))


def append_learner(model, seed=0):
    """A classifier that has learned has one new class, and room for another."""
    rng = np.random.default_rng(seed)
    learner = _build_learner(model, rng)
    model = model.insert_stage(learner, after=model.row_stages[-1])
    if seed < _FIRST_ADAPTED_SEED:
        return model
    embeddings, state = generate_embeddings(model, 20, seed + 1), learner.create_state()
    classes = (*model.classes, "new") if isinstance(learner, ClassLearner) else ()
    targets = rng.integers(len(classes) or 1, size=len(embeddings))
    if isinstance(learner, ValueLearner):
        targets = decode_values(embeddings.scores) * rng.uniform(0.5, 0.6, embeddings.scores.shape)
    learner.learn(state, embeddings.batch, targets)
    return replace_state(model, state, classes)


def generate_frozen_classifier(seed=0, feature_count=None):
    model = classification.generate_classifier("prototypes8", seed, feature_count)
    return replace(model, stages=tuple(stage for stage in model.stages if not stage.can_reject))


def generate_classifier(seed=0):
    return append_learner(generate_frozen_classifier(seed), seed)


def generate_frozen_smoothed_classifier(seed=0):
    model = window.prepend_window(generate_frozen_classifier(seed, 12), "overlapping", seed)
    return smoothing.append_smoothing(model)


def generate_detector(seed=0, feature_count=None):
    kind = ("ellipsoids", "centroids8")[seed % 2]
    return append_learner(anomaly.generate_detector(kind, seed, feature_count), seed)


def generate_regressor(seed=0):
    model = regression.generate_regressor(("radial_values", "linear_value")[seed % 2], seed)
    exponent = model.get_stage(ValueOutput).exponent.clip(-100, 98)
    return append_learner(stages.replace_stage(model, ValueOutput, exponent=exponent), seed)


KINDS = {
    "learnable_classifier": generate_classifier,
    "learnable_detector": generate_detector,
    "learnable_regressor": generate_regressor,
}
