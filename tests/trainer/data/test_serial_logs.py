"""Serial logs give the readings of the equivalent table."""

import random

import numpy as np
import pytest

from geotiny.errors import GeotinyError
from geotiny.trainer.data import parse_line, read_training
from geotiny.trainer.data.text import reader

VALUES = np.random.default_rng(0).normal(0, 20, (40, 3)).round(2)
BANNER = ["ets Jun  8 2016 00:22:57", "I (31) boot: chip revision: 3", "MPU6050 ready"]
UNNAMED = "column_1 column_2 column_3"
# {3} is a time in milliseconds.
LINE_FORMATS = {
    "I ({3}) imu: ax:{0}, ay:{1}, az:{2}": "ax ay az",
    "\x1b[0;32mI ({3}) imu: {0} {1} {2}\x1b[0m": UNNAMED,
    "[00:00:01.{3:03},000] <inf> main: x={0} y={1} z={2}": "x y z",
    "[{3:6}] {0},{1},{2}": UNNAMED,
    "2021-03-01 10:15:00.{3:03}\t{0},{1},{2}": UNNAMED,
    "10:15:00.{3:03} ax={0} ay={1} az={2}": "ax ay az",
    "Mar  1 10:15:00 host imu[123]: {0},{1},{2}": UNNAMED,
    "RX: (10:15:00.{3:03}) {0},{1},{2}": UNNAMED,
    "[{3:6}][I][main.cpp:42] loop(): {0},{1},{2}": UNNAMED,
    "00> {0},{1},{2}": UNNAMED,
    "{0}/{1}/{2}": UNNAMED,
    "{0},{1},{2}*4F": UNNAMED,
    "ax,{0}\nay,{1}\naz,{2}": "ax ay az",
    "Acc\n X: {0}\nGyr\n X: {1}\nMag\n X: {2}": "Acc_X Gyr_X Mag_X",
    "Accel: {0}, {1}, {2}": UNNAMED,
    "a/g:\t{0}\t{1}\t{2}": UNNAMED,
    "IMU A   {0},{1},{2}": UNNAMED,
    "({0}, {1}, {2})": UNNAMED,
    "[{0}, {1}, {2}]": UNNAMED,
    "<{0},{1},{2}>": UNNAMED,
    "{0},{1},{2};": UNNAMED,
    "\0{0}\t{1}\t{2}\r\n\r": UNNAMED,
    "X{0} Y{1} Z{2}": "X Y Z",
    "{0}g,{1}g,{2}g": UNNAMED,
    "s1:{0} s2:{1} s3:{2}": "s1 s2 s3",
    "X: {0:7} Y: {1:7} Z: {2:7} m/s^2": "X Y Z",
    "Temp: {0} °C  Hum: {1} % | Pres: {2} hPa": "Temp Hum Pres",
    "Acceleration X: {0}, Y: {1}, Z: {2} m/s2": "Acceleration_X Y Z",
    "{{'ax': {0}, 'ay': {1}, 'az': {2}}}": "ax ay az",
    '12:00:00.{3:03} -> {{"ax":{0},"ay":{1},"az":{2}}}': "ax ay az",
    "acc=({0}, {1}) t={2}": "acc_1 acc_2 t",
    ">ax:{0}\n>ay:{1}\n>az:{2}": "ax ay az",
    "ch1 = {0}\nch2 = {1}\nch3 = {2}\n-----": "ch1 ch2 ch3",
    "Accel: {0}, {1}\nTemp: {2}\n": "Accel_1 Accel_2 Temp",
    "I ({3}) acc: x={0}\nI ({3}) gyr: x={1}\nI ({3}) mag: x={2}": "acc_x gyr_x mag_x",
    "Accelerometer\n X = {0}\n Y = {1}\nThermometer\n C = {2}": "X Y C",
}


def format_lines(line_format, values=VALUES):
    return [line_format.format(*row, index * 20) for index, row in enumerate(values.tolist())]


def read_log(path):
    return read_training([path], task="anomaly")


@pytest.mark.usefixtures("both_readers")
@pytest.mark.parametrize("banner", [[], BANNER], ids=["", "banner"])
@pytest.mark.parametrize("line_format", LINE_FORMATS)
def test_a_log_gives_its_readings(write_file, line_format, banner):
    dataset = read_log(write_file(banner + format_lines(line_format)))
    np.testing.assert_array_equal(dataset.features, VALUES.astype(np.float32))
    assert [c.name.replace(" ", "_") for c in dataset.columns] == LINE_FORMATS[line_format].split()
    assert dataset.recordings is None


@pytest.mark.parametrize(
    "line_format", ["Accel: {0}, {1}, {2}", "({0}, {1}, {2})", "x={0}\ny={1}\nz={2}"]
)
@pytest.mark.parametrize("values", [np.tile([0, 0, 1], (40, 1)), VALUES[:3], VALUES * 1e-7])
def test_constant_short_and_exponential_logs(write_file, line_format, values):
    features = read_log(write_file(format_lines(line_format, values))).features
    np.testing.assert_array_equal(features, values.astype(np.float32))


