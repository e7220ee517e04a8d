"""The regression tutorial, and the commands on its model."""

import json
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

import geotiny

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "regression"


def test_example_calibrates_to_a_small_fraction_of_full_scale(run_cli):
    runpy.run_path(EXAMPLE_DIRECTORY / "generate.py")
    script = (EXAMPLE_DIRECTORY / "run.sh").read_text().splitlines()
    train, export = (line.removeprefix("geotiny ") for line in script if line.startswith("geotiny"))
    assert "90% are within ±" in run_cli(f"{train} --jobs 1").out
    run_cli(export)
    sources = [EXAMPLE_DIRECTORY / "main.c", "pressure/pressure.c"]
    subprocess.run(["cc", "-Ipressure", *sources, "-o", "calibrate"], check=True)
    assert float(subprocess.check_output("./calibrate").split()[0]) == pytest.approx(500, abs=0.3)

    info = json.loads(run_cli("info --json").out)
    assert (info["task"], info["flash_bytes"] <= 1024) == ("regression", True)
    assert info["interval"][0] < info["rmse"] < info["interval"][1] < 0.0005 * 1000

    table = np.loadtxt("calibration.csv", delimiter=",", skiprows=1)
    expected = geotiny.load().predict(table[:, :2])
    header, *lines = run_cli("predict calibration.csv").out.splitlines()
    assert (header, np.array(lines, np.float32).tolist()) == ("prediction", expected.tolist())
    metrics = json.loads(run_cli("evaluate calibration.csv --json").out)
    assert metrics["mae"] == pytest.approx(np.abs(expected - table[:, 2]).mean(), rel=1e-3)
    assert json.loads(run_cli("simulate calibration.csv --json").out)["mismatches"] == 0
    run_cli("report -o report.html")
    assert "pressure_kpa: residuals" in Path("report.html").read_text(encoding="utf-8")


def test_several_targets_get_a_column_and_a_score_each(run_cli):
    X = np.random.default_rng(0).uniform(size=(60, 2))
    table = np.column_stack([X, X @ [[2, -1], [3, 100]]])
    np.savetxt("data.csv", table, delimiter=",", header="a,b,u,v", comments="")
    assert "90% within" in run_cli("train data.csv --label u --label v --method lugsi").out
    header, *lines = run_cli("predict data.csv").out.splitlines()
    assert header == "u,v"
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=","), table[:, 2:], atol=0.05)
