"""The ONNX form of each stage."""

from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.graph import Tensor
from geotiny.errors import GeotinyError
from geotiny.model.fixed_point import SCORE_LIMIT, UNIT_GAIN
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.operating_point import OperatingPoint
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.rejection import Rejection


@dataclass
class GraphValues:
    """The tensors that correspond to the arrays of a host `Batch`."""

    raw: Tensor
    activations: Tensor = field(init=False)
    heads: Tensor = field(init=False)
    scores: Tensor = field(init=False)
    is_rejected: Tensor | None = None


@singledispatch
def convert_stage(stage: Stage, values: GraphValues) -> None:
    raise GeotinyError(
        f"ONNX export is for table models, and this one has the stage {stage.tag}. "
        "Export it in the format c, or for a board."
    )


@convert_stage.register
def _convert_input_quantiser(stage: InputQuantiser, values: GraphValues) -> None:
    parts = []
    if stage.column.size:
        raw = values.raw.select_columns(stage.column)
        fixed = arithmetic.convert_to_fixed(raw, stage.exponent)
        value = arithmetic.zero_if_missing(raw, fixed - stage.offset)
        if stage.has_gain:
            value = value.clip(-(2**22), 2**22) * stage.gain + UNIT_GAIN // 2 >> 8
        if stage.knee.any():
            value = arithmetic.compand(value, np.where(stage.knee, stage.knee, 2**31))
        parts.append((value + stage.fill).clip(0, stage.activation_max))
    if stage.indicator_column.size:
        raw = values.raw.select_columns(stage.indicator_column)
        is_match = abs(arithmetic.convert_to_fixed(raw, 0) - stage.indicator_value) < 0.5
        parts.append(arithmetic.zero_if_missing(raw, is_match.cast() * stage.indicator_level))
    values.activations = values.raw.graph.apply("Concat", *parts, axis=1)


@convert_stage.register
def _convert_rejection(stage: Rejection, values: GraphValues) -> None:
    x, corners = values.activations, stage.corners.points
    mirrored = x.apply("Concat", -x, axis=1)
    lower_bounds = np.hstack([corners[::2], -corners[1::2]])
    violations = x.graph.map_rows(lower_bounds, lambda row: (row - mirrored).clip(0, 1).sum_rows())
    values.is_rejected = (violations < 1).cast().sum_rows() < 1


def compute_dense(layer: Dense, x: Tensor) -> Tensor:
    if layer.bits == 16:
        return arithmetic.sum_shifted_products(layer.weights, x, layer.shift) + layer.bias
    return ((x @ layer.weights.T) * layer.gain >> layer.shift) + layer.bias


@convert_stage.register
def _convert_projection(stage: Projection, values: GraphValues) -> None:
    z = compute_dense(stage.layer, values.activations).clip(0, stage.activation_max)
    if stage.top_k:
        ranked = z - np.arange(stage.width) / 2**16  # ties go to the lowest index
        indices = ranked.apply("TopK", z.graph.add_indices([stage.top_k]), outputs=2)
        z = (z * 0).apply("ScatterElements", indices, indices.cast() * 0 + 1, axis=1)
    values.activations = z


@convert_stage.register
def _convert_dense(stage: Dense, values: GraphValues) -> None:
    values.heads = compute_dense(stage, values.activations)


@convert_stage.register
def _convert_kernel(stage: Kernel, values: GraphValues) -> None:
    distances = arithmetic.compute_distances(stage.vectors, values.activations)
    kernel_values = arithmetic.compute_exp_q15(stage.scale, distances)
    sums = arithmetic.sum_shifted_products(stage.coefficients.T, kernel_values, stage.shift)
    values.heads = sums + stage.bias


@convert_stage.register
def _convert_prototypes(stage: Prototypes, values: GraphValues) -> None:
    distances = arithmetic.compute_distances(stage.vectors, values.activations)
    by_class = np.split(np.arange(stage.vectors.count), np.cumsum(stage.class_sizes)[:-1])
    nearest = [distances.select_columns(rows).apply("ReduceMin", axes=[1]) for rows in by_class]
    values.scores = -distances.graph.apply("Concat", *nearest, axis=1)


@convert_stage.register
def _convert_decision(stage: Decision, values: GraphValues) -> None:
    stage = stage.convert_to_pairs()
    values.scores = heads = values.heads
    if stage.rule == "threshold":
        values.scores = heads * [0, 1]
    if stage.rule == "pairs":
        one_hot, vote_range = np.eye(stage.class_count), (stage.vote_min, stage.vote_max)
        values.scores = (
            heads.clip(*vote_range) @ one_hot[stage.positive_class]
            + (-heads).clip(*vote_range) @ one_hot[stage.negative_class]
        )


@convert_stage.register
def _convert_operating_point(stage: OperatingPoint, values: GraphValues) -> None:
    offsets = stage.offset * (np.arange(stage.class_count) == stage.normal_class)
    values.scores = (values.scores + offsets).clip(-SCORE_LIMIT, SCORE_LIMIT)
