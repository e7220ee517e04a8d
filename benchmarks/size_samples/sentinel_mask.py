"""The models of the classification and window groups, behind a sentinel mask."""

import numpy as np

from benchmarks.size_samples import classification, window
from geotiny.model import IntegerModel
from geotiny.trainer.estimators.sentinels import Sentinels

_VALUES = (-9999.0, -999.9, -1.0, 65535.0, 9.96921e36)


def generate_model(seed: int) -> IntegerModel:
    model = (window if seed % 3 == 2 else classification).generate_model(seed)
    rng, column_count = np.random.default_rng(seed), len(model.columns)
    count = 1 if rng.random() < 0.4 else rng.integers(1, column_count + 1)
    columns = rng.choice(column_count, count, replace=False).tolist()
    values = np.resize(rng.choice(_VALUES, rng.choice([1, count])), count).tolist()
    return Sentinels(dict(zip(columns, values, strict=True))).attach(model)
