"""The ONNX form of a learner. A graph has no state, so it is the frozen model."""

from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.errors import GeotinyError
from geotiny.model.stages.learner import Learner


@convert_stage.register
def _convert_learner(stage: Learner, values: GraphValues) -> None:
    if stage.initial_state is not None:
        raise GeotinyError(
            "ONNX export does not cover what a model has learned since training. Export the model "
            "from before it was adapted, or choose the format c or a board."
        )
