"""Integer readings in counts give the predictions of floats in the data's units."""

import numpy as np
import pytest
from agreement import convert_to_readings, generate_stress_stream, run_under_sanitizers
from random_models import generate_model
from random_models.input_scale import prepend_input_scale

from geotiny import GeotinyClassifier, GeotinyError, GeotinyRegressor
from geotiny.codegen.c import generate_c_sources
from geotiny.model.fixed_point import MISSING_READING
from geotiny.model.inference import run_inference, run_stages
from geotiny.model.stages.base import PENDING
from geotiny.model.stages.input_scale import SCALE_RANGE, InputScale

DRIVER_SOURCE = """
#include <stdio.h>
#include "m.h"
int main(void) {
    static m_state state;
    int32_t is_restart, rows[2][M_NUM_FEATURES];
    while (fread(&is_restart, sizeof is_restart, 1, stdin) && fread(rows, sizeof rows, 1, stdin)) {
        if (is_restart) m_reset(&state);
        printf("%d\\n", m_push_int(&state, rows[1]));
    }
}
"""


def test_scaled_readings_equal_the_float32_product():
    rng = np.random.default_rng(0)
    scales = np.float32([*SCALE_RANGE, 1, 1.5, 2 - 2**-23, *2 ** rng.uniform(-60, 60, 45)])
    shape = (4000, len(scales))
    readings = rng.integers(-(2**24), 2**24 + 1, shape, np.int32) >> rng.integers(0, 25, shape)
    readings[0] = MISSING_READING
    actual = run_stages([InputScale.from_scales(scales)], readings, is_integer=True).raw
    assert np.isnan(actual[0]).all()
    assert np.array_equal(actual[1:], readings[1:].astype(np.float32) * scales)


def test_exported_stream_of_counts_matches_host(tmp_path):
    model = prepend_input_scale(generate_model("overlapping", seed=7))
    stream = generate_stress_stream(model, 60)
    result = run_inference(model, convert_to_readings(stream), is_integer=True)
    expected = np.full(len(stream), PENDING)
    expected[result.sample_indices] = result.predictions
    lines = run_under_sanitizers(model, DRIVER_SOURCE, stream, tmp_path)
    assert np.ravel(lines).tolist() == expected.tolist() and len(set(expected)) > 2


@pytest.mark.parametrize("estimator", [GeotinyClassifier("lda"), GeotinyRegressor("lugsi")])
def test_trained_model_reads_counts_and_leaves_categories_unscaled(estimator):
    rng = np.random.default_rng(0)
    counts = np.column_stack([rng.integers(-9000, 9000, 90), rng.integers(0, 3, 90)])
    X, y = counts * [2**-12, 1], (counts[:, 0] > 0) + (counts[:, 1] == 2) * 1
    model = estimator.set_params(input_scale=2**-12, categorical=[1]).fit(X, y).model_
    expected = run_inference(model, X).scores
    assert np.array_equal(run_inference(model, counts, is_integer=True).scores, expected)
    assert "#define M_SCALE_X0 2.44140625e-04f" in generate_c_sources(model, "m")["m.h"]


@pytest.mark.parametrize(
    ("input_scale", "message"),
    [
        (0, "must be positive"),
        (np.nan, "must be positive"),
        ([1, 2, 3], "one for each of the 2 features"),
        (16384, "give the reciprocal"),
    ],
)
def test_invalid_input_scale_is_rejected(input_scale, message):
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.raises(GeotinyError, match=message):
        GeotinyClassifier(input_scale=input_scale).fit(X, X[:, 0] > 0)
