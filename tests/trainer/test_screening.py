import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from geotiny.trainer import screening
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.screening import screen


def score_best_candidate(X, y, **options):
    half = len(y) // 2
    model = screen(X[:half], y[:half], **options)[0].estimator.fit(X[:half], y[:half])
    return (model.predict(X[half:]) == y[half:]).mean()


def test_scores_match_leave_one_out_refitting():
    X, y = load_iris(return_X_y=True)
    X, y = X[20::2, :2], y[20::2]
    for result in screen(X, y):
        refitted = cross_val_predict(result.estimator, X, y, cv=LeaveOneOut())
        assert result.score == pytest.approx(balanced_accuracy_score(y, refitted), abs=0.035)


def test_feature_interactions_are_detected():
    X = np.random.default_rng(0).integers(0, 2, (400, 12)).astype(float)
    assert score_best_candidate(X, X[:, :3].sum(axis=1).astype(int) % 2) > 0.97


def test_integer_codes_are_one_hot_encoded():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 10, 200), rng.normal(size=200)])
    linear = [
        result
        for result in screen(X, X[:, 0].astype(int) % 2)
        if result.estimator.kernel == "linear"
    ]
    assert linear[0].score == pytest.approx(1)
    assert isinstance(linear[0].estimator.fit(X, X[:, 0] % 2).heads_, LinearHeads)


def test_classes_in_distribution_tail_stay_separable():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], [380, 10, 10]))
    X = (rng.normal(size=400) + np.array([0, 7, 14])[y])[:, None]
    assert screen(X, y)[0].score > 0.97


def test_groups_are_held_out_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    X = rng.normal(size=(40, 3))[groups] + 0.01 * rng.normal(size=(160, 3))
    assert screen(X, groups % 2)[0].score > 0.95
    assert screen(X, groups % 2, groups=groups)[0].score < 0.75


def test_regularised_model_scores_chance_on_noise():
    rng = np.random.default_rng(0)
    scores = [screen(rng.normal(size=(60, 1)), np.arange(60) % 2)[-1].score for _ in range(8)]
    assert 0.4 < np.mean(scores) < 0.6


def test_multilabel_with_categories_and_missing_values():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200), rng.integers(0, 4, 200)])
    labels = np.column_stack([X[:, 0] > 1, X[:, 1] == 2, np.zeros(200)]).astype(int)
    X[::25, 0] = np.nan
    assert score_best_candidate(X, labels, categorical=[1]) > 0.95


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [0, 1]),
        ([[1, np.nan]] * 6, [0, 1, 2, 0, 1, 2]),
        ([[0], [1], [2], [3], [9]], [0, 0, 1, 1, 2]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_valid_candidates(X, y):
    X, y = np.array(X, float), np.array(y)
    for result in screen(X, y):
        assert 0 <= result.score <= 1
        assert np.isfinite(clone(result.estimator).fit(X, y).decision_function(X)).all()


def test_large_data_gets_only_families_within_row_limit(monkeypatch):
    monkeypatch.setattr(screening, "_SAMPLE_ROW_COUNT", 100)
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    results = screen(X, (X[:, 0] > 0).astype(int))
    assert {result.estimator.kernel for result in results} == {"linear"}
    assert results[0].estimator.fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.97
