import numpy as np
import pytest
from synthetic_data import make_periodic_recordings

from geotiny import GeotinyClassifier, GeotinyError
from geotiny.model.footprint import estimate_footprint
from geotiny.model.tasks.classification import REJECTED_LABEL


def make_subject_data(subject_count, rows_per_subject, seed):
    """Three classes in ten columns. Each subject adds an offset to its rows."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(subject_count), rows_per_subject)
    y = rng.integers(3, size=len(subjects))
    X = rng.normal(0, 0.4, (len(y), 10)) + rng.normal(0, 1, (subject_count, 10))[subjects]
    return X + 8 * np.eye(3, 10)[y], y, subjects


def measure_rejection_rate(classifier, *inputs):
    return np.mean(classifier.predict(*inputs) == REJECTED_LABEL)


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_unseen_subjects_are_rejected_at_the_requested_rate(rate):
    classifier = GeotinyClassifier("lda", reject=rate, assess=True).fit(
        *make_subject_data(80, 15, seed=0)
    )
    X = make_subject_data(2000, 1, seed=1)[0]
    assert 0.4 * rate < measure_rejection_rate(classifier, X) < 1.6 * rate
    assert measure_rejection_rate(classifier, X - [8, 8, 8, *[0] * 7]) > 0.95
    metrics = classifier.model_.summary.assessment
    rejected_fraction = sum(row[3] for row in metrics.confusion) / metrics.rows
    assert rejected_fraction > 0 and metrics.accuracy <= 1 - rejected_fraction + 1e-9


def test_rejection_boxes_count_towards_the_budget():
    model = (
        GeotinyClassifier("lda", flash=700, target="pico", reject=0.05)
        .fit(*make_subject_data(80, 15, seed=0))
        .model_
    )
    assert model.can_reject and estimate_footprint(model).flash <= 700


def test_signal_with_unseen_period_is_rejected():
    X, y, recordings = make_periodic_recordings(recording_count=30, periods=(4, 30))
    classifier = GeotinyClassifier("lda", window=64, reject=0.05).fit(X, y, recordings=recordings)
    for periods, min_rate, max_rate in (((4, 30), 0, 0.15), ((10,), 0.85, 1)):
        X, _, recordings = make_periodic_recordings(recording_count=40, periods=periods, seed=1)
        assert min_rate <= measure_rejection_rate(classifier, X, recordings) <= max_rate


def test_invalid_reject_option_is_reported():
    X, y, _ = make_subject_data(10, 3, seed=0)
    with pytest.raises(GeotinyError, match=r"such as 0\.05, not 5"):
        GeotinyClassifier(reject=5).fit(X, y)
    with pytest.raises(GeotinyError, match="multilabel"):
        GeotinyClassifier(reject=0.05).fit(X, np.eye(3, dtype=int)[y])


@pytest.mark.parametrize("method", ["auto", "tree"])
def test_motion_on_an_axis_that_separates_no_classes_is_rejected(method):
    def make_recordings(seed, amplitude):
        X, y, recordings = make_periodic_recordings(recording_count=30, periods=(4, 30), seed=seed)
        return np.c_[X, np.random.default_rng(seed).normal(0, amplitude, len(X))], y, recordings

    X, y, recordings = make_recordings(0, amplitude=0.1)
    classifier = GeotinyClassifier(method, window=64, reject=0.05, flash="2KB", target="pico")
    classifier.fit(X, y, recordings=recordings)
    for amplitude, min_rate, max_rate in ((0.1, 0, 0.15), (0.5, 0.99, 1)):
        X, _, recordings = make_recordings(1, amplitude)
        assert min_rate <= measure_rejection_rate(classifier, X, recordings) <= max_rate
