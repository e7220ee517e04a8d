"""Inlining the runtime headers into the files that include them."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from geotiny.targets.exporters.export_directory import ExportFiles

_INCLUDE_PATTERN = re.compile(r'^#include "(gt_\w+\.h)".*\n', re.MULTILINE)


def inline_runtime_headers(files: ExportFiles) -> ExportFiles:
    """Return `files` without gt_*.h. Each header replaces its first #include in a file."""
    sources, headers = {}, {}
    for path, text in files.generated.items():
        if (file_name := PurePosixPath(path).name).startswith("gt_"):
            headers[file_name] = text
        else:
            sources[path] = text
    generated = {path: _expand_includes(text, dict(headers)) for path, text in sources.items()}
    return replace(files, generated=generated)


def _expand_includes(text: str, remaining_headers: dict[str, str]) -> str:
    return _INCLUDE_PATTERN.sub(
        lambda match: _expand_includes(remaining_headers.pop(match[1], ""), remaining_headers), text
    )
