"""A fill value in the training data is a missing value everywhere."""

import numpy as np
import pytest
from agreement import assert_core_matches_host, run_onnx
from cores import get_core_params
from typer.testing import CliRunner

import geotiny
from geotiny.cli.app import app
from geotiny.model import file
from geotiny.model.fixed_point import MISSING_READING
from geotiny.model.inference import run_inference
from geotiny.model.stages.sentinel_mask import SentinelMask
from geotiny.model.stream import Stream


def make_readings(seed, fill):
    rng, y = np.random.default_rng(seed), np.arange(300) % 3
    X = np.rint(500 + 20 * (rng.normal(size=(len(y), 3)) + 3 * np.eye(3)[y])).astype(np.float32)
    X[rng.random(len(y)) < 0.1, 1] = fill
    return X, y


@pytest.mark.parametrize("fill", [-9999, -999.9, 65535, 3.4028235e38])
@pytest.mark.parametrize("estimator", [geotiny.CDA(), geotiny.GeotinyClassifier("lda", n_jobs=1)])
def test_a_fill_value_gives_the_predictions_of_nan(estimator, fill):
    X, X_with_nan = make_readings(1, fill)[0], make_readings(1, np.nan)[0]
    expected = estimator.fit(*make_readings(0, np.nan)).predict(X_with_nan)
    model = geotiny.integer_model(estimator)
    assert not model.find_stage(SentinelMask)
    expected_scores = run_inference(model, X_with_nan).scores

    assert (estimator.fit(*make_readings(0, fill)).predict(X) == expected).all()
    model = geotiny.integer_model(estimator)
    result = run_inference(model, X)
    assert (result.scores == expected_scores).all()
    assert (run_onnx(model, X)[0] == result.predictions).all()
    assert not np.isnan(X).any()


def test_integer_readings_are_masked():
    model = geotiny.integer_model(geotiny.CDA().fit(*make_readings(0, -9999)))
    rows = np.array([[500, -9999, 560], [500, MISSING_READING, 560]], np.int32)
    first, second = run_inference(model, rows, is_integer=True).scores
    assert (first == second).all()


@pytest.mark.parametrize("core", get_core_params("host", "cortex-m0"))
def test_the_device_masks_the_sentinel_within_the_budget(core):
    X, y = make_readings(0, -9999)
    classifier = geotiny.GeotinyClassifier("lda", flash=600, n_jobs=1).fit(X, y)
    result = assert_core_matches_host(classifier.model_, core, X)
    assert core == "host" or result.flash_bytes <= 600


@pytest.mark.parametrize("core", get_core_params("host", "cortex-m0"))
def test_a_window_model_masks_each_sample(core):
    rng, recordings = np.random.default_rng(0), np.arange(1600) // 200
    y = recordings % 2
    phase = np.arange(len(y))[:, None] * (0.3 + 0.6 * y[:, None])
    X = (np.sin(phase) + rng.normal(0, 0.2, (len(y), 2))).astype(np.float32)
    X[rng.random(X.shape) < 0.05] = -9999
    classifier = geotiny.GeotinyClassifier("lda", window=32, n_jobs=1)
    model = classifier.fit(X, y, recordings=recordings).model_
    expected = run_inference(model, np.where(X == -9999, np.nan, X)).scores
    assert (run_inference(model, X).scores == expected).all()
    assert_core_matches_host(model, core, Stream.from_rows(X[:400]))


def test_the_command_line_stores_the_sentinel_and_masks_no_other(tmp_path):
    def write_csv(name, fill):
        rows = np.column_stack(make_readings(0, fill))
        np.savetxt(tmp_path / name, rows, "%.6g", ",", header="a,b,c,label", comments="")
        return str(tmp_path / name)

    runner, model_path = CliRunner(), str(tmp_path / "m.geotiny")
    options = ["--method", "lda", "--jobs", "1", "-o", model_path]
    runner.invoke(app, ["train", write_csv("training.csv", -9999), *options])
    assert file.load(model_path).get_stage(SentinelMask).get_sentinels() == {1: -9999}
    known, missing, unknown = (
        runner.invoke(app, ["predict", write_csv("test.csv", fill), "-m", model_path])
        for fill in (-9999, np.nan, -99999)
    )
    assert known.stdout == missing.stdout != unknown.stdout
    assert "training range" not in known.stderr and "training range: 'b'" in unknown.stderr
