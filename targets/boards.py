"""The board table, and lookup of any other PlatformIO board."""

import json
import re
import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from geotiny.errors import GeotinyError
from geotiny.targets.partitions import read_app_partition_size

# The listed board that supplies an unlisted board's defaults, by chip or platform prefix.
_REFERENCE_BOARDS = {
    "atmega(128|256)": "mega",
    "at(mega|tiny|melavr|melmegaavr|90)": "uno",
    "esp32[chp]": "esp32-c3",
    "esp32s": "esp32-s3",
    "esp32|espressif32": "esp32",
    "esp8266|espressif8266": "esp8266",
}
# The chip's suffix in an ESP32 board's ID, such as lolin_c3_mini or seeed_xiao_esp32s3.
_ESP32_SUFFIX_PATTERN = re.compile(r"(?:esp32[-_]?|[-_])(c[2356]|h2|p4|s[23])", re.IGNORECASE)
# PlatformIO's own espressif32 platform has no Arduino core for these chips.
_ESP_IDF_ONLY_PATTERN = re.compile(r"esp32(c[256]|h|p)")
_CORE_BY_CPU = {"cortex-m3": "cortex-m3", "cortex-m4": "cortex-m4", "cortex-m7": "cortex-m4"}


@dataclass(frozen=True)
class Board:
    """An entry of boards.toml. Sizes are in bytes, and None where the limit is unknown.

    The field names are the keys of `geotiny targets --json`.
    """

    name: str
    title: str
    platform: str
    board: str
    core: str
    flash: int | None = None
    ram: int | None = None
    stack: int | None = None
    firmware_flash: int = 0
    firmware_ram: int = 0
    build_flags: str = ""
    serial_upload: bool = False
    deassert_dtr_rts: bool = False
    frameworks: tuple[str, ...] = ("arduino",)


@cache
def load_boards() -> dict[str, Board]:
    entries = tomllib.loads(files("geotiny.targets").joinpath("boards.toml").read_text("utf-8"))
    boards: dict[str, Board] = {}
    for name, entry in entries.items():
        base = entry.pop("base", None)
        boards[name] = replace(boards[base], name=name, **entry) if base else Board(name, **entry)
    return boards


def find_board(name: str) -> Board:
    """Return a listed board, a board of an installed PlatformIO platform, or PLATFORM:BOARD."""
    for board in load_boards().values():
        aliases = (board.name, board.board or board.name, f"{board.platform}:{board.board}")
        if name.lower() in aliases:
            return board
    if match := re.fullmatch(r"(?:(\w[\w-]*):)?(\w[\w.-]*)", name, re.ASCII):
        platform, board_id = match.groups()
        pattern = f"{platform or '*'}/boards/{board_id}.json"
        if manifest_paths := sorted(_get_platformio_directory("platforms").glob(pattern)):
            return _read_board_manifest(manifest_paths[0])
        if platform:
            return _build_unlisted_board(platform, board_id, _infer_chip(platform, board_id))
    raise GeotinyError(
        f"Unknown target {name!r}. Choose one of {', '.join(load_boards())}, or specify any "
        "PlatformIO board as PLATFORM:BOARD, such as atmelavr:leonardo. `geotiny targets` lists "
        "the boards and the export formats."
    )


def _infer_chip(platform: str, board_id: str) -> str:
    match = _ESP32_SUFFIX_PATTERN.search(board_id) if platform == "espressif32" else None
    return f"esp32{match[1].lower()}" if match else platform


def _get_platformio_directory(kind: str) -> Path:
    from platformio.project.config import ProjectConfig

    return Path(ProjectConfig(parse_extra=False).get("platformio", f"{kind}_dir"))


def _read_board_manifest(path: Path) -> Board:
    manifest = json.loads(path.read_bytes())
    build, upload = manifest.get("build", {}), manifest.get("upload", {})
    platform = path.parents[1].name.partition("@")[0]
    chip = build.get("mcu", platform)
    board = _build_unlisted_board(platform, path.stem, chip)
    flash = upload.get("maximum_size")
    if flash and chip.startswith("esp"):  # Espressif's manifests give the size of the whole chip.
        limit = load_boards()["esp8266" if chip == "esp8266" else "esp32"].flash or flash
        if chip != "esp8266":
            limit = read_app_partition_size(build, _get_platformio_directory("packages")) or limit
        flash = min(flash, limit)
    return replace(
        board,
        core=_CORE_BY_CPU.get(build.get("cpu"), board.core),
        flash=flash,
        ram=upload.get("maximum_ram_size"),
        frameworks=tuple(manifest.get("frameworks", board.frameworks)),
    )


def _build_unlisted_board(platform: str, board_id: str, chip: str) -> Board:
    for pattern, reference_name in _REFERENCE_BOARDS.items():
        if re.match(pattern, chip):
            return replace(
                load_boards()[reference_name],
                name=board_id,
                title=board_id,
                platform=platform,
                board=board_id,
                flash=None,
                ram=None,
                frameworks=("espidf",) if _ESP_IDF_ONLY_PATTERN.match(chip) else ("arduino",),
            )
    return Board(board_id, board_id, platform, board_id, "cortex-m0")
