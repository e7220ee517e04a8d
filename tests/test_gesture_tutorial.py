"""Each command of docs/gestures.md, with the output that the page shows for it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_boards import simulate_serial_device
from offline_arduino import install_platformio, requires_arduino, simulate_arduino

ROOT = Path(__file__).parents[1]
TUTORIAL_TEXT = (ROOT / "docs/gestures.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```((?:(?!```sh).)*)", TUTORIAL_TEXT, re.DOTALL)
RECORD, GENERATE, TRAIN, PREDICT, *DEVICE_STEPS = STEPS


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/gestures", tmp_path / "gestures"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


def run_steps(*steps):
    for commands, text in steps:
        process = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
        for expected_output in re.findall(r"```text\n(.*?)```", text, re.DOTALL):
            assert re.search(
                ".*".join(map(re.escape, expected_output.splitlines())), process.stdout, re.DOTALL
            )
    return process.stdout


def test_recorded_captures_train_and_segment_a_stream(monkeypatch):
    run_steps(GENERATE)
    for capture_path in list(Path("captures").iterdir()):
        serial_output = b"\n" + capture_path.read_bytes()
        capture_path.unlink()
        with simulate_serial_device(
            lambda device, text=serial_output: (device.send(text), device.receive())
        ) as port:
            monkeypatch.setenv("PORT", port)
            run_steps((RECORD[0].replace("jab", capture_path.stem), ""))
    assert len(run_steps(TRAIN, PREDICT).splitlines()) == 5


@requires_arduino
def test_model_runs_on_a_simulated_uno(tmp_path, monkeypatch):
    for name, value in install_platformio(tmp_path / "platformio").items():
        monkeypatch.setenv(name, value)
    *verification_steps, sensor_step = DEVICE_STEPS
    with simulate_arduino("uno", tmp_path) as uno:
        monkeypatch.setenv("PORT", uno.port)
        assert "564 of 564 rows agree" in run_steps(GENERATE, TRAIN, *verification_steps)
        run_steps(sensor_step)
    shutil.copy("capture.cpp", "model-uno/src/main.cpp")
    run_steps(("geotiny build", ""))
