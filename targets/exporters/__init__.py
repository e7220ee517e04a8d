"""The exporter registry. A format is one module in this package and one entry in `FORMATS`."""

from os import PathLike
from pathlib import Path

from geotiny.codegen.text import require_valid_name
from geotiny.model import IntegerModel
from geotiny.targets.boards import find_board
from geotiny.targets.exporters.arduino import ArduinoExporter
from geotiny.targets.exporters.base import Exporter, ExportResult
from geotiny.targets.exporters.board_project import BoardProjectExporter
from geotiny.targets.exporters.c import CExporter
from geotiny.targets.exporters.cmake import CMakeExporter
from geotiny.targets.exporters.esp_idf import EspIdfExporter
from geotiny.targets.exporters.micropython import MicroPythonExporter
from geotiny.targets.exporters.onnx import OnnxExporter

FORMATS: dict[str, Exporter] = {
    exporter.name: exporter
    for exporter in (
        CExporter(),
        ArduinoExporter(),
        EspIdfExporter(),
        CMakeExporter(),
        MicroPythonExporter(),
        OnnxExporter(),
    )
}


def find_exporter(target: str) -> Exporter:
    """Return the exporter of a format or a board. Raises GeotinyError for any other `target`."""
    return FORMATS.get(target.lower()) or BoardProjectExporter(find_board(target))


def export_model(
    model: IntegerModel,
    target: str,
    name: str = "model",
    path: str | PathLike[str] | None = None,
    single_file: bool = False,
) -> ExportResult:
    """Export `model` for a board or in a format. `path` defaults to NAME-TARGET or NAME.onnx."""
    require_valid_name(name)
    exporter = find_exporter(target)
    return exporter.write_model(
        model, name, Path(path or exporter.get_default_path(name)), single_file
    )
