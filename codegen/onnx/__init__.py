"""The integer model as an ONNX graph of standard operators.

Doubles represent every integer of the runtime exactly, so the graph gives the device's predictions.
"""

import msgspec
from onnx import TensorProto, helper

from geotiny.codegen.onnx.graph import Graph, Tensor
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.codegen.onnx.tasks import convert_task
from geotiny.model import IntegerModel
from geotiny.model.registry import import_submodules

OPSET = 17
_IR_VERSION = 8  # released with this opset, so that older runtimes load the file


def generate_onnx(model: IntegerModel, name: str) -> bytes:
    """The input is float32 rows; the task determines the outputs."""
    import_submodules(__name__)  # each registers its handlers
    graph = Graph()
    values = GraphValues(raw=Tensor(graph, "features"))
    for stage in model.stages:
        convert_stage(stage, values)
    shape: list[str | int] = ["rows", len(model.columns)]
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, shape)
    outputs = convert_task(model.task, values)
    proto = helper.make_model(
        graph.build_proto(name, [features], outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="geotiny",
    )
    helper.set_model_props(proto, {"columns": msgspec.json.encode(model.columns).decode()})
    return proto.SerializeToString()
