"""Export as an Arduino library."""

from importlib.metadata import version

from geotiny.model import IntegerModel
from geotiny.targets.core_headers import find_conflicting_platforms
from geotiny.targets.exporters.base import DirectoryExporter
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.exporters.sources import render_sources, render_template


class ArduinoExporter(DirectoryExporter):
    name = "arduino"
    description = "An Arduino library with an example sketch"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        is_streaming = bool(model.front_end)
        entry = model.task.get_budgeted_entry(is_streaming)
        scaffolds = {
            "library.properties": render_template(
                "library.properties", primary_name, version=version("geotiny")
            ),
            f"examples/{name}_serial/{name}_serial.ino": render_template(
                "sketch.cpp", name, is_streaming=is_streaming, entry=entry, may_use_tinyusb=True
            ),
        }
        return render_sources(
            model, name, "src", "extras", include_console=True, scaffolds=scaffolds
        )

    def check_name(self, name: str) -> tuple[str, ...]:
        if not (platforms := find_conflicting_platforms(name)):
            return ()
        return (
            f"This library will not build for {', '.join(platforms)}, where the Arduino core has "
            f"its own {name.lower()}.h. For those, choose another name, such as {name}_model.",
        )
