import errno
import re
from types import SimpleNamespace

import pytest
import serial
from fake_boards import build_console, simulate_serial_device
from random_models import generate_model

from geotiny.errors import GeotinyError
from geotiny.model.inference import run_inference
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets import ports, protocol
from geotiny.targets.verify import verify_board

MODEL = generate_model("gaussian8", feature_count=30)
ROWS = generate_test_inputs(MODEL, 20)
BOOT_NOISE = b"\xe0\x00ets Jun  8 2016 00:22:57\r\n\r\nrst:0x1 (POWERON_RESET)\r\n= 1 2 3 4\r\n\xff"


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build_console(MODEL, tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(protocol, "BOOT_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(protocol, "HANDSHAKE_TIMEOUT_SECONDS", 0.05)


def mock_serial_ports(monkeypatch, *devices):
    usb_ports = [
        SimpleNamespace(device=name, description="Uno", vid=0x2341, pid=1) for name in devices
    ]
    built_in = SimpleNamespace(device="built-in", description="n/a", vid=None)
    monkeypatch.setattr(ports, "comports", lambda: [built_in, *usb_ports])


def verify_with_device(device_script, model=MODEL, rows=ROWS):
    with simulate_serial_device(device_script) as port:
        return verify_board(model, rows, port)


def transform_at_byte(offset, transform):
    """Return a function that applies `transform` to the chunk containing byte `offset`."""
    byte_count = 0

    def relay(data):
        nonlocal byte_count
        byte_count += len(data)
        return transform(data) if byte_count - len(data) <= offset < byte_count else data

    return relay


def test_boot_noise_is_skipped_and_bursts_fit_receive_buffer(firmware):
    sizes = []

    def device_script(device):
        device.send(BOOT_NOISE)
        device.relay_program(firmware, transform_input=lambda data: sizes.append(len(data)) or data)

    result = verify_with_device(device_script)
    assert (result.row_count, result.mismatched_indices) == (20, ())
    assert max(sizes) == 63
    assert -1 in run_inference(MODEL, ROWS).predictions


def test_handshake_is_requested_if_board_does_not_reset(firmware, monkeypatch):
    monkeypatch.setattr(protocol, "BOOT_TIMEOUT_SECONDS", 0.05)
    drop_handshake, prepend_partial_row = (
        transform_at_byte(3, lambda _: b""),
        transform_at_byte(0, lambda data: b"=3f8" + data),
    )
    assert not verify_with_device(
        lambda device: device.relay_program(firmware, prepend_partial_row, drop_handshake)
    ).mismatched_indices


def test_user_output_is_skipped(firmware):
    def insert_log_lines(data):
        return data.replace(b"\r\n", b"\r\nbattery = 3 V\r\n")

    assert not verify_with_device(
        lambda device: device.relay_program(firmware, transform_output=insert_log_lines)
    ).mismatched_indices


def test_multilabel_model(tmp_path):
    model = generate_model("linear4", class_count=31)
    program, rows = build_console(model, tmp_path), generate_test_inputs(model, 20)
    assert not verify_with_device(
        lambda device: device.relay_program(program), model, rows
    ).mismatched_indices


@pytest.mark.parametrize("word", [2, -1], ids=["prediction", "score"])
def test_single_bit_error_is_a_mismatch(firmware, word):
    responses = []

    def flip_bit(data):
        words = data.split()
        responses.extend(re.findall(b"=", data))
        if words[:1] == [b"="] and len(responses) == 8:
            words[word] = b"%x" % (int(words[word], 16) ^ 1)
            return b" ".join(words) + b"\r\n"
        return data

    assert verify_with_device(
        lambda device: device.relay_program(firmware, transform_output=flip_bit)
    ).mismatched_indices == (7,)


def test_different_model_is_reported(firmware):
    with pytest.raises(GeotinyError, match=r"runs a different model.*geotiny flash"):
        verify_with_device(
            lambda device: device.relay_program(firmware),
            generate_model("gaussian8", 1, feature_count=30),
        )


def test_different_protocol_version_is_reported():
    with pytest.raises(GeotinyError, match="protocol version 99; expected 1"):
        verify_with_device(lambda device: device.send(b"geotiny/99 00000000 model: hello\n"))


def test_handshake_times_out_without_data(short_timeouts):
    with pytest.raises(GeotinyError, match=r"No geotiny firmware .* sends no data"):
        verify_with_device(lambda device: None)


@pytest.mark.parametrize("noise", [b"1,2,3\n", b"\xff" * 64])
def test_handshake_times_out_on_unrecognised_data(short_timeouts, noise):
    def device_script(device):
        while True:
            device.send(noise)
            device.receive()

    with pytest.raises(GeotinyError, match="sends unrecognised data"):
        verify_with_device(device_script)


def test_disconnection_is_reported(firmware):
    def device_script(device):
        device.relay_program(
            firmware, transform_input=transform_at_byte(900, lambda _: device.disconnect() or b"")
        )

    with pytest.raises(GeotinyError, match="Lost the connection"):
        verify_with_device(device_script)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda data: data[2:], "corrupted in transit"),
        (lambda data: b"", "did not respond within 1 s"),
    ],
)
def test_lost_bytes_are_reported(firmware, monkeypatch, transform, message):
    monkeypatch.setattr(protocol, "RESPONSE_TIMEOUT_SECONDS", 1)
    with pytest.raises(GeotinyError, match=message):
        verify_with_device(
            lambda device: device.relay_program(
                firmware, transform_input=transform_at_byte(900, transform)
            )
        )


def test_restart_is_reported(firmware):
    restart = transform_at_byte(
        500, lambda _: b"\r\ngeotiny/1 00000000 model: send 30 values a line\r\n"
    )
    with pytest.raises(GeotinyError, match="restarted"):
        verify_with_device(lambda device: device.relay_program(firmware, transform_output=restart))


def test_single_usb_port_is_selected(firmware, monkeypatch):
    with simulate_serial_device(lambda device: device.relay_program(firmware)) as port:
        mock_serial_ports(monkeypatch, port)
        assert verify_board(MODEL, ROWS).port_name == port


@pytest.mark.parametrize(
    ("devices", "port", "message"),
    [
        ((), None, "No board is connected"),
        (("one", "two"), None, r"several ports: one \(Uno\), two \(Uno\). Specify one"),
        (("one",), "absent", "port absent does not exist. Available ports: one"),
        ((), "plain", "Cannot open plain as a serial port"),
    ],
)
def test_unusable_port_is_reported(devices, port, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain").touch()
    mock_serial_ports(monkeypatch, *devices)
    with pytest.raises(GeotinyError, match=message):
        verify_board(MODEL, ROWS, port)


def test_busy_port_is_reported():
    with (
        simulate_serial_device(lambda device: None) as port,
        serial.Serial(port, exclusive=True),
        pytest.raises(GeotinyError, match=r"is busy\. Close the serial monitor"),
    ):
        verify_board(MODEL, ROWS, port)


def test_permission_error_is_reported(monkeypatch):
    def raise_permission_error(*arguments, **options):  # file modes do not restrict root
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "Serial", raise_permission_error)
    with pytest.raises(GeotinyError, match=r"Permission denied .*dialout"):
        verify_board(MODEL, ROWS, "port")
