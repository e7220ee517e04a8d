import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from geotiny.model.curves import compute_auroc, compute_auroc_interval, compute_curves


def test_curves_of_four_rows():
    scores, is_positive = np.array([1, 2, 3, 4]), np.array([False, True, False, True])
    curves = compute_curves(scores, is_positive, scores > 1)
    assert curves.roc == ((0, 0), (0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1))
    assert curves.precision_recall == ((0, 1), (0.5, 1), (0.5, 0.5), (1, 0.6667), (1, 0.5))
    assert curves.operating_point == (0.5, 1, 2 / 3)
    assert curves.score_range == (1, 4)
    assert (curves.negative_counts[0], curves.positive_counts[-1]) == (1, 1)


def test_rows_of_one_kind_give_only_a_histogram():
    curves = compute_curves(np.full(5, 7), np.zeros(5, bool), np.zeros(5, bool))
    assert (sum(curves.negative_counts), curves.roc, curves.operating_point) == (5, (), None)


def test_auroc_counts_ties_as_half():
    rng = np.random.default_rng(0)
    is_positive = rng.random(500) < 0.2
    scores = rng.integers(0, 6, 500) + is_positive
    assert compute_auroc(scores, is_positive) == pytest.approx(roc_auc_score(is_positive, scores))


def test_auroc_interval_covers_the_true_value():
    rng, is_positive = np.random.default_rng(0), np.arange(240) < 40
    true_auroc = 0.8556  # of two unit normal distributions that are 1.5 apart
    samples = rng.normal(size=(200, 240)) + 1.5 * is_positive
    low, high = np.array([compute_auroc_interval(scores, is_positive) for scores in samples]).T
    assert 0.91 < np.mean((low < true_auroc) & (true_auroc < high)) < 0.99
    assert compute_auroc_interval(1.0 * is_positive, is_positive)[0] < 0.95