@pytest.mark.usefixtures("both_readers")
def test_a_header_names_the_fields(write_file):
    dataset = read_log(write_file(["ax,ay,az", *format_lines("Accel: {0},{1},{2}")]))
    assert [column.name for column in dataset.columns] == ["ax", "ay", "az"]
    assert len(dataset.features) == len(VALUES)


@pytest.mark.usefixtures("both_readers")
def test_decimal_commas_in_a_log(write_file):
    lines = [line.replace(".", ",") for line in format_lines("T={0} H={1} P={2}")]
    np.testing.assert_array_equal(read_log(write_file(lines)).features, VALUES.astype(np.float32))


@pytest.mark.usefixtures("both_readers")
@pytest.mark.parametrize(
    ("line_format", "bad_line"),
    [
        ("ax:{0}, ay:{1}, az:{2}", "ax:1.5, ay:2."),
        ("ax:{0}, ay:{1}, az:{2}", "ax:1.5, ay:2ax:1.5, ay:2.5, az:3.5"),
        ("Accel: {0}, {1}, {2}", "Accel: 1.5-2.5, 3.5, 4.5"),
        ("({0}, {1}, {2})", "5, 3.5)"),
        (">ax:{0}\n>ay:{1}\n>az:{2}", ">ax:1.5"),
    ],
)
def test_a_few_malformed_lines_are_skipped_and_many_are_refused(write_file, line_format, bad_line):
    lines = format_lines(line_format)
    dataset = read_log(write_file([*lines[:9], bad_line, "W: battery low", *lines[9:]]))
    np.testing.assert_array_equal(dataset.features, VALUES.astype(np.float32))
    assert sum(note.startswith("Skipped 1 ") for note in dataset.notes) == 2
    with pytest.raises(GeotinyError, match="malformed"):
        read_log(write_file([*lines[:9], *[bad_line] * 9, *lines[9:]]))


def test_a_capture_may_start_and_stop_inside_a_sample(write_file):
    lines = "\n".join(format_lines("ax:{0}\nay:{1}\naz:{2}")).split("\n")
    features = read_log(write_file(lines[1:-1])).features
    np.testing.assert_array_equal(features, VALUES[1:-1].astype(np.float32))


def test_rows_with_another_prefix_are_not_dropped_as_messages(write_file):
    lines = format_lines("idle: {0},{1},{2}") + format_lines("walk: {0},{1},{2}")
    with pytest.raises(GeotinyError, match="does not match"):
        read_log(write_file(lines))


@pytest.mark.parametrize("label", ["0.5 kg", "Class 1", "<=50K", "(0-10]", "fan-2"])
def test_a_label_with_a_number_does_not_make_a_table_a_log(write_file, label):
    lines = [f"{x},{y},{[label, label + '0'][i % 2]}" for i, (x, y, _) in enumerate(VALUES)]
    assert read_training([write_file(lines)]).labels[0] == label


@pytest.mark.parametrize(
    "line_format",
    [
        "I ({3}) imu: ax:{0}, ay:{1}, az:{2}",
        "({0}, {1}, {2})",
        "{0} {1} {2}\n",
        "x={0}\ny={1}\nz={2}",
    ],
)
def test_a_large_log_is_not_read_line_by_line(write_file, monkeypatch, line_format):
    monkeypatch.delattr(reader, "_scan_by_line")
    values = np.tile(VALUES, (200, 1))
    features = read_log(write_file(format_lines(line_format, values))).features
    np.testing.assert_array_equal(features, values.astype(np.float32))


def test_a_prefix_gives_the_sample_rate(write_file):
    assert read_log(write_file(format_lines("I ({3}) imu: {0},{1},{2}"))).sample_rate_hz == 50
    assert read_log(write_file(format_lines("[{3}] {0},{1},{2}"))).sample_rate_hz is None


@pytest.mark.parametrize("seed", range(60))
def test_a_random_template_round_trips(write_file, monkeypatch, seed):
    rng = random.Random(seed)
    names = rng.sample(
        ["ax", "gyro_y", "Temp", "s1", "ch2", "inf_ratio", "e", "µT"], rng.randint(2, 5)
    )
    pair = rng.choice(["{}", "{}", "NAME:{}", "NAME = {}", "NAME: {} mV", '"NAME": {}'])
    opening, closing = rng.choice(
        [("", ""), ("(", ")"), ("imu: [", "]"), ("DATA: ", ""), ("", ";")]
    )
    prefix = rng.choice(
        ["", "12:01:02.345 -> ", "I (300) ", "[1.250] ", "\0", "2021-03-01 10:15:00 "]
    )
    fields = rng.choice([", ", "\t", " | ", " "]).join(pair.replace("NAME", n) for n in names)
    values = np.random.default_rng(seed).normal(0, 50, (30, len(names))).round(rng.randint(0, 3))
    lines = [prefix + opening + fields.format(*(f"{v:g}" for v in row)) + closing for row in values]
    path = write_file(rng.choice(["\n", "\r\n"]).join([*lines, ""]))
    for min_bulk_bytes in 10**9, 0:
        monkeypatch.setattr(reader, "MIN_BULK_BYTES", min_bulk_bytes)
        np.testing.assert_array_equal(read_log(path).features, values.astype(np.float32), lines[0])
    assert parse_line(lines[0])[1] == tuple(values[0])
