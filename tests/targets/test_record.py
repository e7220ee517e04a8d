import threading
from contextlib import closing

import numpy as np
import pytest
from fake_boards import simulate_serial_device

from geotiny.errors import GeotinyError
from geotiny.targets import record
from geotiny.targets.capture import Capture
from geotiny.targets.record import record_readings
from geotiny.trainer.data import parse_line, read_training


def capture_text(directory, text, label="wave"):
    with closing(Capture(directory, label, parse_line, None)) as capture:
        for line in text.split("\n"):
            capture.add_line(line)
    return capture


def record_from_device(device_script, directory, max_row_count=None, on_poll=lambda capture: None):
    capture = Capture(directory, "wave", parse_line, max_row_count)
    with simulate_serial_device(device_script) as port:
        record_readings(capture, port, 115_200, on_poll=lambda: on_poll(capture))
    return capture


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Booting\n104\nIMU ready now\naX,aY\n1,2.5\n3,4\naX,aY\n5\n6,-7", "aX,aY"),
        ("IMU ready\n1 2.5\n3 4\n6 -7", "column_1,column_2"),
        ("a:1,b:2.5\nmV:9,V:9\na:3,b:4\na:6,b:-7", "a,b"),
        ("=cmd(),b\n1;2,5\n3;4\n6;-7", "column_1,column_2"),
        ("x,Label\n1,2.5\n3,4\n6,-7", "column_1,column_2"),
    ],
)
def test_non_data_lines_are_skipped(text, header, tmp_path):
    capture = capture_text(tmp_path, text)
    assert capture.path.read_text() == f"{header},label\n1,2.5,wave\n3,4,wave\n6,-7,wave\n"


def test_later_captures_reuse_first_header_and_are_trainable(tmp_path):
    samples = np.random.default_rng(0).normal(size=(3, 4, 10, 2)).astype(np.float32)
    for label, banner, gestures in zip(
        ["v1.5", "v1.5", "wave"], ["x,y\n", "", ""], samples, strict=True
    ):
        blocks = ("\n".join(f"{x},{y}" for x, y in gesture) for gesture in gestures)
        assert (
            capture_text(tmp_path, banner + "\n\n\n".join(blocks) + "\n", label).gesture_count == 4
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "v1_5.1.csv",
        "v1_5.2.csv",
        "wave.1.csv",
    ]
    data = read_training([tmp_path])
    assert [column.name for column in data.columns] == ["x", "y"]
    assert data.labels.tolist() == ["v1.5"] * 80 + ["wave"] * 40
    assert data.gesture_length == 10
    np.testing.assert_array_equal(data.features, samples.reshape(-1, 2))


@pytest.mark.parametrize("label", ["", "../up", "a,b", "=1+1", "a\nb", ".hidden"])
def test_label_must_be_valid_file_name(label, tmp_path):
    with pytest.raises(GeotinyError, match="label must be 1 to 64"):
        capture_text(tmp_path, "", label)


def test_unwritable_output_directory_is_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GeotinyError, match="Cannot write"):
        capture_text(tmp_path / "file", "1,2\n3,4\n5,6")


def test_possibly_truncated_first_line_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "_POLL_INTERVAL_SECONDS", 1)
    capture = record_from_device(
        lambda device: device.send(b"2.5,1\r\n" + b"-12.5,1\r\n" * 9), tmp_path, 4
    )
    assert capture.path.read_text().splitlines()[1:] == ["-12.5,1,wave"] * 4


def test_first_line_after_idle_interval_is_kept(tmp_path):
    polled = threading.Event()

    def device_script(device):
        polled.wait()
        device.send(b"1,2\n3,4\n5,6\n")

    assert record_from_device(device_script, tmp_path, 3, lambda _: polled.set()).row_count == 3


def test_keyboard_interrupt_keeps_complete_rows(tmp_path):
    def interrupt(capture):
        if capture.has_readings:
            raise KeyboardInterrupt

    capture = record_from_device(
        lambda device: device.send(b"\n1,2\n3,4\n5,6"), tmp_path, None, interrupt
    )
    assert capture.path.read_text().splitlines()[1:] == ["1,2,wave", "3,4,wave"]


def test_disconnection_keeps_complete_rows(tmp_path):
    received = threading.Event()

    def device_script(device):
        device.send(b"\n" + b"1,2\n" * 5 + b"1,2")
        received.wait()
        device.disconnect()

    with pytest.raises(GeotinyError, match=r"Lost the connection.* Saved 5 rows in .*wave.1.csv"):
        record_from_device(
            device_script, tmp_path, None, lambda capture: capture.row_count == 5 and received.set()
        )
    assert (tmp_path / "wave.1.csv").read_text().count("1,2,wave\n") == 5


@pytest.mark.parametrize(
    ("noise", "message"), [(b"", "Received no data"), (b"\xfe\x80x\n" * 9, "baud rate of 115200")]
)
def test_no_file_is_written_without_rows(noise, message, tmp_path, monkeypatch):
    monkeypatch.setattr(record, "FIRST_ROW_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(GeotinyError, match=message):
        record_from_device(lambda device: device.send(noise), tmp_path)
    assert not list(tmp_path.iterdir())
