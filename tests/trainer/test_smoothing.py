import numpy as np
import pytest

from geotiny import GeotinyClassifier, GeotinyError


def make_stream(seed):
    """Runs of 400 samples, whose classes differ a little in amplitude."""
    y = np.arange(16_000) // 400 % 2
    return np.random.default_rng(seed).normal(0, 1 + 0.9 * y)[:, None], y


def test_smoothing_removes_most_false_changes_and_keeps_the_accuracy():
    X, y = make_stream(seed=1)
    change_counts, accuracies = [], []
    for smooth in False, True:
        classifier = GeotinyClassifier("lda", window=16, smooth=smooth, n_jobs=1)
        predictions = classifier.fit(*make_stream(seed=0)).predict(X)
        change_counts.append(np.count_nonzero(np.diff(predictions)))
        accuracies.append(np.mean(predictions == y[8:-7:8]))
    real_count = np.count_nonzero(np.diff(y))
    assert change_counts[0] > 3 * real_count and change_counts[1] <= 1.5 * real_count
    assert accuracies[1] >= accuracies[0] - 0.01


def test_smoothing_of_single_rows_is_refused():
    with pytest.raises(GeotinyError, match="needs a stream of windows"):
        GeotinyClassifier(smooth=True).fit(*make_stream(seed=0))
