import numpy as np
import pytest
from synthetic_data import make_blobs, make_rings

import geotiny
from geotiny.model import inference
from geotiny.model.stages.dense import Dense
from geotiny.trainer.quantise.linear import round_with_feedback
from geotiny.trainer.quantise.lowering import lower_estimator


def compute_agreement(estimator, X):
    return np.mean(
        inference.run_inference(lower_estimator(estimator), X).predictions == estimator.predict(X)
    )


def distort_columns(X, distortion):
    rng = np.random.default_rng(0)
    X = X.astype(float)
    if distortion == "scales":
        X *= np.logspace(-5, 4, X.shape[1])
    elif distortion == "offset":
        X = 101_325 + X / 2
    elif distortion == "outliers":
        X[rng.random(X.shape) < 0.02] = 1e9
    else:
        X[rng.random(X.shape) < 0.1] = np.nan
        X[rng.random(X.shape) < 0.01] = -np.inf
    return X.astype(np.float32)


@pytest.mark.parametrize("distortion", ["scales", "offset", "outliers", "missing"])
@pytest.mark.parametrize("name", ["CDA", "LSSVM"])
def test_distorted_columns_preserve_predictions(name, distortion):
    X, y = make_blobs(1500, separation=1.2)
    X = distort_columns(X, distortion)
    estimator = getattr(geotiny, name)().fit(X[:300], y[:300])
    assert estimator.score(X[300:], y[300:]) > 0.75
    assert compute_agreement(estimator, X[300:]) > 0.99


def test_small_difference_of_large_columns_selects_16_bits():
    rng = np.random.default_rng(0)
    common, y = rng.normal(size=(900, 1)) * 300, np.arange(900) % 2
    X = (common + rng.normal(size=(900, 2)) + np.outer(y, [3, 0])).astype(np.float32)
    estimator = geotiny.GDA("lda").fit(X[:400], y[:400])
    assert estimator.score(X[400:], y[400:]) > 0.75
    assert lower_estimator(estimator).get_stage(Dense).bits == 16
    assert compute_agreement(estimator, X[400:]) > 0.9


def test_large_cancelling_coefficients_preserve_predictions():
    X, y = make_rings(900, feature_count=2)
    estimator = geotiny.LSSVM(gamma=0.05, regulariser=1e-7).fit(X[:300], y[:300])
    assert np.abs(estimator.heads_.coefficients).max() > 1e5
    assert compute_agreement(estimator, X[300:]) > 0.99


def test_pixels_share_constant_quantiser_fields():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = (rng.random((300, 64)) < 0.3 + 0.3 * y[:, None] * (np.arange(64) % 2)) * np.uint8(255)
    quantiser = lower_estimator(geotiny.CDA().fit(X, y)).input_quantiser
    assert not any(
        np.ptp(table) for table in (quantiser.exponent, quantiser.offset, quantiser.fill)
    )


def test_error_feedback_beats_rounding_to_nearest():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 30)) + rng.normal(0, 0.1, (400, 30))
    weights = rng.normal(0, 2, (6, 30))
    errors = [
        (x @ (w - weights).T).std() for w in (round_with_feedback(weights, x, 7), weights.round())
    ]
    assert errors[0] < errors[1] / 2
