import re

import numpy as np
import pytest
from synthetic_data import make_gesture_recordings, make_periodic_recordings

from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyError, GeotinyRegressor, load
from geotiny.model import Column
from geotiny.model.file import compute_fingerprint
from geotiny.model.footprint import estimate_footprint
from geotiny.model.instructions import estimate_instructions
from geotiny.model.stages.incremental_window import IncrementalWindow
from geotiny.model.window_features import FeatureType
from geotiny.trainer.data import Dataset


def fit_classifier(X, y, recordings, groups=None, method="lda", **options):
    return GeotinyClassifier(method, **options).fit(X, y, groups, recordings=recordings)


def fit_captures(X, y, recordings, length=None):
    columns = tuple(map(Column, "xyz"))
    data = Dataset(columns, X, labels=y, recordings=recordings, gesture_length=length)
    return GeotinyClassifier("lda").fit(data, y)


def test_windows_separate_periods_and_survive_saving(tmp_path):
    classifier = fit_classifier(*make_periodic_recordings(), method="auto", window=64)
    X, y, recordings = make_periodic_recordings(seed=1)
    assert classifier.score(X, y, recordings=recordings) > 0.95
    classifier.save(tmp_path / "model")
    predictions = load(tmp_path / "model").predict(X, recordings)
    assert predictions.tolist() == classifier.predict(X, recordings).tolist()
    assert len(predictions) == 18 * 4 and len(classifier.predict(X)) == len(X) // 32 - 1
    assert compute_fingerprint(classifier.model_) == compute_fingerprint(
        fit_classifier(*make_periodic_recordings(), method="auto", window=64).model_
    )


def test_ram_budget_keeps_only_the_informative_axis():
    classifier = fit_classifier(
        *make_periodic_recordings(axis_count=8), window=128, ram=650, target="pico"
    )
    assert estimate_footprint(classifier.model_).ram <= 650
    assert classifier.model_.front_end.axes.column.tolist() == [0]


def test_infeasible_budget_error_names_a_feasible_budget():
    with pytest.raises(GeotinyError, match="no model fits") as error:
        fit_classifier(*make_periodic_recordings(), window=64, flash=200)
    min_flash = int(re.search(r"`flash=(\d+)`", str(error.value))[1])
    assert (
        estimate_footprint(
            fit_classifier(*make_periodic_recordings(), window=64, flash=min_flash).model_
        ).flash
        <= min_flash
    )


@pytest.mark.parametrize("window", [0, 32])
def test_uninformative_recordings_score_at_chance(window):
    """Leakage of a recording across a split, or feature selection on test rows, would fail."""
    X, y, recordings = make_periodic_recordings(
        recording_count=24, length=64, axis_count=20, periods=(8, 8)
    )
    metrics = fit_classifier(X, y, recordings, window=window, assess=True).model_.summary.assessment
    assert metrics.accuracy < 0.72 and "unseen" in metrics.protocol


@pytest.mark.parametrize("window", [0, 32])
def test_one_recording_per_class_is_scored_on_contiguous_rows_with_a_note(window):
    X, y, recordings = make_periodic_recordings(recording_count=3, length=400)
    summary = fit_classifier(X, y, recordings, window=window, assess=True).model_.summary
    assert summary.assessment.protocol.endswith("in stretches")
    assert any("only one recording" in note for note in summary.notes)


def test_no_window_straddles_a_label_a_group_or_a_recording():
    X, y, _ = make_periodic_recordings(recording_count=6, length=100)
    halves, quarters = np.arange(600) // 50, np.arange(600) // 25
    for groups, recordings, window_count in (
        (None, None, 30),
        (halves, None, 24),
        (None, quarters, 24),
    ):
        notes = fit_classifier(X, y, recordings, groups, window=20, stride=20).model_.summary.notes
        assert notes[0].startswith(f"Cut {window_count} windows")


def test_multilabel_windows():
    X, y, recordings = make_periodic_recordings()
    flags = np.column_stack([y == 0, y != 1]).astype(int)
    assert (
        fit_classifier(X, flags, recordings, window=64).score(X, flags, recordings=recordings) > 0.9
    )


