import numpy as np
import pytest


@pytest.fixture
def make_correlated_classes():
    """Return a generator of classes with correlated noise, for which CDB0 is a poor direction."""

    def make_classes(row_count=600, feature_count=6, class_count=2, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(row_count) % class_count
        X = 0.4 * rng.normal(size=(row_count, feature_count)) + 2 * rng.normal(size=(row_count, 1))
        X[np.arange(row_count), y % feature_count] += 1.5
        return X + y[:, None], y

    return make_classes
