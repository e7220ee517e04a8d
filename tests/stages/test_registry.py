"""For every stage and task: host = exported C = ONNX = oracle."""

import pickle

import numpy as np
import oracle
import pytest
from agreement import (
    convert_to_readings,
    generate_stress_stream,
    run_onnx,
    run_under_sanitizers,
)
from random_models import KINDS, generate_model

from geotiny import GeotinyError
from geotiny.model import file
from geotiny.model.inference import run_inference
from geotiny.model.stages import STAGES
from geotiny.model.stages.base import PENDING
from geotiny.model.tasks import TASKS
from geotiny.model.test_vectors import generate_test_inputs

DRIVER_SOURCE = """
#include <stdio.h>
#include "m.h"
int main(void) {
    float row[M_NUM_FEATURES];
    int32_t is_restart, readings[M_NUM_FEATURES], scores[M_NUM_SCORES];
    while (fread(&is_restart, sizeof is_restart, 1, stdin) && fread(row, sizeof row, 1, stdin)
           && fread(readings, sizeof readings, 1, stdin)) {
#ifdef M_PENDING
        static m_state state;
        if (is_restart) m_reset(&state);
        const long prediction = m_push_scores(&state, row, scores);
        const int score_count = prediction == M_PENDING ? 0 : M_NUM_SCORES;
#else
        const long prediction = m_scores(row, scores);
        const int score_count = M_NUM_SCORES;
#endif
        printf("%ld", prediction);
        for (int i = 0; i < score_count; i++) printf(" %ld", (long)scores[i]);
        puts("");
    }
}
"""


def test_every_stage_and_task_occurs_in_a_random_model():
    models = [generate_model(kind) for kind in KINDS]
    assert {stage.tag for model in models for stage in model.stages} == set(STAGES)
    assert {model.task.tag for model in models} == set(TASKS)


@pytest.mark.parametrize("kind", KINDS)
def test_fingerprint_survives_pickling_and_saving(kind, tmp_path):
    model = generate_model(kind)
    file.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), file.load(tmp_path / "model")):
        assert file.compute_fingerprint(copy) == file.compute_fingerprint(model)


@pytest.mark.parametrize("kind", KINDS)
def test_host_matches_oracle_after_save_and_load(kind, tmp_path):
    predictions, is_score_varying = set(), False
    for seed in range(8):
        original = generate_model(kind, seed)
        file.save(original, tmp_path / "model")
        model = file.load(tmp_path / "model")
        floats = generate_stress_stream(model, seed=seed)
        for stream, is_integer in ((floats, False), (convert_to_readings(floats), True)):
            result = run_inference(model, stream, is_integer=is_integer)
            actual = [(PENDING, [])] * len(stream)
            for index, prediction, scores in zip(
                result.sample_indices, result.predictions, result.scores.tolist(), strict=True
            ):
                actual[index] = (prediction, scores)
            assert actual == oracle.predict_stream(original, stream)
            predictions.update(result.predictions.tolist())
            is_score_varying |= len(np.unique(result.scores, axis=0)) > 1
    assert is_score_varying
    assert len(predictions) > 1 or not model.classes


@pytest.mark.parametrize("kind", KINDS)
def test_exported_c_matches_oracle_under_sanitizers(kind, tmp_path):
    model = generate_model(kind, seed=11)
    stream = generate_stress_stream(model, 80, seed=11)
    expected = [
        [prediction, *scores] for prediction, scores in oracle.predict_stream(model, stream)
    ]
    assert run_under_sanitizers(model, DRIVER_SOURCE, stream, tmp_path) == expected
    assert sum(line[0] != PENDING for line in expected) > 5


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_matches_host_or_rejects_the_front_end(kind):
    for seed in range(4):
        model = generate_model(kind, seed)
        if model.front_end:
            with pytest.raises(GeotinyError, match="ONNX"):
                run_onnx(model, None)
            continue
        rows = generate_test_inputs(model, 300, seed)
        expected = model.task.decode_predictions(run_inference(model, rows))
        assert run_onnx(model, rows)[0].tolist() == expected.tolist()
