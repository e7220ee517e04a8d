"""The ONNX outputs of each task."""

from functools import singledispatch

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from geotiny.codegen.onnx.stages import GraphValues
from geotiny.errors import GeotinyError
from geotiny.model.stages.base import REJECTED
from geotiny.model.tasks.base import Task
from geotiny.model.tasks.classification import REJECTED_LABEL, Classification, Multilabel

_LABEL_TYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


@singledispatch
def convert_task(task: Task, values: GraphValues) -> list[ValueInfoProto]:
    raise GeotinyError(f"The task {task.tag} has no ONNX export.")


def _add_probabilities(task: Classification, values: GraphValues, operator: str) -> ValueInfoProto:
    logits = (values.scores * task.logit_scale.rate).cast(TensorProto.FLOAT)
    shape = ["rows", task.score_count]
    return logits.graph.add_output(
        logits.apply(operator), "probabilities", TensorProto.FLOAT, shape
    )


@convert_task.register
def _convert_classification(task: Classification, values: GraphValues) -> list[ValueInfoProto]:
    graph = values.raw.graph
    labels = np.array([*task.classes, *[REJECTED_LABEL] * (values.is_rejected is not None)])
    labels = labels.astype(_LABEL_TYPES.get(labels.dtype.kind, object))
    prediction = values.scores.apply("ArgMax", axis=1, keepdims=0)
    if values.is_rejected is not None:
        prediction = values.is_rejected.apply("Where", graph.add_indices(REJECTED), prediction)
    label = graph.add_constant(labels, labels.dtype.type).apply("Gather", prediction)
    label_type = helper.np_dtype_to_tensor_dtype(labels.dtype)
    label_output = graph.add_output(label, "label", label_type, ["rows"])
    return [label_output, _add_probabilities(task, values, "Softmax")]


@convert_task.register
def _convert_multilabel(task: Multilabel, values: GraphValues) -> list[ValueInfoProto]:
    flags, shape = (-values.scores < 0).cast(TensorProto.INT64), ["rows", task.score_count]
    label_output = flags.graph.add_output(flags, "label", TensorProto.INT64, shape)
    return [label_output, _add_probabilities(task, values, "Sigmoid")]
