import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from geotiny import GeotinyDetector
from geotiny.model import Column
from geotiny.trainer.windows.unsupervised import find_vectors

WINDOW = 64


def generate_vibration(window_count, amplitude, seed=0):
    """Mostly along one axis, so that a rotation leaks much of it into the others."""
    rng = np.random.default_rng(seed)
    wave = np.sin(0.9 * np.arange(window_count * WINDOW))[:, None] * [1, 0.05, 0.02]
    return amplitude * wave + rng.normal([0, 0.2, 0.98], 0.004, wave.shape)


@pytest.fixture(scope="module")
def detector():
    """Each of three speeds has one recording."""
    X = np.vstack([generate_vibration(100, amplitude) for amplitude in (0.03, 0.06, 0.2)])
    return GeotinyDetector(
        flash="4KB", target="pico", window=WINDOW, false_alarm_rate=0.02, assess=True
    ).fit(X, recordings=np.arange(3).repeat(100 * WINDOW))


@pytest.mark.parametrize("degrees", [0, 2, 5, 30])
def test_remounting_is_not_a_fault(detector, degrees):
    rotation = Rotation.from_euler("yz", [degrees, degrees], degrees=True)
    healthy, faulty = (rotation.apply(generate_vibration(200, a, 1)) for a in (0.06, 0.075))
    assert np.mean(detector.predict(healthy) == -1) < 0.06
    assert np.mean(detector.predict(faulty) == -1) > 0.98


def test_every_recording_is_on_both_sides_of_the_split(detector):
    metrics = detector.model_.summary.assessment
    assert metrics.false_alarm_rate < 0.05
    assert metrics.protocol.endswith("held-out windows in stretches of each recording")


def test_score_rises_with_the_amplitude(detector):
    scores = [detector.anomaly_score(generate_vibration(4, a)).mean() for a in (0.3, 0.6, 1.5, 4)]
    assert (np.diff(scores) > 0).all()


def test_level_of_a_scalar_sensor_counts():
    X = np.random.default_rng(0).normal([60, 3, 230], 1, (4_000, 3))
    detector = GeotinyDetector(flash="4KB", target="pico", window=16).fit(X)
    X[:, 0] += 3
    assert np.mean(detector.predict(X) == -1) > 0.95
    assert set(detector.predict_top_input(X[:160])) == {"mean of x0"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("temp accX accY accZ gyro_x gyro_y gyro_z", [1, 4]),
        ("x y z", [0]),
        ("max_x max_y max_z", [0]),
        ("x0 x1 x2", []),
        ("ax ay gz", []),
    ],
)
def test_vectors_are_found_by_name(names, expected):
    columns = tuple(map(Column, names.split()))
    assert find_vectors(np.zeros((9, len(columns))), columns) == expected
