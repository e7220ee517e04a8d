"""Choosing the label and the features of one table."""

import gzip

import numpy as np
import polars as pl
import pytest

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data import read_training

pytestmark = pytest.mark.usefixtures("both_readers")

ROWS = 90
RNG = np.random.default_rng(1)
X = RNG.normal(size=ROWS).round(3)
COUNT = np.arange(ROWS)
CLASS = COUNT // 30
WORDS = np.array(["ash", "elm", "oak"])[CLASS]


@pytest.fixture
def read_columns(write_file):
    def read_columns(columns, header=True, **options):
        text = pl.DataFrame(columns).write_csv(include_header=header)
        return read_training([write_file(text)], **options)

    return read_columns


def get_names(dataset):
    return [column.name for column in dataset.columns]


def test_the_label_is_the_usual_name_else_the_last_unless_given(read_columns):
    assert read_columns({"CLASS": CLASS, "x": X, "odd": COUNT % 2}).label_columns == ("CLASS",)
    assert read_columns({"x": X, "tree": WORDS}).label_columns == ("tree",)
    assert read_columns({"x": X, "tree": WORDS, "z": X}, ignore=["z"]).label_columns == ("tree",)
    assert read_columns({"Tree": WORDS, "x": X}, label=["tree"]).label_columns == ("Tree",)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "9", "-1"], [10, 9, -1]),
        (["1.0", "2", "1"], [1, 2, 1]),
        (["0.5", "1.5", "1"], ["0.5", "1.5", "1"]),
        (
            ["10000000000000000001", "10000000000000000002"],
            ["10000000000000000001", "10000000000000000002"],
        ),
        (["None", "True", "NA"], ["None", "True", "NA"]),
        (["Up Cut", "up  cut", "Up Cut", "0", "1"], ["Up Cut", "Up Cut", "Up Cut", "0", "1"]),
        (list("abcdeABCDE"), list("abcdeABCDE")),
    ],
)
def test_labels_keep_their_spelling_and_numbers_become_numbers(read_columns, cells, labels):
    actual = read_columns({"x": X, "label": np.resize(cells, ROWS)}).labels[: len(cells)].tolist()
    assert actual == labels and type(actual[0]) is type(labels[0])


def test_rows_without_a_label_are_left_out_with_a_note(read_columns):
    dataset = read_columns({"x": X, "label": [None, *WORDS[1:].tolist()]})
    np.testing.assert_array_equal(dataset.features[:, 0], X[1:].astype(np.float32))
    assert any("no label" in note and "line 2" in note for note in dataset.notes)


def test_multilabel_flags_are_read(read_columns):
    flags = {"label_a": COUNT % 2, "label_b": np.where(CLASS, "Yes", "no"), "label_c": CLASS == 1}
    dataset = read_columns({"x": X, **flags}, label=["LABEL_*"])
    assert dataset.label_columns == tuple(flags) and get_names(dataset) == ["x"]
    np.testing.assert_array_equal(dataset.labels.T, [COUNT % 2, CLASS > 0, CLASS == 1])
    assert get_names(read_columns({"x": X, **flags})) == ["x"]


def test_text_becomes_sorted_categories(read_columns):
    rooms, doors = ["hall", "Attic", None, "Hall ", "hall"] * 18, ["2", "4", "more"] * 30
    dataset = read_columns({"room": rooms, "doors": doors, "label": CLASS})
    assert dataset.columns == (
        Column("room", ("Attic", "hall")),
        Column("doors", ("2", "4", "more")),
    )
    np.testing.assert_array_equal(dataset.features[:4].T, [[1, 0, np.nan, 1], [0, 1, 2, 0]])


