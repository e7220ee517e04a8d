"""The entry points of a window classifier, and the meaning of each feature type."""

import numpy as np
import oracle
import pytest
from agreement import convert_to_readings, run_under_sanitizers
from msgspec.structs import replace
from oracle.arithmetic import compute_probabilities
from random_models import generate_model, window
from random_models.stages import replace_stage

from geotiny import limits
from geotiny.model.axes import Axes
from geotiny.model.stages.base import PENDING
from geotiny.model.stages.window import Trigger, Window
from geotiny.model.stream import Stream
from geotiny.model.test_vectors import generate_test_stream
from geotiny.model.window_features import FeatureType

DRIVER_SOURCE = """
#include <stdio.h>
#include <string.h>
#include "m.h"
static m_state states[4];
static float history[M_WINDOW][M_NUM_FEATURES];
int main(void) {
    float *const row = history[M_WINDOW - 1];
    int32_t is_restart, readings[M_NUM_FEATURES], scores[M_NUM_CLASSES];
    uint16_t probabilities[M_NUM_CLASSES];
    while (fread(&is_restart, sizeof is_restart, 1, stdin)) {
        memmove(history[0], history[1], sizeof history - sizeof history[0]);
        if (!fread(row, sizeof history[0], 1, stdin)) return 1;
        if (!fread(readings, sizeof readings, 1, stdin)) return 1;
        for (int i = 0; is_restart && i < 4; i++) m_reset(states + i);
        const int prediction = m_push(states, row);
        printf("%d %d ", prediction, m_push_int(states + 1, readings));
        printf("%d ", m_push_scores(states + 2, row, scores));
        printf("%d", m_push_probabilities(states + 3, row, probabilities));
        if (prediction != M_PENDING) {
            printf(" %d", m_predict(history[0]));
            for (int i = 0; i < M_NUM_CLASSES; i++) printf(" %d", scores[i]);
            for (int i = 0; i < M_NUM_CLASSES; i++) printf(" %d", probabilities[i]);
        }
        puts("");
    }
}
"""


