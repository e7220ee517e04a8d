"""Expands paths into byte sources: directories, zip and tar archives, and compressed files.

Archives are unpacked into memory, so a member's name is never used as a file system path.
"""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.messages import Omission

LABEL_FILE_NAME = "info.labels"
_DATA_EXTENSIONS = (
    "csv|tsv|tab|txt|log|dat|data|json|jsonl|ndjson|cbor|arff|libsvm|svm|ts|parquet|xlsx|xls|ods"
    "|wav|flac|png|jpg|jpeg|bmp"
)
_EXTENSION = re.compile(
    rf"(?:\.({_DATA_EXTENSIONS}|zip|tar|tgz)(?:\.(?:gz|bz2|xz))?|\.(?:gz|bz2|xz))$", re.I
)
_NON_DATA_NAME = re.compile(r"[.~]|__|(readme|licen[cs]e|copying)\b|meta(data)?$", re.I)
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_UNPACK_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,  # an encrypted zip member, or an unsupported compression method
    ValueError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)
ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_MAX_ARCHIVE_DEPTH = 4
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Source:
    """One data file.

    `name` is for messages. `path` is absolute, has no extension, and treats an archive as a
    directory; labels and groups derive from it. `content` is a path only for a large plain file.
    `is_explicit` is true if the user named this file, and not a directory or archive around it.
    """

    name: str
    path: PurePosixPath
    extension: str
    content: bytes | Path
    is_explicit: bool

    def open_stream(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        return self.content.open("rb")

    def read_bytes(self, size: int = -1) -> bytes:
        with self.open_stream() as stream:
            return stream.read(size)


@dataclass
class Inventory:
    sources: list[Source] = field(default_factory=list)
    label_files: list[Source] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)


def find_sources(paths: Sequence[str | Path]) -> Inventory:
    """List each data file once. Those in a directory or archive are in natural name order."""
    if not paths:
        raise GeotinyError("No data was given. Name a file, a directory or an archive.")
    scanner = _Scanner()
    for path in map(Path, paths):
        previous_count = scanner.match_count
        try:
            if not path.exists():
                raise GeotinyError(f"There is no file or directory {path}. Check the path.")
            scanner.add_path(path, is_explicit=True)
        except OSError as error:
            raise make_read_error(error.filename or path, error) from None
        if scanner.match_count == previous_count:
            extensions = _DATA_EXTENSIONS.replace("|", ", .")
            raise GeotinyError(f"{path} holds no data file (.{extensions}).")
    return scanner.inventory


def strip_extension(path: PurePosixPath) -> PurePosixPath:
    return path.parent / (_EXTENSION.sub("", path.name) or path.name)


def make_read_error(name: object, error: Exception) -> GeotinyError:
    cause = getattr(error, "strerror", None) or error
    return GeotinyError(f"{name} cannot be read ({cause}). Check the file, or copy it again.")


def _make_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) + name


def _make_absolute(path: Path) -> PurePosixPath:
    """Symbolic links keep their own names, which may be labels."""
    absolute = os.fsencode(os.path.abspath(path)).decode(errors="replace")  # noqa: PTH100
    return PurePosixPath(absolute.replace(os.sep, "/"))


