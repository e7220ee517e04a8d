"""Held-out scores on data whose rows depend on each other."""

import numpy as np
import pytest

from geotiny import GeotinyClassifier
from geotiny.model import Column
from geotiny.model.file import compute_fingerprint
from geotiny.trainer.splitting.autocorrelation import measure_autocorrelation
from geotiny.trainer.splitting.duplicates import find_copies
from geotiny.trainer.splitting.folds import split_folds
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.segmentation import RecordingSet


def make_training_set(X, y, **fields):
    columns = tuple(Column(f"x{index}") for index in range(X.shape[1]))
    return TrainingSet(X, y, columns, classes=tuple(range(y.max() + 1)), **fields)


def make_drift_log(seed, run_length=25, row_count=400):
    """Random walks, and labels that alternate in runs and are unrelated to them."""
    X = np.random.default_rng(seed).normal(size=(row_count, 4)).cumsum(axis=0)
    return X, np.arange(row_count) // run_length % 2


def assess(X, y, method="lssvm", **fit_arguments):
    classifier = GeotinyClassifier(method, window=0, assess=True).fit(X, y, **fit_arguments)
    return classifier.model_.summary


def test_drift_scores_chance_and_its_interval_covers_chance():
    metrics = [assess(*make_drift_log(seed)).assessment for seed in range(4)]
    assert np.mean([entry.accuracy for entry in metrics]) < 0.6
    assert all(entry.interval[0] < 0.5 and "stretches" in entry.protocol for entry in metrics)


@pytest.mark.parametrize("run_length", [1, 3, 25, 200])
def test_ordered_folds_keep_short_runs_whole_and_leave_a_gap(run_length):
    X, y = make_drift_log(0, run_length)
    data = RecordingSet(make_training_set(X, y)).build_table(0, None).data
    folds = split_folds(data, len(y), seed=0)
    assert len(folds) == 5 and data.gap >= 4
    assert folds[0].test.time_index.max() == len(y) - 1
    for fold in folds:
        distances = np.abs(fold.test.time_index[:, None] - fold.training.time_index)
        assert distances.min() > data.gap
        shared_runs = np.intersect1d(*(s.time_index // run_length for s in vars(fold).values()))
        assert len(shared_runs) == (2 if run_length == 200 else 0)


def test_sorting_is_not_time_order():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(3), 200)
    X = rng.normal(size=(600, 1)) + rng.normal(0, 0.5, (600, 5)) + 3 * y[:, None]
    grid = np.array(np.meshgrid(*[np.arange(9.0)] * 3)).reshape(3, -1).T
    by_column = X[:, 0].argsort()
    for rows, labels in ((X, y), (X[by_column], y[by_column]), (grid, grid.sum(axis=1) > 12)):
        assert not measure_autocorrelation(make_training_set(rows, labels.astype(int))).length


def test_repeating_every_row_changes_neither_the_model_nor_its_score():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 6)), np.arange(60) % 2
    once, thrice = (
        GeotinyClassifier("lssvm", assess=True).fit(np.tile(X, (count, 1)), np.tile(y, count))
        for count in (1, 3)
    )
    assert compute_fingerprint(thrice.model_) == compute_fingerprint(once.model_)
    assert thrice.model_.summary.assessment == once.model_.summary.assessment
    assert "120 of the rows repeat" in thrice.model_.summary.notes[0]


def test_a_copied_recording_is_never_on_both_sides():
    rng = np.random.default_rng(0)
    X, recordings = np.tile(rng.normal(size=(200, 6)), (2, 1)), np.arange(400) // 20
    assert assess(X, recordings % 2, recordings=recordings).assessment.accuracy < 0.6


def test_rows_that_repeat_by_chance_are_not_copies():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    y = X[:, 0] ^ X[:, 1]
    assert find_copies(make_training_set(X, y)) is None
    assert assess(X, y).assessment.accuracy == 1


def test_one_recording_a_class_is_scored_on_windows_that_share_no_sample():
    y = np.repeat(np.arange(3), 300)
    X = np.sin(np.arange(900) * (y + 1) / 3)[:, None] + np.random.default_rng(0).normal(
        0, 0.2, (900, 2)
    )
    table = RecordingSet(make_training_set(X, y), recordings=y).build_table(32, 8)
    assert "only one recording" in table.notes[-1]
    for fold in split_folds(table.data, 1000, seed=0):
        assert np.abs(fold.test.time_index[:, None] - fold.training.time_index).min() >= 32
    classifier = GeotinyClassifier("lda", window=32, assess=True).fit(X, y, recordings=y)
    assert classifier.model_.summary.assessment.accuracy > 0.95


def test_the_interval_widens_when_groups_differ():
    rng = np.random.default_rng(0)
    groups, y = np.arange(600) // 100, np.arange(600) % 2
    X = rng.normal(size=(600, 2)) + 2 * (y * (groups % 3 > 0))[:, None]
    order = rng.permutation(600)
    grouped, ungrouped = (
        assess(X, y, "lda", groups=groups).assessment,
        assess(X[order], y[order], "lda").assessment,
    )
    assert "6 groups" in grouped.protocol
    assert np.ptp(grouped.interval) > 2 * np.ptp(ungrouped.interval)
