"""Serial ports: selection, line reads with a timeout, and error messages."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import serial
from serial.tools.list_ports import comports

from geotiny.errors import GeotinyError

_POLL_INTERVAL_SECONDS = 0.05
_WRITE_TIMEOUT_SECONDS = 5
_MAX_LINE_BYTES = 2**20
# The USB vendor IDs of FTDI, Prolific, Silicon Labs and WCH.
_UART_BRIDGE_VENDOR_IDS = (0x0403, 0x067B, 0x10C4, 0x1A86)


class DisconnectedError(GeotinyError):
    """The device was disconnected while its port was open."""


def list_usb_ports() -> dict[str, str]:
    return {port.device: port.description for port in comports() if port.vid is not None}


def get_usb_ids(port_name: str) -> tuple[int | None, int | None]:
    """Return the port's USB vendor and product IDs, which are None if it is not a USB device."""
    path = os.path.realpath(port_name)
    matches = (port for port in comports() if os.path.realpath(port.device) == path)
    return next(((port.vid, port.pid) for port in matches), (None, None))


def select_port(port_name: str | None) -> str:
    """Return `port_name`, or the only USB serial port. Raises GeotinyError if that is ambiguous."""
    if port_name:
        return port_name
    ports = list_usb_ports()
    if len(ports) == 1:
        return next(iter(ports))
    if ports:
        raise GeotinyError(f"Found several ports: {_format_ports(ports)}. Specify one.")
    raise GeotinyError(
        "No board is connected by USB. Connect it with a data cable, or specify its port."
    )


class SerialPort:
    """An open serial port."""

    def __init__(self, connection: serial.Serial) -> None:
        self.name: str = connection.port
        self.received_byte_count = 0
        self._connection = connection
        self._buffer = bytearray()

    def write(self, data: bytes) -> None:
        with self._detect_disconnection():
            self._connection.write(data)

    def read_lines(self, timeout_seconds: float) -> Iterator[bytes]:
        """Yield the complete lines received before the timeout, without line endings."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            while (end := self._buffer.find(b"\n")) >= 0:
                line = bytes(self._buffer[:end])
                del self._buffer[: end + 1]
                yield line.rstrip(b"\r")
            if time.monotonic() >= deadline:
                return
            with self._detect_disconnection():
                data = self._connection.read(self._connection.in_waiting or 1)
            self.received_byte_count += len(data)
            self._buffer += data
            del self._buffer[:-_MAX_LINE_BYTES]

    @contextmanager
    def _detect_disconnection(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DisconnectedError(
                f"Lost the connection on {self.name}. Check the cable, and that no serial monitor "
                "has the port open."
            ) from error


@contextmanager
def open_port(name: str, baud_rate: int) -> Iterator[SerialPort]:
    try:
        connection = serial.Serial(
            baudrate=baud_rate,
            timeout=_POLL_INTERVAL_SECONDS,
            write_timeout=_WRITE_TIMEOUT_SECONDS,
            exclusive=True,
        )
        # A bridge's DTR and RTS may drive the boot and reset pins directly, as on an ESP32-CAM-MB.
        # A chip's own USB port instead transmits only while DTR is asserted.
        connection.dtr = connection.rts = get_usb_ids(name)[0] not in _UART_BRIDGE_VENDOR_IDS
        connection.port = name
        connection.open()
    except (OSError, ValueError, OverflowError) as error:
        raise GeotinyError(_format_open_error(name, error)) from error
    with connection:
        yield SerialPort(connection)


def _format_open_error(name: str, error: Exception) -> str:
    error_number = getattr(error, "errno", None)
    if error_number in (errno.EBUSY, errno.EAGAIN):
        return f"{name} is busy. Close the serial monitor or other program that has it open."
    if error_number in (errno.EACCES, errno.EPERM):
        return (
            f"Permission denied for {name}. On Linux, join the group that owns it "
            "(often `sudo usermod -aG dialout $USER`) and log in again."
        )
    ports = list_usb_ports()
    remedy = (
        f"Available ports: {_format_ports(ports)}."
        if ports
        else "Connect the board, and check the port."
    )
    if error_number == errno.ENOENT:
        return f"The port {name} does not exist. {remedy}"
    return f"Cannot open {name} as a serial port: {error}. Close any serial monitor. {remedy}"


def _format_ports(ports: dict[str, str]) -> str:
    return ", ".join(f"{device} ({description})" for device, description in sorted(ports.items()))
