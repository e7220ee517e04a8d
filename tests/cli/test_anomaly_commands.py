import json
import subprocess
from pathlib import Path

import numpy as np
import pytest


def write_table(path, labels=None, seed=0):
    """300 normal rows and, with two labels, 20 rows whose pressure is too high."""
    X = np.random.default_rng(seed).normal([20, 5], 1, (320 if labels else 300, 2))
    X[300:, 1] += 8
    suffixes = [f",{label}" for label in np.repeat(labels, [300, 20])] if labels else [""] * 300
    lines = [f"{a:.3f},{b:.3f}{suffix}" for (a, b), suffix in zip(X, suffixes, strict=True)]
    Path(path).write_text("\n".join(["temp,pressure" + ",label" * bool(labels), *lines]) + "\n")


@pytest.fixture
def training_json(run_cli):
    write_table("normal.csv")
    return json.loads(run_cli("train normal.csv --task anomaly --flash 2KB --jobs 1 --json").out)


def test_unlabelled_training_then_every_command(run_cli, training_json):
    assert (training_json["task"], training_json["auroc"]) == ("anomaly", None)
    assert training_json["interval"][0] <= training_json["false_alarm_rate"] < 0.03
    for labels in ("0", "1"), ("healthy", "leak"):
        write_table("later.csv", labels, seed=1)
        metrics = json.loads(run_cli("evaluate later.csv --json").out)
        assert (metrics["auroc"], metrics["recall"]) == (1, 1)
        assert metrics["false_alarm_rate"] < 0.03
    header, *rows = (line.split(",") for line in run_cli("predict later.csv").out.splitlines())
    assert header == ["prediction", "score", "top_input"]
    assert {(row[0], row[2]) for row in rows[300:]} == {("anomaly", "pressure")}

    run_cli("report")
    assert 'id="scores"' in Path("report.html").read_text()
    assert 'id="roc"' not in Path("report.html").read_text()
    run_cli("report later.csv")
    assert 'id="precision-recall"' in Path("report.html").read_text()

    write_table("later.csv", ("a", "b"))
    assert "usual name of the normal class" in run_cli("evaluate later.csv", 1).err


def test_labelled_training_prints_the_auroc(run_cli):
    write_table("data.csv", ("b", "a"))
    output = run_cli("train data.csv --task anomaly --normal b --flash 2KB --jobs 1").out
    assert "AUROC     100.0%, recall 100.0%" in output
    assert json.loads(run_cli("evaluate data.csv --json").out)["confusion"][1] == [0, 20]


def test_c_functions_and_console_agree_with_predict(run_cli, training_json):
    Path("row.csv").write_text("temp,pressure\n20,14\n")
    score = run_cli("predict row.csv").out.splitlines()[1].split(",")[1]
    run_cli("export --target host --name m -o project")
    sources = next(Path("project").rglob("m.c")).parent
    Path("main.c").write_text(
        """
        #include <stdio.h>
        #include "m_console.h"
        static void write_byte(uint8_t byte) { putchar(byte); }
        static uint32_t read_clock(void) { return 0; }
        int main(void) {
            static m_console console;
            const float row[] = {20, 14};
            const int32_t readings[] = {20, 14};
            char name[M_INPUT_NAME_SIZE];
            printf("%d %d %d %d [%s]", m_predict(row), m_anomaly_score(row),
                   m_anomaly_score_int(readings), m_anomaly_score(row) > M_THRESHOLD,
                   m_copy_input_name(2, name));
            m_console_begin(&console, write_byte, read_clock);
            for (const char *c = "20,14\\n"; *c; c++) m_console_feed(&console, (uint8_t)*c);
        }
        """
    )
    units = [*Path("project").rglob("m.c"), *Path("project").rglob("m_console.c")]
    includes = [f"-I{directory}" for directory in (sources, units[1].parent)]
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", *includes, "main.c", *units], check=True)
    lines = subprocess.check_output("./a.out", text=True).splitlines()
    assert lines[0] == f"1 {score} {score} 1 []"
    assert lines[-1] == f"anomaly score {score} (pressure) in 0 us"
