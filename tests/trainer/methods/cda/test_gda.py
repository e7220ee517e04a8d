import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import NearestCentroid

from geotiny.errors import GeotinyError
from geotiny.trainer.methods.cda import GDA


def test_nmc_equals_nearest_centroid(make_correlated_classes):
    X, y = make_correlated_classes(class_count=4)
    expected = NearestCentroid().fit(X, y).predict(X)
    assert (GDA("nmc", scale="none").fit(X, y).predict(X) == expected).mean() > 0.995


@pytest.mark.parametrize("coding", ["ovo", "ovr"])
def test_lda_equals_fisher_discriminant(make_correlated_classes, coding):
    X, y = make_correlated_classes(3_000, class_count=3)
    X *= [1, 1e3, 1e-3, 1, 5, 1]
    model = GDA(scale="none", coding=coding).fit(X, y)
    for signs, weights in zip(model.coding_.matrix[y].T, model.heads_.weights, strict=True):
        negative, positive = X[signs < 0], X[signs > 0]
        covariance = np.cov(negative.T, bias=True) + np.cov(positive.T, bias=True)
        expected = np.linalg.solve(covariance, positive.mean(axis=0) - negative.mean(axis=0))
        assert np.corrcoef(X @ weights, X @ expected)[0, 1] > 0.9999
        assert np.linalg.norm(weights) == pytest.approx(1)


def test_lda_handles_singular_covariance(make_correlated_classes):
    X, y = make_correlated_classes()
    repeated = np.column_stack([X, X, np.ones(len(y))])
    assert GDA().fit(repeated, y).score(repeated, y) > 0.97
    assert GDA().fit(repeated[:10], y[:10]).score(repeated, y) > 0.75


def test_lda_refuses_oversized_covariances():
    with pytest.raises(GeotinyError, match="Use cda"):
        GDA().fit(sparse.eye(4, 12_000, format="csr"), [0, 1, 0, 1])
