"""Random classifiers that end with a confidence limit."""

from functools import partial

import numpy as np

from geotiny.model.axes import Axes
from geotiny.model.stages.confidence_limit import ConfidenceLimit
from random_models import classification, window


def append_confidence_limit(model, seed=0):
    """The half range is a fraction of the quantiser's range, so that test inputs exceed it."""
    rng, quantiser = np.random.default_rng(seed), model.input_quantiser
    selected = rng.permutation(quantiser.column.size)[: rng.integers(1, 9)]
    axes = Axes(quantiser.column, quantiser.exponent, quantiser.offset).select_axes(selected)
    half_range = rng.uniform(0.05, 0.3, len(axes)) * min(quantiser.activation_max, 16383)
    gain = np.ceil(2**15 / half_range * quantiser.gain[selected] / 256).astype(int)
    max_margin = int(np.clip(8 / model.task.logit_scale.rate, 1, 2**30 - 1))
    stage = ConfidenceLimit(axes, gain, max_margin, model.task.is_multilabel)
    return model.insert_stage(stage, after=model.stages[-1])


def _generate_model(generate_base, seed=0, **shape):
    return append_confidence_limit(generate_base(seed, **shape), seed)


KINDS = {
    f"limited_{kind}": partial(_generate_model, (classification.KINDS | window.KINDS)[kind])
    for kind in ("linear4", "prototypes8", "overlapping")
}
