"""Running PlatformIO with an inactivity timeout, and diagnosing its failures."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from geotiny.errors import GeotinyError

INACTIVITY_TIMEOUT_SECONDS = 300

# Error messages by a pattern in the output of PlatformIO and its tools. The first match applies.
_FAILURE_MESSAGES = {
    r"HTTPClientError|InternetConnectionError|not connected to the Internet": (
        "PlatformIO could not download this board's toolchain. The first build needs the internet."
    ),
    r"UnknownPackageError|UnknownPlatform|UnknownBoard": (
        "PlatformIO does not recognise this platform or board. Check them in platformio.ini; "
        "`pio boards` lists them."
    ),
    r"([\w.+-]+)'?(?:: (?:command )?not found| is not recognized)": (
        "The toolchain is missing {0}. Install it, or run `pio pkg install --force` in the "
        "project to download PlatformIO's toolchain."
    ),
    r"greater than maximum allowed|region .* overflowed|will not fit in|not within region": (
        "The firmware does not fit the board. Train with a smaller flash or RAM budget."
    ),
    r"not in sync|not responding|Failed to connect|stk500v2_\w+\(\).*timeout|No device found": (
        "The board's bootloader did not respond. Check the port and that the project is for this "
        "board; some boards need their BOOT button held."
    ),
    r"Please specify `upload_port`|open failed": (
        "PlatformIO found no board or programmer. Connect it, or specify its port."
    ),
}

LineCallback = Callable[[str], None]


def run_platformio(project_directory: Path, arguments: list[str], on_line: LineCallback) -> None:
    """Run `pio run` with `arguments`, and pass each line of its output to `on_line`."""
    process = subprocess.Popen(
        [sys.executable, "-u", "-m", "platformio", "run", *arguments],
        cwd=project_directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    lines = []
    try:
        for line in _read_lines(process):
            on_line(line)
            lines.append(line)
    except BaseException:
        _kill_process_group(process)
        raise
    if process.wait():
        raise GeotinyError(diagnose_failure("\n".join(lines)))


def diagnose_failure(output: str) -> str:
    for pattern, message in _FAILURE_MESSAGES.items():
        if match := re.search(pattern, output):
            return message.format(*match.groups())
    return "PlatformIO failed. Its first error is above."


def _read_lines(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Any byte resets the timeout, because a download prints its progress on a single line."""
    chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def forward_output() -> None:
        assert process.stdout
        with process.stdout:
            while chunk := os.read(process.stdout.fileno(), 4096):
                chunks.put(chunk)
        chunks.put(b"")

    threading.Thread(target=forward_output, daemon=True).start()
    partial_line = b""
    try:
        while chunk := chunks.get(timeout=INACTIVITY_TIMEOUT_SECONDS):
            *lines, partial_line = (partial_line + chunk).split(b"\n")
            yield from (line.decode(errors="replace").rstrip() for line in lines)
    except queue.Empty:
        raise GeotinyError(
            f"PlatformIO timed out after {INACTIVITY_TIMEOUT_SECONDS:g} s without output. "
            "Check the network and the board's cable, or run `pio run` in the project."
        ) from None
    if partial_line:
        yield partial_line.decode(errors="replace")


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    """Kill PlatformIO and the compilers and uploaders that it started."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
