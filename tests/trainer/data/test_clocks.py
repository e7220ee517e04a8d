"""Sample rates, resampling, and joining one file a sensor on time."""

import numpy as np
import pytest

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data import read_for_model, read_training

STEPS = np.arange(100)


def make_sine(rate_hz, frequency_hz=2, header="time_ms,x", start_seconds=0.0, seconds=2):
    times = start_seconds + np.arange(round(seconds * rate_hz)) / rate_hz
    return [header, *(f"{t * 1000:.3f},{np.sin(2 * np.pi * frequency_hz * t):.4f}" for t in times)]


def compute_sine(rate_hz, frequency_hz, row_count):
    return np.sin(2 * np.pi * frequency_hz * np.arange(row_count) / rate_hz)


@pytest.mark.parametrize(
    ("name", "times", "expected_hz"),
    [
        ("Zeit (ms)", 5000 + STEPS * 20, 50),
        ("t_us", STEPS * 2500 + STEPS % 3 * 100, 400),
        ("seconds_elapsed", STEPS * 0.01, 100),
        ("millis", STEPS * 10 + (STEPS > 50) * 5000, 100),
        ("tiempo", 1_700_000_000_000_000_000 + STEPS * 10_000_000, 100),
        ("when", [f"2024-01-31 23:59:{55 + i / 25:06.3f}" for i in STEPS], 25),
        ("time", STEPS * 20, None),
        ("time", STEPS * 0.02, None),
        ("timestamp", STEPS * 20_000, None),
        ("time_ms", np.cumsum(np.random.default_rng(0).exponential(50, 100)).round(), None),
    ],
)
def test_a_clock_gives_a_rate_only_if_it_is_regular_and_has_a_unit(
    write_file, name, times, expected_hz
):
    rows = (f"{time},{np.sin(index):.3f}" for index, time in enumerate(times))
    dataset = read_training([write_file([f"{name},x", *rows])], task="anomaly")
    assert dataset.columns == (Column("x"),)
    assert dataset.sample_rate_hz == (expected_hz and pytest.approx(expected_hz, rel=1e-3))


@pytest.mark.parametrize(("header", "expected_hz"), [("time_ms,x", 50), ("ticks,x", None)])
def test_training_resamples_to_the_lowest_rate(write_file, header, expected_hz):
    paths = [
        write_file(make_sine(125, 2, header), "a.csv"),
        write_file(make_sine(50, 3, header), "b.csv"),
    ]
    dataset = read_training(paths)
    assert (
        dataset.sample_rate_hz == expected_hz
        and np.bincount(dataset.recordings).tolist() == [100] * 2
    )
    np.testing.assert_allclose(dataset.features[:100, 0], compute_sine(50, 2, 100), atol=0.02)
    assert any("Resampled 1 recording" in note for note in dataset.notes)


def test_nearly_equal_rates_are_not_resampled(write_file):
    dataset = read_training(
        [write_file(make_sine(100), "a.csv"), write_file(make_sine(103), "b.csv")]
    )
    assert len(dataset.features) == 406


def test_very_different_rates_are_refused(write_file):
    with pytest.raises(GeotinyError, match=r"a\.csv is sampled at 200 Hz, and .*b\.csv .* 5 Hz"):
        read_training([write_file(make_sine(200), "a.csv"), write_file(make_sine(5), "b.csv")])


def test_prediction_resamples_to_the_models_rate(write_file):
    def read_at(file_hz, model_hz):
        path = write_file(make_sine(file_hz))
        options = {"need_labels": False, "sample_rate_hz": model_hz, "keep_input": True}
        return read_for_model([path], [Column("x")], ["file"], ["a"], **options)

    for file_hz in 50, 100, 200:
        dataset = read_at(file_hz, 100)
        np.testing.assert_allclose(dataset.features[:, 0], compute_sine(100, 2, 200), atol=0.02)
        assert dataset.input_rows.height == 200
    assert len(read_at(50, None).features) == 100
    with pytest.raises(GeotinyError, match="10 Hz, and the model needs 100 Hz"):
        read_at(10, 100)


@pytest.mark.parametrize(
    ("first", "second", "second_header", "names"),
    [
        (
            "{}/Accelerometer.csv",
            "{}/Gyroscope.csv",
            "time_ms,x",
            ["Accelerometer_x", "Gyroscope_x"],
        ),
        ("{}_1_acc.csv", "{}_1_gyro.csv", "time_ms,x", ["acc_x", "gyro_x"]),
        ("accel/{}.csv", "gyro/{}.csv", "time_ms,x", ["accel_x", "gyro_x"]),
        ("{}/take1/flex.csv", "{}/take1/strain.csv", "time_ms,y", ["x", "y"]),
    ],
)
def test_sensor_files_are_joined_on_time(write_file, tmp_path, first, second, second_header, names):
    for label, frequency_hz in ("idle", 1), ("walk", 2):
        write_file(make_sine(100, frequency_hz), first.format(label))
        write_file(make_sine(60, frequency_hz, second_header, -0.2, 1.7), second.format(label))
    dataset = read_training([tmp_path])
    assert [column.name for column in dataset.columns] == names
    assert dataset.labels.tolist() == ["idle"] * 151 + ["walk"] * 151
    np.testing.assert_allclose(*dataset.features[:148].T, atol=0.01)
    assert dataset.sample_rate_hz == 100
    assert any("not every sensor covers" in note for note in dataset.notes)


def test_sensor_files_that_do_not_overlap_are_refused(write_file, tmp_path):
    write_file(make_sine(100), "idle/acc.csv")
    write_file(make_sine(100, start_seconds=60), "idle/gyro.csv")
    with pytest.raises(GeotinyError, match="overlap in time"):
        read_training([tmp_path])
