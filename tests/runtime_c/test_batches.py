"""The host's vectorised and blocked loops give the same results as single rows."""

import numpy as np
import oracle
import pytest
from random_models import classification, generate_model

from geotiny.model import blocks
from geotiny.model.inference import run_inference
from geotiny.model.test_vectors import generate_test_inputs


@pytest.mark.parametrize("feature_count", [7, 530])
@pytest.mark.parametrize("kind", classification.KINDS)
def test_batch_matches_oracle_for_any_dtype_and_memory_order(kind, feature_count, monkeypatch):
    model = generate_model(kind, 5, feature_count=feature_count, projection_width=4, vector_count=8)
    rows = generate_test_inputs(model, 150)
    unblocked = run_inference(model, rows)
    for index in (0, 63, 64, 149):
        expected = oracle.predict_row(model, rows[index].tolist())
        assert (unblocked.predictions[index], unblocked.scores[index].tolist()) == expected
    monkeypatch.setattr(blocks, "_BLOCK_CELL_COUNT", 1)
    monkeypatch.setattr(blocks, "_MIN_BLOCK_ROW_COUNT", 37)
    for converted_rows in (rows.astype(float), np.asfortranarray(rows)):
        blocked = run_inference(model, converted_rows)
        assert (blocked.predictions == unblocked.predictions).all()
        assert (blocked.scores == unblocked.scores).all()
    assert run_inference(model, rows[:0]).scores.shape == (0, len(model.classes))
