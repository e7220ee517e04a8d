"""Recording what a board prints, until Ctrl-C, a limit or a disconnection."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress

from geotiny.errors import GeotinyError
from geotiny.targets.capture import Capture
from geotiny.targets.ports import DisconnectedError, SerialPort, open_port, select_port

# A motion-triggered sketch can be idle for a long time before its first row.
FIRST_ROW_TIMEOUT_SECONDS = 60
_POLL_INTERVAL_SECONDS = 0.1


def record_readings(
    capture: Capture,
    port_name: str | None,
    baud_rate: int,
    duration_seconds: float | None = None,
    on_poll: Callable[[], None] = lambda: None,
) -> None:
    max_seconds = math.inf if duration_seconds is None else duration_seconds
    with open_port(select_port(port_name), baud_rate) as port:
        try:
            with closing(capture), suppress(KeyboardInterrupt):
                _read_into_capture(port, capture, max_seconds, on_poll)
        except DisconnectedError as error:
            saved_note = f" Saved {capture.row_count:,} rows in {capture.path}."
            raise DisconnectedError(f"{error}{saved_note if capture.row_count else ''}") from error
    if not capture.row_count:
        received = (
            f"{port.received_byte_count:,} bytes but no numeric row"
            if port.received_byte_count
            else "no data"
        )
        raise GeotinyError(
            f"Received {received} from {port.name}, so no file was written. Check that the board "
            f"prints one row of readings per line, at a baud rate of {baud_rate}."
        )


def _read_into_capture(
    port: SerialPort, capture: Capture, duration_seconds: float, on_poll: Callable[[], None]
) -> None:
    start_time = time.monotonic()
    # Opening the port mid-line truncates that line: "2.5" may be the end of "-12.5". The first
    # line is known to be complete only if an idle interval preceded it.
    may_be_truncated = True
    while not capture.is_full:
        for line in port.read_lines(_POLL_INTERVAL_SECONDS):
            if not may_be_truncated:
                capture.add_line(line.decode(errors="replace"))
            may_be_truncated = False
        may_be_truncated &= port.received_byte_count > 0
        on_poll()
        timeout_seconds = (
            duration_seconds
            if capture.has_readings
            else min(duration_seconds, FIRST_ROW_TIMEOUT_SECONDS)
        )
        if time.monotonic() - start_time >= timeout_seconds:
            return
