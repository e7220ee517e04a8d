"""What the learners achieve, through `partial_fit`."""

import copy

import numpy as np
import pytest
from sklearn.datasets import load_wine

from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyError, GeotinyRegressor
from geotiny.model.footprint import estimate_footprint

OPTIONS = {"learnable": True, "target": "pico", "n_jobs": 1}


def test_classifier_corrects_a_label_within_small_budgets():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    X = rng.normal(size=(400, 30)) + 3 * np.eye(30)[y]
    classifier = GeotinyClassifier(flash="2KB", ram=600, **OPTIONS).partial_fit(X[:300], y[:300])
    size = estimate_footprint(classifier.model_)
    assert size.flash <= 2048 and size.ram <= 600 and classifier.score(X[300:], y[300:]) > 0.88
    for label in 2, 0, 1:
        assert classifier.partial_fit(X[:1], [label]).predict(X[:1]) == label


def test_portable_budget_gives_up_cores_rather_than_features():
    X, y = load_wine(return_X_y=True)
    classifier = GeotinyClassifier(learnable=True, flash="4KB", ram=512, n_jobs=1).fit(X, y)
    assert classifier.score(X, y) > 0.97


def test_detector_adds_a_mode_or_starts_from_scratch():
    rng = np.random.default_rng(0)

    def measure_alarm_rate(detector, centre, deviation=1):
        return np.mean(detector.predict(rng.normal(centre, deviation, (1000, 8))) < 0)

    factory = GeotinyDetector(flash="3KB", **OPTIONS).fit(rng.normal(size=(600, 8)))
    assert measure_alarm_rate(factory, 6) == 1
    added = copy.copy(factory).partial_fit(rng.normal(6, 1, (60, 8)))
    assert measure_alarm_rate(added, 0) < 0.04 and measure_alarm_rate(added, 6) < 0.05
    assert measure_alarm_rate(added, 3) > 0.95
    # A quieter machine gets a tighter threshold.
    quiet = copy.copy(factory).partial_fit(rng.normal(6, 0.2, (100, 8)), from_scratch=True)
    assert measure_alarm_rate(quiet, 6, 0.2) < 0.05 and measure_alarm_rate(quiet, 0) == 1
    assert measure_alarm_rate(quiet, 6, 1) > 0.95
    assert measure_alarm_rate(quiet.set_sensitivity(512), 6, 0.2) > 0.3
    with pytest.raises(GeotinyError, match="within ±4096; got 5000"):
        quiet.set_sensitivity(5000)


def test_regressor_corrects_offset_then_gain():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (300, 2))
    y = X @ [3, -1] + 100
    factory = GeotinyRegressor("lssvm", flash="3KB", **OPTIONS).fit(X, y + rng.normal(0, 0.05, 300))
    shifted = copy.copy(factory).partial_fit(X[:1], y[:1] + 7)
    assert np.abs(shifted.predict(X) - y - 7).mean() < 0.3
    rows = [y.argmin(), y.argmax(), 0]
    scaled = copy.copy(factory).partial_fit(X[rows], 1.4 * y[rows] - 50)
    assert np.abs(scaled.predict(X) - 1.4 * y + 50).mean() < 0.4
    with pytest.raises(GeotinyError, match="1 target"):
        scaled.partial_fit(X[:3], X[:3])
