import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from fake_boards import build_console, simulate_serial_device
from offline_arduino import install_platformio, requires_arduino, simulate_arduino
from random_models import generate_model

from geotiny.model.file import save
from geotiny.model.test_vectors import generate_test_inputs

MODEL, OTHER_MODEL = (generate_model("prototypes8", seed, feature_count=12) for seed in (0, 1))
COMMAND = [sys.executable, "-c", "from geotiny.cli.app import main; main()"]


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in install_platformio(tmp_path / ".platformio").items():
        monkeypatch.setenv(name, value)
    save(MODEL, "model.geotiny")
    header = ",".join(column.name for column in MODEL.columns)
    np.savetxt(
        "data.csv", generate_test_inputs(MODEL, 40), delimiter=",", header=header, comments=""
    )


def run_cli(arguments, expected_status=0):
    process = subprocess.run(
        [*COMMAND, *arguments.split()], capture_output=True, text=True, timeout=200
    )
    assert process.returncode == expected_status and "Traceback" not in process.stderr, (
        process.stderr
    )
    return process


@requires_arduino
def test_verify_passes_only_with_flashed_model(tmp_path):
    save(OTHER_MODEL, "other.geotiny")
    with simulate_arduino("uno", tmp_path) as uno:
        assert "Next: geotiny flash model-uno" in run_cli("export --target uno").stdout
        assert "does not contain" not in run_cli("build").stderr
        assert "bytes of flash written" in run_cli(f"flash --port {uno.port}").stderr
        result = json.loads(run_cli(f"verify data.csv --port {uno.port} --json").stdout)
        assert (result["rows"], result["mismatches"]) == (40, 0)
        assert result["median_microseconds"] > 0

        run_cli("export --target uno -m other.geotiny")
        assert "does not contain model.geotiny" in run_cli(f"flash --port {uno.port}").stderr
        assert "runs a different model" in run_cli(f"verify data.csv --port {uno.port}", 1).stderr


def test_verify_fails_on_mismatch(tmp_path):
    program = build_console(MODEL, tmp_path / "firmware")

    def device_script(device):
        device.relay_program(
            program,
            transform_output=lambda data: data.replace(b"\r", b" 0\r") if b"=" in data else data,
        )

    with simulate_serial_device(device_script) as port:
        process = run_cli(f"verify data.csv --port {port} --rows 5", 1)
    assert (
        "0 of 5 rows agree" in process.stdout
        and "disagrees on 5 row(s), from row 1" in process.stderr
    )


def test_export_reports_kept_files():
    run_cli("export -t esp32 -o project")
    Path("project/src/main.cpp").write_text("// edited")
    process = run_cli("export -t esp32 -o project --name second --json")
    assert json.loads(process.stdout) == {"path": "project", "kept": ["project/src/main.cpp"]}
    assert '#include "second.h"' in process.stderr
    assert "PLATFORM:BOARD" in run_cli("export -t esp33", 1).stderr


def test_targets_lists_boards_and_formats():
    listing = json.loads(run_cli("targets --json").stdout)
    names = {board["name"] for board in listing["boards"]} | set(listing["formats"])
    assert {"esp32", "uno", "host", "c", "onnx"} <= names <= set(run_cli("targets").stdout.split())


def test_record_exits_cleanly_on_sigint():
    output_path = Path("recordings/wave.1.csv")
    expected = "x,y,label\n" + "1,2,wave\n3,4,wave\n\n" * 2
    with simulate_serial_device(
        lambda device: device.send(b"\nx,y\n" + b"1,2\n3,4\n\n" * 2 + b"5,")
    ) as port:
        command = [*COMMAND, "record", "--port", port, "--label", "wave", "--seconds", "60"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None and not (
                output_path.exists() and output_path.read_text() == expected
            ):
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert f"Wrote 4 rows in 2 gestures to {output_path}" in process.stdout.read()
    assert process.returncode == 0 and output_path.read_text() == expected
