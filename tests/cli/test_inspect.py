"""The inspect command."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from geotiny.cli.app import app


@pytest.fixture
def data_file(tmp_path):
    values = np.random.default_rng(0).normal(size=40).round(2)
    rows = [f"{i * 20},{i // 20},{x},{'ab'[i // 10 % 2]}" for i, x in enumerate(values)]
    path = tmp_path / "data.csv"
    path.write_text("\n".join(["Bench run", "time_ms,subject,ax,label", *rows, ""]))
    return str(path)


def run_inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *arguments], catch_exceptions=False).stdout


def test_json_has_the_roles_classes_groups_and_rate(data_file):
    summary = json.loads(run_inspect(data_file, "--json"))
    assert [column["role"] for column in summary["columns"]] == [
        "unused",
        "group",
        "feature",
        "label",
    ]
    assert (summary["rows"], summary["classes"], summary["class_rows"]) == (
        40,
        ["a", "b"],
        [20, 20],
    )
    assert (summary["groups"], summary["sample_rate_hz"]) == (2, 50)
    assert "above the table" in summary["notes"][0]


def test_text_has_the_same_facts(data_file):
    output = " ".join(run_inspect(data_file).split())
    for expected in (
        "Rows 40",
        "a (20), b (20)",
        "2, by column 'subject'",
        "50 Hz",
        "unused: a timestamp",
    ):
        assert expected in output


def test_data_options_apply(data_file):
    assert "Target       ax, from" in run_inspect(data_file, "--label", "ax")
    summary = json.loads(run_inspect(data_file, "--normal", "a", "--group", "none", "--json"))
    assert (summary["task"], summary["normal"], summary["groups"]) == ("classification", "a", None)


def test_no_training_library_is_imported(data_file):
    script = (
        "import sys; from geotiny.cli.app import app; app(sys.argv[1:], standalone_mode=False); "
        "assert not {'scipy', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, "inspect", data_file], check=True, capture_output=True
    )
