"""An integer model keeps its accuracy where large kernel coefficients cancel."""

import numpy as np
import pytest
from agreement import run_onnx

import geotiny
from geotiny.model.inference import run_inference
from geotiny.model.stages.precise_kernel import PreciseKernel


def make_bumps(seed, row_count):
    """Each row has a small positive or negative bump, on a level that spans three decades."""
    rng, y = np.random.default_rng(seed), np.arange(row_count) % 2
    bump = np.exp(-np.square(np.arange(20) - rng.uniform(3, 17, (row_count, 1))) / 8)
    shape = 1 + 0.1 * bump * (2 * y[:, None] - 1) + rng.normal(0, 0.01, bump.shape)
    return (shape * 10 ** rng.uniform(1, 4, (row_count, 1))).astype(np.float32), y


@pytest.mark.parametrize("category_count", [0, 3])
def test_the_integer_model_is_within_one_point(category_count):
    X, y = make_bumps(0, 1400)
    if category_count:
        X[:, 0] = np.random.default_rng(1).integers(category_count, size=len(y))
    categorical = [0] if category_count else None
    estimator = geotiny.LSSVM(gamma=0.1, regulariser=1e-4, categorical=categorical)
    model = geotiny.integer_model(estimator.fit(X[:400], y[:400]))
    predictions = run_inference(model, X[400:]).predictions
    assert model.find_stage(PreciseKernel)
    assert np.mean(predictions == y[400:]) >= estimator.score(X[400:], y[400:]) - 0.01
    assert (run_onnx(model, X[400:])[0] == predictions).all()


def test_a_well_conditioned_model_avoids_64_bit_arithmetic():
    X = np.random.default_rng(0).normal(size=(200, 3))
    estimator = geotiny.LSSVM().fit(X, np.square(X).sum(axis=1) > 2.4)
    assert not geotiny.integer_model(estimator).find_stage(PreciseKernel)
