"""The entry points and the probabilities that only classification models have."""

import numpy as np
import oracle
import pytest
from agreement import convert_to_readings, generate_stress_stream, run_under_sanitizers
from oracle.arithmetic import compute_probabilities
from random_models import classification, generate_model, window

from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.inference import run_inference
from geotiny.model.stages.kernel import compute_kernel_values
from geotiny.model.vectors import Vectors

DRIVER_SOURCE = """
#include <stdio.h>
#include "m.h"
int main(void) {
    float row[M_NUM_FEATURES];
    int32_t is_restart, readings[M_NUM_FEATURES];
    uint16_t probabilities[M_NUM_CLASSES];
    while (fread(&is_restart, sizeof is_restart, 1, stdin) && fread(row, sizeof row, 1, stdin)
           && fread(readings, sizeof readings, 1, stdin)) {
        printf("%d %d ", m_predict(row), m_predict_int(readings));
        printf("%d", m_probabilities(row, probabilities));
        for (int i = 0; i < M_NUM_CLASSES; i++) printf(" %d", probabilities[i]);
        puts("");
    }
}
"""


@pytest.mark.parametrize("kind", [*classification.KINDS, *window.KINDS])
def test_host_probabilities_match_oracle(kind):
    for seed in range(8):
        model = generate_model(kind, seed)
        floats = generate_stress_stream(model, seed=seed)
        for stream, is_integer in ((floats, False), (convert_to_readings(floats), True)):
            scores = run_inference(model, stream, is_integer=is_integer).scores
            expected = [compute_probabilities(model.task, row) for row in scores.tolist()]
            assert model.task.compute_q15_probabilities(scores).tolist() == expected


@pytest.mark.parametrize("kind", classification.KINDS)
def test_exported_entry_points_match_oracle_under_sanitizers(kind, tmp_path):
    model = generate_model(kind, seed=11)
    stream = generate_stress_stream(model, 80, seed=11)
    expected = [
        [prediction, integer_prediction, prediction, *compute_probabilities(model.task, scores)]
        for (prediction, scores), (integer_prediction, _) in zip(
            oracle.predict_stream(model, stream),
            oracle.predict_stream(model, convert_to_readings(stream)),
            strict=True,
        )
    ]
    assert run_under_sanitizers(model, DRIVER_SOURCE, stream, tmp_path) == expected


def test_exponential_error_is_below_two_q15_units():
    scale, distances = ExponentialScale.from_rate(11 / 32767), np.arange(32768)[:, None]
    origin = Vectors(16, np.zeros((1, 1), int), "laplacian")
    values = compute_kernel_values(origin, scale, distances)
    assert np.abs(values - 32768 * np.exp(-scale.rate * distances)).max() < 2
