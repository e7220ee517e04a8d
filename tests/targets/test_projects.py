"""Real PlatformIO, the real Arduino core, avrdude and bootloaders, and simulated chips."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from offline_arduino import install_platformio, requires_arduino, simulate_arduino
from random_models import generate_model

from geotiny import export
from geotiny.codegen.c import generate_c_sources
from geotiny.errors import GeotinyError
from geotiny.model.footprint import estimate_footprint
from geotiny.model.inference import run_inference
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets import DEFAULT_BAUD_RATE, platformio_runner, ports, projects, protocol
from geotiny.targets.boards import load_boards
from geotiny.targets.emulation import measure_function
from geotiny.targets.memory_limits import estimate_firmware_overhead
from geotiny.targets.verify import verify_board

SMALL_MODEL = generate_model("linear4")


@pytest.fixture(scope="module")
def platformio_environment(tmp_path_factory):
    return install_platformio(tmp_path_factory.mktemp("platformio"))


@pytest.fixture(autouse=True)
def temporary_working_directory(platformio_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in platformio_environment.items():
        monkeypatch.setenv(name, value)


def compute_memory_bounds(model, target):
    """Return the model's measured flash and RAM plus the estimated firmware overhead."""
    board = load_boards()[target]
    measured = measure_function(
        generate_c_sources(model, "model"),
        "model_predict",
        generate_test_inputs(model, 4),
        board.core,
    )
    overhead = estimate_firmware_overhead(model.columns, model.classes, board)
    return measured.flash_bytes + overhead.flash, measured.ram_bytes + overhead.ram


def parse_flash_usage(log):
    assert not [line for line in log if "warning" in line and "/usr/share/arduino" not in line]
    return int(re.search(r"Flash:.*used (\d+) bytes", "\n".join(log))[1])


@requires_arduino
def test_mega_runs_model_larger_than_64_kb(tmp_path):
    model, log = (
        generate_model("prototypes8", feature_count=100, projection_width=100, vector_count=570),
        [],
    )
    flash, ram = compute_memory_bounds(model, "mega")
    with simulate_arduino("mega", tmp_path) as mega:
        projects.flash_project(export(model, "mega"), mega.port, log.append)
        assert estimate_footprint(model).flash > 2**16 and parse_flash_usage(log) <= flash
        assert (
            verify_board(model, generate_test_inputs(model, 8), mega.port).mismatched_indices == ()
        )
        assert 8192 - mega.measure_unused_ram() <= ram


@requires_arduino
def test_nano_parses_long_row_at_full_baud_rate(tmp_path):
    model, log = generate_model("gaussian16", feature_count=200, class_count=4, vector_count=10), []
    flash, ram = compute_memory_bounds(model, "nano")
    rows = generate_test_inputs(model, 4)
    with simulate_arduino("nano", tmp_path) as nano:
        projects.flash_project(export(model, "nano"), nano.port, log.append)
        with ports.open_port(nano.port, DEFAULT_BAUD_RATE) as port:
            protocol.perform_handshake(port)
            for row, label in zip(
                rows, model.task.decode_predictions(run_inference(model, rows)), strict=True
            ):
                port.write(",".join(map(str, row)).encode() + b"\n")
                assert re.fullmatch(
                    rf"{label} [\d.]+% in \d+ us", next(port.read_lines(20)).decode()
                )
        assert parse_flash_usage(log) <= flash and 2048 - nano.measure_unused_ram() <= ram


@requires_arduino
def test_arduino_library_example_builds():
    sketch = Path("sketch")
    library = export(SMALL_MODEL, "arduino", "wave", sketch / "lib" / "wave")
    shutil.copytree(library / "examples" / "wave_serial", sketch / "src")
    shutil.copy(export(SMALL_MODEL, "uno") / "platformio.ini", sketch)
    log = []
    projects.build_project(sketch, log.append)
    assert parse_flash_usage(log) <= compute_memory_bounds(SMALL_MODEL, "uno")[0]


@requires_arduino
def test_two_models_link_into_one_firmware():
    export(SMALL_MODEL, "uno", "first", "project")
    main = export(generate_model("cro"), "uno", "second", "project") / "src" / "main.cpp"
    call = "void loop() {\n    float x[SECOND_NUM_FEATURES] = {(float)millis()};\n"
    call += "    Serial.println(second_predict(x));"
    main.write_text('#include "second.h"\n' + main.read_text().replace("void loop() {", call))
    projects.build_project(Path("project"), print)
    image = "project/.pio/build/uno/firmware.elf"
    symbols = subprocess.run(["avr-nm", image], capture_output=True, text=True).stdout
    assert "first_heads" in symbols and "second_heads" in symbols


def test_missing_compiler_is_reported(monkeypatch, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GeotinyError, match=r"toolchain is missing avr-g"):
        projects.build_project(export(SMALL_MODEL, "uno"), print)


