import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_classification

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.lugsi import LUGSI, estimator
from geotiny.trainer.methods.lugsi.granules import assign_granules
from geotiny.trainer.methods.lusi import LSSVM

rng = np.random.default_rng(0)
X = rng.random((60, 4)).astype(np.float32)
X = ((X - X.min(axis=0)) / np.ptp(X, axis=0)).astype(float)
y = (X[:, 0] + X[:, 1] + 0.2 * rng.normal(size=60) > 1).astype(int)
SEED = np.random.RandomState(0).randint(2**31 - 1)


def solve_paper_equations(features, v, granule_indices, gamma):
    """Evaluate equations 17 to 20, and 23, forming every V_k explicitly."""
    E = F = H = J = L = R = 0
    for k in set(granule_indices):
        K, Y, V = (
            features[granule_indices == k],
            y[granule_indices == k],
            np.outer(*[v[granule_indices == k]] * 2),
        )
        ones = np.ones(len(Y))
        E += K.T @ V @ K + gamma * np.eye(K.shape[1])
        F, H = F + K.T @ V @ Y, H + K.T @ V @ ones
        J, L, R = J + ones @ V @ Y, L + ones @ V @ K, R + ones @ V @ ones
    w_b, w_c = np.linalg.solve(E, F), np.linalg.solve(E, H)
    b = (J - L @ w_b) / (R - L @ w_c)
    return features @ (w_b - b * w_c) + b


@pytest.mark.parametrize("kernel", ["linear", "rbf", "dct"])
@pytest.mark.parametrize("granules", [3, 20, 60])
@pytest.mark.parametrize("combine", ["mean", "product"])
def test_solution_matches_paper_equations(kernel, granules, combine):
    parameters = {"regulariser": 0.002, "gamma": 1.5, "outputs": 32, "scale": "none"}
    model = LUGSI(kernel, granules=granules, combine=combine, **parameters).fit(X, y)
    features = {"linear": X, "rbf": compute_kernel_matrix(X, X, 1.5)}.get(kernel)
    features = model.heads_.feature_map(X) if features is None else features
    v = (np.mean if combine == "mean" else np.prod)(1 - X, axis=1)
    expected = solve_paper_equations(
        features, v, assign_granules(X.astype(np.float32), granules, SEED), 0.002
    )
    np.testing.assert_allclose(model.decision_function(X) + 0.5, expected, atol=1e-4)


def test_one_row_per_granule_with_unit_v_equals_lssvm():
    weights = {0: 1, 1: 3}
    lugsi = LUGSI(granules=60, regulariser=0.01, measure="none", class_weight=weights).fit(X, y)
    lssvm = LSSVM("linear", regulariser=0.6, class_weight=weights).fit(X, y)
    np.testing.assert_allclose(lugsi.decision_function(X), lssvm.decision_function(X), atol=1e-5)


def test_one_granule_gives_constant_model():
    assert np.ptp(LUGSI(granules=1).fit(X, y).decision_function(X)) < 1e-9


def test_unlabelled_rows_extend_empirical_measure():
    unlabelled = np.random.default_rng(1).random((200, 4)) ** 3
    model = LUGSI(granules=60, regulariser=0.002, measure="empirical", scale="none")
    v = (np.vstack([X, unlabelled])[None] >= X[:, None]).mean(axis=(1, 2))
    actual = model.fit(X, y, unlabelled=unlabelled).decision_function(X) + 0.5
    np.testing.assert_allclose(actual, solve_paper_equations(X, v, np.arange(60), 0.002), atol=1e-4)
    assert np.abs(model.fit(X, y).decision_function(X) + 0.5 - actual).max() > 0.01


def test_streamed_features_match_cached_features(monkeypatch):
    model = LUGSI("rbf", granules=10)
    cached = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(estimator, "_MAX_CACHED_CELLS", 0)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), cached, atol=1e-9)


def test_granules_are_k_means_clusters():
    rows = np.random.default_rng(0).normal(size=(500, 2)) + 1e4
    granule_indices = assign_granules(rows.astype(np.float32), 8, seed=0)
    centres = np.array([rows[granule_indices == k].mean(axis=0) for k in range(8)])
    nearest = np.linalg.norm(rows[:, None] - centres, axis=2).argmin(axis=1)
    assert (nearest == granule_indices).mean() > 0.95


def test_accuracy_is_close_to_lssvm_on_many_rows():
    X, y = make_classification(30_000, 32, n_informative=10, random_state=0)
    lugsi, lssvm = (
        m.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for m in (LUGSI(), LSSVM("linear"))
    )
    assert lugsi > lssvm - 0.01


def test_kernel_form_does_not_store_full_design_matrix():
    X, y = make_circles(60_000, noise=0.05, random_state=0)
    tracemalloc.start()
    model = LUGSI("rbf", basis=400, granules=100, gamma=1.0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 400 * 8 / 4
    assert model.score(X[:2000], y[:2000]) > 0.95


@pytest.mark.parametrize(
    "parameters", [{"granules": 0}, {"winners": 256}, {"measure": "flat"}, {"regulariser": 0}]
)
def test_invalid_parameter_is_named(parameters):
    with pytest.raises(GeotinyError, match=f"^{next(iter(parameters))} must be"):
        LUGSI("dct", **parameters).fit(X, y)