def test_a_table_of_words_alone(read_columns):
    columns = {"cap": ["flat", "bell"] * 45, "smell": ["none", "foul", "sweet"] * 30, "kind": WORDS}
    assert get_names(read_columns(columns)) == ["cap", "smell"]
    assert len(read_columns(columns, header=False).features) == ROWS


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", RNG.permutation(ROWS)),
        ("index", RNG.permutation(ROWS)),
        ("sample_id", RNG.permutation(ROWS) * 17),
        ("nummer", COUNT + 1),
        ("timestamp", RNG.permutation(ROWS) * 10),
        ("Time (s)", COUNT * 0.02),
        ("time_ms", COUNT % 30 * 20),
        ("t", COUNT * 0.01),
        ("zeit", 1_700_000_000 + COUNT * 60),
        ("date", 45_000 + RNG.permutation(ROWS)),
        ("when", [f"2024-03-{day + 1:02}" for day in CLASS]),
        ("serial", [f"unit-{index}" for index in COUNT]),
        ("remark", ["checked"] * ROWS),
        ("subject", COUNT // 10),
        ("species", WORDS),
        ("kind", CLASS + 1),
        ("target_is_ash", (CLASS == 0) * 1),
    ],
)
def test_order_origin_and_label_columns_are_left_out_with_a_note(read_columns, name, values):
    dataset = read_columns({"x": X, name: values, "target": CLASS})
    assert get_names(dataset) == ["x"]
    assert any(note.startswith("Left out") and name in note for note in dataset.notes)


def test_a_clock_without_a_header_is_left_out(read_columns):
    millis = 5000 + COUNT * 20 + RNG.integers(2, size=ROWS)
    assert get_names(read_columns({"a": millis, "b": X, "c": CLASS}, header=False)) == ["column_2"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("temperature", 20 + COUNT * 0.01),
        ("T", 20 + COUNT * 0.01),
        ("pressure", 100_000 + COUNT * 3),
        ("light", CLASS * 300 + 20),
        ("level", CLASS + X / 100),
        ("switch", (CLASS == 0) * 1),
        ("index", RNG.integers(300, 700, ROWS)),
        ("reaction_time", X + 5),
        ("date", RNG.integers(7, size=ROWS)),
        ("offset", 1e6 + X * 3),
    ],
)
def test_real_readings_stay(read_columns, name, values):
    assert get_names(read_columns({name: values, "x": X, "target": CLASS})) == [name, "x"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": X, "y": X}, {"task": "classification"}, "'y' .* looks continuous"),
        ({"x": X, "y": COUNT * 7}, {"task": "classification"}, "'y' .* looks continuous"),
        ({"x": X, "y": [f"u{index}" for index in COUNT]}, {}, "looks like an identifier"),
        ({"x": X, "y": ["on", "ON"] * 45}, {}, "only the class 'on'"),
        ({"x": X, "y": [*map(str, CLASS[1:]), "oops"]}, {}, "line 91, column 'y'"),
        ({"y": CLASS}, {}, "no column left"),
        ({"x": X, "y": CLASS}, {"label": ["z"]}, "no column 'z'. Give --label one of 'x', 'y'"),
        ({"x": X, "y": CLASS}, {"ignore": ["z*"]}, "no column 'z\\*'. Give --ignore"),
        ({"x": X, "y": CLASS}, {"group": "z"}, "no column 'z'. Give --group"),
        ({"x": X, "y": CLASS}, {"recording": "z"}, "no column 'z'. Give --recording"),
        ({"x": X, "a": COUNT % 2, "b": CLASS}, {"label": ["a", "b"]}, "line 62, column 'b'"),
        ({"x": 1e9 + X, "y": CLASS}, {}, "'x' varies by only .* Subtract a constant"),
        ({"x": np.append(0, 1e9 + X[1:]), "y": CLASS}, {}, "'x' varies by only"),
    ],
)
def test_invalid_input_is_refused(read_columns, columns, options, message):
    with pytest.raises(GeotinyError, match=message):
        read_columns(columns, **options)


def test_a_missing_path_is_refused(tmp_path):
    with pytest.raises(GeotinyError, match=r"no file or directory .*absent"):
        read_training([tmp_path / "absent.csv"])
    with pytest.raises(GeotinyError, match=r"holds no data file"):
        read_training([tmp_path])


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_ROW_COUNT", 50), ("MAX_CELL_COUNT", 200), ("MAX_FEATURE_COUNT", 1)]
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limits_are_enforced(write_file, monkeypatch, limit, value, pack):
    monkeypatch.setattr(limits, limit, value)
    text = pl.DataFrame({"x": X, "z": -X, "label": CLASS}).write_csv()
    with pytest.raises(GeotinyError, match="over the limit"):
        read_training([write_file(pack(text.encode()))])
