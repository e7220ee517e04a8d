"""Random classifiers with an operating point."""

from functools import partial

import numpy as np

from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.model.stages.operating_point import OperatingPoint
from random_models.classification import generate_classifier


def generate_alarm_classifier(kind, seed=0, **shape):
    model, rng = generate_classifier(kind, seed, **shape), np.random.default_rng(seed)
    offset = [-SCORE_LIMIT, *rng.integers(-20_000, 20_000, 3).tolist()][seed % 4]
    stage = OperatingPoint(len(model.classes), seed % len(model.classes), offset)
    return model.insert_stage(stage, after=model.stages[-1])


KINDS = {
    f"alarm_{kind}": partial(generate_alarm_classifier, kind) for kind in ("linear8", "prototypes4")
}
