"""Fake boards on pseudo-terminals, driven by the host build of the console or by a script."""

import os
import select
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress

from geotiny import export

SANITIZER_FLAGS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build_console(model, directory):
    """Compile a `host` export with sanitizers, and return the executable's path."""
    project = export(model, "host", path=directory)
    library, program = project / "lib" / "model", project / "console"
    sources = [*library.glob("*.c"), project / "src" / "main.cpp"]
    subprocess.run(
        ["c++", "-xc++", *SANITIZER_FLAGS, "-I", library, *sources, "-o", program], check=True
    )
    return program


class FakeSerialDevice:
    """The board's side of a pseudo-terminal."""

    def __init__(self, master_fd):
        self._master_fd = master_fd
        self.is_disconnected = False

    def send(self, data):
        os.write(self._master_fd, data)

    def receive(self):
        """Return the next bytes from the host. Raises OSError once the host has closed the port."""
        return os.read(self._master_fd, 4096)

    def disconnect(self):
        self.is_disconnected = True
        os.close(self._master_fd)

    def relay_program(
        self, program, transform_input=lambda data: data, transform_output=lambda data: data
    ):
        """Connect `program` to the port, applying a transform in each direction."""
        with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as firmware:
            while not self.is_disconnected:
                ready, _, _ = select.select([self._master_fd, firmware.stdout], [], [])
                if self._master_fd in ready:
                    os.write(firmware.stdin.fileno(), transform_input(self.receive()))
                else:
                    self.send(transform_output(os.read(firmware.stdout.fileno(), 4096)))


@contextmanager
def simulate_serial_device(device_script):
    """Yield a port name, and run `device_script(device)` in a thread once the port is opened."""
    import fcntl
    import termios
    import tty

    master_fd, slave_fd = os.openpty()
    tty.setraw(slave_fd)
    device, port_name = FakeSerialDevice(master_fd), os.ttyname(slave_fd)
    stop_event = threading.Event()
    # Packet mode reports the flush that pyserial performs as the last step of opening a port.
    fcntl.ioctl(master_fd, termios.TIOCPKT, struct.pack("i", 1))

    def run_device():
        is_open = False
        while not is_open and not stop_event.is_set():
            if select.select([master_fd], [], [], 0.05)[0]:
                is_open = os.read(master_fd, 1)[0] & termios.TIOCPKT_FLUSHREAD
        os.close(slave_fd)
        fcntl.ioctl(master_fd, termios.TIOCPKT, struct.pack("i", 0))
        if is_open:
            with suppress(OSError):
                device_script(device)

    thread = threading.Thread(target=run_device, daemon=True)
    thread.start()
    try:
        yield port_name
    finally:
        stop_event.set()
        thread.join(10)
        if not device.is_disconnected:
            device.disconnect()
