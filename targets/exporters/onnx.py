"""Export as an ONNX file."""

import re

from geotiny.model import IntegerModel
from geotiny.targets.exporters.base import FileExporter

# A serialised ModelProto starts with ir_version (field 1) and producer_name (field 2).
_HEADER_PATTERN = re.compile(rb"\x08[\x01-\x7f]\x12\x07geotiny")


class OnnxExporter(FileExporter):
    name = "onnx"
    description = "One ONNX file"
    suffix = ".onnx"

    def render_file(self, model: IntegerModel, name: str) -> bytes:
        from geotiny.codegen.onnx import generate_onnx

        return generate_onnx(model, name)

    def is_previous_export(self, content: bytes) -> bool:
        return bool(_HEADER_PATTERN.match(content))
