"""Export as a CMake library target that is also a Zephyr module."""

from geotiny.model import IntegerModel
from geotiny.targets.exporters.base import DirectoryExporter
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.exporters.sources import render_sources, render_template


class CMakeExporter(DirectoryExporter):
    name = "cmake"
    description = "A CMake library (Pico SDK, STM32Cube) and Zephyr module"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        scaffolds = {
            "CMakeLists.txt": render_template("library.cmake", primary_name),
            "zephyr/module.yml": render_template("zephyr_module.yml", primary_name),
        }
        return render_sources(model, name, "src", "test", scaffolds=scaffolds)
