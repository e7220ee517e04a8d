import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles

from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.cda import KernelCDA
from geotiny.trainer.methods.cda.tuning import maximise_score, split_validation_rows


@pytest.mark.parametrize("variant", ["margin", "paper"])
def test_separates_rings(variant):
    train, test = (make_circles(600, noise=0.12, factor=0.4, random_state=s) for s in (0, 1))
    assert KernelCDA(0.5, variant=variant).fit(*train).score(*test) > 0.97


@pytest.mark.parametrize("classes", [2, 5])
def test_beta_has_unit_norm_in_kernel_space(make_correlated_classes, classes):
    model = KernelCDA(0.5).fit(*make_correlated_classes(1_500, class_count=classes))
    heads = model.heads_
    kernel = compute_kernel_matrix(heads.vectors, heads.vectors, heads.gamma)
    assert model.n_rotations_.max() > 5
    squared_norms = np.diag(heads.coefficients.T @ kernel @ heads.coefficients)
    np.testing.assert_allclose(squared_norms, 1, atol=1e-3)


def test_width_is_relative_to_median_squared_distance(make_correlated_classes):
    heads = KernelCDA(0.3).fit(*make_correlated_classes(100)).heads_
    median = np.median(pdist(heads.vectors, "sqeuclidean"))
    assert 1 / (2 * heads.gamma) == pytest.approx(0.3 * median)


def test_tuning_selects_narrow_width_for_chequerboard():
    X = np.random.default_rng(0).uniform(0, 4, (1_600, 2))
    y = X.astype(int).sum(axis=1) % 2
    train, test = (X[:600], y[:600]), (X[600:], y[600:])
    tuned = KernelCDA().fit(*train)
    assert tuned.width_ < 0.1
    assert tuned.score(*test) > KernelCDA(1.0).fit(*train).score(*test) + 0.1


def test_optimiser_finds_maximum_between_initial_points():
    (width,) = maximise_score(lambda width: -((np.log10(width) - 0.6) ** 2), False, 10, seed=0)
    assert np.log10(width) == pytest.approx(0.6, abs=0.2)


@pytest.mark.parametrize("row_count", [50, 3_000, 12_000])
def test_validation_masks_are_disjoint_and_stratified(row_count):
    y = (np.arange(row_count) % 5 == 0).astype(int)
    indices, masks = split_validation_rows(y, seed=0)
    assert np.sum(masks, axis=0).max() == 1
    for mask in masks:
        assert (~mask).sum() <= 2_002
        assert y[indices[mask]].mean() == pytest.approx(0.2, abs=0.1)


def test_row_limit_error_names_scalable_methods():
    y = np.arange(KernelCDA.max_rows + 1) % 2
    with pytest.raises(GeotinyError, match="kernel-lugsi or cda"):
        KernelCDA().fit(y[:, None], y)
