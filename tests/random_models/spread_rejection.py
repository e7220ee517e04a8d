"""Random window classifiers that reject about half of their windows by two features' levels."""

import numpy as np

from geotiny.model.stages.spread_rejection import SpreadRejection, compute_levels
from geotiny.model.test_vectors import generate_test_stream
from geotiny.model.vectors import Vectors
from random_models.window import generate_window_classifier


def generate_spread_classifier(seed=0):
    model = generate_window_classifier("overlapping", seed, classifier="prototypes8")
    blocks = model.front_end.extract_features(generate_test_stream(model, 12))
    column = np.random.default_rng(seed).choice(model.front_end.width, 2, replace=False)
    levels = compute_levels(np.vstack([block for _, block in blocks])[:, column])
    corners = np.quantile(levels, [0, 0.5, 0.4, 0.9], axis=0).astype(int)
    return model.insert_stage(SpreadRejection(column, Vectors(8, corners)), after=model.stages[2])


KINDS = {"spread_rejection": generate_spread_classifier}