def test_inactivity_timeout_is_reset_by_partial_lines(monkeypatch, tmp_path):
    fake_platformio, log = tmp_path / "platformio", []
    download = "for n in 1 2 3 4 5 6; do printf $n; sleep .2; done; echo"
    fake_platformio.write_text(f"#!/bin/sh\n{download}\nsleep 600\n")
    fake_platformio.chmod(0o755)
    project = export(SMALL_MODEL, "uno")
    monkeypatch.setattr(sys, "executable", str(fake_platformio))
    monkeypatch.setattr(platformio_runner, "INACTIVITY_TIMEOUT_SECONDS", 1)
    with pytest.raises(GeotinyError, match="timed out after 1 s"):
        projects.build_project(project, log.append)
    assert log == ["123456"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Platform Manager: Installing espressif32\nHTTPClientError: ", "needs the internet"),
        ("UnknownBoard: Unknown board ID 'nosuch'", "does not recognise"),
        ("'avr-g++' is not recognized as an internal or external command", "missing avr-g++"),
        ("Error: The program size (40000 bytes) is greater than maximum allowed", "does not fit"),
        ("avrdude error: programmer is not responding", "bootloader did not respond"),
        ("src/main.cpp:3:1: error: expected ';'", "first error is above"),
    ],
)
def test_failure_diagnosis(output, expected):
    assert expected in platformio_runner.diagnose_failure(output)


@pytest.mark.parametrize(
    ("target", "port", "message"),
    [
        ("uno", None, "several ports"),
        ("uno", "absent", "port absent does not exist"),
        ("host", None, "this computer"),
    ],
)
def test_flash_validates_port_before_building(target, port, message, monkeypatch):
    monkeypatch.setattr(ports, "list_usb_ports", lambda: {"one": "Uno", "two": "Uno"})
    monkeypatch.delattr(projects, "run_platformio")
    with pytest.raises(GeotinyError, match=message):
        projects.flash_project(export(SMALL_MODEL, target), port, print)


def test_configured_upload_port_is_not_overridden(monkeypatch):
    calls, project = [], export(SMALL_MODEL, "uno")
    monkeypatch.setattr(
        projects, "run_platformio", lambda project, arguments, on_line: calls.append(arguments)
    )
    with (project / "platformio.ini").open("a") as config:
        config.write("upload_port = custom\n")
    projects.flash_project(project, None, print)
    assert calls == [["--target", "upload"]]


def test_blank_pico_is_flashed_through_its_drive(monkeypatch, tmp_path):
    def build_image(project, arguments, on_line):
        assert not arguments
        (project / ".pio/build/pico").mkdir(parents=True, exist_ok=True)
        (project / ".pio/build/pico/firmware.uf2").write_bytes(b"image")

    project, info_path = export(SMALL_MODEL, "pico"), tmp_path / "INFO_UF2.TXT"
    monkeypatch.setattr(projects, "run_platformio", build_image)
    monkeypatch.setattr(ports, "comports", list)
    monkeypatch.setattr(
        "platformio.device.list.util.list_logical_devices", lambda: [{"path": str(tmp_path)}]
    )
    info_path.write_text("UF2 Bootloader\nBoard-ID: nRF52840-Feather\n")
    with pytest.raises(GeotinyError, match=r"BOOTSEL .* model-pico/.pio/build/pico/firmware\.uf2"):
        projects.flash_project(project, None, print)
    info_path.write_text("UF2 Bootloader\nBoard-ID: RPI-RP2\n")
    projects.flash_project(project, None, print)
    assert (tmp_path / "firmware.uf2").read_bytes() == b"image"


@pytest.fixture
def connect_usb_port(monkeypatch):
    """Return a function that lists a pseudo-terminal as the only USB port, and returns its name."""
    descriptors = os.openpty()

    def connect(vendor_id, product_id):
        device = os.ttyname(descriptors[1])
        port = SimpleNamespace(device=device, description="", vid=vendor_id, pid=product_id)
        monkeypatch.setattr(ports, "comports", lambda: [port])
        return device

    yield connect
    for descriptor in descriptors:
        os.close(descriptor)


@pytest.mark.parametrize(("target", "warning_count"), [("esp32-c3", 1), ("esp32-c3-usb", 0)])
def test_uart_console_on_native_usb_port_is_reported(
    target, warning_count, connect_usb_port, monkeypatch
):
    log = []
    connect_usb_port(0x303A, 0x1001)
    monkeypatch.setattr(projects, "run_platformio", lambda *arguments: None)
    projects.flash_project(export(SMALL_MODEL, target), None, log.append)
    assert sum("`--target esp32-c3-usb`" in line for line in log) == warning_count


@pytest.mark.parametrize(("vendor_id", "is_asserted"), [(0x1A86, False), (0x2E8A, True)])
def test_dtr_and_rts_are_deasserted_on_uart_bridges(
    vendor_id, is_asserted, connect_usb_port, monkeypatch
):
    updates = []
    monkeypatch.setattr("serial.Serial._update_dtr_state", lambda port: updates.append(port.dtr))
    monkeypatch.setattr("serial.Serial._update_rts_state", lambda port: updates.append(port.rts))
    Path("link").symlink_to(connect_usb_port(vendor_id, 1))
    with ports.open_port("link", DEFAULT_BAUD_RATE):
        assert updates == [is_asserted] * 2


def test_find_project(monkeypatch):
    export(SMALL_MODEL, "c")
    with pytest.raises(GeotinyError, match="no exported project"):
        projects.find_project()
    with pytest.raises(GeotinyError, match=r"has no platformio\.ini"):
        projects.find_project(Path("model-c"))
    assert export(SMALL_MODEL, "uno") == projects.find_project()
    export(SMALL_MODEL, "esp32")
    with pytest.raises(GeotinyError, match="several projects: model-esp32, model-uno"):
        projects.find_project()
    monkeypatch.chdir("model-uno")
    assert projects.find_project() == Path()
