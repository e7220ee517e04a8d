"""The host side of the serial console protocol, whose grammar is in firmware/gt_row.h."""

import re
from dataclasses import dataclass

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.targets.ports import SerialPort

PROTOCOL_VERSION = 1

# An AVR's receive buffer holds 63 bytes. The host never sends more without a response.
MAX_BURST_BYTES = 63
# Opening the port resets many boards, and any byte sent to the Mega's bootloader delays its exit.
BOOT_TIMEOUT_SECONDS = 2.5
HANDSHAKE_TIMEOUT_SECONDS = 1.0
HANDSHAKE_RETRY_COUNT = 5
RESPONSE_TIMEOUT_SECONDS = 10.0

_HANDSHAKE_PATTERN = re.compile(rb"geotiny/(\d+) ([0-9a-f]{8}) (\w+):")
_ACK_PATTERN = re.compile(rb"&$")
_PREDICTION_PATTERN = re.compile(rb"=((?: [0-9a-f]{1,8}){3,})$")
_STATUS_PATTERN = re.compile(rb"(?:^|\s)(ok|error: (?:command|state))$")
_DUMP_PATTERN = re.compile(rb"!load =((?: [0-9a-f]{8})+)$")


@dataclass(frozen=True)
class Handshake:
    name: str
    fingerprint: int


@dataclass(frozen=True)
class Response:
    microseconds: int
    prediction: int
    scores: tuple[int, ...]


def perform_handshake(port: SerialPort) -> Handshake:
    """Wait for the board to boot, and return the name and fingerprint of its model."""
    handshake = _wait_for_handshake(port, BOOT_TIMEOUT_SECONDS)
    for _ in range(HANDSHAKE_RETRY_COUNT):
        if handshake:
            break
        port.write(b"\n?\n")
        handshake = _wait_for_handshake(port, HANDSHAKE_TIMEOUT_SECONDS)
    if not handshake:
        symptom = "sends unrecognised data" if port.received_byte_count else "sends no data"
        raise GeotinyError(
            f"No geotiny firmware responds on {port.name}: the board {symptom}. "
            "Run `geotiny flash`. If you edited the firmware, keep the console's calls, "
            "and specify its baud rate. On the native USB port of an ESP32-S3 or C3, export "
            "with `--target esp32-s3-usb` or `esp32-c3-usb`."
        )
    if int(handshake[1]) != PROTOCOL_VERSION:
        raise GeotinyError(
            f"The firmware uses protocol version {int(handshake[1])}; expected {PROTOCOL_VERSION}. "
            "Export and flash it again."
        )
    # Terminate any partial line, and discard the responses to it and to repeated requests.
    port.write(b"\n&")
    if not any(_ACK_PATTERN.search(line) for line in port.read_lines(RESPONSE_TIMEOUT_SECONDS)):
        raise _build_timeout_error(port)
    return Handshake(handshake[3].decode(), int(handshake[2], 16))


def reset_stream(port: SerialPort) -> None:
    """Start a new recording. A handshake request also resets a window model's state."""
    port.write(b"?\n")
    if not _wait_for_handshake(port, RESPONSE_TIMEOUT_SECONDS):
        raise _build_timeout_error(port)


def classify_row(port: SerialPort, row: np.ndarray) -> Response:
    """Send the float32 bit patterns of `row`, and return the board's response."""
    _send_line(port, _format_hex_row(row.astype(">f4")))
    hex_words = _wait_for_response(port, _PREDICTION_PATTERN)[1].split()
    words = np.array([int(word, 16) for word in hex_words], np.uint32)
    prediction, *scores = words[1:].view(np.int32).tolist()
    return Response(int(words[0]), prediction, tuple(scores))


def run_command(port: SerialPort, name: str, arguments: np.ndarray | None = None) -> bool:
    """Send a command of firmware/gt_command.h, and return whether the board accepted it."""
    row = b"" if arguments is None else b" " + _format_hex_row(arguments.astype(">f4"))
    _send_line(port, f"!{name}".encode() + row)
    return _wait_for_response(port, _STATUS_PATTERN)[1] == b"ok"


def dump_learner(port: SerialPort) -> bytes:
    """Return the bytes of `NAME_learner_save`."""
    _send_line(port, b"!dump")
    words = bytes.fromhex(_wait_for_response(port, _DUMP_PATTERN)[1].decode())
    _wait_for_response(port, _STATUS_PATTERN)
    return np.frombuffer(words, ">u4").astype("<u4").tobytes()


def load_learner(port: SerialPort, saved_bytes: bytes) -> bool:
    _send_line(port, b"!load " + _format_hex_row(np.frombuffer(saved_bytes, "<u4").astype(">u4")))
    return _wait_for_response(port, _STATUS_PATTERN)[1] == b"ok"


def _format_hex_row(big_endian_words: np.ndarray) -> bytes:
    return b"=" + big_endian_words.tobytes().hex(" ", 4).encode()


def _send_line(port: SerialPort, request: bytes) -> None:
    *chunks, last_chunk = (
        request[offset : offset + MAX_BURST_BYTES - 1]
        for offset in range(0, len(request), MAX_BURST_BYTES - 1)
    )
    for chunk in chunks:
        port.write(chunk + b"&")
        _wait_for_response(port, _ACK_PATTERN)
    port.write(last_chunk + b"\n")


def _wait_for_handshake(port: SerialPort, timeout_seconds: float) -> re.Match[bytes] | None:
    matches = map(_HANDSHAKE_PATTERN.search, port.read_lines(timeout_seconds))
    return next(filter(None, matches), None)


def _wait_for_response(port: SerialPort, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
    """Return the first match of `pattern`, skipping lines that the user's code prints."""
    for line in port.read_lines(RESPONSE_TIMEOUT_SECONDS):
        if match := pattern.search(line):
            return match
        if _HANDSHAKE_PATTERN.search(line):
            raise GeotinyError(
                f"The board on {port.name} restarted while processing a row. Check its power "
                "supply; if it happens again, train with a smaller RAM budget."
            )
        if re.match(rb"error: \d+ values", line):
            raise GeotinyError(
                f"A row was corrupted in transit to {port.name}. Check the cable, and that nothing "
                "else in the firmware reads Serial."
            )
    raise _build_timeout_error(port)


def _build_timeout_error(port: SerialPort) -> GeotinyError:
    return GeotinyError(
        f"The board on {port.name} did not respond within {RESPONSE_TIMEOUT_SECONDS:g} s. "
        "Check the cable, reset the board and try again."
    )
