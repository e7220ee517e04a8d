"""Random models that start with a sentinel mask."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.stages.sentinel_mask import SentinelMask
from random_models import classification, window

# The first two are among the extreme values of the generated test inputs.
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SENTINELS = (_FLOAT32_MAX, -_FLOAT32_MAX, -9999.0, -999.9, 65535.0, 2.0**31)


def prepend_sentinel_mask(model, seed=0):
    rng, column_count = np.random.default_rng(seed), len(model.columns)
    count = 1 if rng.random() < 0.3 else rng.integers(1, column_count + 1)
    columns = rng.choice(column_count, count, replace=False).tolist()
    values = np.resize(rng.choice(_SENTINELS, rng.choice([1, count])), count).tolist()
    stage = SentinelMask.from_sentinels(dict(zip(columns, values, strict=True)), column_count)
    return replace(model, stages=(stage, *model.stages))


def _generate_model(generate_base, seed=0, **shape):
    return prepend_sentinel_mask(generate_base(seed, **shape), seed)


KINDS = {
    f"masked_{kind}": partial(_generate_model, (classification.KINDS | window.KINDS)[kind])
    for kind in ("linear16", "prototypes4", "triggered")
}
