import json
from pathlib import Path

import numpy as np
import pytest
from synthetic_data import make_periodic_recordings


@pytest.fixture(autouse=True)
def write_recordings(run_cli):
    X, y, recordings = make_periodic_recordings()
    Path("data").mkdir()
    for recording in np.unique(recordings):
        rows = recordings == recording
        path = f"data/{'abc'[y[rows][0]]}.{recording}.csv"
        np.savetxt(path, X[rows], "%.4f", ",", header="x,y,z", comments="")


def test_every_command_counts_windows(run_cli):
    arguments = "train data --window 64 --stride 48 --reject 0.05 --method lda --jobs 1 --json"
    info = json.loads(run_cli(arguments).out)
    assert (
        info["assessment"]["protocol"] == "54 held-out windows of unseen recordings; 18 recordings"
    )
    assert (info["window"], info["stride"], info["features"]) == (64, 48, ["x", "y", "z"])
    lines = run_cli("predict data").out.splitlines()
    assert [line.split(",")[2] for line in lines[:5]] == ["last_row", "64", "112", "160", "224"]
    metrics, simulation = (
        json.loads(run_cli(f"{command} data --json").out) for command in ("evaluate", "simulate")
    )
    assert (len(lines) - 1, metrics["rows"], simulation["rows"], simulation["mismatches"]) == (
        54,
        54,
        54,
        0,
    )
    assert metrics["accuracy"] > 0.9
    run_cli("report")
    assert "of x" in Path("report.html").read_text()

    Path("data/a.99.csv").write_text("x,y,z\n" + "1,2,3\n" * 63)
    assert "1 of 19 recordings get no answer" in run_cli("predict data").err
    assert (
        "No recording holds a window of 64"
        in run_cli("predict data/a.99.csv", expected_status=1).err
    )
