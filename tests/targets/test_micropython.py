"""The native module, built by its Makefile against a mock of MicroPython's API."""

import ctypes
import runpy
import subprocess
import sys
import sysconfig
from array import array
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from random_models import generate_model, learners
from toolchains import requires

from geotiny import export
from geotiny.model.inference import run_inference
from geotiny.model.stream import Stream
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets.learning_exercise import build_exercise

MOCK_DIRECTORY = Path(__file__).parent / "micropython_mock"
pytestmark = requires("make", "cc")


@pytest.fixture
def build_module(tmp_path, monkeypatch, capsys):
    """Return a function that builds and imports a model's module, and runs its example."""

    def build(model):
        directory = export(model, "micropython", "sensor", tmp_path)
        variables = [f"MPY_DIR={MOCK_DIRECTORY}", f"PYTHON_INCLUDE={sysconfig.get_path('include')}"]
        subprocess.run(["make", "-s", "ARCH=x64", *variables], cwd=directory, check=True)
        module = ModuleType("sensor")
        library = ctypes.PyDLL(str(directory / "sensor.so"))
        library.mpy_init(ctypes.byref(ctypes.py_object(vars(module))), 0, 0, None)
        exec((directory / "sensor.mpy").read_text("utf-8"), vars(module))
        monkeypatch.setitem(sys.modules, "sensor", module)
        runpy.run_path(str(directory / "sensor_example.py"))
        assert capsys.readouterr().out or model.front_end
        return module

    return build


def decode_predictions(model, result):
    is_regression = model.task.name == "regression"
    return model.task.decode_predictions(result) if is_regression else result.predictions


@pytest.mark.parametrize("kind", ["linear8", "kernel_values", "centroids8"])
def test_table_module_equals_host(kind, build_module):
    model = generate_model(kind)
    module, rows = build_module(model), generate_test_inputs(model, 40)
    expected = run_inference(model, rows)
    assert np.array_equal(list(map(module.predict, rows)), decode_predictions(model, expected))
    assert b"".join(map(module.scores, rows)) == expected.scores.tobytes()
    if model.task.name == "classification":
        q15_values = model.task.compute_q15_probabilities(expected.scores)
        assert np.array_equal(list(map(module.probabilities, rows)), q15_values / 32768)
        assert model.classes == module.LABELS
    with pytest.raises(ValueError, match=f"a row has {len(model.columns)} values"):
        module.predict(rows[0, 1:])


def test_image_module_takes_bytes(build_module):
    model = generate_model("image_gradients")
    images = np.random.default_rng(0).integers(0, 256, (20, len(model.columns)), np.uint8)
    predictions = list(map(build_module(model).predict_uint8, map(bytes, images)))
    rows = model.stages[0].scale.convert_to_raw(images.astype(float)).astype(np.float32)
    assert predictions == run_inference(model, rows).predictions.tolist()


@pytest.mark.parametrize("kind", ["smoothed", "window_radial_value"])
def test_stream_module_equals_host(kind, build_module):
    model = generate_model(kind)
    module, samples = build_module(model), generate_test_stream(model, 4).samples
    expected = run_inference(model, samples)
    stream = module.Stream()
    outputs = {index: stream.push(sample) for index, sample in enumerate(samples)}
    predictions = {index: output for index, output in outputs.items() if output is not None}
    assert predictions and list(predictions) == expected.sample_indices.tolist()
    assert np.array_equal(list(predictions.values()), decode_predictions(model, expected))
    assert bytes(stream.scores) == expected.scores[-1].tobytes()


def test_audio_module_takes_pcm(build_module):
    model = generate_model("steady_sound")
    samples = np.random.default_rng(0).integers(-9_000, 9_000, 3 * model.front_end.length)
    expected = run_inference(model, samples[:, None].astype(np.float32))
    stream = build_module(model).Stream()
    assert stream.push_pcm(array("h", samples)) == decode_predictions(model, expected)[-1]
    assert bytes(stream.scores) == expected.scores[-1].tobytes()
    with pytest.raises(ValueError, match="16-bit samples"):
        stream.push_pcm(b"odd")


@pytest.mark.parametrize("is_stream", [False, True])
def test_learner_module_equals_host(is_stream, build_module):
    model = (
        learners.append_learner(learners.generate_frozen_smoothed_classifier())
        if is_stream
        else learners.generate_regressor()
    )
    rows = (
        generate_test_stream(model, 1).samples
        if model.front_end
        else generate_test_inputs(model, 2)
    )
    exercise, module = build_exercise(model, Stream.from_rows(rows), 2), build_module(model)
    learner = module.Learner()
    for step in exercise.steps:
        target = step.arguments if len(step.arguments) > 1 else step.arguments.item()
        assert [learner.learn(sample, target) for sample in step.samples.samples][-1]
        assert learner.save() == step.saved_bytes
    restored = module.Learner(learner.save())
    for sample in exercise.stream.samples:
        (restored.push if model.front_end else restored.predict)(sample)
    assert bytes(restored.scores) == exercise.expected.scores[-1].tobytes()
    with pytest.raises(ValueError, match="damaged"):
        module.Learner(learner.save()[::-1])


@requires("arm-none-eabi-gcc")
def test_model_has_no_writable_data_and_needs_only_libgcc(tmp_path):
    """MicroPython's linker rejects both writable data and calls to the C library."""
    source = export(generate_model("overlapping"), "micropython", path=tmp_path) / "src/model.c"
    flags = ["-mthumb", "-mcpu=cortex-m0", "-std=c99", "-Os", "-Wall", "-Werror", "-fpic"]
    output = tmp_path / "model.o"
    subprocess.run(
        ["arm-none-eabi-gcc", *flags, "-r", "-nostdlib", source, "-lgcc", "-o", output], check=True
    )
    symbols = subprocess.check_output(["arm-none-eabi-nm", "-P", output], text=True)
    types = dict(line.split()[:2] for line in symbols.splitlines())
    types.pop("_GLOBAL_OFFSET_TABLE_", None)
    assert types["model_push"] == "T" and not set(types.values()) & set("UBbDd")
