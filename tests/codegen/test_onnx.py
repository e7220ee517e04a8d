"""The ONNX outputs that only classification models have."""

import numpy as np
import pytest
from agreement import run_onnx
from msgspec.structs import replace
from random_models import classification, generate_model

from geotiny.model.inference import run_inference
from geotiny.model.test_vectors import generate_test_inputs


@pytest.mark.parametrize("kind", classification.KINDS)
def test_probabilities_match_host(kind):
    for seed in range(4):
        model = generate_model(kind, seed)
        rows = generate_test_inputs(model, 300, seed)
        _, probabilities = run_onnx(model, rows)
        expected = model.task.compute_probabilities(run_inference(model, rows).scores)
        assert np.abs(probabilities - expected).max() < 0.01


@pytest.mark.parametrize("classes", [(-1, 7), (False, True), (0.5, 2.0), ("é", "*/")])
def test_labels_keep_their_type(classes):
    model = generate_model("linear16")
    model = replace(model, task=replace(model.task, classes=classes))
    rows = generate_test_inputs(model, 50)
    expected = [classes[prediction] for prediction in run_inference(model, rows).predictions]
    actual = run_onnx(model, rows)[0].tolist()
    assert actual == expected and list(map(type, actual)) == list(map(type, expected))
