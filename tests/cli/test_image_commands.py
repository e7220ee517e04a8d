"""The image tutorial, and the commands on its model."""

import json
import runpy
import subprocess
from pathlib import Path

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "images"


def test_example_learns_signs_from_png_files(run_cli):
    runpy.run_path(EXAMPLE_DIRECTORY / "generate.py")
    script = (EXAMPLE_DIRECTORY / "run.sh").read_text().splitlines()
    train, evaluate, export = (
        line.removeprefix("geotiny ") for line in script if line.startswith("geotiny")
    )
    info = json.loads(run_cli(f"{train} --jobs 1 --json").out)
    assert (info["image"], info["classes"]) == ([24, 24], ["cross", "square", "triangle"])
    assert "gradient" in info["structure"] and info["flash_bytes"] <= 2048
    assert json.loads(run_cli(f"{evaluate} --json").out)["accuracy"] > 0.95

    header, row = run_cli("predict later/square/3.png").out.splitlines()
    assert header == "prediction,confidence,file"
    assert row.startswith("square,") and row.endswith("3.png")
    run_cli("report later")
    run_cli(export)
    sources = [EXAMPLE_DIRECTORY / "main.c", "signs-c/signs.c"]
    subprocess.run(["cc", "-Isigns-c", *sources, "-o", "camera"], check=True)
    assert subprocess.check_output("./camera", text=True) == "a cross\n"

    Path("short.csv").write_text("1,2,3\n4,5,6\n")
    error = run_cli("predict short.csv", expected_status=1).err
    assert "has 3 values, but --image 24x24 needs 576" in " ".join(error.split())
