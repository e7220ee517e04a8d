"""An offline PlatformIO installation, and simulated Arduinos with real bootloaders."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from platformio.dependencies import get_core_dependencies
from toolchains import requires

FIXTURE_DIRECTORY = Path(__file__).parent / "targets"
ARDUINO_CORE_DIRECTORY = Path("/usr/share/arduino/hardware/arduino/avr")
requires_arduino = requires(
    "avr-gcc", "avrdude", "cc", ARDUINO_CORE_DIRECTORY, "/usr/include/simavr/sim_avr.h"
)

# The chip, its bootloader, the bootloader's address, and the objcopy options to relocate it.
# Debian's Optiboot is linked 512 bytes too high, and extends past the end of the flash.
_OPTIBOOT = ("optiboot/optiboot_atmega328", 0x7C00, ["-R", ".sec2"])
_BOARD_CONFIGS = {
    "uno": ("atmega328p", *_OPTIBOOT),
    "nano": ("atmega328p", *_OPTIBOOT),
    "mega": ("atmega2560", "stk500v2/stk500boot_v2_mega2560", 0x3E000, []),
}


def install_platformio(core_directory):
    """Install the packages that an AVR project needs. Returns the environment variables to set."""
    platform = shutil.copytree(
        FIXTURE_DIRECTORY / "avr_platform", core_directory / "platforms" / "atmelavr"
    )
    _mark_installed(platform, "platform", "0.0.1")
    scons = core_directory / "packages" / "tool-scons"
    scons.mkdir(parents=True)
    version = get_core_dependencies()["tool-scons"].lstrip("~")
    (scons / "package.json").write_text(json.dumps({"name": scons.name, "version": version}))
    (scons / "scons.py").write_text("from SCons.Script import main\n\nmain()\n")
    _mark_installed(scons, "tool", version)
    return {
        "PLATFORMIO_CORE_DIR": str(core_directory),
        "PLATFORMIO_BUILD_CACHE_DIR": str(core_directory / "objects"),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    }


def _mark_installed(directory, package_type, version):
    spec = {"owner": "platformio", "name": directory.name}
    metadata = {"type": package_type, "name": directory.name, "version": version, "spec": spec}
    (directory / ".piopm").write_text(json.dumps(metadata))


class SimulatedArduino:
    def __init__(self, simulator):
        self._simulator = simulator
        self.port = self._read_field("port")

    def measure_unused_ram(self):
        """Stop the simulator, and return the RAM bytes not written since the last reset."""
        self._simulator.stdin.close()
        return int(self._read_field("unused_ram"))

    def _read_field(self, key):
        return next(line.split()[1] for line in self._simulator.stdout if line.startswith(key))


@contextmanager
def simulate_arduino(board, directory):
    """Yield a simulated board whose flash contains only its bootloader."""
    chip, bootloader, bootloader_address, options = _BOARD_CONFIGS[board]
    program, image = directory / "simulated_arduino", directory / "flash.bin"
    source = FIXTURE_DIRECTORY / "simulated_arduino.c"
    subprocess.run(["cc", "-O2", source, "-lsimavr", "-lutil", "-o", program], check=True)
    objcopy_command = ["avr-objcopy", "-I", "ihex", "-O", "binary", *options]
    subprocess.run(
        [*objcopy_command, ARDUINO_CORE_DIRECTORY / "bootloaders" / f"{bootloader}.hex", image],
        check=True,
    )
    image.write_bytes(b"\xff" * bootloader_address + image.read_bytes())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, chip, image, hex(bootloader_address)], **pipes) as simulator:
        yield SimulatedArduino(simulator)
