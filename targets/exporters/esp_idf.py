"""Export as an ESP-IDF component."""

from geotiny.model import IntegerModel
from geotiny.targets.exporters.base import DirectoryExporter
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.exporters.sources import render_sources, render_template


class EspIdfExporter(DirectoryExporter):
    name = "esp-idf"
    description = "An ESP-IDF component"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        scaffolds = {"CMakeLists.txt": render_template("esp_idf.cmake")}
        return render_sources(model, name, "src", "host_test", scaffolds=scaffolds)
