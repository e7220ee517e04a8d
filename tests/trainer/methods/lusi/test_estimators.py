import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import recall_score

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.lugsi import LUGSI
from geotiny.trainer.methods.lusi import LSSVM, LUSI, VSVM, vc_bound
from geotiny.trainer.methods.v_matrix import VDefinition

MODELS = [
    LUSI(),
    LUSI(("constant", "mean")),
    LUSI(v="matrix"),
    LUSI(kernel="linear"),
    VSVM(),
    VSVM("linear", measure="empirical", combine="product"),
    LSSVM(),
    LSSVM("linear"),
    LUGSI(),
    LUGSI("rbf"),
    LUGSI("dct"),
]
X, y = make_moons(80, noise=0.25, random_state=0)


@pytest.fixture(params=MODELS, ids=str)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize(("coding", "min_accuracy"), [("ovo", 0.85), ("ovr", 0.7)])
def test_held_out_accuracy_on_iris(model, coding, min_accuracy):
    X, y = load_iris(return_X_y=True)
    assert (
        model.set_params(coding=coding).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > min_accuracy
    )


def test_duplicate_rows_constant_column_and_singleton_class(model):
    rows = np.column_stack([np.repeat([0.0, 1.0, 0.5], [20, 20, 1]), np.full(41, 7.0)])
    labels = np.repeat([0, 1, 0, 1, 2], [18, 2, 2, 18, 1])
    assert model.fit(rows, labels).predict(rows[[0, 20]]).tolist() == [0, 1]


def test_constant_data_predicts_majority_class(model):
    assert model.fit(np.ones((9, 2)), [0] * 3 + [1] * 6).predict([[1, 1]]) == [1]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_multilabel_accuracy(model, class_weight):
    labels = np.column_stack([X[:, 0] > 0.5, X[:, 1] > 0.2, np.zeros(len(X))]).astype(int)
    predictions = model.set_params(class_weight=class_weight).fit(X, labels).predict(X)
    assert (predictions == labels).mean(axis=0).min() > 0.8


def test_class_weight_increases_recall(model):
    noisy = y ^ (np.arange(len(y)) % 4 == 0)
    low, high = (
        recall_score(noisy, model.set_params(class_weight={1: w}).fit(X, noisy).predict(X))
        for w in (0.2, 5)
    )
    assert high > low + 0.15


@pytest.mark.parametrize("model", [LUSI(), VSVM(), LSSVM(), LUGSI("rbf", basis=None)], ids=str)
def test_row_limit_error_names_scalable_methods(model):
    rows = np.arange(model.max_rows + 1.0)
    with pytest.raises(GeotinyError, match="lugsi or cda"):
        model.fit(rows[:, None], rows % 2)


@pytest.mark.parametrize(
    "parameters",
    [{"rho": 1}, {"gamma": -1}, {"kernel": "cubic"}, {"v": 1}, {"solver": ""}, {"threshold": 2}],
)
def test_invalid_parameter_is_named(parameters):
    with pytest.raises(GeotinyError, match=f"^{next(iter(parameters))} must be"):
        LUSI(**parameters).fit(X, y)


def test_estimate_is_bounded_on_training_rows_and_clipped_elsewhere():
    model = LUSI(gamma=1.0, rho=0.01).fit(X, y)
    assert np.abs(model.decision_function(X)).max() == pytest.approx(0.5, abs=1e-7)
    test_rows = np.random.default_rng(0).normal(size=(300, 2))
    estimate = model.decision_function(test_rows) + 0.5
    assert estimate.max() > 1
    np.testing.assert_allclose(model.predict_proba(test_rows)[:, 1], estimate.clip(0, 1), atol=1e-8)


def test_centring_makes_labels_symmetric():
    original, swapped = (LUSI(gamma=1.0, rho=0.3).fit(X, labels) for labels in (y, 1 - y))
    np.testing.assert_allclose(
        original.decision_function(X), -swapped.decision_function(X), atol=1e-7
    )
    uncentred = LUSI(gamma=1.0, rho=0.3, centre=False).fit(X, y)
    assert uncentred.predict_proba([[9, 9]])[0, 1] < 1e-6
    assert original.predict_proba([[9, 9]])[0, 1] == pytest.approx(y.mean())


def test_threshold_changes_predictions_but_not_probabilities():
    default, strict = (LUSI(threshold=threshold).fit(X, y) for threshold in (0.5, 0.8))
    np.testing.assert_allclose(default.predict_proba(X), strict.predict_proba(X), atol=1e-12)
    assert (strict.predict(X) == (default.predict_proba(X)[:, 1] > 0.8)).all()
    with pytest.raises(GeotinyError, match="two classes"):
        strict.fit(*load_iris(return_X_y=True))


def test_fast_solver_matches_cvxpy():
    fast, slow = (LUSI("mean", gamma=1.0, rho=0.3, solver=s).fit(X, y) for s in ("fast", "cvxpy"))
    np.testing.assert_allclose(fast.decision_function(X), slow.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("method", "V"), [(LSSVM, np.eye(80)), (VSVM, VDefinition().compute_matrix(X))]
)
def test_solution_satisfies_normal_equations(method, V):
    K, ones = compute_kernel_matrix(X, X, 2.0), np.ones((80, 1))
    system = np.block([[V @ K + 0.1 * np.eye(80), V @ ones], [ones.T @ V @ K, ones.T @ V @ ones]])
    *alpha, bias = np.linalg.solve(system, np.append(V @ y, ones.T @ V @ y))
    model = method(gamma=2.0, regulariser=0.1, scale="none").fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), K @ alpha + bias - 0.5, atol=1e-6)


def test_vc_bound_satisfies_vapnik_inequality():
    eta = 4 * (10 * (1 + np.log(2 * 50_000 / 10)) - np.log(0.05 / 4)) / 50_000
    bound = vc_bound(0.1, 50_000, 10)
    assert (bound - 0.1) / np.sqrt(bound) == pytest.approx(np.sqrt(eta))
    assert vc_bound(0.1, 50, 500) == 1
    model = LUSI(kernel="linear").fit(X, y)
    assert model.vc_bound(X, y, 1) == vc_bound(1 - model.score(X, y), 80, 1) < 1
