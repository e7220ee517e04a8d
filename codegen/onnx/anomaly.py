"""The ONNX form of the anomaly score, and of the anomaly task's outputs."""

import numpy as np
from onnx import TensorProto, ValueInfoProto

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.graph import Tensor
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.codegen.onnx.tasks import convert_task
from geotiny.model.stages.centroids import ORIGIN, UNIT_WEIGHT, Centroids
from geotiny.model.tasks.anomaly import CLASSES, Anomaly


def _compute_log_distance(value: Tensor) -> Tensor:
    """As `gt_compute_log_u32`. Comparisons find the octave exactly, unlike a logarithm."""
    octaves = (-value < 1 - 2.0 ** np.arange(8, 32)).cast().sum_rows(keep_dimension=True)
    return octaves * 128 + (value / arithmetic.compute_power_of_two(octaves)).floor()


@convert_stage.register
def _convert_centroids(stage: Centroids, values: GraphValues) -> None:
    x, graph = values.activations - ORIGIN, values.raw.graph
    weights = (
        np.full_like(stage.points, UNIT_WEIGHT, int) if stage.weights is None else stage.weights
    )
    records = np.hstack([stage.coordinates, weights]).astype(np.float64)

    def compute_differences(record: Tensor) -> Tensor:
        coordinates, record_weights = (
            record.apply("Gather", record.graph.add_indices(indices), axis=-1)
            for indices in np.arange(2 * stage.width).reshape(2, -1)
        )
        return (abs(coordinates - x) * record_weights / UNIT_WEIGHT).floor().clip(0, 2**16 - 1)

    sums = graph.map_rows(records, lambda row: compute_differences(row).apply("Pow", 2).sum_rows())
    distances = (sums + stage.radii**2).clip(0, 2**32 - 1)
    nearest = distances.apply("ArgMin", axis=1, keepdims=0)
    is_nearest = distances.apply("ArgMin", axis=1).apply(
        "Equal", graph.add_indices(np.arange(stage.count))
    )
    first, second = (
        _compute_log_distance(candidates.apply("ReduceMin", axes=[1]))
        for candidates in (distances, is_nearest.apply("Where", np.inf, distances))
    )
    contributor = compute_differences(graph.apply("Gather", records, nearest)).apply(
        "ArgMax", axis=1
    )
    indices = np.arange(stage.width) if stage.input_indices is None else stage.input_indices
    top_input = graph.apply("Gather", indices, contributor)
    values.scores = (first + second + stage.offset).apply("Concat", top_input, axis=1)


@convert_task.register
def _convert_anomaly(task: Anomaly, values: GraphValues) -> list[ValueInfoProto]:
    graph = values.raw.graph
    score, top_input = (values.scores.select_columns(np.array(index)) for index in range(2))
    prediction = (-score < -task.threshold).cast(TensorProto.INT64)
    label = graph.add_constant(CLASSES, object).apply("Gather", prediction)
    return [
        graph.add_output(label, "label", TensorProto.STRING, ["rows"]),
        graph.add_output(score.cast(TensorProto.INT32), "score", TensorProto.INT32, ["rows"]),
        graph.add_output(
            top_input.cast(TensorProto.INT32), "top_input", TensorProto.INT32, ["rows"]
        ),
    ]
