import json

import pytest
from random_models import generate_model

from geotiny import export
from geotiny.errors import GeotinyError
from geotiny.targets.boards import find_board, load_boards
from geotiny.targets.emulation import CORES


@pytest.fixture(autouse=True)
def temporary_platformio_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path))


def test_every_board_has_an_emulated_core():
    assert {board.core for board in load_boards().values()} <= set(CORES)


@pytest.mark.parametrize("name", ["mega", "MEGA", "megaatmega2560", "atmelavr:megaatmega2560"])
def test_listed_board_is_found_by_platformio_id(name):
    assert find_board(name) == load_boards()["mega"]


@pytest.mark.parametrize(
    ("name", "core"),
    [
        ("atmelavr:leonardo", "avr"),
        ("espressif32:lolin32", "xtensa-lx6"),
        ("espressif32:lolin_c3_mini", "rv32imc"),
        ("espressif32:seeed_xiao_esp32c3", "rv32imc"),
        ("espressif32:esp32-c6-devkitc-1", "rv32imc"),
        ("espressif32:esp32cam", "xtensa-lx6"),
        ("espressif32:m5stack-core2", "xtensa-lx6"),
        ("teensy:t", "cortex-m0"),
    ],
)
def test_unlisted_board_is_found_by_platform_and_id(name, core):
    board = find_board(name)
    assert (f"{board.platform}:{board.board}", board.core, board.flash) == (name, core, None)


def test_installed_platform_supplies_board_limits(tmp_path):
    directory = tmp_path / "platforms" / "ststm32@17.0.0" / "boards"
    directory.mkdir(parents=True)
    manifest = {
        "build": {"cpu": "cortex-m4", "mcu": "stm32f411ceu6"},
        "upload": {"maximum_size": 524_288, "maximum_ram_size": 131_072},
    }
    (directory / "blackpill_f411ce.json").write_text(json.dumps(manifest))
    board = find_board("blackpill_f411ce")
    assert (board.platform, board.core) == ("ststm32", "cortex-m4")
    assert (board.flash, board.ram) == (524_288, 131_072)


def install_esp32_board(core_directory, frameworks=("arduino", "espidf"), **build):
    path = core_directory / "platforms/espressif32/boards/custom.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    manifest = {"build": build, "frameworks": frameworks, "upload": {"maximum_size": 4 * 2**20}}
    path.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("build", "expected_flash"),
    [
        ({}, 1_310_720),
        ({"partitions": "absent.csv"}, 1_310_720),
        ({"partitions": "huge_app.csv"}, 0x300000),
        ({"arduino": {"partitions": "huge_app.csv"}}, 0x300000),
        ({"variant": "feather"}, 1_408 * 1_024),
    ],
)
def test_esp32_flash_is_its_app_partition(build, expected_flash, tmp_path):
    tables = {
        "tools/partitions/huge_app.csv": "# Name, Type\napp0, app, ota_0, 0x10000, 0x300000,\n",
        "variants/feather/partitions.csv": (
            "ota_0, 0, ota_0, , 1408K,\nuf2, app, factory, , 256K,\nffat, data, fat, , 2M,\n"
        ),
    }
    for name, text in tables.items():
        path = tmp_path / "packages/framework-arduinoespressif32" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    install_esp32_board(tmp_path, mcu="esp32c3", **build)
    assert (find_board("custom").flash, find_board("custom").core) == (expected_flash, "rv32imc")


def test_board_without_arduino_is_sized_but_not_exported(tmp_path):
    model, project = generate_model("linear8"), tmp_path / "project"
    install_esp32_board(tmp_path, ["espidf"], mcu="esp32c6")
    for target in ("custom", "espressif32:esp32-c6-devkitc-1"):
        with pytest.raises(GeotinyError, match=r"has only espidf .* `--target esp-idf`"):
            export(model, target, path=project)
    assert not project.exists()
    install_esp32_board(tmp_path, mcu="esp32c6")
    assert export(model, "custom", path=project).is_dir()


@pytest.mark.parametrize(
    ("text", "file", "target", "other_target"),
    [
        ("-DARDUINO_USB_CDC_ON_BOOT=1", "platformio.ini", "esp32-c3-usb", "esp32-c3"),
        ("monitor_dtr = 0", "platformio.ini", "espressif32:esp32cam", "espressif32:lolin_s2_mini"),
        ("<Adafruit_TinyUSB.h>", "src/main.cpp", "nordicnrf52:adafruit_feather_nrf52840", "pico"),
    ],
)
def test_serial_setting_is_exported_only_where_needed(text, file, target, other_target, tmp_path):
    model = generate_model("linear8")
    assert text in (export(model, target, path=tmp_path / "project") / file).read_text()
    assert text not in (export(model, other_target, path=tmp_path / "project") / file).read_text()


@pytest.mark.parametrize("name", ["unoo", "", "*", "a:b\nextra_scripts = x.py", "../uno", "a:b;c"])
def test_unknown_board_error_lists_valid_targets(name):
    with pytest.raises(GeotinyError, match=r"esp32, .* PLATFORM:BOARD"):
        find_board(name)
