"""Finding and running compilers and emulators."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from geotiny.errors import GeotinyError


@dataclass(frozen=True)
class Tool:
    """Interchangeable programs in order of preference, and the packages that provide one."""

    programs: tuple[str, ...]
    package: str
    platformio_package: str = ""

    def find_executable(self) -> Path:
        core_directory = Path(os.environ.get("PLATFORMIO_CORE_DIR") or Path.home() / ".platformio")
        packages_directory = Path(
            os.environ.get("PLATFORMIO_PACKAGES_DIR") or core_directory / "packages"
        )
        search_path = os.pathsep.join(
            [*os.get_exec_path(), *map(str, sorted(packages_directory.glob("*/bin")))]
        )
        for program in self.programs:
            if executable := shutil.which(program, path=search_path):
                return Path(executable).absolute()
        remedy = f"Install {self.package}"
        if self.platformio_package:
            remedy += f", or run `pio pkg install --global --tool {self.platformio_package}`"
        raise GeotinyError(f"{self.programs[0]} is not installed. {remedy}.")


def run_command(
    command: Sequence[object], directory: Path, timeout_seconds: float = 600, stdin: bytes = b""
) -> bytes:
    """Run `command` in `directory` and return its stdout. Raises GeotinyError on failure."""
    program = Path(str(command[0])).name
    try:
        process = subprocess.run(
            list(map(str, command)),
            cwd=directory,
            input=stdin,
            capture_output=True,
            timeout=timeout_seconds,
        )
    except subprocess.TimeoutExpired:
        raise GeotinyError(f"{program} timed out after {timeout_seconds:.0f} seconds.") from None
    if process.returncode:
        stderr = process.stderr.decode(errors="replace").strip()[:2000]
        raise GeotinyError(f"{program} failed with status {process.returncode}.\n{stderr}".strip())
    return process.stdout
