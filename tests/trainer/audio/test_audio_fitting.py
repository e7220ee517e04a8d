"""The audio front end with each task, on steady sound."""

import numpy as np
import pytest
from agreement import assert_core_matches_host

from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyError, GeotinyRegressor, make_clips
from geotiny.trainer.audio.designs import SoundShape, list_stages
from geotiny.trainer.budget import Budget

RATE_HZ = 16_000


def make_hums(pitches_hz, seed=0, gain=1.0, seconds=0.5):
    """One clip for each row of pitches. A pitch of 0 is silent."""
    rng, t = np.random.default_rng(seed), np.arange(int(seconds * RATE_HZ)) / RATE_HZ
    clips = [
        np.sin(2 * np.pi * np.outer(pitches, t)).sum(axis=0) + rng.normal(0, 0.1, len(t))
        for pitches in pitches_hz
    ]
    return make_clips([clip * gain * rng.uniform(0.08, 0.12) for clip in clips], RATE_HZ)


def test_classifier_tolerates_a_quieter_microphone():
    y = np.arange(24) % 2
    classifier = GeotinyClassifier("lda", n_jobs=1).fit(make_hums(400 + 500 * y), y)
    assert classifier.score(make_hums(400 + 500 * y, seed=1, gain=0.05), y) == 1


def test_multilabel_classifier_finds_each_tone():
    y = np.random.default_rng(0).integers(2, size=(40, 2))
    classifier = GeotinyClassifier("lda", n_jobs=1).fit(make_hums(y * [400, 1500]), y)
    np.testing.assert_array_equal(classifier.predict(make_hums(y * [400, 1500], seed=1)), y)


def test_regressor_estimates_the_pitch():
    pitches, new_pitches = np.linspace(400, 900, 40), np.linspace(420, 880, 15)
    regressor = GeotinyRegressor("lssvm", n_jobs=1).fit(make_hums(pitches), pitches)
    assert regressor.score(make_hums(new_pitches, seed=1), new_pitches) > 0.95
    assert_core_matches_host(regressor.model_, "host", make_hums([500, 800]).clips.build_stream())


def test_detector_finds_a_new_tone():
    detector = GeotinyDetector(flash="4KB", target="pico", n_jobs=1)
    detector.fit(make_hums([[400]] * 120))
    assert np.mean(detector.predict(make_hums([[400]] * 20, seed=1)) == 1) >= 0.9
    assert (detector.predict(make_hums([[400, 2500]] * 20, seed=1)) == -1).all()
    assert_core_matches_host(detector.model_, "host", make_hums([400, 800]).clips.build_stream())


@pytest.mark.parametrize("rate_hz", [1000, 4000, 5600, 8000, 11_025, 12_000, 16_000])
def test_every_rate_has_stages_for_every_budget(rate_hz):
    shape = SoundShape(rate_hz, window_seconds=1.0, word_seconds=0.5)
    for is_supervised in False, True:
        small, large = (
            list_stages(shape, Budget(flash), is_supervised=is_supervised)[0]
            for flash in (1000, None)
        )
        assert small.width < large.width


def test_invalid_clips_are_reported():
    with pytest.raises(GeotinyError, match=r"clips\[0\] must be a one-dimensional"):
        make_clips([np.zeros((4, 2))], RATE_HZ)
    with pytest.raises(GeotinyError, match="`stride` does not apply to sound"):
        GeotinyClassifier(stride=4).fit(make_hums([400, 900] * 4), [0, 1] * 4)
