"""The console's commands, and `verify` of a board that has learned."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from agreement import generate_stress_stream
from fake_boards import build_console, simulate_serial_device
from offline_arduino import install_platformio, requires_arduino, simulate_arduino
from random_models import generate_model, learners

from geotiny import export
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets.verify import verify_board

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def classifier_console(tmp_path_factory):
    model = learners.generate_classifier(1)
    return model, build_console(model, tmp_path_factory.mktemp("console") / "project")


def run_console(program, *lines):
    """The replies, without the handshake and the times."""
    text = subprocess.check_output(program, input="\r\n".join(lines).encode()).decode()
    return re.sub(r" in \d+ us", "", text).splitlines()[2:]


def test_commands_teach_reset_and_restore(classifier_console):
    model, program = classifier_console
    row, extra = ",".join(map(str, generate_test_inputs(model, 1)[0])), len(model.classes)
    factory, *replies, dump, _ = run_console(
        program, row, f"!learn {extra}", row, "!stop", row, "!dump"
    )
    assert replies[:3] == ["ok", "learned", "ok"] and replies[3].startswith(f"#{extra} ")
    assert run_console(program, dump, row, f"!forget {extra}", row) == [
        "ok",
        replies[3],
        "ok",
        factory,
    ]
    assert run_console(program, dump, "!reset", row) == ["ok", "ok", factory]
    assert run_console(program, dump[:-9], row) == ["error: state", factory]
    everything = [f"!forget {index}" for index in range(extra)]
    assert run_console(program, *everything, row)[-1] == "(none)"
    invalid = [
        "!",
        "!learn",
        "!learn -1",
        "!learn 1.5",
        f"!learn {extra + 2}",
        "!learn 1 2",
        "!learn x",
    ]
    invalid += ["!learns 1", "!save", "!load", "!reset 1e9", "!sensitivity 5", "!stop 1"]
    assert run_console(program, *invalid, row) == ["error: command"] * len(invalid) + [factory]


@pytest.mark.parametrize("kind", ["learnable_detector", "learnable_regressor"])
def test_verify_compares_each_learner(kind, tmp_path):
    model = generate_model(kind, 4)
    project, program = export(model, "host", path=tmp_path / "project"), tmp_path / "console"
    sources = [*project.glob("lib/model/*.c"), project / "src/main.cpp"]
    subprocess.run(["cc", "-I", project / "lib/model", *sources, "-o", program], check=True)
    with simulate_serial_device(lambda device: device.relay_program(program)) as port:
        result = verify_board(model, generate_stress_stream(model), port)
    assert result.update_count >= 24
    assert not result.mismatched_indices and not result.learning_mismatch_count


def test_verify_detects_a_wrong_update_and_restores_the_learner(classifier_console):
    model, program = classifier_console
    sent = []

    def swap_command(data):
        sent.append(data)
        return data.replace(b"!forget", b"!reset")

    with simulate_serial_device(lambda device: device.relay_program(program, swap_command)) as port:
        result = verify_board(model, generate_stress_stream(model), port)
    assert not result.mismatched_indices and result.learning_mismatch_count >= 20
    assert b"".join(sent).splitlines()[-1].startswith(b"!load =")


@requires_arduino
def test_tutorial_keeps_a_gesture_in_the_eeprom_of_a_simulated_uno(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/learning", tmp_path / "learning"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers would only add start-up time
    for name, value in install_platformio(tmp_path / "platformio").items():
        monkeypatch.setenv(name, value)
    page = (ROOT / "docs/learning.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", page, re.DOTALL)
    assert len(steps) == 3
    with simulate_arduino("uno", tmp_path) as uno:
        monkeypatch.setenv("PORT", uno.port)
        for commands, expected in steps:
            process = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True)
            assert process.returncode == 0, process.stdout + process.stderr
            pattern = ".*".join(map(re.escape, expected.splitlines()))
            assert re.search(pattern, process.stdout, re.DOTALL)
        assert len(process.stdout.splitlines()) == 4
        assert uno.measure_unused_ram() > 100
