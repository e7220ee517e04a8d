import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from offline_arduino import install_platformio, requires_arduino
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from geotiny import LUSI, Region

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")


def run_command(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_table_example():
    assert "Mismatches  0" in run_command("sh", EXAMPLES_DIRECTORY / "table/run.sh")
    assert "espressif32" in Path("model-esp32/platformio.ini").read_text()


@requires_arduino
def test_table_example_firmware_builds(tmp_path, monkeypatch):
    for name, value in install_platformio(tmp_path / ".platformio").items():
        monkeypatch.setenv(name, value)
    run_command("geotiny", "train", EXAMPLES_DIRECTORY / "table/wine.csv", "--method", "cda")
    run_command("geotiny", "export", "--target", "uno")
    shutil.copy(EXAMPLES_DIRECTORY / "table/main.cpp", "model-uno/src/main.cpp")
    run_command("geotiny", "build")
    assert b"% sure" in next(Path("model-uno").rglob("firmware.elf")).read_bytes()


def test_two_models_example():
    assert run_command("sh", EXAMPLES_DIRECTORY / "two_models/run.sh").endswith(
        "setosa and cultivar 1\n"
    )


def test_predicate_example():
    output = run_command(sys.executable, EXAMPLES_DIRECTORY / "predicate/diabetes.py")
    accuracies = dict(re.findall(r"(.+): ([\d.]+%) of 382 unseen patients", output))
    X, progression = load_diabetes(return_X_y=True, scaled=False)
    y = np.where(progression > np.median(progression), "fast", "slow")
    X, X_test, y, y_test = train_test_split(X, y, train_size=60, random_state=0)
    region = Region({2: (28, None), 9: (90, None)})  # BMI and glucose
    for title, predicates in (("no predicate", ()), ("with the box", ("constant", region))):
        expected = LUSI(predicates).fit(X, y).score(X_test, y_test)
        assert accuracies[title] == f"{expected:.1%}" and expected > 0.65
    assert "DIABETES_CLASS_FAST" in Path("diabetes-c/diabetes.h").read_text()


def test_multilabel_example():
    assert "Hot and shaking: [1 1 0]" in run_command(
        sys.executable, EXAMPLES_DIRECTORY / "multilabel/faults.py"
    )
    assert "int32_t motor_predict" in Path("motor-c/motor.h").read_text()
