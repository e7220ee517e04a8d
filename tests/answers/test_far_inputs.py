"""Far from the training data, the confidence falls and the prediction stays."""

import numpy as np
import pytest
from agreement import run_onnx
from cores import get_core_params
from msgspec.structs import replace
from random_models import generate_model
from typer.testing import CliRunner

import geotiny
from geotiny.cli.app import app
from geotiny.codegen.c import generate_c_sources
from geotiny.model.footprint import estimate_footprint
from geotiny.model.inference import run_inference
from geotiny.model.stages.confidence_limit import ConfidenceLimit
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets.emulation.building import compile_sources, read_section_sizes
from geotiny.targets.memory_limits import estimate_scoring_flash


def make_clusters(seed, class_count=3, row_count=240):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % class_count
    return 20 + rng.normal(size=(row_count, 4)) + 4 * np.eye(4)[y], y


def make_far_rows():
    return 20 + 50 * np.random.default_rng(9).choice([-1.0, 1.0], (100, 4))


def remove_limit(model):
    assert isinstance(model.stages[-1], ConfidenceLimit)
    return replace(model, stages=model.stages[:-1])


def compute_confidence(model, X):
    return model.task.compute_probabilities(run_inference(model, X).scores).max(axis=1)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        geotiny.CDA(),
        geotiny.GeotinyClassifier("lda", n_jobs=1),
        geotiny.GeotinyClassifier("lssvm", n_jobs=1),
    ],
)
def test_confidence_falls_only_far_from_the_training_data(estimator, class_count):
    model = geotiny.integer_model(estimator.fit(*make_clusters(0, class_count)))
    far, near = make_far_rows(), make_clusters(1, class_count)[0]
    unlimited = remove_limit(model)
    assert compute_confidence(model, far).max() < 1 / class_count + 0.02
    assert (
        run_inference(model, far).predictions == run_inference(unlimited, far).predictions
    ).all()
    assert (run_inference(model, near).scores == run_inference(unlimited, near).scores).all()
    assert estimate_footprint(model) == estimate_footprint(unlimited)


def test_multilabel_probabilities_approach_one_half():
    X, y = make_clusters(0)
    classifier = geotiny.GeotinyClassifier("lda", n_jobs=1).fit(X, np.eye(3, dtype=int)[y])
    assert np.abs(classifier.predict_proba(make_far_rows()) - 0.5).max() < 0.02


def test_a_glitch_in_training_does_not_hide_far_inputs():
    X, y = make_clusters(0)
    X[0, 0] = 1e9
    model = geotiny.integer_model(geotiny.CDA().fit(X, y))
    assert compute_confidence(model, np.array([[500.0, 20, 20, 20]])) < 0.4


def test_heavy_tails_keep_their_confidence():
    rng, y = np.random.default_rng(0), np.arange(2200) % 2
    X = np.exp(rng.normal(size=(len(y), 10)) + 1.5 * y[:, None])
    model = geotiny.integer_model(geotiny.CDA().fit(X[:200], y[:200]))
    loss = compute_confidence(remove_limit(model), X[200:]) - compute_confidence(model, X[200:])
    assert loss.mean() < 0.005


def test_pixels_share_one_range():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.integers(0, 256, (200, 36)).astype(float)
    X[:, 0], X[:, 1] = 0, 255 * y
    model = geotiny.integer_model(geotiny.CDA().fit(X, y))
    X[:, 0] = 255
    assert (compute_confidence(model, X) == compute_confidence(remove_limit(model), X)).all()


def test_window_confidence_falls_with_wrong_units():
    rng, recordings = np.random.default_rng(0), np.arange(2400) // 200
    y = recordings % 2
    phase = np.arange(len(y))[:, None] * (0.3 + 0.6 * y[:, None])
    X = np.sin(phase) + rng.normal(0, 0.2, (len(y), 2))
    classifier = geotiny.GeotinyClassifier("lda", window=32, n_jobs=1)
    classifier.fit(X, y, recordings=recordings)
    assert classifier.predict_proba(X, recordings).max(axis=1).mean() > 0.95
    for far in (1000 * X, X + 1000):
        assert classifier.predict_proba(far, recordings).max() < 0.6


@pytest.mark.parametrize("kind", ["limited_linear4", "limited_prototypes8"])
def test_onnx_probabilities_are_limited_too(kind):
    model = generate_model(kind)
    rows = generate_test_inputs(model, 300)
    scores = run_inference(model, rows).scores
    assert (scores != run_inference(remove_limit(model), rows).scores).any()
    expected = model.task.compute_probabilities(scores)
    np.testing.assert_allclose(run_onnx(model, rows)[1], expected, atol=2e-3)


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "avr"))
def test_only_the_scoring_functions_link_the_limit(core):
    def measure_flash(model):
        with compile_sources(generate_c_sources(model, "m"), core) as build:
            programs = map(build.link_entry, ("m_predict", "m_scores"))
            return np.array([read_section_sizes(program).flash for program in programs])

    model = generate_model("limited_prototypes8")
    predict_bytes, scores_bytes = measure_flash(model) - measure_flash(remove_limit(model))
    assert predict_bytes == 0
    assert 0 < scores_bytes <= estimate_scoring_flash(model)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_commands_name_the_columns_that_are_out_of_range(command, tmp_path):
    def write_csv(name, X, y):
        header = "temperature,pressure,humidity,voltage,label"
        rows = np.column_stack([X, y])
        np.savetxt(tmp_path / name, rows, "%.6g", ",", header=header, comments="")
        return str(tmp_path / name)

    runner, model_path, (X, y) = CliRunner(), str(tmp_path / "m.geotiny"), make_clusters(1)
    training_path = write_csv("training.csv", *make_clusters(0))
    runner.invoke(app, ["train", training_path, "--method", "lda", "--jobs", "1", "-o", model_path])
    near = runner.invoke(app, [command, write_csv("near.csv", X, y), "-m", model_path])
    far_path = write_csv("far.csv", X * [1, 100, 1, 0.001], y)
    far = runner.invoke(app, [command, far_path, "-m", model_path])
    assert near.exit_code == far.exit_code == 0
    assert "training range" not in near.stderr
    assert "'pressure'" in far.stderr and "'voltage'" in far.stderr
    assert "temperature" not in far.stderr