def test_outliers_offsets_and_constant_axes_preserve_accuracy():
    X, y, recordings = make_periodic_recordings()
    X = np.column_stack([X[:, 0] / 100 + 1013, np.full(len(y), np.nan), np.ones(len(y))])
    X[::1000, 0], X[5::50, 0] = 1e30, np.nan
    assert fit_classifier(X, y, recordings, window=64).score(X, y, recordings=recordings) > 0.9


def test_gestures_get_temporal_features_a_trigger_and_padding():
    X, y, recordings = (np.delete(part, 79, axis=0) for part in make_gesture_recordings())
    classifier = fit_captures(X, y, recordings, length=40)
    assert classifier.predict(X, recordings).tolist() == [0] * 12 + [1] * 12
    X, y, _ = make_gesture_recordings(seed=1)
    rng = np.random.default_rng(0)
    idle_segments = (rng.normal([0, 0, 1], 0.02, (rng.integers(90), 3)) for _ in range(24))
    stream = np.vstack(
        [np.vstack(pair) for pair in zip(idle_segments, np.split(X, 24), strict=True)]
    )
    assert classifier.predict(stream).tolist() == y[::40].tolist()


def test_gestures_are_detected_without_separators_only_in_captures():
    X, y, _ = make_gesture_recordings()
    window = fit_captures(X, y, recordings=y).model_.front_end
    assert window.length == 40 and window.trigger
    assert (
        fit_captures(*make_periodic_recordings(recording_count=3, length=640)).model_.front_end
        is None
    )


def test_single_window_recordings_are_gestures_only_if_a_trigger_fits():
    X, y, recordings = make_gesture_recordings()
    as_bytes = np.rint(128 + 30 * X).astype(np.uint8)
    classifier = fit_classifier(as_bytes, y, recordings, window=40)
    assert classifier.model_.front_end.trigger
    assert classifier.predict(as_bytes).tolist() == y[::40].tolist()
    continuous = fit_classifier(*make_periodic_recordings(), window=160).model_.front_end
    assert (continuous.trigger, continuous.stride) == (None, 80)


def test_captures_that_begin_at_rest_get_no_trigger():
    X, y, recordings = make_gesture_recordings()
    classifier = fit_captures(np.roll(X, 5, axis=0), y, recordings, length=40)
    assert classifier.model_.front_end.trigger is None
    assert any("no trigger" in note for note in classifier.model_.summary.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 161}, "No recording of 0 fills a window of 161 rows: the longest .* 160"),
        ({"window": 5000}, "from 2 to 4,096"),
        ({"window": 32, "stride": 0}, "`stride` must be a number of rows from 1 to 4,096; got 0"),
        ({"stride": 8}, "Set `window` too"),
        ({"window": 32, "categorical": [1]}, "'x1' holds categories"),
    ],
)
def test_invalid_window_options_are_reported(options, message):
    with pytest.raises(GeotinyError, match=message):
        fit_classifier(*make_periodic_recordings(), **options)


@pytest.mark.parametrize("window", [2, 3, 5])
def test_shortest_windows_train(window):
    assert (
        fit_classifier(*make_periodic_recordings(length=20), window=window).model_.front_end.length
        == window
    )


