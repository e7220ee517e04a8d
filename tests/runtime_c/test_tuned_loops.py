"""The architecture-specific loops equal the host on the values that reach their rare branches."""

import numpy as np
import pytest
from agreement import assert_core_matches_host
from cores import get_core_params
from msgspec.structs import replace
from random_models import generate_model
from random_models.stages import build_columns, replace_stage

from geotiny.codegen.c import generate_c_sources
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, OFFSET_RANGE, UINT8_MAX, ExponentialScale
from geotiny.model.inference import run_inference
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.tasks.classification import Classification
from geotiny.targets.emulation import measure_function

OFFSETS = np.array([0, 3, -100, 20_000, -70_000, 2**22, *OFFSET_RANGE])


def build_identity_model(quantiser):
    """Return a model whose scores are the activations."""
    width, bits = quantiser.width, 8 if quantiser.activation_max == UINT8_MAX else 16
    layer = Dense(bits, np.eye(width, dtype=int), np.ones(width, int), 0, np.zeros(width, int))
    task = Classification(tuple(range(width)), ExponentialScale.from_rate(0.01))
    stages = (quantiser, layer, Decision.from_rule("argmax", width))
    return IntegerModel(build_columns(width), task, stages)


def generate_boundary_rows(quantiser, rng):
    """Return halves of integers at every distance from 0 and from the offsets, and non-numbers."""
    shape = (40, quantiser.width)
    magnitudes = 2.0 ** rng.uniform(-3, [[9], [16], [24], [33]], (shape[0], 4, shape[1]))
    distances = (np.rint(2 * magnitudes) / 2 * rng.choice([-1, 1], magnitudes.shape)).reshape(
        -1, shape[1]
    )
    fixed = np.vstack([distances, distances + quantiser.offset])
    special = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1e-45, 3e38])[:, None]
    rows = [np.ldexp(fixed, -quantiser.exponent), special.repeat(shape[1], axis=1)]
    return np.vstack(rows).astype(np.float32)


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "avr-mega"))
@pytest.mark.parametrize("has_gain_and_knee", [False, True])
@pytest.mark.parametrize("activation_max", [UINT8_MAX, INT16_MAX])
def test_input_quantiser_matches_host(activation_max, has_gain_and_knee, core):
    rng, width = np.random.default_rng(0), len(OFFSETS)
    gain, knee = [256, 1, 255, 256, 129, 3, 77, 200], [1, 9, 0, 30, 5, 2, 100, 7]
    quantiser = InputQuantiser(
        activation_max,
        np.arange(width),
        rng.integers(-20, 20, width),
        OFFSETS,
        np.array(gain) if has_gain_and_knee else np.full(width, 256),
        np.array(knee) * has_gain_and_knee * (activation_max // UINT8_MAX),
        rng.integers(0, activation_max, width),
        *np.zeros((3, 0), int),
    )
    rows = generate_boundary_rows(quantiser, rng)
    assert_core_matches_host(build_identity_model(quantiser), core, rows)


@pytest.mark.parametrize("core", get_core_params("avr"))
def test_16_bit_rows_with_a_byte_shift_match_host(core):
    model = generate_model("linear16", feature_count=20)
    layer = model.get_stage(Dense)
    model = replace_stage(model, Dense, shift=8, bias=layer.bias >> 8 - layer.shift)
    assert_core_matches_host(model, core)


def measure_predictions(model, rows, core):
    return measure_function(generate_c_sources(model, "m"), "m_predict", rows, core)


@pytest.mark.parametrize("core", get_core_params("cortex-m0"))
@pytest.mark.parametrize("weight_bound", [1, 127])
def test_tournament_equals_hinge_votes_with_less_work(weight_bound, core):
    """Random heads form cycles, and with small weights and activations many scores tie."""
    rng, class_count = np.random.default_rng(0), 16
    model = generate_model("tournament", feature_count=24, class_count=class_count)
    quantiser, layer, decision = model.stages
    zeros, head_count = 0 * quantiser.fill, layer.output_count
    quantiser = replace(quantiser, exponent=zeros, offset=zeros, fill=zeros)
    weights = rng.integers(-weight_bound, weight_bound + 1, layer.weights.shape)
    layer = Dense(8, weights, np.ones(head_count, int), 0, np.zeros(head_count, int))
    rows = (rng.random((300, 24)) < 0.1).astype(np.float32)
    tournament, votes = (
        replace(model, stages=(quantiser, layer, rule))
        for rule in (decision, decision.convert_to_pairs())
    )
    searched, exhaustive = (measure_predictions(each, rows, core) for each in (tournament, votes))
    assert searched.return_values.tolist() == exhaustive.return_values.tolist()
    assert searched.return_values.tolist() == run_inference(tournament, rows).predictions.tolist()
    assert len(set(searched.return_values)) > class_count // 2
    assert searched.costs.min() < exhaustive.costs.min() / 2
