"""An export never destroys other files, and never leaves an inconsistent project."""

import json
import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from random_models import generate_model

from geotiny import export
from geotiny.errors import GeotinyError
from geotiny.model.file import save
from geotiny.targets.exporters import FORMATS, export_model

OLD_MODEL, NEW_MODEL = generate_model("gaussian8"), generate_model("linear8")

# Exports new.geotiny, and kills itself at a given call of a function in `os`.
KILLED_EXPORT_SCRIPT = """
import itertools, os, signal, sys
from geotiny.model.file import load
from geotiny.targets.exporters import export_model

function_name, kill_index = sys.argv[1:]
function, call_indices = getattr(os, function_name), itertools.count()

def call_or_kill(*arguments):
    if next(call_indices) == int(kill_index):
        os.kill(os.getpid(), signal.SIGKILL)
    function(*arguments)

setattr(os, function_name, call_or_kill)
export_model(load("new.geotiny"), "c", path="output")
"""


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_tree(directory="."):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def run_killed_export(function_name, kill_index):
    """Return whether the export was killed before it completed."""
    command = [sys.executable, "-c", KILLED_EXPORT_SCRIPT, function_name, str(kill_index)]
    status = subprocess.run(command).returncode
    assert status in (0, -signal.SIGKILL)
    return status != 0


def test_unknown_target_is_rejected():
    with pytest.raises(GeotinyError, match="Unknown target 'tflite'"):
        export(NEW_MODEL, "tflite")
    assert not read_tree()


@pytest.mark.parametrize("target", [*FORMATS, "uno"])
@pytest.mark.parametrize("path", ["data.csv", "model.geotiny", "other.onnx"])
def test_unrelated_file_is_not_overwritten(target, path):
    Path("data.csv").write_text("x,label\n1,geotiny\n")
    Path("other.onnx").write_bytes(b"\x08\x08\x12\x07pytorch")
    save(OLD_MODEL, "model.geotiny")
    expected = read_tree()
    with pytest.raises(GeotinyError, match=path):
        export(NEW_MODEL, target, path=path)
    assert read_tree() == expected


@pytest.mark.parametrize("target", FORMATS)
def test_earlier_export_is_replaced(target):
    export(OLD_MODEL, target, path="reused/output")
    export(NEW_MODEL, target, path="reused/output")
    export(NEW_MODEL, target, path="fresh/output")
    assert read_tree("reused") == read_tree("fresh")


def test_manifest_keys_of_released_exports_are_stable():
    manifest = json.loads((export(OLD_MODEL, "uno") / ".geotiny.json").read_text())
    assert list(manifest) == ["layout", "models", "starters"]
    assert manifest["layout"] == "platformio"
    assert list(manifest["models"]["model"]) == ["fingerprint", "files"]


def test_files_of_another_release_are_replaced_without_manifest():
    Path("output").mkdir()
    Path("output/model.h").write_text("/* model: an older banner written by geotiny. */\n")
    Path("output/gt_input.h").write_text("/* geotiny runtime: an older banner. */\n")
    assert read_tree(export(NEW_MODEL, "c", path="output")) == read_tree(export(NEW_MODEL, "c"))


def test_kill_during_any_rename_leaves_no_header_and_is_recoverable():
    save(NEW_MODEL, "new.geotiny")
    expected = read_tree(export(OLD_MODEL, "c", path="output"))
    for kill_index in count():
        if not run_killed_export("replace", kill_index):
            break
        assert not Path("output/model.h").exists()
        actual = read_tree(export(OLD_MODEL, "c", path="output"))
        assert expected.items() <= actual.items()
        assert not [name for name in actual if name.endswith(".tmp")]
    assert kill_index >= 4


def test_kill_while_writing_changes_no_file():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("the file system has no unnamed temporary files")
    save(NEW_MODEL, "new.geotiny")
    expected = read_tree(export(OLD_MODEL, "c", path="output"))
    assert run_killed_export("fsync", 2)
    assert read_tree("output") == expected


@pytest.mark.parametrize(
    ("target", "addition"),
    [
        ("esp32", "build_flags = -DDEBUG\n"),
        ("mega", "; board = megaatmega2560\n"),
        ("host", "upload_port = custom\n"),
        ("esp32", "[platformio]\ndefault_envs = uno\n[env:second]\nboard = esp32dev\n"),
    ],
)
def test_edited_config_for_another_board_is_rejected(target, addition):
    config_path = export(OLD_MODEL, "uno", path="project") / "platformio.ini"
    config_path.write_text(config_path.read_text() + addition)
    expected = read_tree()
    with pytest.raises(GeotinyError, match=r"platformio\.ini was edited and builds for uno, not"):
        export(NEW_MODEL, target, path="project")
    assert read_tree() == expected


@pytest.mark.parametrize(
    "config",
    [
        "[env:custom]\nplatform = espressif32@6.9.0\nboard = esp32dev ; pinned\n",
        "[env]\nboard = esp32dev\n[env:debug]\nbuild_type = debug\n",
        "[env:uno]\nboard = uno\n[env:second]\nboard = esp32dev\n",
    ],
)
def test_edited_config_for_target_board_is_kept(config):
    config_path = export(OLD_MODEL, "uno", path="project") / "platformio.ini"
    config_path.write_text(config)
    assert export_model(NEW_MODEL, "esp32", path="project").kept_paths == (config_path,)
    assert config_path.read_text() == config


def test_board_in_extra_config_is_resolved():
    project = export(OLD_MODEL, "uno")
    (project / "local.ini").write_text("[local]\nboard = esp32dev\n")
    (project / "platformio.ini").write_text(
        "[platformio]\nextra_configs = local.ini\n[env:main]\nboard = ${local.board}\n"
    )
    assert export(NEW_MODEL, "esp32", path=project) == project
    with pytest.raises(GeotinyError, match="builds for esp32dev, not uno"):
        export(NEW_MODEL, "uno")


def test_unparsable_config_is_reported():
    (export(OLD_MODEL, "uno") / "platformio.ini").write_text("board = uno\n")
    with pytest.raises(GeotinyError, match=r"platformio\.ini is invalid"):
        export(NEW_MODEL, "uno")
