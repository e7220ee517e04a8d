import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import geotiny
from geotiny import CDA, GDA, LSSVM, LUGSI, LUSI, VSVM, GeotinyError, KernelCDA

CLASSIFIERS = [CDA(), GDA("nmc"), GDA(), KernelCDA(n_trials=2), LSSVM(), VSVM(), LUSI(), LUGSI()]
REGRESSORS = [
    geotiny.LSSVMRegressor(),
    geotiny.VSVMRegressor(),
    geotiny.LUSIRegressor(),
    geotiny.LUGSIRegressor(),
]
rng = np.random.default_rng(0)
y = np.arange(90) % 2
X = rng.normal(size=(90, 3)) + 0.7 * y[:, None]
COUNTS = rng.integers(0, 4, 90)


def compute_outputs(model):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


@parametrize_with_checks(REGRESSORS)
def test_regressors_pass_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=str)
def test_binary_weights_equal_removing_rows(model):
    mask = COUNTS > 0
    expected = compute_outputs(clone(model).fit(X[mask], y[mask]))
    actual = compute_outputs(clone(model).fit(X, y, sample_weight=mask))
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        GDA("nmc"),
        LSSVM(gamma=0.5, regulariser=0.3),
        LUSI(gamma=0.5, rho=0.3),
        geotiny.LSSVMRegressor("linear", regulariser=0.3),
        geotiny.VSVMRegressor(gamma=0.5, regulariser=0.3),
    ],
    ids=str,
)
def test_integer_weights_equal_repeating_rows_for_fixed_hyperparameters(model, convert):
    model = clone(model).set_params(scale="none")
    repeated = clone(model).fit(convert(X.repeat(COUNTS, axis=0)), y.repeat(COUNTS))
    weighted = model.fit(convert(X), y, sample_weight=COUNTS)
    # The prior shift of GDA is not weighted, so compare up to a constant.
    difference = compute_outputs(weighted) - compute_outputs(repeated)
    assert (np.ptp(difference) if isinstance(model, GDA) else np.abs(difference).max()) < 1e-6


@pytest.mark.parametrize("model", CLASSIFIERS, ids=str)
def test_weights_by_class_equal_class_weight(model):
    expected = clone(model).set_params(class_weight={0: 1, 1: 4.5}).fit(X, y)
    actual = clone(model).fit(X, y, sample_weight=1 + 3.5 * y)
    np.testing.assert_allclose(compute_outputs(actual), compute_outputs(expected), atol=1e-9)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=str)
def test_multilabel_weights_suppress_corrupted_rows(model):
    labels = (X[:, :2] > 0.35).astype(int)
    rows, noisy_labels = np.vstack([X, X]), np.vstack([labels, 1 - labels])
    model = clone(model).fit(rows, noisy_labels, sample_weight=np.repeat([1, 1e-3], len(X)))
    assert np.mean(model.predict(X) == labels) > 0.8


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], r">= 0; got -2\.0"),
        ([1, np.nan], "got nan"),
        ([1, 1, 1], r"shape \(2,\); got \(3,\)"),
        ([0, 0], "all zeros"),
    ],
)
def test_invalid_weights_are_refused(weights, message):
    with pytest.raises(GeotinyError, match=f"^sample_weight must .*{message}"):
        CDA().fit([[0], [1]], [0, 1], sample_weight=weights)
