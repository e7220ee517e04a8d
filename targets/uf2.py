"""Flashing an RP2040 or RP2350 through the drive that its boot ROM presents."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from geotiny.errors import GeotinyError


def find_boot_drives() -> list[Path]:
    from platformio.device.list.util import list_logical_devices

    drives = []
    for device in list_logical_devices():
        with suppress(OSError):
            info = (Path(device["path"]) / "INFO_UF2.TXT").read_bytes()
            if re.search(rb"^Board-ID: (RPI-RP2|RP2350)", info, re.MULTILINE):
                drives.append(Path(device["path"]))
    return drives


def copy_image(image_path: Path, drives: list[Path]) -> None:
    """Copy a .uf2 file to the only drive in `drives`, after which the board restarts."""
    if not drives:
        raise GeotinyError(
            "Found no Pico. One without Arduino firmware has no serial port: hold its BOOTSEL "
            "button while you connect it, and flash again once its drive is mounted, or copy "
            f"{image_path} to that drive."
        )
    if len(drives) > 1:
        raise GeotinyError(
            f"Found several BOOTSEL drives: {', '.join(map(str, drives))}. "
            f"Copy {image_path} to one."
        )
    try:
        shutil.copyfile(image_path, drives[0] / image_path.name)
    except OSError as error:
        raise GeotinyError(f"Cannot copy {image_path} to {drives[0]}: {error.strerror}.") from error
