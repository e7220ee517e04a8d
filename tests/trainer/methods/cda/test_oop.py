import numpy as np
import pytest

from geotiny.trainer.methods.cda.binary_problem import BinaryProblem
from geotiny.trainer.methods.cda.binding import find_oop


def compute_score(q, positive, weight, cut):
    tp, fn = weight[positive & (q > cut)].sum(), weight[positive & (q < cut)].sum()
    fp, tn = weight[~positive & (q > cut)].sum(), weight[~positive & (q < cut)].sum()
    sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    ac = 2 / (1 / sensitivity + 1 / specificity) if tp and tn else 0
    return (2 * tp / (2 * tp + fp + fn) + 2 * tn / (2 * tn + fp + fn) + ac) / 3


def find_reference_oop(q, negative_count, weight):
    """Apply Algorithm A3 to each of five folds, by brute force."""
    thresholds = []
    for fold in range(5):
        indices = np.flatnonzero(np.arange(len(q)) % 5 != fold)
        values, positive = np.unique(q[indices]), indices >= negative_count
        if len(values) > 1 and positive.any() and not positive.all():
            cuts = (values[1:] + values[:-1]) / 2
            scores = np.array(
                [compute_score(q[indices], positive, weight[indices], cut) for cut in cuts]
            )
            tied = cuts[scores > scores.max() - 1e-9]
            thresholds.append(tied[len(tied) // 2])
    return np.mean(thresholds) if thresholds else None


def make_binary_problem(negative_count, weight):
    return BinaryProblem(np.arange(len(weight), dtype=np.int32), weight, negative_count)


@pytest.mark.parametrize("distribution", ["normal", "ties", "outlier", "reversed", "separated"])
@pytest.mark.parametrize("weighted", [False, True])
def test_oop_matches_brute_force(distribution, weighted):
    rng = np.random.default_rng(0)
    for row_count in [2, 3, 4, 5, 6, 9, 17, 40, 40, 40, 130, 400]:
        negative_count = int(rng.integers(1, row_count))
        gap = {"reversed": -2, "separated": 12}.get(distribution, 1.5)
        q = rng.normal(size=row_count) + gap * (np.arange(row_count) >= negative_count)
        q = np.rint(q * (1 if distribution == "ties" else 64))
        q[0] += 20_000 * (distribution == "outlier")
        weight = rng.choice([0.125, 0.3, 1.0], row_count) if weighted else np.ones(row_count)
        oop = find_oop(q, make_binary_problem(negative_count, weight))
        expected = find_reference_oop(q, negative_count, weight)
        if expected is None:
            assert oop is None
        else:
            assert oop == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("weight", "prior_odds"), [(0.25, 0.25), (1, 1), (2, 1), (4, 1), (12, 3)])
def test_prior_odds_exclude_class_balancing(weight, prior_odds):
    assert make_binary_problem(8, np.array([1.0] * 8 + [weight] * 2)).prior_odds == prior_odds


def test_equal_projections_have_no_oop():
    assert find_oop(np.full(20, 3.0), make_binary_problem(10, np.ones(20))) is None
