import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import oracle
import pytest
from cores import get_core_params
from random_models import KINDS, generate_model

from geotiny import GeotinyError, limits
from geotiny.codegen.c import generate_c_sources
from geotiny.model import file
from geotiny.model.inference import run_inference
from geotiny.model.stages.base import PENDING
from geotiny.model.stream import Stream
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets.emulation import measure_flash_bytes

SAVED_MODEL_DIRECTORY = Path(__file__).with_name("saved")
# The format-1 models. Boards that are already flashed report these fingerprints.
RELEASED_FINGERPRINTS = {
    "cro": 0x77ED186A,
    "kernel": 0x0A68CB06,
    "linear_pairs_categories": 0x5A0FB119,
    "linear_threshold_rejection": 0xCB7C1A09,
    "multilabel": 0xAE8578DE,
    "prototypes": 0xC334D873,
    "window": 0xF0B41870,
}
RELEASED_FLASH_BYTES = {
    "cro": {"cortex-m0": 748, "avr": 1682},
    "kernel": {"cortex-m0": 706, "avr": 1796},
    "linear_pairs_categories": {"cortex-m0": 464, "avr": 1496},
    "linear_threshold_rejection": {"cortex-m0": 268, "avr": 798},
    "multilabel": {"cortex-m0": 268, "avr": 1042},
    "prototypes": {"cortex-m0": 368, "avr": 1064},
    "window": {"cortex-m0": 980, "avr": 2668},
}
BOUNDARY_INTEGERS = [-1, 0, 1, 31, 256, 2**15, 2**30, 2**31, -(2**63), 2**70]
MUTATION_VALUES = [*BOUNDARY_INTEGERS, 0.5, "", None, True, [], [[]], {}]


def get_saved_path(name):
    return SAVED_MODEL_DIRECTORY / f"{name}.geotiny"


def read_document(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def write_document(document, path):
    path.write_bytes(gzip.compress(json.dumps(document).encode(), 1))


def save_and_load(model, path):
    file.save(model, path)
    return file.load(path)


def get_load_error(document, path):
    write_document(document, path)
    with pytest.raises(GeotinyError) as error:
        file.load(path)
    return str(error.value).replace(str(path), "")


@pytest.fixture
def document(tmp_path):
    """The JSON of a model whose stages are an input quantiser, a dense layer and a decision."""
    file.save(generate_model("linear8", feature_count=3, class_count=3), tmp_path / "original")
    return read_document(tmp_path / "original")


@pytest.mark.parametrize("kind", KINDS)
def test_loaded_model_exports_identical_sources(kind, tmp_path):
    model = generate_model(kind)
    loaded = save_and_load(model, tmp_path / "m")
    assert generate_c_sources(loaded, "m") == generate_c_sources(model, "m")


def test_truncated_or_corrupted_file_is_rejected_or_equivalent(tmp_path):
    model, path = generate_model("linear8", feature_count=3), tmp_path / "m"
    file.save(model, path)
    content, rejected_count = path.read_bytes(), 0
    for index in range(len(content)):
        corrupted = content[:index] + bytes([content[index] ^ 16]) + content[index + 1 :]
        for invalid_content in (content[:index], corrupted):
            path.write_bytes(invalid_content)
            try:
                assert file.compute_fingerprint(file.load(path)) == file.compute_fingerprint(model)
            except GeotinyError:
                rejected_count += 1
    assert rejected_count > 2 * len(content) - 10


def mutate_node(node, rng):
    key = rng.choice(list(node)) if isinstance(node, dict) else int(rng.integers(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        mutate_node(node[key], rng)
    elif rng.random() < 0.15:
        del node[key]
    else:
        node[key] = MUTATION_VALUES[rng.integers(len(MUTATION_VALUES))]


@pytest.mark.parametrize("kind", KINDS)
def test_mutated_document_is_rejected_or_matches_oracle(kind, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "m"
    file.save(generate_model(kind), path)
    original, rejected_count = gzip.decompress(path.read_bytes()), 0
    for _ in range(150):
        document = json.loads(original)
        mutate_node(document["model"], rng)
        write_document(document, path)
        try:
            model = file.load(path)
        except GeotinyError:
            rejected_count += 1
            continue
        if model.front_end:
            stream = generate_test_stream(model, 1)
        else:
            stream = Stream.from_rows(generate_test_inputs(model, 4))
        result = run_inference(model, stream)
        expected = [pair for pair in oracle.predict_stream(model, stream) if pair != (PENDING, [])]
        assert list(zip(result.predictions, result.scores.tolist(), strict=True)) == expected
        assert len(model.task.decode_predictions(result)) == len(expected)
    assert 75 < rejected_count < 150


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"geotiny": 1, "model": ' + b"[" * 9000, "damaged"),
        (b" " * 20_000, "over 10,000 bytes"),
    ],
    ids=["nested", "oversized"],
)
def test_load_error_names_the_cause(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 10_000)
    (tmp_path / "m").write_bytes(gzip.compress(content))
    with pytest.raises(GeotinyError, match=message):
        file.load(tmp_path / "m")


def set_value(document, keys, value):
    *parent_keys, key = keys
    for parent_key in parent_keys:
        document = document[parent_key]
    document[key] = value


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        (["geotiny"], file.FORMAT_VERSION + 1, f"format version {file.FORMAT_VERSION + 1}"),
        (["model", "future_field"], 1, "future_field"),
        (["model", "stages", 1, "future_field"], 1, "future_field"),
        (["model", "stages", 1, "type"], "future_stage", "future_stage"),
        (["model", "task", "type"], "future_task", "future_task"),
    ],
    ids=["version", "model field", "stage field", "stage", "task"],
)
def test_file_from_newer_release_asks_for_upgrade(keys, value, cause, document, tmp_path):
    set_value(document, keys, value)
    message = get_load_error(document, tmp_path / "m")
    assert "upgrade geotiny" in message and cause in message and "damaged" not in message