def extract_features(samples, *features, **changes):
    """`samples` are integer-valued. A feature is a type, an axis and the type's two parameters."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    length, axis_count = samples.shape
    axes = Axes(np.arange(axis_count), *np.zeros((2, axis_count), int))
    stage = replace(Window(length, length, axes, *np.array(features).T), **changes)
    return np.vstack([block for _, block in stage.extract_features(Stream.from_rows(samples))])


def compute_expected_lines(model, stream):
    untriggered_model, lines = replace_stage(model, Window, trigger=None), []
    integer_results = oracle.predict_stream(model, convert_to_readings(stream))
    for index, (prediction, scores) in enumerate(oracle.predict_stream(model, stream)):
        lines.append([prediction, integer_results[index][0], prediction, prediction])
        if prediction != PENDING:
            history = stream.samples[index + 1 - model.front_end.length : index + 1]
            batch_prediction, _ = oracle.predict_stream(
                untriggered_model, Stream.from_rows(history)
            )[-1]
            lines[-1] += [batch_prediction, *scores, *compute_probabilities(model.task, scores)]
    return lines


@pytest.mark.parametrize("kind", window.KINDS)
def test_exported_entry_points_match_oracle_under_sanitizers(kind, tmp_path):
    model = generate_model(kind, seed=7)
    stream = generate_test_stream(model, 16)
    lines = run_under_sanitizers(model, DRIVER_SOURCE, stream, tmp_path)
    assert lines == compute_expected_lines(model, stream)
    assert sum(line[0] != PENDING for line in lines) > 5


def test_maximum_length_window_does_not_overflow_at_full_scale(tmp_path):
    length = limits.MAX_WINDOW_LENGTH
    model = generate_model("adjacent", length=length, feature_count=7, column_count=1)
    features = [
        (FeatureType.MEAN, 0, 0, length),
        (FeatureType.SPREAD, 0, 0, length),
        (FeatureType.PEAK, 0, 0, 0),
        (FeatureType.OCTAVE, 0, 0, 16),
        (FeatureType.TONE, 0, 128, 256),
        (FeatureType.TONE, 0, 8, 256),
        (FeatureType.CORRELATION, 0, 0, 0),
    ]
    stage = Window(length, length, model.front_end.axes, *np.array(features).T)
    model, t = replace(model, stages=(stage, *model.row_stages)), np.arange(length)
    is_positive = np.concatenate([t < 0, t >= 0, t == 9, t != 9, t % 2, t // 16 % 2])
    stream = Stream.from_rows(np.where(is_positive, np.inf, -np.inf).astype(np.float32)[:, None])
    lines = run_under_sanitizers(model, DRIVER_SOURCE, stream, tmp_path)
    assert lines == compute_expected_lines(model, stream)


def test_band_features_peak_at_their_own_frequency():
    t, frequencies = np.arange(256), (8, 32, 104)
    waves = [3000 * np.sin(2 * np.pi * t * frequency / 256 + 1) for frequency in frequencies]
    tones = [(FeatureType.TONE, 0, frequency, 64) for frequency in frequencies]
    octaves = [(FeatureType.OCTAVE, 0, 0, half_period) for half_period in (16, 4, 1)]
    for features in (tones, octaves):
        values = np.vstack([extract_features(wave, *features) for wave in waves])
        assert values.argmax(axis=0).tolist() == [0, 1, 2]


def test_magnitude_features_increase_by_64_per_octave():
    x = np.random.default_rng(0).normal(0, 500, 200)
    features = [
        (FeatureType.SPREAD, 0, 0, 200),
        (FeatureType.PEAK, 0, 1, 0),
        (FeatureType.OCTAVE, 0, 0, 2),
    ]
    increase = extract_features(4 * x + 900, *features) - extract_features(x, *features)
    assert np.abs(increase - 128).max() <= 2


def test_correlation_features_preserve_sign():
    x = np.random.default_rng(0).normal(0, 500, 200)
    axes_and_lags = ((1, 0), (2, 0), (3, 0), (3, 5))
    features = [(FeatureType.CORRELATION, axis, 0, lag) for axis, lag in axes_and_lags]
    samples = np.c_[x, 3 * x, -x, np.roll(x, 5)]
    ((positive, negative, uncorrelated, lagged),) = extract_features(samples, *features)
    assert min(positive, -negative, lagged) > 300 and abs(uncorrelated) < 64


def test_missing_value_repeats_previous_sample():
    features = [(FeatureType.MEAN, 0, start_index, 1) for start_index in range(4)]
    assert extract_features([np.nan, 40, np.nan, np.inf], *features).tolist() == [[0, 10, 10, 4095]]


def test_window_starts_at_trigger_level():
    trigger = Trigger(Axes(*np.zeros((3, 1), int)), 100)
    samples = [4, -99, np.nan, -100, 8, 0, 400, 4]
    values = extract_features(
        samples, (FeatureType.MEAN, 0, 0, 2), length=2, stride=2, trigger=trigger
    )
    assert values.tolist() == [[-23], [101]]


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ((FeatureType.MEAN, 0, 5, 4), r"MEAN .* sample_count <= length; got \[5, 4\]"),
        ((FeatureType.OCTAVE, 0, 0, 4), r"OCTAVE .* half_period < length .*; got \[0, 4\]"),
        ((FeatureType.TONE, 0, 3, 0), r"TONE .* 1 <= segment_length .*; got \[3, 0\]"),
        ((FeatureType.CORRELATION, 0, 1, 0), r"CORRELATION .* other_axis < .*; got \[1, 0\]"),
    ],
)
def test_out_of_bounds_feature_is_rejected(feature, message):
    with pytest.raises(ValueError, match=message):
        extract_features(np.zeros(8), feature)
