"""An exported board project's whole firmware, on a chip that Renode emulates.

`src/main.cpp` and `lib/` are compiled unchanged, over the Arduino API in `targets/renode/`.
"""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from geotiny.targets.boards import load_boards
from geotiny.targets.emulation.building import SOURCE_DIRECTORY, Build
from geotiny.targets.emulation.cores import LX106_COMPILER, get_core

FIXTURE_DIRECTORY = Path(__file__).parent / "targets" / "renode"
_MARKER = "# end of commands"


def build_firmware(project, target):
    """Return the path of the linked ELF file."""
    core, directory = get_core(load_boards()[target].core), project / "build"
    directory.mkdir()
    paths = [project / "src/main.cpp", *project.glob("lib/*/*"), *FIXTURE_DIRECTORY.glob("*.[ch]")]
    sources = {path.name: path.read_text("utf-8") for path in paths}
    build = Build(core, directory, sources, ["-I.", "-fno-exceptions"])
    if target == "esp32":  # Debian's libgcc has the ESP8266's calling convention.
        start = ["-DWINDOWED=1", SOURCE_DIRECTORY / "xtensa_start.S"]
        linker, libraries = [LX106_COMPILER.find_executable(), *start], []
    else:
        linker, libraries = [build.compiler, *core.flags], ["-lgcc"]
    options = [
        "-nostdlib",
        "-Wl,--gc-sections,-z,noexecstack",
        f"-T{FIXTURE_DIRECTORY / target}.ld",
    ]
    image = directory / "firmware.elf"
    subprocess.run([*linker, *options, *directory.glob("*.o"), *libraries, "-o", image], check=True)
    return image


class Renode:
    """Renode's monitor, on the standard streams of its process."""

    def __init__(self, process):
        self._process = process

    def run_commands(self, *commands):
        """Return when the monitor has run them, which it shows by echoing the next line."""
        self._process.stdin.write("".join(f"{line}\n" for line in (*commands, _MARKER)))
        self._process.stdin.flush()
        lines = []
        for line in self._process.stdout:
            lines.append(line)
            if _MARKER in line:
                break
        assert _MARKER in lines[-1] and "error" not in "".join(lines).lower(), lines

    @contextmanager
    def run_firmware(self, image, target):
        """Yield the name of the pseudo-terminal that is connected to the chip's UART."""
        port = image.with_name("port")
        self.run_commands(
            "mach create",
            f"machine LoadPlatformDescription @{FIXTURE_DIRECTORY / target}.repl",
            f'emulation CreateUartPtyTerminal "terminal" "{port}"',
            "connector Connect sysbus.uart terminal",
            f"sysbus LoadELF @{image}",
            # A slow clock leaves the host idle while the firmware polls the UART.
            "cpu PerformanceInMips 1",
            'emulation SetGlobalQuantum "0.002"',
            "start",
        )
        try:
            yield str(port)
        finally:
            self.run_commands("Clear")


@contextmanager
def start_renode(directory):
    environment = os.environ | {"TMPDIR": str(directory), "XDG_CONFIG_HOME": str(directory)}
    with subprocess.Popen(
        ["renode", "--disable-gui", "--console", "--plain", "--hide-log"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        text=True,
    ) as process:
        try:
            yield Renode(process)
        finally:
            process.kill()
