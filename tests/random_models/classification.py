"""Random classification and multilabel models that read single rows."""

from functools import partial

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, ExponentialScale
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.rejection import Rejection
from geotiny.model.tasks.classification import Classification, Multilabel
from geotiny.model.vectors import Vectors
from random_models import stages

# kind: (the projection's bits, the scoring stage's bits, its tag, the decision rule, options)
_ARCHITECTURES = {
    "linear8": (None, 8, "dense", "pairs", ()),
    "linear16": (None, 16, "dense", "threshold", ("gain", "indicators")),
    "linear4": (None, 4, "dense", "labels", ("knee",)),
    "low_rank": (4, 8, "dense", "argmax", ("select",)),
    "cro": (8, 8, "dense", "pairs", ("top_k",)),
    "cro16": (16, 8, "dense", "argmax", ("top_k", "gain", "knee")),
    "gaussian8": (None, 8, "kernel", "argmax", ("gain", "reject")),
    "gaussian16": (None, 16, "kernel", "pairs", ("gain", "select")),
    "laplacian8": (None, 8, "kernel", "labels", ("laplacian", "indicators")),
    "laplacian16": (None, 16, "kernel", "threshold", ("laplacian", "reject")),
    "prototypes4": (4, 4, "prototypes", "argmax", ("knee", "select")),
    "prototypes8": (8, 8, "prototypes", "argmax", ("reject",)),
    "prototypes_direct": (None, 4, "prototypes", "argmax", ("gain", "indicators")),
    "tournament": (None, 8, "dense", "tournament", ()),
}


def _generate_rejection(rng, quantiser, box_count):
    maximum = quantiser.activation_max
    extents = rng.uniform(0.15, 1, (box_count, 2, quantiser.width)) * [[-maximum], [maximum]]
    corners = (stages.get_centre(quantiser) + extents).reshape(2 * box_count, -1)
    bits = 16 if maximum == INT16_MAX else 8
    return Rejection(Vectors(bits, corners.clip(0, maximum).astype(int)))


def generate_classifier(
    kind, seed=0, feature_count=None, class_count=None, projection_width=None, vector_count=None
):
    rng = np.random.default_rng([seed, list(_ARCHITECTURES).index(kind)])
    projection_bits, bits, scorer_tag, rule, options = _ARCHITECTURES[kind]
    feature_count = feature_count or int(rng.integers(1, 40))
    class_count = 2 if rule == "threshold" else class_count or int(rng.integers(3, 8))
    projection_width = projection_width or int(rng.integers(2, 20))
    vector_count = vector_count or class_count + int(rng.integers(0, 30))
    activation_max = stages.get_activation_max(projection_bits or bits)
    quantiser = stages.generate_input_quantiser(rng, feature_count, activation_max, options)
    centre, projection = stages.get_centre(quantiser), None
    if projection_bits:
        projection, centre = stages.generate_projection(
            rng, projection_bits, projection_width, centre, "top_k" in options
        )

    negative_class, positive_class = np.triu_indices(class_count * (rule == "pairs"), 1)
    head_bound = 2**29 // (class_count if rule in ("pairs", "tournament") else 1)
    head_count = Decision(rule, class_count, positive_class, negative_class).head_count
    if scorer_tag == "dense":
        scorer = stages.generate_dense(rng, bits, head_count, centre, head_bound)
    elif scorer_tag == "kernel":
        metric = "laplacian" if "laplacian" in options else "gaussian"
        scorer = stages.generate_kernel(
            rng, bits, vector_count, head_count, centre, head_bound, metric
        )
    else:
        uniform = np.full(class_count, 1 / class_count)
        class_sizes = 1 + rng.multinomial(vector_count - class_count, uniform)
        scorer = Prototypes(stages.generate_vectors(rng, bits, vector_count, centre), class_sizes)

    bound, decision = scorer.output_bound, None
    vote_range = (-head_bound, 0) if rng.random() < 0.5 else (-bound // 99, bound // 99)
    if scorer_tag != "prototypes":
        decision = Decision(rule, class_count, positive_class, negative_class, *vote_range)
    task = (Multilabel if rule == "labels" else Classification)(
        classes=tuple(f"class {index:03}" for index in range(class_count)),
        logit_scale=ExponentialScale.from_rate(rng.uniform(20, 500) / bound),
    )
    rejection = _generate_rejection(rng, quantiser, class_count) if "reject" in options else None
    model_stages = filter(None, (quantiser, rejection, projection, scorer, decision))
    return IntegerModel(stages.build_columns(feature_count), task, tuple(model_stages))


KINDS = {kind: partial(generate_classifier, kind) for kind in _ARCHITECTURES}
