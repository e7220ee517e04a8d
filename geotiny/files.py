"""Atomic file writes: a crash or a full disk never leaves a truncated file."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from geotiny.errors import GeotinyError

_TEMPORARY_NAME_PATTERN = re.compile(r"\.geotiny-(\d{1,9})-\d+\.tmp")
_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise GeotinyError if `write_files` could not write `path`. Creates nothing."""
    path = Path(path)
    with _report_write_errors(path):
        _require_regular_file(path)
        directory = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        TemporaryFile(dir=directory).close()


def write_files(files: Mapping[Path, str | bytes], commit_marker: Path | None = None) -> None:
    """Write all `files` to disk, and only then rename them to their paths.

    `commit_marker`, a key of `files`, is deleted before the first rename and renamed last. It
    therefore never exists beside a mixture of old and new files.
    """
    with ExitStack() as stack:
        commits = {}
        for index, (path, content) in enumerate(files.items()):
            with _report_write_errors(path):
                _require_regular_file(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                remove_stale_temporary_files(path.parent)
                data = content.encode() if isinstance(content, str) else content
                commits[path] = stack.enter_context(_stage_file(path, data, index))
        if commit_marker:
            with _report_write_errors(commit_marker):
                commit_marker.unlink(missing_ok=True)
            commits[commit_marker] = commits.pop(commit_marker)
        for path, commit in commits.items():
            with _report_write_errors(path):
                commit()


def remove_stale_temporary_files(directory: Path) -> None:
    """Delete the temporary files that a killed `write_files` left in `directory`."""
    for path in directory.glob(".geotiny-*.tmp"):
        match = _TEMPORARY_NAME_PATTERN.fullmatch(path.name)
        if match and not _is_process_running(int(match[1])):
            with suppress(OSError):
                path.unlink()


@contextmanager
def _stage_file(path: Path, data: bytes, index: int) -> Iterator[Callable[[], None]]:
    """Write `data` to a temporary file. Yields a function that renames it to `path`."""
    temporary_path = path.with_name(f".geotiny-{os.getpid()}-{index}.tmp")
    descriptor = _open_unnamed_file(path.parent)
    stream = temporary_path.open("wb") if descriptor is None else os.fdopen(descriptor, "wb")

    def commit() -> None:
        if descriptor is not None:
            temporary_path.unlink(missing_ok=True)
            # With src_dir_fd, Python calls linkat(), which follows the descriptor's symlink.
            os.link(_DESCRIPTOR_DIRECTORY / str(descriptor), temporary_path, src_dir_fd=descriptor)
        stream.close()
        temporary_path.replace(path)

    try:
        with stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
            yield commit
    finally:
        temporary_path.unlink(missing_ok=True)


def _open_unnamed_file(directory: Path) -> int | None:
    """Return the descriptor of a file that is deleted with the process, or None if unsupported."""
    if sys.platform == "linux" and _DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _is_process_running(process_id: int) -> bool:
    if sys.platform == "win32":
        return False  # Windows itself refuses to delete a file that a process has open.
    try:
        os.kill(process_id, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _require_regular_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        file_type = "a directory" if path.is_dir() else "not a regular file"
        raise GeotinyError(f"Cannot write {path}: it is {file_type}. Specify a file path.")


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GeotinyError(f"Cannot write {path}: {error.strerror}.") from error
