import numpy as np
import pandas as pd
import pytest
from agreement import run_onnx
from joblib import parallel_config
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import geotiny
from geotiny import GeotinyDetector, GeotinyError
from geotiny.model.file import compute_fingerprint
from geotiny.model.footprint import estimate_footprint
from geotiny.trainer.tasks.anomaly.screening import find_separated_scores

SCALES = np.array([1e-3, 1, 50, 1e4])


def generate_rows(row_count, seed=0):
    """Two operating modes, in columns of very different scales."""
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(row_count, 4)) + 5 * rng.integers(2, size=(row_count, 1))) * SCALES


def fit_detector(X, y=None, **parameters):
    return GeotinyDetector(**{"flash": "1KB", "target": "pico", **parameters}).fit(X, y)


def compute_alarm_rate(detector, X):
    return np.mean(detector.predict(X) == -1)


@pytest.fixture(scope="module")
def detector():
    return fit_detector(generate_rows(2_000))


@parametrize_with_checks([GeotinyDetector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_false_alarm_rate_holds_on_fresh_rows(detector):
    assert 0.005 < compute_alarm_rate(detector, generate_rows(20_000, 1)) < 0.02


def test_false_alarm_rate_holds_on_an_autocorrelated_heavy_tailed_series():
    X = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_t(4, (24_000, 3)), axis=0)
    detector = fit_detector(X[:4_000], false_alarm_rate=0.05)
    assert 0.025 < compute_alarm_rate(detector, X[4_000:]) < 0.1


def test_score_keeps_rising_and_names_the_input(detector):
    for column in range(4):
        X = np.zeros((5, 4))
        X[:, column] = -SCALES[column] * np.array([10, 30, 300, 3_000, 20_000])
        assert (np.diff(detector.anomaly_score(X)) > 0).all()
        assert set(detector.predict_top_input(X)) == {f"x{column}"}
        assert (detector.predict(X) == -1).all()


def test_score_rises_by_512_when_the_distance_doubles():
    detector = fit_detector(np.random.default_rng(0).integers(2, size=(200, 1)).astype(float))
    assert np.diff(detector.anomaly_score([[2.0], [3.0]]))[0] == pytest.approx(512, abs=30)


def test_broken_correlation_is_detected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_500, 3)) @ rng.normal(size=(3, 8)) + rng.normal(0, 0.02, (1_500, 8))
    detector = fit_detector(X[:1_000])
    assert compute_alarm_rate(detector, X[1_000:] + 0.5 * np.eye(8)[2]) > 0.95


def test_onnx_gives_the_score_and_the_top_input(detector):
    X = (2 * generate_rows(50, 2)).astype(np.float32)
    _, scores, indices = run_onnx(detector.model_, X)
    assert scores.tolist() == detector.anomaly_score(X).tolist()
    assert [f"x{index}" for index in indices] == detector.predict_top_input(X).tolist()


def test_labelled_anomalies_change_only_the_scores(detector):
    X = np.vstack([generate_rows(2_000), generate_rows(40, 1) + SCALES * [7, -7, 0, 0]])
    labelled = fit_detector(X, np.repeat(["ok", "fault"], [2_000, 40]), normal="ok", assess=True)
    assert labelled.anomaly_score(X).tolist() == detector.anomaly_score(X).tolist()
    assert labelled.offset_ == detector.offset_
    metrics = labelled.model_.summary.assessment
    assert (metrics.auroc, metrics.recall, sum(metrics.confusion[1])) == (1, 1, 40)


@pytest.mark.parametrize("spread", [1, 12])
def test_unlabelled_anomalies_are_not_fitted(spread):
    rng = np.random.default_rng(0)
    anomalies = rng.normal([12, -10, 0, 0], spread, (260, 4)) * SCALES
    detector = fit_detector(rng.permutation(np.vstack([generate_rows(1_940), anomalies[:60]])))
    X = np.vstack([generate_rows(5_000, 1), anomalies[60:]])
    assert roc_auc_score(np.arange(len(X)) >= 5_000, detector.anomaly_score(X)) > 0.99
    assert compute_alarm_rate(detector, anomalies[60:]) > 0.95
    assert compute_alarm_rate(detector, X[:5_000]) < 0.02
    assert any("taken for anomalies" in note for note in detector.model_.summary.notes)


def test_power_law_tail_is_not_taken_for_anomalies():
    octaves = np.random.default_rng(0).exponential(0.7, (20, 3_000))
    assert np.mean([find_separated_scores(row) for row in octaves]) < 0.001


def test_categories_missing_values_and_constants_survive_saving(tmp_path):
    frame = pd.DataFrame(generate_rows(600), columns=list("abcd"))
    frame.insert(0, "mode", np.where(frame["b"] > 2.5, "fast", "slow"))
    frame["volts"], frame.loc[::9, "a"] = 12.0, np.nan
    fit_detector(frame, flash="2KB").save(tmp_path / "m.geotiny")
    loaded, rows = geotiny.load(tmp_path / "m.geotiny"), frame.iloc[[0, 1, 2]].copy()
    rows.loc[1, "mode"], rows.loc[2, "volts"] = "reverse", 6
    assert loaded.predict(rows).tolist() == [1, -1, -1]
    assert loaded.predict_top_input(rows)[1:].tolist() == ["mode", "volts"]


def test_budgets_hold_and_omitted_columns_are_reported():
    X = np.random.default_rng(0).normal(size=(50, 200))
    model = fit_detector(X, ram=250).model_
    size = estimate_footprint(model)
    assert size.flash <= 1024 and size.ram <= 250
    assert any("no room for the columns" in note for note in model.summary.notes)
    assert any(
        "50 normal rows support a false-alarm rate of 0.1 " in n for n in model.summary.notes
    )
    with pytest.raises(GeotinyError, match="the smallest needs `flash="):
        fit_detector(X, flash=100)


def test_workers_give_the_same_model():
    X = generate_rows(300)
    with parallel_config(backend="threading"):
        models = [fit_detector(X, n_jobs=count).model_ for count in (1, 2)]
    assert compute_fingerprint(models[0]) == compute_fingerprint(models[1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"false_alarm_rate": 5}, "`false_alarm_rate` must be above 0 and at most 0.5"),
        ({"normal": "ok"}, "`normal` must be one of 0; got 'ok'"),
        ({"method": "lda"}, "`method` must be auto"),
    ],
)
def test_invalid_parameters_are_named(parameters, message):
    with pytest.raises(GeotinyError, match=message):
        fit_detector(generate_rows(20), np.zeros(20, int), **parameters)
