"""The ONNX form of the input scale."""

from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.stages.input_scale import InputScale


@convert_stage.register
def _convert_input_scale(stage: InputScale, values: GraphValues) -> None:
    """The graph reads floats, which are not scaled."""
