"""`GeotinyRegressor`, and the export of the least-squares regressors."""

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

import geotiny
from geotiny import GeotinyError, GeotinyRegressor
from geotiny.model.file import compute_fingerprint
from geotiny.model.footprint import estimate_footprint
from geotiny.model.result import InferenceResult
from geotiny.model.tasks.regression import Regression
from geotiny.trainer.search.methods import make_estimator
from geotiny.trainer.tasks.regression.network import Network


def make_surface(row_count, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (row_count, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]


def fit_regressor(X, y, flash=850, **parameters):
    return GeotinyRegressor(flash=flash, target="pico", **parameters).fit(X, y)


# A named method skips the search, which would make the checks take minutes.
@parametrize_with_checks([GeotinyRegressor("lugsi")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(rng.normal(0, 0.5, shape) for shape in ((3, 2), (4, 2), 4, (7, 1))))
    features, parameters = rng.normal(size=(5, 3)).astype(np.float32), network.flatten()

    def predict(step):
        changed = network.unflatten(parameters + step)
        return changed.weights[:, 0] @ changed.compute_basis(features)

    expected = [(predict(step) - predict(-step)) / 0.02 for step in 0.01 * np.eye(len(parameters))]
    jacobian = network.compute_jacobian(features, network.compute_basis(features), 0)
    np.testing.assert_allclose(jacobian, expected, atol=1e-3)


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(199, 2)) * [1, 50]
    predictions = (y + rng.normal(size=y.shape)).astype(np.float32)
    result = InferenceResult(np.zeros(199), predictions.view(np.int32), np.arange(199))
    metrics = Regression(("a", "b")).evaluate(y, result, "")
    scorers = (root_mean_squared_error, mean_absolute_error, r2_score)
    expected = [score(y, predictions) for score in scorers]
    assert [metrics.rmse, metrics.mae, metrics.r2] == pytest.approx(expected)
    assert metrics.interval[0] < metrics.rmse < metrics.interval[1]
    assert np.sum(np.abs(predictions - y)[:, 1] <= metrics.targets[1].error_bound) == 180


def test_several_targets_of_any_magnitude_are_precise_and_saturate():
    scale, offset = np.array([1e-30, 1e30, 1, 0]), np.array([0, 0, 1e4, 7])
    (X, y), (X_test, y_test) = make_surface(200), make_surface(100, seed=1)
    regressor = fit_regressor(X, y[:, None] * scale + offset, flash=1400)
    errors = regressor.predict(0.9 * X_test) - offset
    expected = np.sin(1.8 * X_test[:, 0]) + 0.81 * X_test[:, 0] * X_test[:, 1]
    assert np.abs(errors[:, :3] / scale[:3] - expected[:, None]).max() < 0.005 * np.ptp(y_test)
    assert not errors[:, 3].any()
    assert estimate_footprint(regressor.model_).flash <= 1400
    extremes = regressor.predict([[np.inf, -np.inf], [-3e38, 3e38], [np.nan, np.nan]])
    assert np.abs((extremes - offset)[:, :3] / scale[:3]).max() <= 3 * np.ptp(y)


def test_outlying_targets_do_not_bend_the_model():
    (X, y), (X_test, y_test) = make_surface(300), make_surface(100, seed=1)
    y[::40] += 1e4 * np.arange(1, 9)
    assert fit_regressor(X, y).score(X_test, y_test) > 0.98


def test_missing_values_categories_and_a_heavy_tailed_input(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.lognormal(0, 2, 400), "mode": rng.choice(list("abc"), 400)})
    frame["noise"] = np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400))
    y = np.log1p(frame["dose"]) + 3 * (frame["mode"] == "b")
    fit_regressor(frame[:300], y[:300], flash=1000).save(tmp_path / "model")
    assert geotiny.load(tmp_path / "model").score(frame.iloc[300:, ::-1], y[300:]) > 0.995


def test_a_frequent_extreme_bounds_the_output():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 1))
    regressor = fit_regressor(X, np.clip(50 + 80 * X[:, 0], 0, 100))
    assert regressor.predict([[-0.9], [0.25], [0.9]]).tolist() == [0, pytest.approx(70, 0.01), 100]


def test_sample_weights_select_the_rows_that_count():
    X = np.tile(np.linspace(-1, 1, 30), 2)[:, None]
    y, weights = X[:, 0] * np.repeat([1, -1], 30), np.repeat([1000, 1], 30)
    regressor = GeotinyRegressor(flash=420, target="pico").fit(X, y, sample_weight=weights)
    assert regressor.predict([[0.5]]) == pytest.approx(0.5, abs=0.02)


def test_windows_estimate_an_amplitude():
    rng = np.random.default_rng(0)
    recordings = np.repeat(np.arange(60), 64)
    amplitude = rng.uniform(1, 9, 60)[recordings]
    X = np.column_stack([amplitude * np.sin(np.arange(3840) * 0.8), rng.normal(size=3840)])
    regressor = GeotinyRegressor(flash=1500, target="pico", window=32)
    regressor.fit(X[:2560], amplitude[:2560], recordings=recordings[:2560])
    assert regressor.score(X[2560:], amplitude[2560:], recordings=recordings[2560:]) > 0.99
    assert estimate_footprint(regressor.model_).flash <= 1500


@pytest.mark.parametrize("method", ["lssvm", "vsvm", "lusi+", "lugsi", "kernel-lugsi", "dct-lugsi"])
def test_integer_model_follows_the_floating_point_method(method):
    X, y = make_surface(100)
    X = np.column_stack([X, X[:, ::-1] ** 2])
    targets = pd.DataFrame(
        {"near": y + np.random.default_rng(1).normal(0, 0.1, 100), "far": 1e6 * y}
    )
    estimator = make_estimator(method, "regression").fit(X, targets)
    regressor = GeotinyRegressor.from_model(geotiny.integer_model(estimator))
    assert regressor.model_.task.targets == ("near", "far")
    assert r2_score(estimator.predict(X), regressor.predict(X)) > 0.995


def test_a_method_over_budget_is_compressed():
    regressor = fit_regressor(*make_surface(150), method="lssvm")
    assert regressor.model_.summary.method == "lssvm"
    assert estimate_footprint(regressor.model_).flash <= 850
    assert regressor.score(*make_surface(100, seed=1)) > 0.99


def test_errors_name_the_cause():
    X, y = make_surface(40)
    with pytest.raises(GeotinyError, match=r"the smallest needs `flash=(\d+)`") as error:
        fit_regressor(X, y, flash=100)
    fit_regressor(X, y, flash=int(str(error.value).split("flash=")[1].split("`")[0]))
    with pytest.raises(GeotinyError, match="range of float32"):
        fit_regressor(X, y * 1e40)


def test_dask_cluster_gives_the_same_model():
    X, y = make_surface(60)
    expected = compute_fingerprint(fit_regressor(X, y).model_)
    cluster = LocalCluster(1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), parallel_config(backend="dask"):
        assert compute_fingerprint(fit_regressor(X, y, n_jobs=2).model_) == expected