class _Scanner:
    def __init__(self) -> None:
        self.inventory = Inventory()
        self.match_count = 0
        self._visited: set[object] = set()
        self._label_directories: set[Path] = set()
        self._unpacked_bytes = self._member_count = 0

    def add_path(self, path: Path, is_explicit: bool) -> None:
        status = path.stat()
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        if identity in self._visited:
            self.match_count += 1
            return
        self._visited.add(identity)
        if path.is_dir():
            for child in sorted(path.iterdir(), key=lambda child: _make_sort_key(child.name)):
                if child.name != LABEL_FILE_NAME and self._accept_name(
                    str(child), [child.name], child.is_dir()
                ):
                    self.add_path(child, is_explicit=False)
            return
        self._add_label_files(path.parent)
        content = path if status.st_size > _CHUNK_BYTES else path.read_bytes()
        self._add_file(str(path), _make_absolute(path), content, is_explicit, depth=0)

    def _add_label_files(self, directory: Path) -> None:
        if directory in self._label_directories:
            return
        self._label_directories.add(directory)
        for path in (directory / ".." / LABEL_FILE_NAME, directory / LABEL_FILE_NAME):
            if path.is_file() and (absolute := _make_absolute(path)) not in self._visited:
                self._visited.add(absolute)
                self.inventory.label_files.append(Source(str(path), absolute, "", path, False))

    def _accept_name(self, name: str, components: Sequence[str], is_directory: bool) -> bool:
        if any(map(_NON_DATA_NAME.match, components)):
            description = "hidden, README, licence or metadata path(s)"
        elif not is_directory and not _EXTENSION.search(components[-1]):
            description = "file(s) of an unsupported type"
        else:
            return True
        self.inventory.omissions.append(Omission(description, name))
        return False

    def _add_file(
        self, name: str, path: PurePosixPath, content: bytes | Path, is_explicit: bool, depth: int
    ) -> None:
        if depth > _MAX_ARCHIVE_DEPTH:
            raise GeotinyError(
                f"{name} is nested in more than {_MAX_ARCHIVE_DEPTH} archives. Unpack it."
            )
        match = _EXTENSION.search(path.name)
        extension = (match[1] or "").lower() if match else ""
        source = Source(name, strip_extension(path), extension, content, is_explicit)
        try:
            with source.open_stream() as stream:
                signature = stream.read(512)
                stream.seek(0)
                for prefix, decompress in _DECOMPRESSORS.items():
                    if signature.startswith(prefix):
                        content = self._unpack_stream(decompress(stream), name)
                        self._add_file(name, path, content, is_explicit, depth + 1)
                        return
                if signature[257:262] == b"ustar":
                    members = self._read_tar(stream, name)
                elif not signature.startswith(ZIP_SIGNATURE) or self._is_workbook(stream, name):
                    self.inventory.sources.append(source)
                    self.match_count += 1
                    return
                else:
                    members = self._read_zip(stream, name)
        except GeotinyError:
            raise
        except _UNPACK_ERRORS as error:
            raise make_read_error(name, error) from None
        for member in sorted(members, key=_make_sort_key):
            member_name, member_path = f"{name}/{member}", source.path / member
            if member_path.name == LABEL_FILE_NAME:
                label_file = Source(member_name, member_path, "", members[member], False)
                self.inventory.label_files.append(label_file)
            else:
                self._add_file(member_name, member_path, members[member], False, depth + 1)

    def _is_workbook(self, stream: IO[bytes], name: str) -> bool:
        try:
            members = zipfile.ZipFile(stream).infolist()
        except (zipfile.BadZipFile, ValueError):
            raise GeotinyError(
                f"{name} is a damaged workbook or zip archive. Save or copy it again."
            ) from None
        if _WORKBOOK_MEMBERS.isdisjoint(member.filename for member in members):
            return False
        self._count_unpacked_bytes(sum(member.file_size for member in members), name)
        return True

    def _read_zip(self, stream: IO[bytes], name: str) -> dict[str, bytes]:
        with zipfile.ZipFile(stream) as archive:
            return {
                member: self._unpack_stream(archive.open(entry), name)
                for entry in archive.infolist()
                if not entry.is_dir() and (member := self._accept_member(name, entry.filename))
            }

    def _read_tar(self, stream: IO[bytes], name: str) -> dict[str, bytes]:
        members = {}
        with tarfile.open(fileobj=stream, mode="r:", errors="replace") as archive:
            for entry in archive:
                if entry.isdir() or not (member := self._accept_member(name, entry.name)):
                    continue
                if entry.isfile() and (content := archive.extractfile(entry)):
                    members[member] = self._unpack_stream(content, name)
                else:
                    self.inventory.omissions.append(Omission("link(s)", f"{name}/{member}"))
        return members

    def _accept_member(self, archive_name: str, member: str) -> str | None:
        """Return the member's normalised relative path, or None if it is not data."""
        self._member_count += 1
        limits.require_at_most(
            self._member_count,
            limits.MAX_ARCHIVE_FILE_COUNT,
            f"archived files (at {archive_name})",
            "Use fewer files.",
        )
        components = [part for part in re.split(r"[/\\]", member) if part.strip(".")] or ["."]
        accepted = components[-1] == LABEL_FILE_NAME or self._accept_name(
            f"{archive_name}/{member}", components, is_directory=False
        )
        return "/".join(components) if accepted else None

    def _unpack_stream(self, stream: IO[bytes], name: str) -> bytes:
        """Count the bytes as they are produced, because a declared size may be wrong."""
        buffer = io.BytesIO()
        with stream:
            while chunk := stream.read(_CHUNK_BYTES):
                self._count_unpacked_bytes(buffer.write(chunk), name)
        return buffer.getvalue()

    def _count_unpacked_bytes(self, byte_count: int, name: str) -> None:
        self._unpacked_bytes += byte_count
        limits.require_at_most(
            self._unpacked_bytes,
            limits.MAX_UNPACKED_BYTES,
            f"unpacked bytes (at {name})",
            "Unpack the data first, or use a sample of it.",
        )
