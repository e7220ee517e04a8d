"""The command and the data that a model came from, as its summary records them."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

import typer
from msgspec.structs import replace

from geotiny.model import IntegerModel

# They do not change the model, and must not change its file.
_OMITTED_PARAMETERS = ("data", "output", "jobs", "dask", "as_json")
_MAX_LISTED_PATH_COUNT = 12


def add_provenance(
    model: IntegerModel, context: typer.Context, paths: Sequence[Path]
) -> IntegerModel:
    command, data = _format_command(context, paths), describe_paths(paths)
    return replace(model, summary=replace(model.summary, command=command, data=data))


def _format_command(context: typer.Context, paths: Sequence[Path]) -> str:
    """Return a command that fits the same model. Absolute paths are shortened to their names."""
    words = ["geotiny", str(context.info_name), *map(_format_path, paths)]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if parameter.name in _OMITTED_PARAMETERS or value in (parameter.default, None, ()):
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            words += parameter.opts[:1] if item is True else [parameter.opts[0], str(item)]
    return shlex.join(words).encode(errors="replace").decode()


def describe_paths(paths: Sequence[Path]) -> tuple[str, ...]:
    """Return a line for each path: a file's size and digest, or a directory's file count."""
    if len(paths) > _MAX_LISTED_PATH_COUNT:
        return (f"{len(paths):,} paths, from {_format_path(paths[0])}",)
    return tuple(_format_path(path) + _describe_content(path) for path in paths)


def _format_path(path: Path) -> str:
    """A model file is shared, so it does not disclose the user's directories."""
    text = path.name if path.is_absolute() else path.as_posix()
    return text.encode(errors="replace").decode()


def _describe_content(path: Path) -> str:
    if path.is_dir():
        return f": {sum(item.is_file() for item in path.rglob('*')):,} files"
    if not path.is_file():  # a pipe cannot be read again
        return ""
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return f": {path.stat().st_size:,} bytes, SHA-256 {digest[:16]}…"
