"""Export as the sources of a MicroPython native module."""

from dataclasses import replace

from geotiny.codegen.c import build_context
from geotiny.model import IntegerModel
from geotiny.targets.exporters.base import DirectoryExporter
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.exporters.sources import render_sources, render_template


class MicroPythonExporter(DirectoryExporter):
    name = "micropython"
    description = "The sources of a MicroPython native module"

    def render_files(self, model: IntegerModel, name: str, primary_name: str) -> ExportFiles:
        context = build_context(model, name)
        context["has_values"] = model.task.name == "regression"
        context["has_probabilities"] = model.task.name == "classification"
        scaffolds = {
            "Makefile": render_template("micropython/Makefile", primary_name),
            f"{name}_example.py": render_template("micropython/example.py", **context),
        }
        files = render_sources(model, name, "src", "test", scaffolds=scaffolds)
        bindings = {
            f"src/{name}_module.c": render_template("micropython/module.c", **context),
            f"src/{name}_api.py": render_template("micropython/api.py", **context),
        }
        return replace(files, generated={**files.generated, **bindings})
