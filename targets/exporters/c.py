"""Export as a flat directory of C99 sources."""

from dataclasses import replace

from geotiny.model import IntegerModel
from geotiny.targets.exporters.base import DirectoryExporter
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.exporters.sources import render_sources


class CExporter(DirectoryExporter):
    name = "c"
    description = "One flat directory of C99"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        return render_sources(model, name)

    def amalgamate_files(self, files: ExportFiles) -> ExportFiles:
        """Leave only NAME.h and NAME.c."""
        files = super().amalgamate_files(files)
        paths = (files.entry_file, files.entry_file.removesuffix("h") + "c")
        generated = {path: files.generated[path] for path in paths}
        return replace(files, generated=generated, needs_manifest=False)
