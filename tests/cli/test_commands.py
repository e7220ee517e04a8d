import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from synthetic_data import make_blobs, make_multilabel_data

from geotiny.model import file

LABELS = np.array(["=1+1", "café */", "-"])


def write_csv(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])


@pytest.fixture(autouse=True)
def write_training_data(run_cli):
    X, y = make_blobs(90, feature_count=3, separation=5)
    write_csv("data.csv", ["bmi", "glucose", "age", "label"], np.column_stack([X, LABELS[y]]))


def test_train_info_evaluate_and_simulate_agree(run_cli):
    train_output = run_cli("train data.csv").out
    for expected_text in (
        "Rows      90",
        "held-out rows",
        "true \\ answer",
        "bytes of flash",
        "geotiny export",
    ):
        assert expected_text in train_output
    assert run_cli("info").out in train_output
    assert json.loads(run_cli("info --json").out)["classes"] == sorted(LABELS)
    metrics = json.loads(run_cli("evaluate data.csv --json").out)
    assert metrics["accuracy"] == metrics["balanced_accuracy"] == 1
    simulation = json.loads(run_cli("simulate data.csv --json").out)
    assert (simulation["rows"], simulation["mismatches"]) == (90, 0)
    assert simulation["flash_bytes"] > 0 < simulation["ram_bytes"]


def test_predict_matches_columns_by_name_and_escapes_formulas(run_cli):
    run_cli("train data.csv --method cda")
    rows = list(csv.reader(Path("data.csv").read_text(encoding="utf-8").splitlines()))
    write_csv("other.csv", ["AGE", "glucose", "bmi"], [row[2::-1] for row in rows[1:]])
    output = run_cli("predict other.csv").out
    assert output == run_cli("predict data.csv").out
    write_csv("separator.csv", rows[0], [["-", "-", "-", ""], *rows[1:]])
    assert output == run_cli("predict separator.csv").out
    records = list(csv.DictReader(io.StringIO(output)))
    assert [record["prediction"] for record in records] == ["'=1+1", "café */", "-"] * 30
    assert all(0.5 < float(record["confidence"]) <= 1 for record in records)


def test_predict_escapes_signed_formulas_but_not_negative_numbers(run_cli):
    X, y = make_blobs(90, feature_count=3, separation=5)
    labels = np.array(["-1+1", "-1", "-1.5"])[y]
    write_csv("signed.csv", ["a", "b", "c", "label"], np.column_stack([X, labels]))
    run_cli("train signed.csv --method lda")
    records = csv.DictReader(io.StringIO(run_cli("predict signed.csv").out))
    assert [record["prediction"] for record in records] == ["'-1+1", "-1", "-1.5"] * 30


def test_unknown_label_counts_as_an_error(run_cli):
    run_cli("train data.csv --method cda")
    Path("new.csv").write_bytes(Path("data.csv").read_bytes().replace(b"=1+1", b"new"))
    metrics = json.loads(run_cli("evaluate new.csv --json").out)
    assert metrics["accuracy"] == pytest.approx(2 / 3)
    assert metrics["classes"][-1] == "new"


def test_same_seed_writes_identical_file(run_cli):
    for name in "ab":
        run_cli(f"train data.csv --seed 3 -o {name}.geotiny")
    assert Path("a.geotiny").read_bytes() == Path("b.geotiny").read_bytes()


def test_multilabel_training_and_prediction(run_cli):
    X, y = make_multilabel_data()
    write_csv(
        "faults.csv",
        [*"abcd", "hot", "wet", "loud"],
        [[*x, *bits] for x, bits in zip(X, y, strict=True)],
    )
    run_cli("train faults.csv --label hot --label wet --label loud --method lugsi")
    assert json.loads(run_cli("evaluate faults.csv --json").out)["accuracy"] > 0.9
    for row in csv.DictReader(io.StringIO(run_cli("predict faults.csv").out)):
        assert row["prediction"] == ";".join(
            name for name in ("hot", "wet", "loud") if row[name] == "1"
        )


