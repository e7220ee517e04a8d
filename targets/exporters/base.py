"""The Exporter interface, and its two kinds of output: a directory and a single file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from geotiny.errors import GeotinyError
from geotiny.files import require_writable, write_files
from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.targets.boards import Board
from geotiny.targets.exporters.amalgamation import inline_runtime_headers
from geotiny.targets.exporters.export_directory import ExportDirectory, ExportFiles, read_file


@dataclass(frozen=True)
class ExportResult:
    """`primary_name` names the first model in the export, which is the one that firmware runs.

    `kept_paths` are scaffold files that were not updated because the user had edited them.
    """

    path: Path
    primary_name: str
    kept_paths: tuple[Path, ...] = ()
    board: Board | None = None
    warnings: tuple[str, ...] = ()


class Exporter(ABC):
    """Writes a model in one format. `name` is the target that selects it."""

    name: str
    description: str

    @abstractmethod
    def get_default_path(self, name: str) -> str: ...

    @abstractmethod
    def write_model(
        self, model: IntegerModel, name: str, path: Path, single_file: bool
    ) -> ExportResult:
        """Write `model` to `path`, replacing only files from an earlier export in this format.

        With `single_file`, NAME.c contains the runtime headers.
        """


class DirectoryExporter(Exporter):
    """A format that is a directory of sources, which several models can share."""

    @abstractmethod
    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles: ...

    def amalgamate_files(self, files: ExportFiles) -> ExportFiles:
        return inline_runtime_headers(files)

    def check_name(self, name: str) -> tuple[str, ...]:
        """Return warnings about `name`. Raises GeotinyError if the export could not build."""
        return ()

    def get_format_id(self) -> str:
        """Return the identifier of this format in a directory's manifest."""
        return self.name

    def get_default_path(self, name: str) -> str:
        return f"{name}-{self.name}"

    def validate_directory(self, directory: ExportDirectory, files: ExportFiles) -> None:
        """Raise GeotinyError if the user's files in `directory` conflict with this export."""

    def write_model(
        self, model: IntegerModel, name: str, path: Path, single_file: bool
    ) -> ExportResult:
        warnings = self.check_name(name)
        directory = ExportDirectory(path, self.get_format_id())
        primary_name = next(iter(directory.manifest.models), name)
        files = self.render_files(model, name, primary_name)
        if single_file:
            files = self.amalgamate_files(files)
        self.validate_directory(directory, files)
        kept_paths = tuple(path / file for file in directory.find_edited_scaffolds(files))
        directory.write_model(name, compute_fingerprint(model), files)
        return ExportResult(path, primary_name, kept_paths, warnings=warnings)


class FileExporter(Exporter):
    """A format that is a single file."""

    suffix: str

    @abstractmethod
    def render_file(self, model: IntegerModel, name: str) -> bytes: ...

    @abstractmethod
    def is_previous_export(self, content: bytes) -> bool:
        """Return whether geotiny wrote `content` in this format."""

    def get_default_path(self, name: str) -> str:
        return name + self.suffix

    def write_model(
        self, model: IntegerModel, name: str, path: Path, single_file: bool
    ) -> ExportResult:
        require_writable(path)
        existing = read_file(path)
        if existing and not self.is_previous_export(existing):
            raise GeotinyError(
                f"{path} exists and is not an earlier {self.name} export. "
                "Choose another output path, or delete the file."
            )
        write_files({path: self.render_file(model, name)})
        return ExportResult(path, name)