@pytest.mark.parametrize(
    ("keys", "value", "expected"),
    [
        (["stages", 0, "gain", 1], 257, "InputQuantiser.gain must be in 1..256; got 257"),
        (["stages", 0, "column", 2], 3, "InputQuantiser.column must be in 0..2; got 3"),
        (["stages", 0, "activation_max"], 7, "activation_max must be 255 or 32767; got 7"),
        (["stages", 1, "shift"], 31, "Dense.shift must be in 0..30; got 31"),
        (["stages", 1, "weights", 0, 0], -129, "Dense.weights must be in -128..127; got -129"),
        (["stages", 1, "bias"], [0], "Dense.bias.shape must be (3,); got (1,)"),
        (["stages", 2, "positive_class", 0], 3, "Decision.positive_class must be in 0..2; got 3"),
        (["task", "classes"], ["a"], "the number of classes must be in 2..255; got 1"),
    ],
)
def test_range_error_names_field_constraint_and_value(keys, value, expected, document, tmp_path):
    set_value(document["model"], keys, value)
    message = get_load_error(document, tmp_path / "m")
    assert expected in message and "damaged" in message


@pytest.mark.parametrize("name", RELEASED_FINGERPRINTS)
def test_released_model_keeps_fingerprint_predictions_and_scores(name, tmp_path):
    loaded = file.load(get_saved_path(name))
    with np.load(SAVED_MODEL_DIRECTORY / f"{name}.npz") as expected:
        for model in (loaded, save_and_load(loaded, tmp_path / "m")):
            assert file.compute_fingerprint(model) == RELEASED_FINGERPRINTS[name]
            result = run_inference(model, expected["rows"])
            assert result.predictions.tolist() == expected["answers"].tolist()
            assert result.scores.tolist() == expected["scores"].tolist()


def convert_to_format_1(summary):
    """Return the JSON that format 1 stored for `summary`."""
    fields = json.loads(msgspec.json.encode(summary))
    if metrics := fields["assessment"]:
        assert (metrics["type"], metrics["interval"]) == ("classification", None)
        keys = ("protocol", "rows", "accuracy", "balanced_accuracy", "confusion")
        fields["assessment"] = {key: metrics[key] for key in keys}
    for candidate in fields["contenders"]:
        candidate |= candidate.pop("scores")
    fields["portrait"] = None
    if diagnostics := fields.pop("diagnostics"):
        plot = diagnostics["plot"]
        plot["type"] = {"histogram": "separation", "scatter": "map"}[plot["type"]]
        fields["portrait"] = {"view": plot, "influences": diagnostics["importances"]}
    return fields


@pytest.mark.parametrize("name", RELEASED_FINGERPRINTS)
def test_released_model_keeps_its_whole_summary(name, tmp_path):
    document, loaded = read_document(get_saved_path(name)), file.load(get_saved_path(name))
    expected = document["model"]["summary"]
    assert document["geotiny"] == 1 and expected["method"]
    for model in (loaded, save_and_load(loaded, tmp_path / "m")):
        actual = convert_to_format_1(model.summary)
        assert {key: actual[key] for key in expected} == expected
        assert not model.summary.assessment or model.summary.assessment.classes == model.classes


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "avr"))
@pytest.mark.parametrize("name", RELEASED_FLASH_BYTES)
def test_released_model_links_no_larger(name, core):
    model = file.load(get_saved_path(name))
    entry = "m_push" if model.front_end else "m_predict"
    flash_bytes = measure_flash_bytes(generate_c_sources(model, "m"), entry, core)
    assert flash_bytes <= RELEASED_FLASH_BYTES[name][core]
