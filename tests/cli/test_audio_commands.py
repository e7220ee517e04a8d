"""The keyword tutorial, and the commands on its model."""

import json
import runpy
import subprocess
from pathlib import Path

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "keywords"


def test_example_reports_each_word_once_and_ignores_a_knock(run_cli):
    runpy.run_path(EXAMPLE_DIRECTORY / "generate.py")
    script = (EXAMPLE_DIRECTORY / "run.sh").read_text().splitlines()
    train, predict, export = (
        line.removeprefix("geotiny ") for line in script if line.startswith("geotiny")
    )
    info = json.loads(run_cli(f"{train} --jobs 1 --json").out)
    assert info["accuracy"] > 0.95 and info["flash_bytes"] <= 6144 and info["ram_bytes"] <= 2048

    header, *rows = (line.split(",") for line in run_cli(predict).out.splitlines())
    assert header == ["prediction", "confidence", "file", "seconds"]
    # Each sound has a slot of two seconds, and the third is the knock.
    assert [(row[0], float(row[3]) // 2) for row in rows] == [("go", 0), ("stop", 1), ("yes", 3)]
    assert json.loads(run_cli("evaluate clips --json").out)["rows"] == 72
    run_cli("report clips")

    run_cli(export)
    assert "#define WORDS_SAMPLE_RATE_HZ 8000" in Path("words-c/words.h").read_text()
    sources = [EXAMPLE_DIRECTORY / "main.c", "words-c/words.c"]
    subprocess.run(["cc", "-Iwords-c", *sources, "-o", "listen"], check=True)
    output = subprocess.check_output("./listen", input=Path("later.raw").read_bytes())
    assert output.split() == [b"go", b"stop", b"yes"]
