"""Properties that CDA, GDA and kernel CDA share."""

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from geotiny.errors import GeotinyError
from geotiny.trainer.methods.cda import CDA, GDA, KernelCDA

MODELS = [
    CDA(),
    CDA(variant="paper"),
    CDA(ensemble=True),
    GDA("nmc"),
    GDA("cdb0"),
    GDA("lda"),
    KernelCDA(1.0),
    KernelCDA(n_trials=5),
]


@pytest.fixture(params=MODELS, ids=str)
def model(request):
    return clone(request.param)


@pytest.fixture
def blobs():
    y = np.arange(150) % 3
    return np.random.default_rng(0).normal(10, 1, (150, 3)) + 8 * np.eye(3)[y], y


@pytest.mark.parametrize("coding", ["ovo", "ovr"])
@pytest.mark.parametrize("convert", [np.float64, np.float32, np.uint8, sparse.csr_array])
def test_separates_blobs(model, blobs, coding, convert):
    X, y = blobs
    assert model.set_params(coding=coding).fit(convert(X[:90]), y[:90]).score(X[90:], y[90:]) > 0.95


def test_multilabel_with_constant_labels(model, blobs):
    X, y = blobs
    labels = np.column_stack([y == 0, y != 1, y < 0, y >= 0]).astype(int)
    assert (model.fit(X, labels).predict(X) == labels).mean(axis=0).min() > 0.98


def test_one_row_per_class_and_one_feature(model):
    assert model.fit([[0], [5], [10]], list("abc")).predict([[1], [6], [9]]).tolist() == list("abc")


@pytest.mark.parametrize("convert", [np.float64, np.uint8, sparse.csr_array])
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_constant_data_predicts_majority_class(model, convert, value):
    X = convert(np.full((9, 3), value))
    assert model.fit(X, [0, 0, 1, 1, 1, 1, 1, 2, 2]).predict(X).tolist() == [1] * 9


def test_equal_centroids(model):
    X, y = np.tile([[1, 1], [-1, -1], [1, -1], [-1, 1]], (5, 1)), np.tile([0, 0, 1, 1], 5)
    min_accuracy = {CDA: 0.75, GDA: 0.5, KernelCDA: 1.0}[type(model)]
    assert model.fit(X, y).score(X, y) >= min_accuracy


@pytest.mark.parametrize("scale", ["auto", "none"])
def test_non_finite_values_give_finite_scores(model, blobs, scale):
    X, y = blobs
    X[:3, 0] = np.nan, np.inf, -1e100
    assert np.isfinite(model.set_params(scale=scale).fit(X, y).decision_function(X)).all()
    if scale == "auto":
        assert model.score(X[3:], y[3:]) > 0.95


def test_class_weights_move_boundary(model):
    y = np.arange(1_000) % 2
    X = np.random.default_rng(0).normal(size=(1_000, 2)) + y[:, None] * 0.7
    positive_rates = [
        clone(model).set_params(class_weight={0: 1, 1: weight}).fit(X, y).predict(X).mean()
        for weight in (0.1, 1, 10)
    ]
    assert positive_rates[0] + 0.05 < positive_rates[1] < positive_rates[2] - 0.05


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_model_is_independent_of_backend(make_correlated_classes, backend):
    X, y = make_correlated_classes(class_count=4)
    for model in [CDA(), GDA(), KernelCDA(n_trials=2)]:
        expected = model.fit(X, y).decision_function(X)
        with joblib.parallel_config(backend):
            model.set_params(n_jobs=2).fit(X, y)
        np.testing.assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize(
    ("estimator_class", "name", "value"),
    [
        (CDA, "variant", "fast"),
        (CDA, "margin", -1),
        (CDA, "margin", "wide"),
        (CDA, "max_rotations", 2.5),
        (CDA, "tol", np.nan),
        (GDA, "correction", "qda"),
        (KernelCDA, "width", 0),
        (KernelCDA, "n_trials", 0),
    ],
)
def test_invalid_parameter_is_named(blobs, estimator_class, name, value):
    with pytest.raises(GeotinyError, match=name):
        estimator_class(**{name: value}).fit(*blobs)
