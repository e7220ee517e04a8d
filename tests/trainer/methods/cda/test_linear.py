import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from geotiny.trainer.methods.cda import CDA, GDA, linear
from geotiny.trainer.quantise.lowering import lower_estimator

parametrize_variant = pytest.mark.parametrize("variant", ["margin", "paper"])


@parametrize_variant
def test_rotations_reach_lda_accuracy(make_correlated_classes, variant):
    train, test = make_correlated_classes(2_000), make_correlated_classes(2_000, seed=1)
    assert GDA("cdb0").fit(*train).score(*test) < 0.85
    assert CDA(variant=variant).fit(*train).score(*test) > GDA().fit(*train).score(*test) - 0.01


def test_matches_linear_svm_on_digits():
    X, y = load_digits(return_X_y=True)
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    assert CDA().fit(*train).score(*test) > SVC(kernel="linear").fit(*train).score(*test) - 0.01


def test_first_plane_matches_paper(make_correlated_classes):
    X, y = make_correlated_classes()
    cdb0 = GDA("cdb0", scale="none").fit(X, y)
    distance = np.abs(cdb0.decision_function(X))
    alpha = distance.max() + distance.min() - distance
    cdb2 = np.average(X[y == 1], 0, alpha[y == 1]) - np.average(X[y == 0], 0, alpha[y == 0])
    plane = np.linalg.qr(np.column_stack([cdb0.heads_.weights[0], cdb2]))[0]
    line = CDA(variant="paper", max_rotations=1, scale="none").fit(X, y).heads_.weights[0]
    parallel, orthogonal = line @ plane
    assert abs(orthogonal) > 0.1
    assert np.hypot(parallel, orthogonal) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("ensemble", [False, True])
def test_weights_have_unit_norm(make_correlated_classes, ensemble):
    weights = CDA(ensemble=ensemble).fit(*make_correlated_classes(class_count=4)).heads_.weights
    np.testing.assert_allclose(np.linalg.norm(weights, axis=1), np.ones(6))


def test_ensemble_is_mean_of_five_folds(make_correlated_classes):
    X, y = make_correlated_classes()
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    X = np.rint(10 * X + 128).astype(np.uint8)
    training_masks = [np.arange(len(y)) % 5 != fold for fold in range(5)]
    expected = sum(
        CDA(scale="none").fit(X[mask], y[mask]).decision_function(X) for mask in training_masks
    )
    actual = CDA(scale="none", ensemble=True).fit(X, y).decision_function(X)
    np.testing.assert_allclose(actual / np.linalg.norm(actual), expected / np.linalg.norm(expected))


@parametrize_variant
def test_tol_controls_early_stopping(variant):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_000, 5))
    y = X.sum(axis=1) + rng.normal(0, 0.5, 5_000) > 0
    assert 10 <= CDA(variant=variant).fit(X, y).n_rotations_[0] < 40
    assert CDA(variant=variant, tol=0, max_rotations=45).fit(X, y).n_rotations_[0] == 45


def test_p_values_are_small_fractions_per_head():
    rng = np.random.default_rng(0)
    model = CDA(max_rotations=1).fit(rng.normal(size=(1_000, 4)), np.arange(1_000) % 10)
    assert model.p_values_.shape == (45,)
    assert 0 < model.p_values_.max() < 0.2
    assert np.median(model.p_values_) <= 0.01


def test_margin_preserves_accuracy_on_separable_data():
    X = np.random.default_rng(0).uniform(-1, 1, (4_000, 3))
    y = X @ [1, 2, -1] > 0.3
    assert CDA().fit(X[:2_000], y[:2_000]).score(X[2_000:], y[2_000:]) > 0.99


def test_rows_longer_than_one_partial_sum():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).integers(240, 250, (60, 3_000), np.uint8)
    X[y == 1] += 5
    assert CDA().fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1


def test_sparse_rows_are_not_densified():
    row_count, feature_count = 20_000, 2_000
    columns = np.random.default_rng(0).integers(0, feature_count, row_count)
    X = sparse.csr_array(
        (np.ones(row_count), columns, np.arange(row_count + 1)), (row_count, feature_count)
    )
    tracemalloc.start()
    model = CDA().fit(X, columns % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < row_count * feature_count
    assert model.score(X[:500], columns[:500] % 2) == 1


def test_import_does_not_load_scikit_optimize():
    code = "import sys, geotiny.trainer.methods.cda; sys.exit('skopt' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("class_weight", [None, {0: 0.0, 1: 9.0, 2: 1.0, 3: 0.5}])
def test_pairs_equal_heads_fitted_separately(make_correlated_classes, monkeypatch, class_weight):
    X, y = make_correlated_classes(class_count=4)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    together = CDA(class_weight=class_weight, n_jobs=2).fit(X, y, weights)
    monkeypatch.setattr(linear, "_fit_pairs", lambda *_: {})
    separate = CDA(class_weight=class_weight).fit(X, y, weights)
    np.testing.assert_allclose(together.heads_.weights, separate.heads_.weights, atol=1e-6)
    np.testing.assert_allclose(together.heads_.bias, separate.heads_.bias, atol=1e-6)
    np.testing.assert_array_equal(together.n_rotations_, separate.n_rotations_)


def test_lowering_never_stores_every_pair_of_every_row():
    rng, y = np.random.default_rng(0), np.arange(1_000) % 200
    X = rng.normal(size=(200, 8))[y] + rng.normal(0, 0.1, (len(y), 8))
    model = CDA().fit(X, y)
    tracemalloc.start()
    lower_estimator(model)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * len(X) * model.coding_.head_count
