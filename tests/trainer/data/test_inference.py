"""What the values show: the task, origins, order columns, fill values and equal labels."""

import numpy as np
import polars as pl
import pytest

from geotiny.errors import GeotinyError
from geotiny.trainer.data import read_training

ROW_COUNT = 600
RNG = np.random.default_rng(0)
X, Y, Z = RNG.normal(size=(3, ROW_COUNT)).round(3)
INDEX = np.arange(ROW_COUNT)
SORTED_CLASSES = INDEX // 300


@pytest.fixture
def read_columns(write_file):
    def read_columns(columns, **options):
        return read_training([write_file(pl.DataFrame(columns).write_csv())], **options)

    return read_columns


def get_names(dataset):
    return [column.name for column in dataset.columns]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (X * 2.5, "regression"),
        ((50 + X * 15).round(), "regression"),
        (X.argsort().argsort() // 20, "regression"),
        (RNG.permutation(30)[X.argsort().argsort() // 20], "classification"),
        (INDEX % 26, "classification"),
        ((5 + X).round(), "classification"),
        (INDEX % 3 / 2, "classification"),
    ],
    ids=["continuous", "charge", "30 levels", "30 codes", "letters", "grades", "halves"],
)
def test_the_task_is_inferred(read_columns, labels, expected):
    dataset = read_columns({"x": X, "y": Y, "out": labels})
    assert dataset.task == expected
    assert any("regression" in note for note in dataset.notes) == (expected == "regression")


def test_task_overrides_the_inference(read_columns):
    dataset = read_columns({"x": X, "out": INDEX % 3}, task="regression")
    assert dataset.labels.dtype == np.float64 and dataset.labels[:3].tolist() == [0, 1, 2]
    levels = X.argsort().argsort() // 20
    assert read_columns({"x": X, "out": levels}, task="classification").labels.dtype == np.int64
    with pytest.raises(GeotinyError, match=r"--task must be one of .*; got 'cluster'"):
        read_columns({"x": X, "out": levels}, task="cluster")


def test_several_targets_and_missing_targets(read_columns):
    dataset = read_columns({"x": X, "a": Y, "b": [None, *Z[1:].tolist()]}, label=["a", "b"])
    np.testing.assert_array_equal(dataset.labels, np.column_stack([Y, Z])[1:])
    assert "1 row(s) with no target" in dataset.notes[0] and "line 2" in dataset.notes[0]


def test_anomaly_detection_needs_no_labels(read_columns):
    dataset = read_columns({"x": X, "y": Y}, task="anomaly")
    assert dataset.labels is None and get_names(dataset) == ["x", "y"]
    assert read_columns({"x": X, "label": ["ok"] * ROW_COUNT}, task="anomaly").labels[0] == "ok"
    with pytest.raises(GeotinyError, match="--task anomaly"):
        read_columns({"x": X, "label": ["ok"] * ROW_COUNT})


def test_normal_names_a_class(read_columns):
    dataset = read_columns({"x": X, "fault": SORTED_CLASSES}, normal="0")
    assert (dataset.task, dataset.normal_label, get_names(dataset)) == ("classification", 0, ["x"])
    with pytest.raises(GeotinyError, match=r"--normal 'ok' is not a label .* '0', '1'"):
        read_columns({"x": X, "fault": SORTED_CLASSES}, normal="ok")


def test_target_name_names_the_classes(read_columns):
    columns = {"x": X, "target": INDEX % 2, "target_name": ["oak", "ash"] * 300}
    dataset = read_columns(columns)
    assert dataset.labels[:2].tolist() == ["oak", "ash"] and get_names(dataset) == ["x"]
    assert read_columns(columns, label=["target"]).labels[:2].tolist() == [0, 1]


@pytest.mark.usefixtures("both_readers")
@pytest.mark.parametrize("spellings", [("Co", "CO", "NO"), ("007", "07", "10")])
def test_spellings_merge_only_if_their_rows_are_alike(read_columns, spellings):
    codes = 2 - INDEX // 200
    labels = np.array(spellings)[codes]
    assert len(set(read_columns({"x": X + 3 * codes, "label": labels}).labels)) == 3
    assert len(set(read_columns({"x": X * 4**codes, "label": labels}).labels)) == 3
    assert (
        len(set(read_columns({"n": INDEX, "x": X + 3 * (codes == 2), "label": labels}).labels)) == 2
    )


@pytest.mark.parametrize(
    "values",
    [
        5000 + INDEX * 20 + RNG.integers(4, size=ROW_COUNT),
        12.5 + INDEX * 0.02,
        500 + np.cumsum(RNG.random(ROW_COUNT) < 0.05) + INDEX,
        (100 + INDEX) % 256,
        INDEX % 300 * 10,
        10_000 - INDEX,
        RNG.permutation(ROW_COUNT) + 1000,
    ],
    ids=["jitter", "seconds", "lost packets", "wrapping", "restarting", "countdown", "shuffled"],
)
def test_order_columns_are_left_out_whatever_their_name(read_columns, values):
    assert get_names(read_columns({"x": X, "qq": values, "label": SORTED_CLASSES})) == ["x"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (20 + INDEX * 0.01 + Z / 20, SORTED_CLASSES),
        (20 + INDEX // 50, SORTED_CLASSES),
        (INDEX % 24, INDEX % 24 // 12),
        (INDEX // 25, SORTED_CLASSES),
        (INDEX % 7, SORTED_CLASSES),
        (np.sort(Z), SORTED_CLASSES),
        (np.sort(RNG.integers(10**6, size=ROW_COUNT)), SORTED_CLASSES),
        (INDEX // 120, (INDEX // 120 + Z > 2) * 1),
        (INDEX // 150, SORTED_CLASSES),
        (np.repeat(["oak", "ash", "elm"], 200), (INDEX // 200 + Z > 1) * 1),
    ],
    ids=[
        *("rising", "rising integers", "hours", "one day's hours", "weekdays", "sorted"),
        *("sorted integers", "sorted levels", "levels of a class", "sorted category"),
    ],
)
def test_trends_cycles_and_sorted_features_stay(read_columns, values, labels):
    dataset = read_columns({"qq": values, "x": X, "y": Y, "label": labels})
    assert get_names(dataset) == ["qq", "x", "y"] and dataset.groups is None


def test_a_swept_input_of_a_regression_stays(read_columns):
    sweep = INDEX * 4
    assert get_names(read_columns({"adc": sweep, "x": X, "out": sweep**0.5 + X})) == ["adc", "x"]
    assert get_names(read_columns({"qq": sweep, "x": X, "out": X * 2})) == ["x"]
    grid = {"a": INDEX // 25, "b": INDEX % 25 * 8, "out": INDEX // 25 * 1.5 + INDEX % 25 / 70}
    assert get_names(read_columns(grid)) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "values", "labels"),
    [
        ("Nutzer", INDEX // 50, SORTED_CLASSES),
        ("lote", INDEX // 300 + 1, INDEX // 30 % 3),
        ("Charge", INDEX // 100 + 1, RNG.integers(3, size=ROW_COUNT)),
        ("wer", np.repeat(["kim", "al", "jo"], 200), INDEX // 100 % 2),
        ("qq", np.tile(np.repeat([1, 2, 3], 100), 2), SORTED_CLASSES),
        ("qq", np.repeat([2, 4, 9, 10], 150), INDEX // 75 % 2),
        ("qq", 45 + INDEX // 50, INDEX // 50 % 3),
        ("src", [f"clip{index % 12}.wav" for index in INDEX], INDEX % 2),
        ("user_id", RNG.integers(700, 710, ROW_COUNT), SORTED_CLASSES),
    ],
)
def test_origin_columns_become_groups(read_columns, name, values, labels):
    columns = {name: values, "x": X, "y": Y, "label": labels}
    dataset = read_columns(columns)
    assert get_names(dataset) == ["x", "y"] and dataset.group_name == f"column '{name}'"
    assert (
        len(set(zip(dataset.groups, values, strict=True)))
        == len(set(dataset.groups))
        == len(set(values))
    )
    assert name in get_names(read_columns(columns, group="none"))


def test_many_categories_are_kept(read_columns):
    dataset = read_columns({"room": [f"room{i % 120}" for i in INDEX], "label": SORTED_CLASSES})
    assert len(dataset.columns[0].categories) == 120


@pytest.mark.parametrize("fill", [-9999, -999.25, 65535, -127, 3.4e38, 85_000])
def test_a_fill_value_is_missing(read_columns, fill):
    is_fill = INDEX % 10 == 0
    dataset = read_columns({"y": Y, "x": np.where(is_fill, fill, X), "label": SORTED_CLASSES})
    assert dataset.sentinels == {1: fill}
    np.testing.assert_array_equal(dataset.features[:, 1], np.where(is_fill, np.nan, X).astype("f"))


@pytest.mark.parametrize("value", [50, 999, 65535])
def test_a_large_value_that_carries_the_class_stays(read_columns, value):
    is_fault = INDEX % 20 == 0
    dataset = read_columns({"amps": np.where(is_fault, value, 1 + X / 100), "label": is_fault})
    assert dataset.sentinels == {} and dataset.features.max() == value