def test_parameters_and_predicates_reach_the_method(run_cli):
    arguments = "train data.csv --method lusi --set rho=0.9 --set tolerance=0.001 --json"
    without_region = json.loads(run_cli(arguments).out)
    with_region = json.loads(run_cli(f"{arguments} --region bmi=0:,glucose=-9:9").out)
    assert (without_region["method"], with_region["method"]) == ("lusi", "lusi+")
    assert without_region["fingerprint"] != with_region["fingerprint"]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("train nothing.csv", "nothing.csv"),
        ("train data.csv --label colour", "colour"),
        ("train data.csv --label bmi --task classification", "bmi"),
        ("train data.csv --method forest", "no method 'forest'"),
        ("train data.csv --flash lots", "not a size"),
        ("train data.csv --method cda --flash 10", "the smallest needs"),
        ("train data.csv --method cda --flash 10", "needs --flash "),
        ("train data.csv --stride 8", "--stride is the step between windows. Set --window too"),
        ("train data.csv --target toaster", "Unknown target 'toaster'"),
        ("train data.csv --class-weight heavy", "heavy"),
        ("train data.csv --method cda --set colour=red", "no parameter 'colour'"),
        ("train data.csv --method cda --set max_rotations=many", "max_rotations"),
        ("train data.csv --region bmi=1:", "--method lusi"),
        ("train data.csv --method lusi --region weight=1:", "weight"),
        ("train data.csv --method cda -o data.csv", "is not a model"),
        ("report -o data.csv", "data.csv"),
        ("predict short.csv", "age"),
        ("info -m data.csv", "not a geotiny model"),
        ("info -m absent.geotiny", "no model file"),
    ],
)
def test_invalid_input_prints_one_error_and_modifies_no_file(run_cli, arguments, expected_text):
    run_cli("train data.csv --method nmc")
    write_csv("short.csv", ["bmi", "glucose"], [[1, 2]])
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}
    message = run_cli(arguments, expected_status=1).err
    assert message.startswith("Error: ") and message.count("\n") == 1 and expected_text in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "library"),
    [("--help", "numpy"), ("predict data.csv", "scipy"), ("export --target uno", "scipy")],
)
def test_commands_do_not_import_unneeded_libraries(run_cli, arguments, library):
    run_cli("train data.csv --method nmc")
    process = run_python(
        f"import sys; from geotiny.cli.app import app;"
        f"app({arguments.split()}, standalone_mode=False);"
        f"assert {library!r} not in sys.modules"
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("fault_code", "expected_status"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", 1),
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGINT)", 130),
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", -9),
    ],
)
def test_write_failure_or_signal_preserves_existing_model(run_cli, fault_code, expected_status):
    run_cli("train data.csv --method nmc")
    process = run_python(
        "import os, resource, signal, sys, geotiny.estimators.classifier;"
        "from geotiny.cli.app import main;"
        f"{fault_code}; sys.argv[1:] = ['train', 'data.csv', '--method', 'lda']; main()"
    )
    assert (process.returncode, "Traceback" in process.stderr) == (expected_status, False)
    assert file.load("model.geotiny").summary.method == "nmc"
    assert expected_status < 0 or not list(Path().glob(".*.tmp"))


def test_version_and_completion(run_cli, monkeypatch):
    assert run_cli("--version").out.startswith("geotiny 0.")
    monkeypatch.setenv("_GEOTINY_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "geotiny sim")
    monkeypatch.setenv("COMP_CWORD", "1")
    command = Path(sys.executable).with_name("geotiny")
    assert subprocess.check_output(command, text=True).split() == ["simulate"]


@pytest.mark.parametrize(
    ("header", "rows", "option", "limit"),
    [
        (
            [*(f"x{index}" for index in range(17_000)), "label"],
            [[1] * 17_001, [2] * 17_001],
            "",
            "16,",
        ),
        (["x", "label"], [[index, f"c{index % 300}"] for index in range(3_000)], "", "255"),
        (["x", "label"], [[index % 7, index % 2] for index in range(50)], "--window 5000", "4,096"),
        (
            ["x", "label"],
            [[index * 37 % 97 / 7, index % 2] for index in range(60_000)],
            "--method lusi",
            "lugsi",
        ),
    ],
    ids=["features", "classes", "window", "kernel rows"],
)
def test_exceeded_limit_is_reported_under_memory_and_cpu_limits(header, rows, option, limit):
    write_csv("big.csv", header, rows)
    process = run_python(
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2);"
        "resource.setrlimit(resource.RLIMIT_CPU, (30, 30)); from geotiny.cli.app import main;"
        f"sys.argv[1:] = 'train big.csv {option}'.split(); main()"
    )
    assert process.returncode == 1
    assert process.stderr.startswith("Error: ") and limit in process.stderr
