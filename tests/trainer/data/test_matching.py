"""Reading files for a model that already exists."""

import numpy as np
import pytest

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data import read_for_model

pytestmark = pytest.mark.usefixtures("both_readers")

COLUMNS = (Column("temp"), Column("room", ("01", "hall")), Column("light"))


@pytest.fixture
def read_lines(write_file):
    def read_lines(
        lines, classes=("off", "on"), labels=("state",), need_labels=False, columns=COLUMNS
    ):
        return read_for_model(
            [write_file(lines)], columns, labels, classes, need_labels=need_labels
        )

    return read_lines


@pytest.mark.parametrize(
    ("lines", "labels"),
    [
        (["temp,room,light", "1.5,hall,7"], None),
        (["LIGHT,note,Temp ,room,State", "7,12x,1.5, Hall,ON"], ["on"]),
        (["temp,room,light,label", "1.5,hall,7,off"], ["off"]),
        (["temp,room,light,state", "1.5,hall,7,"], None),
        (["1.5,hall,7"], None),
        (["1.5,hall,7,on"], ["on"]),
        (["on,1.5,hall,7"], ["on"]),
        (["light:7 temp:1.5 room:hall"], None),
    ],
)
def test_columns_are_matched(read_lines, lines, labels):
    dataset = read_lines(lines)
    assert dataset.features.tolist() == [[1.5, 1, 7]] and dataset.features.dtype == np.float32
    assert (dataset.labels if labels is None else dataset.labels.tolist()) == labels


def test_every_row_is_kept_despite_missing_and_infinite_values(read_lines):
    rows = ["inf,01,1e39", "?,cellar,", "nan,,nan", "1,hall,2"]
    expected = [[np.inf, 0, np.inf], [np.nan, -1, np.nan], [np.nan] * 3, [1, 1, 2]]
    np.testing.assert_array_equal(read_lines(["temp,room,light", *rows]).features, expected)


@pytest.mark.parametrize("rows", [["?,?"], ["nan,2", "1,2"], ["1,2"], ["1,", "3,"], ["1,2", "1,2"]])
def test_a_short_file_keeps_its_header_and_rows(read_lines, rows):
    assert len(read_lines(["b,a", *rows], columns=(Column("a"), Column("b"))).features) == len(rows)


def test_categories_that_look_like_numbers_keep_their_spelling(read_lines):
    assert read_lines(["temp,room,light", "1,01,2", "1,01,3"]).features[:, 1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("classes", "cells", "labels"),
    [
        ((0, 1), ["1.0", "0", "7"], [1, 0, 7]),
        ((0, 1), ["1", "odd", "0"], [1, "odd", 0]),
        (("0", "on"), ["0", "0"], ["0", "0"]),
        (("007", "07"), ["07", "007"], ["07", "007"]),
        (("0.5", "1.0"), ["0.50", "1"], ["0.5", "1.0"]),
        ((False, True), ["TRUE", "0"], [True, False]),
        (("off", "on"), ["On", "Broken", ""], ["on", "Broken"]),
    ],
)
def test_labels_take_the_models_spelling_and_type(read_lines, classes, cells, labels):
    lines = ["temp,room,light,state", *(f"1,hall,2,{cell}" for cell in cells)]
    actual = read_lines(lines, classes, need_labels=True).labels.tolist()
    assert actual == labels and list(map(type, actual)) == list(map(type, labels))


def test_input_rows_line_up_with_the_features(write_file):
    lines = ["note,temp,room,light", ",,,", "a,1.50,hall,007", "", ",,,", "b,?,01,2"]
    dataset = read_for_model(
        [write_file(lines)], COLUMNS, ["state"], ["on"], need_labels=False, keep_input=True
    )
    assert dataset.input_rows.columns == ["note", "temp", "room", "light"]
    assert dataset.input_rows.rows() == [("a", "1.50", "hall", "007"), ("b", "?", "01", "2")]
    np.testing.assert_array_equal(dataset.features, [[1.5, 1, 7], [np.nan, 0, 2]])
    assert any("3 empty row(s)" in note and "lines 2, 4, 5" in note for note in dataset.notes)


def test_the_training_sentinels_are_missing(write_file):
    path = write_file(["temp,room,light", "-127,hall,-127"])
    dataset = read_for_model([path], COLUMNS, [], ["on"], need_labels=False, sentinels={0: -127.0})
    np.testing.assert_array_equal(dataset.features, [[np.nan, 1, -127]])
    assert dataset.sentinels == {0: -127.0} and "-127 in 'temp'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("task", "cells", "labels"),
    [
        ("regression", ["1.5", "", "7"], [1.5, 7.0]),
        ("anomaly", ["0", "1", "0"], [0, 1, 0]),
        ("anomaly", ["ok", "ok"], ["ok", "ok"]),
    ],
)
def test_labels_of_tasks_without_classes(write_file, task, cells, labels):
    path = write_file(["temp,room,light,y", *(f"1,hall,2,{cell}" for cell in cells)])
    dataset = read_for_model([path], COLUMNS, ["y"], (), need_labels=True, task=task)
    assert dataset.labels.tolist() == labels and dataset.task == task


def test_multilabel_flags_are_read(read_lines):
    dataset = read_lines(
        ["B,temp,room,light,a", "yes,1,hall,2,0"], ("a", "b"), ("a", "b"), need_labels=True
    )
    assert dataset.labels.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["room,state", "hall,on", "hall,off"], r"lacks the column\(s\) 'temp', 'light'"),
        (["temp,room,light", "1,hall,2"], "no labels .* 'state'"),
        (["1,2", "3,4"], r"2 column\(s\) and no header, and the model needs 3"),
        (["9,1,hall,2", "4,1,hall,5"], r"4 column\(s\) and no header"),
        (["temp,room,light,state", "1,hall,2,on", "warm,hall,2,on"], "line 3, column 'temp'"),
    ],
)
def test_invalid_input_is_refused(read_lines, lines, message):
    with pytest.raises(GeotinyError, match=message):
        read_lines(lines, need_labels=True)
