"""The readers of formats other than delimited text and serial logs."""

import io
import json

import cbor2
import numpy as np
import polars as pl
import pytest

from geotiny.errors import GeotinyError
from geotiny.trainer.data import read_for_model, read_training

VALUES = np.random.default_rng(0).normal(size=(12, 3)).round(2)
VALUES[::4, 2] = 0
LABELS = [1, 2, 3] * 4
ROWS = [(*row, label) for row, label in zip(VALUES.tolist(), LABELS, strict=True)]
RECORDS = [dict(zip(["ax", "ay", "az", "label"], row, strict=True)) for row in ROWS]
ARFF_HEADER = [
    "% A comment, with commas",
    "@RELATION bench",
    *(f"@ATTRIBUTE\t'{name} g'\tNUMERIC" for name in ("ax", "ay", "az")),
    "@attribute class {1,2,3}",
    "@data",
]
SIGNALS = np.random.default_rng(1).normal(size=(4, 6, 2)).round(2)


def make_parquet():
    pl.DataFrame(RECORDS).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def format_rows(line_format):
    return [line_format.format(*row) for row in ROWS]


TABLES = {
    "data.parquet": make_parquet(),
    "array.json": json.dumps(RECORDS, indent=2),
    "data.jsonl": list(map(json.dumps, RECORDS)),
    "log.txt": ["Ready", *map(json.dumps, RECORDS), '{"ax": 1.'],
    "reordered.json": [json.dumps(r, sort_keys=i % 2) for i, r in enumerate(RECORDS)],
    "nested.jsonl": format_rows('{{"imu": {{"acc": [{}, {}], "t": {}}}, "label": {}}}'),
    "data.arff": ARFF_HEADER + format_rows("{},{},{},{}"),
    "sparse.arff": ARFF_HEADER + format_rows("{{0 {}, 1 {}, 2 {}, 3 {}}}"),
    "libsvm.txt": [
        line.replace(" 3:0.0\0", "").strip("\0") for line in format_rows("{3} 1:{0} 2:{1} 3:{2}\0")
    ],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_format_gives_the_table(write_file, name):
    dataset = read_training([write_file(TABLES[name], name)])
    np.testing.assert_array_equal(dataset.features, VALUES.astype(np.float32))
    assert dataset.labels.tolist() == LABELS


def test_a_json_key_that_appears_late_is_a_column(write_file):
    lines = [f'{{"x": {index * 37 % 101}.5, "label": {index % 2}}}' for index in range(6000)]
    dataset = read_training([write_file([*lines, '{"x": NaN, "label": 0, "y": 2}'], "a.jsonl")])
    np.testing.assert_array_equal(dataset.features[[0, -1]], [[0.5, np.nan], [np.nan, 2]])


def test_libsvm_features_that_a_file_omits_are_zero(write_file):
    train = write_file(TABLES["libsvm.txt"], "train.txt")
    test = write_file(["1 1:0.5 2:1.5", "2 2:2.5"], "test.txt")
    dataset = read_training([train, test])
    matched = read_for_model([test], dataset.columns, ["label"], [1, 2, 3], need_labels=True)
    assert (
        dataset.features[-2:].tolist() == matched.features.tolist() == [[0.5, 1.5, 0], [0, 2.5, 0]]
    )


def test_edge_impulse_json_and_cbor_mix(write_file, tmp_path):
    encoders = {"idle.1.json": lambda value: json.dumps(value).encode(), "lift.1.cbor": cbor2.dumps}
    for signal, (name, encode) in zip(SIGNALS, encoders.items(), strict=False):
        sensors = [{"name": "x"}, {"name": "y"}]
        payload = {"values": signal.tolist(), "interval_ms": 20, "sensors": sensors}
        write_file(encode({"payload": payload}), name)
    dataset = read_training([tmp_path])
    np.testing.assert_array_equal(dataset.features, SIGNALS[:2].reshape(-1, 2).astype(np.float32))
    assert dataset.labels[::6].tolist() == ["idle", "lift"] and dataset.sample_rate_hz == 50


def assert_signals(dataset):
    np.testing.assert_array_equal(dataset.features, SIGNALS.reshape(-1, 2).astype(np.float32))
    assert dataset.labels[::6].tolist() == ["a", "a", "b", "b"]
    assert dataset.recordings.tolist() == np.repeat(range(4), 6).tolist()
    assert dataset.gesture_length == 6


def test_ts_has_a_recording_on_each_line(write_file):
    series = [":".join(",".join(map(str, axis)) for axis in signal.T) for signal in SIGNALS]
    header = ["# Comment", "@problemName bench", "@classLabel true a b", "@data"]
    assert_signals(
        read_training([write_file(header + list(map("{}:{}".format, series, "aabb")), "x.ts")])
    )


@pytest.mark.parametrize("separator", [" ", ",", ";"])
def test_axes_splits_each_line_into_samples(write_file, separator):
    lines = [separator.join(map(str, signal.ravel())) for signal in SIGNALS]
    paths = [write_file(lines[:2], "a.csv"), write_file(lines[2:], "b.csv")]
    assert_signals(read_training(paths, axes=2))
    labelled = [f"{line}{separator}{label}" for line, label in zip(lines, "aabb", strict=True)]
    assert_signals(read_training([write_file(labelled)], axes=2))
    with pytest.raises(GeotinyError, match=r"12 values a line, .* 5 axes"):
        read_training(paths, axes=5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", make_parquet()[:99], "not a valid Parquet"),
        ("a.cbor", b"\xa1", "not a valid Edge Impulse"),
        ("a.json", '{\n"rate": 50\n}', "not an Edge Impulse recording, JSON lines"),
        ("a.json", "[{", "not valid JSON"),
        ("a.arff", [*ARFF_HEADER, "1,2,3,9"], "not valid ARFF .*line 8"),
        ("a.svm", ["1 2:1 1:3"], "not valid LIBSVM"),
        ("a.ts", ["@data", "1,2:3"], "line 2: expected 2 axes of equal length"),
    ],
)
def test_an_invalid_file_is_refused(write_file, name, content, message):
    with pytest.raises(GeotinyError, match=message):
        read_training([write_file(content, name)])
