"""Random models that start with an input scale."""

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.input_scale import InputScale
from random_models import classification


def prepend_input_scale(model, seed=0):
    rng, column_count = np.random.default_rng(seed), len(model.columns)
    scales = np.resize(2 ** rng.uniform(-3, 1, rng.choice([1, column_count])), column_count)
    return replace(model, stages=(InputScale.from_scales(scales), *model.stages))


def _generate_model(seed=0, **shape):
    return prepend_input_scale(classification.KINDS["linear8"](seed, **shape), seed)


KINDS = {"scaled": _generate_model}
