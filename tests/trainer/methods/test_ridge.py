import numpy as np
import pytest

from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.ridge import RidgePath, solve_kernel, solve_linear
from geotiny.trainer.methods.v_matrix import VDefinition

REGULARISERS = np.array([0.01, 3.0])


def make_data(feature_count=3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(24, feature_count)), rng.uniform(0.2, 3, 24), rng.random((24, 2))


@pytest.mark.parametrize("feature_count", [3, 40])
@pytest.mark.parametrize("full_v", [False, True])
def test_linear_solution_has_zero_gradient(feature_count, full_v):
    X, weights, targets = make_data(feature_count)
    V = VDefinition().compute_matrix(X) if full_v else np.diag(weights)
    w, bias = solve_linear(X, V if full_v else weights, targets, 0.3)
    weighted_residuals = V @ (X @ w + bias - targets)
    np.testing.assert_allclose(X.T @ weighted_residuals + 0.3 * w, 0, atol=1e-9)
    np.testing.assert_allclose(weighted_residuals.sum(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("groups", [None, np.arange(24) % 5])
@pytest.mark.parametrize("linear", [False, True])
def test_held_out_predictions_match_refitting(groups, linear):
    X, weights, targets = make_data()
    K = X @ X.T if linear else compute_kernel_matrix(X, X, 0.4)
    path = RidgePath.from_features(X, weights) if linear else RidgePath.from_kernel(K, weights)
    actual = path.predict_held_out(targets, REGULARISERS, groups)
    group_indices = np.arange(24) if groups is None else groups
    for values, regulariser in zip(actual, REGULARISERS, strict=True):
        for group in set(group_indices):
            training = group_indices != group
            alpha, bias = solve_kernel(
                K[training][:, training], weights[training], targets[training], regulariser
            )
            np.testing.assert_allclose(
                values[~training], K[~training][:, training] @ alpha + bias, atol=1e-8
            )


@pytest.mark.parametrize("full_v", [False, True])
def test_path_predictions_match_direct_solution(full_v):
    X, weights, targets = make_data()
    v = VDefinition().compute_matrix(X) if full_v else weights
    K, cross_kernel = compute_kernel_matrix(X, X, 0.4), compute_kernel_matrix(X[:5] + 1, X, 0.4)
    actual = RidgePath.from_kernel(K, v).predict(cross_kernel, K, targets, REGULARISERS)
    alpha, bias = solve_kernel(K, v, targets, REGULARISERS[0])
    np.testing.assert_allclose(actual[0], cross_kernel @ alpha + bias, atol=1e-8)


def test_held_out_prediction_with_full_v_is_independent_of_own_target():
    X, _, targets = make_data()
    path = RidgePath.from_kernel(compute_kernel_matrix(X, X, 0.4), VDefinition().compute_matrix(X))
    before = path.predict_held_out(targets, REGULARISERS)
    targets[7] += 5
    change = np.abs(path.predict_held_out(targets, REGULARISERS) - before)
    assert change[:, 7].max() < 1e-9 < 0.01 < change.max()