def make_uneven_captures(seed, *, starts_at_rest):
    """The same gestures, performed at speeds that give 24 to 80 rows."""
    X, y, _ = make_gesture_recordings(seed=seed)
    rng = np.random.default_rng(seed)
    lengths = rng.permutation(np.linspace(24, 80, 24).astype(int))
    captures = np.split(np.roll(X, 5 * starts_at_rest, axis=0), 24)
    parts = [capture[np.arange(n) * 40 // n] for capture, n in zip(captures, lengths, strict=True)]
    return parts, y[::40], np.repeat(np.arange(24), lengths)


@pytest.mark.parametrize(("starts_at_rest", "window"), [(False, None), (True, None), (True, 90)])
def test_uneven_captures_get_one_prediction_each(starts_at_rest, window):
    captures, y, recordings = make_uneven_captures(0, starts_at_rest=starts_at_rest)
    classifier = fit_classifier(np.vstack(captures), y[recordings], recordings, window=window)
    stage = classifier.model_.front_end
    assert (stage.length, stage.trigger is None) == (window or 80, starts_at_rest)
    captures, y, recordings = make_uneven_captures(1, starts_at_rest=starts_at_rest)
    assert classifier.predict(np.vstack(captures), recordings).tolist() == y.tolist()
    if stage.trigger:
        rest = np.random.default_rng(0).normal([0, 0, 1], 0.02, (24, 70, 3))
        stream = np.vstack([np.vstack(pair) for pair in zip(captures, rest, strict=True)])
        assert classifier.predict(stream).tolist() == y.tolist()


def test_uneven_recordings_of_a_steady_signal_keep_a_sliding_window():
    X, y, recordings = make_periodic_recordings()
    is_kept = np.arange(len(y)) % 160 < 20 + recordings * 8
    model = fit_classifier(X[is_kept], y[is_kept], recordings[is_kept]).model_
    assert model.front_end.stride < model.front_end.length <= 64


def test_convolutions_separate_shapes_with_equal_spectra():
    """A rising and a falling sawtooth differ in no mean, peak or energy."""
    rng, y = np.random.default_rng(0), np.arange(24).repeat(64) % 2
    phases = (np.arange(len(y)) / 13 + rng.random(24).repeat(64)) % 1
    X = ((phases - 0.5) * (2 * y - 1) + rng.normal(0, 0.02, len(y)))[:, None]
    recordings, half = np.arange(24).repeat(64), len(y) // 2
    classifier = fit_classifier(X[:half], y[:half], recordings[:half], window=32)
    assert classifier.score(X[half:], y[half:], recordings=recordings[half:]) == 1
    assert FeatureType.CONVOLUTION in classifier.model_.front_end.feature_types


@pytest.mark.parametrize("task", ["classification", "regression", "anomaly"])
def test_ram_budget_below_one_buffered_axis_gives_an_incremental_window(task):
    def make_vibrations(seed):
        rng, recordings = np.random.default_rng(seed), np.arange(36).repeat(512)
        y = recordings % 3
        X = rng.normal(0, 1, (len(y), 3)) * 2.0 ** y[:, None] + [0, 0, 1000]
        return X, y, recordings

    options = {"window": 256, "ram": 400, "target": "pico"}
    estimator = {
        "classification": GeotinyClassifier("lda", **options),
        "regression": GeotinyRegressor("lugsi", **options),
        "anomaly": GeotinyDetector(normal=0, **options),
    }[task]
    (X, y, recordings), (test_X, *_) = make_vibrations(0), make_vibrations(1)
    model = estimator.fit(X, y, recordings=recordings).model_
    assert isinstance(model.front_end, IncrementalWindow)
    assert estimate_footprint(model).ram <= 400
    labels = np.arange(36).repeat(3) % 3
    expected = np.where(labels, -1, 1) if task == "anomaly" else labels
    assert np.mean(np.rint(estimator.predict(test_X, recordings)) == expected) > 0.9


def test_close_vibration_lines_are_resolved_by_the_spectrum():
    def make_recordings(seed):
        periods = (3.31, 3.39)
        X, y, recordings = make_periodic_recordings(16, 1024, 1, periods, seed)
        return X + np.random.default_rng(seed + 9).normal(0, 3.5, X.shape), y, recordings

    X, y, recordings = make_recordings(seed=0)
    classifier = GeotinyClassifier("lda", window=512, n_jobs=1).fit(X, y, recordings=recordings)
    assert FeatureType.SPECTRUM in classifier.model_.front_end.feature_types
    X, y, recordings = make_recordings(seed=1)
    assert classifier.score(X, y, recordings=recordings) > 0.85


def test_instruction_budget_bounds_the_slowest_push():
    X, y, recordings = make_periodic_recordings(length=600)
    classifier = fit_classifier(X, y, recordings, window=256, max_instructions=5_000)
    assert isinstance(classifier.model_.front_end, IncrementalWindow)
    assert estimate_instructions(classifier.model_, "cortex-m0") <= 5_000
    assert classifier.score(X, y, recordings=recordings) > 0.95
