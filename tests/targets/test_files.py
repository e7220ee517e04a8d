import os
import subprocess
import sys

import pytest

from geotiny import files
from geotiny.errors import GeotinyError
from geotiny.files import require_writable, write_files


@pytest.fixture(params=["unnamed", "named"])
def temporary_file_mode(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(files, "_open_unnamed_file", lambda directory: None)


def test_files_are_replaced_with_default_permissions(tmp_path, temporary_file_mode):
    existing, created = tmp_path / "existing", tmp_path / "created"
    existing.write_text("old")
    default_mode = existing.stat().st_mode
    write_files({existing: "new", created: b"\xff"})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {
        existing: b"new",
        created: b"\xff",
    }
    assert created.stat().st_mode == default_mode


def test_failed_write_changes_no_file(tmp_path, temporary_file_mode):
    marker = tmp_path / "marker"
    marker.write_text("old")
    with pytest.raises(GeotinyError, match="Cannot write"):
        write_files({marker: "new", marker / "child": "new"}, commit_marker=marker)
    assert list(tmp_path.iterdir()) == [marker] and marker.read_text() == "old"


def test_only_temporary_files_of_terminated_processes_are_removed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as terminated:
        pass
    kept = {f".geotiny-{os.getppid()}-0.tmp", ".geotiny-notes.tmp", "user.tmp"}
    for name in (*kept, f".geotiny-{terminated.pid}-0.tmp"):
        (tmp_path / name).touch()
    write_files({tmp_path / "output": ""})
    assert {path.name for path in tmp_path.iterdir()} == {*kept, "output"}


def test_require_writable_creates_nothing(tmp_path):
    require_writable(tmp_path / "missing" / "parents" / "model.geotiny")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("relative_path", "message"),
    [
        (".", "it is a directory"),
        ("file/model.geotiny", "Not a directory"),
        ("dangling/model.geotiny", "No such file"),
        ("pipe", "not a regular file"),
        ("x" * 300, "too long"),
    ],
    ids=["directory", "file_as_parent", "dangling_symlink", "pipe", "long_name"],
)
def test_require_writable_rejects_unwritable_paths(relative_path, message, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to("missing")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GeotinyError, match=f"Cannot write .*{message}"):
        require_writable(tmp_path / relative_path)
