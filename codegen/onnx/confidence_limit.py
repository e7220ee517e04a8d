"""The ONNX form of the confidence limit."""

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.stages import GraphValues, convert_stage
from geotiny.model.axes import SAMPLE_LIMIT
from geotiny.model.fixed_point import MAX_SHIFT, SCORE_LIMIT
from geotiny.model.stages.confidence_limit import HALVING_SHIFT, ONSET_DISTANCE, ConfidenceLimit


@convert_stage.register
def _convert_confidence_limit(stage: ConfidenceLimit, values: GraphValues) -> None:
    raw = values.raw.select_columns(stage.axes.column)
    fixed = arithmetic.convert_to_fixed(raw, stage.axes.exponent)
    magnitudes = abs(arithmetic.zero_if_missing(raw, fixed - stage.axes.offset))
    distance = (magnitudes.clip(0, SAMPLE_LIMIT) * stage.gain).apply("ReduceMax", axes=[1])
    halving_count = (distance - ONSET_DISTANCE >> HALVING_SHIFT).clip(0, MAX_SHIFT)
    limit = (arithmetic.compute_power_of_two(-halving_count) * stage.max_margin).floor()
    limit = (distance < ONSET_DISTANCE).apply("Where", 4 * SCORE_LIMIT, limit.apply("Max", 1))
    scores = values.scores
    if stage.is_multilabel:
        values.scores = scores.apply("Max", -limit).apply("Min", limit)
    else:
        values.scores = scores.apply("Max", scores.apply("ReduceMax", axes=[1]) - limit)
