"""An integer model of a pipeline's features, as a model of the pipeline's raw columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import (
    EXPONENT_RANGE,
    INT16_MAX,
    MAX_SHIFT,
    OFFSET_RANGE,
    SCORE_LIMIT,
    UINT8_MAX,
    UNIT_GAIN,
    Bits,
)
from geotiny.model.inference import run_stages
from geotiny.model.stages.base import Stage
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.forest import ForestStage
from geotiny.model.stages.gate import Gate
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.projection import Projection
from geotiny.trainer.importing.features import Term, UnsupportedError, build_affine_map
from geotiny.trainer.importing.forest import convert_forest
from geotiny.trainer.importing.source import Source
from geotiny.trainer.quantise.inputs import build_per_feature_grid
from geotiny.trainer.quantise.linear import round_with_feedback

_RAW_ROW_TAGS = ("sentinel_mask", "confidence_limit")  # dropped: they read the features as values


def prepend_features(model: IntegerModel, source: Source) -> Iterator[IntegerModel]:
    """Yield models that approximate `model` on `source.features`, the smallest first."""
    if model.front_end or any(stage.tag == "image" for stage in model.stages):
        raise UnsupportedError("a model of windows, audio or images cannot follow other steps")
    stages = [stage for stage in model.stages if stage.tag not in _RAW_ROW_TAGS]
    if not isinstance(stages[0], InputQuantiser):
        stages = [_convert_trees(stage, source) for stage in stages]
        yield replace(model, columns=source.columns, stages=tuple(stages))
        return
    if quantiser := _rescale_quantiser(stages[0], source):
        converted = [_convert_trees(stage, source) for stage in stages[1:]]
        yield replace(model, columns=source.columns, stages=(quantiser, *converted))
    # A gate only saves time.
    stages = [stage for stage in stages if not isinstance(stage, Gate)]
    if any(isinstance(stage, ForestStage) for stage in stages):
        return
    for bits in (8, 16):
        with suppress(ValueError):  # no such layer exists, or it exceeds a range
            projected = _project_inputs(stages, source, bits)
            yield replace(model, columns=source.columns, stages=projected)


def _convert_trees(stage: Stage, source: Source) -> Stage:
    if not isinstance(stage, ForestStage):
        return stage
    return replace(stage, forest=convert_forest(stage.forest, source))


def _rescale_quantiser(quantiser: InputQuantiser, source: Source) -> InputQuantiser | None:
    """Return the same activations from raw columns, if each feature is one scaled column."""
    if any(len(feature) > 1 for feature in source.features):
        return None
    terms: list[Term] = [source.features[index][0] for index in quantiser.column]
    categorical = [source.features[index][0] for index in quantiser.indicator_column]
    if any(term.slope <= 0 for term in terms) or not all(t.is_unscaled for t in categorical):
        return None
    slope, intercept, missing = (
        np.array([getattr(term, name) for term in terms], float)
        for name in ("slope", "intercept", "missing")
    )
    density = np.ldexp(quantiser.gain / UNIT_GAIN, quantiser.exponent)
    zero_point = np.ldexp(quantiser.offset, -quantiser.exponent)
    # The zero point is also the fill value, so it moves to the imputed value.
    shift = np.rint(np.nan_to_num(missing - zero_point) * density * (quantiser.knee == 0))
    fill = (quantiser.fill + shift).clip(0, quantiser.activation_max)
    zero_point += (fill - quantiser.fill) / density
    exponent = np.ceil(np.log2(density * slope) - 1e-9).clip(*EXPONENT_RANGE).astype(np.int64)
    gain = np.rint(np.ldexp(density * slope * UNIT_GAIN, -exponent)).clip(1, UNIT_GAIN)
    # A gain truncates by half a code on average.
    truncation = (1.0 * (gain < UNIT_GAIN) - (quantiser.gain < UNIT_GAIN)) / (2 * density)
    offset = np.rint(np.ldexp((zero_point - truncation - intercept) / slope, exponent))
    return replace(
        quantiser,
        column=np.array([term.column for term in terms], np.int64),
        exponent=exponent,
        offset=offset.clip(*OFFSET_RANGE).astype(np.int64),
        gain=gain.astype(np.int64),
        fill=fill.astype(np.int64),
        indicator_column=np.array([term.column for term in categorical], np.int64),
    )


def _project_inputs(stages: Sequence[Stage], source: Source, bits: Bits) -> tuple[Stage, ...]:
    """Replace the quantiser, and any linear layer after it, by a quantiser and one layer."""
    quantiser, second = stages[:2]
    assert isinstance(quantiser, InputQuantiser)
    if quantiser.indicator_column.size:
        raise ValueError("an indicator is not a linear function of the features")
    scaling, affine = build_affine_map(source.features, source.columns, source.rows)
    activation_max = UINT8_MAX if bits == 8 else INT16_MAX
    grid = build_per_feature_grid(
        scaling, scaling.transform(source.rows), activation_max, is_exact=True
    )
    density = np.ldexp(quantiser.gain / UNIT_GAIN, quantiser.exponent)
    weights = density[:, None] * affine.weights[quantiser.column] * grid.step
    expected = run_stages([quantiser], source.input_array).activations
    layer = second.layer if isinstance(second, Projection) else second
    if isinstance(layer, Dense):
        weights = np.ldexp(layer.weights * layer.gain[:, None] * 1.0, -layer.shift) @ weights
        expected = layer.compute_heads(expected)
    dense = _build_layer(weights, grid.stage.quantise(source.rows), expected, bits)
    if isinstance(second, Projection):
        return grid.stage, replace(second, layer=dense), *stages[2:]
    if isinstance(second, Dense):
        return grid.stage, dense, *stages[2:]
    return grid.stage, Projection(dense, quantiser.activation_max), *stages[1:]


def _build_layer(
    weights: np.ndarray, activations: np.ndarray, expected: np.ndarray, bits: Bits
) -> Dense:
    """Return a layer whose outputs keep their scale, which later stages depend on."""
    max_weight = (1 << bits - 1) - 1
    max_gain = 1 if bits == 16 else SCORE_LIMIT // (weights.shape[1] * max_weight * UINT8_MAX)
    units = np.maximum(np.abs(weights).max(axis=1), 1e-12) / max_weight
    shift = int(np.clip(np.log2(np.clip(max_gain, 1, UINT8_MAX) / units.max()), 0, MAX_SHIFT))
    gain = np.ceil(np.ldexp(units, shift)).astype(np.int64)
    scaled = np.ldexp(weights, shift) / gain[:, None]
    rounded = round_with_feedback(scaled, activations.astype(float), max_weight)
    layer = Dense(bits, rounded, gain, shift, np.zeros(len(gain), np.int64))
    errors = expected - layer.compute_heads(activations).astype(float)
    return replace(layer, bias=np.rint(np.median(errors, axis=0)).astype(np.int64))
