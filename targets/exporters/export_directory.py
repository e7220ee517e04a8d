"""Updating an export directory while preserving the user's edits.

The directory's manifest stores a digest of each file as it was written. The digests identify
edited files, and files that only an earlier model needed.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from geotiny.errors import GeotinyError
from geotiny.files import remove_stale_temporary_files, write_files

MANIFEST_NAME = ".geotiny.json"

# Matches the first line of a generated file, as any release writes it.
_BANNER_PATTERN = re.compile(
    rb"(/\*|#) (geotiny (runtime|firmware):|\w+: .*(written|generated) by geotiny\.)"
)


class ModelEntry(msgspec.Struct, frozen=True):
    fingerprint: int
    digests: dict[str, str] = msgspec.field(name="files")


class Manifest(msgspec.Struct, frozen=True):
    format_id: str = msgspec.field(name="layout")
    models: dict[str, ModelEntry] = {}  # in export order
    scaffold_digests: dict[str, str] = msgspec.field(name="starters", default_factory=dict)


@dataclass(frozen=True)
class ExportFiles:
    """File contents by relative path.

    `generated` files are always replaced. `scaffolds` are replaced until the user edits them.
    `entry_file` is the generated file without which no other compiles, such as NAME.h.
    Without `needs_manifest`, an existing manifest is updated but none is created.
    """

    entry_file: str
    generated: Mapping[str, str]
    scaffolds: Mapping[str, str] = field(default_factory=dict)
    needs_manifest: bool = True


class ExportDirectory:
    """A directory, possibly not yet created, for exports in the format `format_id`."""

    def __init__(self, path: Path, format_id: str) -> None:
        self.path = path
        self.manifest = read_manifest(path) or Manifest(format_id)
        if self.manifest.format_id != format_id:
            raise GeotinyError(
                f"{path} contains an export in the format {self.manifest.format_id!r}, "
                f"not {format_id!r}. Choose another output directory."
            )

    def find_edited_scaffolds(self, files: ExportFiles) -> list[str]:
        return [
            file
            for file, text in files.scaffolds.items()
            if _read_digest(self.path / file)
            not in (None, _compute_digest(text.encode()), self.manifest.scaffold_digests.get(file))
        ]

    def write_model(self, name: str, fingerprint: int, files: ExportFiles) -> None:
        """Add or replace the model `name`, and delete the files that it no longer needs."""
        self._require_distinct_name(name)
        other_models = dict(self.manifest.models)
        previous_digests = other_models.pop(name, ModelEntry(0, {})).digests
        shared_files = {file for entry in other_models.values() for file in entry.digests}
        for file in sorted(files.generated.keys() - previous_digests.keys() - shared_files):
            _require_replaceable(self.path / file, files.generated[file])

        edited_files = self.find_edited_scaffolds(files)
        scaffolds = {
            file: text
            for file, text in files.scaffolds.items()
            if file not in edited_files and not self._is_superseded(file)
        }
        entry = ModelEntry(fingerprint, _compute_digests(files.generated))
        manifest = Manifest(
            self.manifest.format_id,
            self.manifest.models | {name: entry},
            self.manifest.scaffold_digests | _compute_digests(scaffolds),
        )
        texts = {**files.generated, **scaffolds}
        if files.needs_manifest or self.manifest.models:
            texts[MANIFEST_NAME] = _format_manifest(manifest)
        self._write_changed_files(texts, files)
        self.manifest = manifest
        for file in previous_digests.keys() - texts.keys() - shared_files:
            self._remove_unedited_file(file, previous_digests[file])

    def _write_changed_files(self, texts: Mapping[str, str], files: ExportFiles) -> None:
        """Skip unchanged files, whose timestamps keep builds incremental."""
        changed = {
            self.path / file: text
            for file, text in texts.items()
            if read_file(self.path / file) != text.encode()
        }
        commit_marker = None
        if any(self.path / file in changed for file in files.generated):
            # An interrupted export lacks this file, so old and new sources never compile together.
            commit_marker = self.path / files.entry_file
            changed[commit_marker] = texts[files.entry_file]
        write_files(changed, commit_marker)
        for directory in {(self.path / file).parent for file in texts}:
            remove_stale_temporary_files(directory)

    def _remove_unedited_file(self, file: str, digest: str) -> None:
        path = self.path / file
        if path.resolve().is_relative_to(self.path.resolve()) and _read_digest(path) == digest:
            path.unlink()

    def _require_distinct_name(self, name: str) -> None:
        for other_name in self.manifest.models.keys() - {name}:
            if _get_file_stems(other_name) & _get_file_stems(name):
                raise GeotinyError(
                    f"The name {name!r} conflicts with the model {other_name!r} in {self.path}. "
                    "Choose another name."
                )

    def _is_superseded(self, scaffold: str) -> bool:
        """Return whether the user's sources replace `scaffold`: a second setup() would not link."""
        path = self.path / scaffold
        return path.parent != self.path and not path.exists() and any(path.parent.glob("[!.]*"))


def read_manifest(directory: Path) -> Manifest | None:
    content = read_file(directory / MANIFEST_NAME)
    try:
        return None if content is None else msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GeotinyError(
            f"{directory / MANIFEST_NAME} is invalid ({error}). Delete it and export again."
        ) from error


def read_file(path: Path) -> bytes | None:
    """Return the content of `path`, or None if it does not exist."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise GeotinyError(
            f"Cannot read {path}: {error.strerror}. Choose another output path."
        ) from error


def _require_replaceable(path: Path, text: str) -> None:
    """Identify a generated file that the manifest does not list by its first line."""
    content = read_file(path)
    if not content or _BANNER_PATTERN.match(content):
        return
    if content.splitlines()[0] != text.encode().splitlines()[0]:
        raise GeotinyError(
            f"{path} was not written by geotiny, and the export would replace it. "
            "Choose another name or output directory."
        )


def _get_file_stems(name: str) -> set[str]:
    """Return lower-case stems, because macro names and some file systems ignore case."""
    return {name.lower() + suffix for suffix in ("", "_console", "_module", "_test")}


def _format_manifest(manifest: Manifest) -> str:
    return msgspec.json.format(msgspec.json.encode(manifest)).decode() + "\n"


def _compute_digest(content: bytes) -> str:
    # Git converts line endings on Windows, which must not count as an edit.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _compute_digests(texts: Mapping[str, str]) -> dict[str, str]:
    return {file: _compute_digest(text.encode()) for file, text in texts.items()}


def _read_digest(path: Path) -> str | None:
    content = read_file(path)
    return None if content is None else _compute_digest(content)
