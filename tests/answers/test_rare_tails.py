"""Rare classes far out in one column stay distinct, and glitches stay clipped."""

import numpy as np
import pytest

import geotiny
from geotiny.trainer.estimators.scaling import CLIP_LIMIT, fit_scaling
from geotiny.trainer.search.methods import METHODS


def make_fault_currents(seed, levels=(1, 2, 5), counts=(288, 6, 6), relative_noise=0.01):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(levels)), counts))
    current = np.array(levels)[y] * rng.normal(1, relative_noise, len(y))
    return np.column_stack([current, rng.normal(40, 2, len(y))]), y


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_every_method_separates_rare_faults(method):
    classifier = geotiny.GeotinyClassifier(method, n_jobs=1).fit(*make_fault_currents(0))
    rows = np.array([[1, 40], [2, 40], [5, 40], [50, 40]], float)
    assert classifier.predict(rows).tolist() == [0, 1, 2, 2]
    assert classifier.score(*make_fault_currents(1)) == 1


@pytest.mark.parametrize("method", ["lda", "cda"])
@pytest.mark.parametrize(
    ("levels", "counts"),
    [
        ((1, 2, 50, 5000), (300, 5, 5, 5)),
        ((1, -3, -30, 4), (300, 5, 5, 5)),
        ((1, 2, 5), (30_000, 5, 5)),
    ],
)
def test_faults_of_any_magnitude_sign_and_rarity_are_separated(method, levels, counts):
    classifier = geotiny.GeotinyClassifier(method, n_jobs=1)
    classifier.fit(*make_fault_currents(0, levels, counts))
    rows = np.column_stack([levels, np.full(len(levels), 40.0)])
    assert classifier.predict(rows).tolist() == list(range(len(levels)))


def test_a_glitch_beside_rare_faults_does_not_widen_the_range():
    X, y = make_fault_currents(0)
    X[np.flatnonzero(y == 0)[0], 0] = 1e9
    scaling = fit_scaling(X, y=y)
    assert 4.5 < scaling.centre[0] + scaling.clip_limit[0] * scaling.scale[0] < 5.5


def test_a_tail_that_does_not_predict_the_target_is_clipped():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.integers(2, size=1000)
    X[:30, 0] = rng.uniform(100, 1e6, 30)
    assert fit_scaling(X, y=y).transform(X).max() == CLIP_LIMIT


def test_a_tail_that_predicts_a_numeric_target_is_companded():
    X, y = make_fault_currents(0)
    features = fit_scaling(X, y=X[:, :1]).transform(X)[:, 0]
    assert features[y == 2].min() > features[y == 1].max() + 10
