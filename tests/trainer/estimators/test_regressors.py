import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

from geotiny import GeotinyError, LSSVMRegressor, LUGSIRegressor, LUSIRegressor, VSVMRegressor
from geotiny.trainer.estimators.heads import compute_kernel_matrix

# Each model, with its minimum held-out R^2 on the smooth target below.
MIN_R2 = {
    LSSVMRegressor(): 0.999,
    LSSVMRegressor("linear"): 0.7,
    VSVMRegressor(): 0.99,
    LUSIRegressor(): 0.99,
    LUSIRegressor(("constant", "mean")): 0.99,
    LUSIRegressor(v="matrix"): 0.99,
    LUGSIRegressor(): 0.7,
    LUGSIRegressor("rbf"): 0.999,
    LUGSIRegressor("dct"): 0.9,
}
X, X_TEST = np.random.default_rng(0).uniform(-1, 1, (2, 150, 2))
y, Y_TEST = (np.sin(2 * rows[:, 0]) + rows[:, 1] ** 2 for rows in (X, X_TEST))


@pytest.fixture(params=MIN_R2, ids=str)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize(("regressor", "min_r2"), MIN_R2.items(), ids=str)
def test_held_out_r2_for_one_and_two_targets(regressor, min_r2):
    assert clone(regressor).fit(X, y).score(X_TEST, Y_TEST) > min_r2
    targets, expected = (np.column_stack([values, 5e6 - 1e3 * values]) for values in (y, Y_TEST))
    assert clone(regressor).fit(X, targets).score(X_TEST, expected) > min_r2


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-300), (0, 1e300), (1e9, 1)])
def test_predictions_are_equivariant_to_target_units(model, offset, scale):
    expected = clone(model).fit(X, y).predict(X_TEST)
    actual = model.fit(X, offset + scale * y).predict(X_TEST)
    np.testing.assert_allclose((actual - offset) / scale, expected, atol=1e-3)


def test_heads_predict_standardised_targets(model):
    targets = np.column_stack([100 + 20 * y, np.full(len(y), 0.1)])
    model.fit(X, targets)
    np.testing.assert_allclose(model.target_offset_, targets.mean(axis=0))
    np.testing.assert_allclose(model.target_scale_, [20 * y.std(), 1])
    np.testing.assert_array_equal(model.y_sample_, targets)
    head_values = model.heads_(model.scaling_.transform(model.X_sample_))
    predictions = model.predict(X)
    np.testing.assert_allclose(
        model.target_offset_ + model.target_scale_ * head_values, predictions
    )
    np.testing.assert_allclose(predictions[:, 1], 0.1)


def test_constant_features_predict_mean(model):
    assert model.fit(np.ones((4, 2)), [1, 2, 3, 6]).predict([[1, 1]]) == pytest.approx([3])


def test_predictions_have_dimensions_of_y():
    assert LSSVMRegressor().fit(X, y).predict(X).shape == (150,)
    assert LSSVMRegressor().fit(X, y[:, None]).predict(X).shape == (150, 1)


def test_frame_with_text_column_and_missing_value():
    frame = pd.DataFrame({"level": X[:, 0], "mode": np.where(X[:, 1] > 0, "eco", "turbo")})
    frame.loc[0, "level"] = np.nan
    model = LSSVMRegressor("linear").fit(frame, X[:, 0] + 10 * (X[:, 1] > 0))
    predictions = model.predict(pd.DataFrame({"level": 0.5, "mode": ["eco", "turbo"]}))
    np.testing.assert_allclose(predictions, [10.5, 0.5], atol=0.02)


def test_linear_lssvm_equals_ridge():
    actual = LSSVMRegressor("linear", regulariser=3.0, scale="none").fit(X, y).predict(X_TEST)
    np.testing.assert_allclose(actual, Ridge(3.0).fit(X, y).predict(X_TEST))


def test_kernel_lssvm_satisfies_normal_equations():
    kernel, ones = compute_kernel_matrix(X, X, 2.0), np.ones((len(y), 1))
    system = np.block([[kernel + 0.1 * np.eye(len(y)), ones], [ones.T, 0]])
    *alpha, bias = np.linalg.solve(system, np.append(y, 0))
    model = LSSVMRegressor(gamma=2.0, regulariser=0.1, scale="none").fit(X, y)
    np.testing.assert_allclose(model.predict(X), kernel @ alpha + bias, atol=1e-9)


def test_lusi_stays_in_target_range_where_lssvm_overshoots():
    step = 5 + 10.0 * (X[:, 0] > 0)
    assert LSSVMRegressor(gamma=1.0, regulariser=0.1).fit(X, step).predict(X).max() > 15.5
    predictions = LUSIRegressor(gamma=1.0, rho=0.1).fit(X, step).predict(X)
    assert (predictions.min(), predictions.max()) == pytest.approx((5, 15))


def test_lusi_preserves_invariant_only_with_its_predicate():
    def compute_invariant_error(predicates):
        model = LUSIRegressor(predicates, gamma=1.0, rho=0.99, tolerance=0.01).fit(X, y)
        phi = model.scaling_.transform(X)[:, 0]
        return abs(phi @ (model.predict(X) - y)) / np.linalg.norm(phi) / np.ptp(y)

    epsilon = 0.01 * np.sqrt(np.log(2 / 0.05) / 2)
    assert compute_invariant_error("mean") <= epsilon + 1e-6 < compute_invariant_error(())


def test_row_limit_error_names_regression_methods():
    values = np.arange(LUSIRegressor().max_rows + 1.0)
    with pytest.raises(GeotinyError, match=r"4,001 rows .* Use kernel-lugsi or lugsi\."):
        LUSIRegressor().fit(values[:, None], values)


def test_text_target_is_refused():
    with pytest.raises(GeotinyError, match=r"numeric y.*high"):
        LSSVMRegressor().fit([[0], [1]], ["high", "low"])
