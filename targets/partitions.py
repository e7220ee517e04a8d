"""The size of an ESP32's app partition, which bounds a program in place of the chip's size."""

import re
from pathlib import Path
from typing import Any

_APP_SIZE_PATTERN = re.compile(
    r"^[^#,\n]*,\s*(?:app|0)\s*,[^,]*,[^,]*,\s*(0x[0-9a-f]+|\d+)([km]?)", re.I | re.M
)
_UNIT_BYTES = {"": 1, "k": 2**10, "m": 2**20}


def read_app_partition_size(build: dict[str, Any], packages_directory: Path) -> int | None:
    """Return the bytes of the largest app partition in the table that a board's `build` selects.

    Returns None if the Arduino core, which holds the tables, is not installed.
    """
    name = build.get("partitions") or build.get("arduino", {}).get("partitions")
    relative_paths = (
        f"variants/{build.get('variant', '')}/{name or 'partitions.csv'}",
        f"tools/partitions/{name or 'default.csv'}",
    )
    for relative_path in relative_paths:
        if (path := packages_directory / "framework-arduinoespressif32" / relative_path).is_file():
            sizes = _APP_SIZE_PATTERN.findall(path.read_text("utf-8", "replace").lower())
            return max(
                (int(size, 16 if "x" in size else 10) * _UNIT_BYTES[unit] for size, unit in sizes),
                default=None,
            )
    return None
