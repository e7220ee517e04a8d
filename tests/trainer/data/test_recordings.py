"""Many files, the labels that their names give, and the stretches of samples in them."""

import json

import numpy as np
import pytest

from geotiny.errors import GeotinyError
from geotiny.trainer.data import read_for_model, read_training


def make_rows(row_count, seed=0):
    return [f"{x:.3f},{y:.3f}" for x, y in np.random.default_rng(seed).normal(size=(row_count, 2))]


def make_capture(*lengths, gap=1):
    return [
        "ax,ay",
        *(line for i, n in enumerate(lengths) for line in [*make_rows(n, i), *[""] * gap]),
    ]


def get_lengths(dataset):
    return np.bincount(dataset.recordings).tolist()


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ("flex.csv punch.csv", "flex punch"),
        ("a.1.csv a.2.csv b.1.csv", "a a b"),
        ("a_1.csv a_2.csv b_1.csv b_2.csv", "a a b b"),
        ("a.csv a2.csv b.csv b2.csv c.csv", "a a b b c"),
        ("a1.csv a2.csv b1.csv", "a a b"),
        ("01_a.csv 02_a.csv 03_b.csv 04_b.csv", "a a b b"),
        ("a_TEST.csv a_TRAIN.csv b_TRAIN.csv", "a a b"),
        ("a_App_2021-03-01T11.20.30.400_Imu.csv b_App_2021-03-02T09.00.00.100_Imu.csv", "a b"),
        ("20240131_1015_a.csv 20240131_1020_b.csv 20240201_0900_a.csv", "a b a"),
        (
            "fan_1_take1.csv fan_1_take2.csv fan_2_take1.csv fan_2_take2.csv",
            "fan_1 fan_1 fan_2 fan_2",
        ),
        ("aTest.csv aTrain.csv b_val.csv", "a a b"),
        ("a_20240131_f00d.csv a_20240201_be3f.csv b_20240131_77aa.csv", "a a b"),
        ("class1.csv class2.csv", "class1 class2"),
        ("rpm_500.csv rpm_1000.csv", "rpm_500 rpm_1000"),
        ("10kg.csv 20kg.csv empty.csv", "10kg 20kg empty"),
        ("bus.csv train.csv", "bus train"),
        ("bus/1.csv car/1.csv train/1.csv", "bus car train"),
        ("0.5kg.csv 1.5kg.csv", "0.5kg 1.5kg"),
        ("a/1.csv a/2.csv b/1.csv", "a a b"),
        ("a/take1.csv a/take2.csv b/take1.csv", "a a b"),
        ("a/day1/1.csv a/day2/1.csv b/day1/1.csv", "a a b"),
        ("test/a/1.csv test/b/1.csv train/a/2.csv", "a b a"),
        ("test/a.csv test/b.csv train/a.csv train/b.csv", "a b a b"),
        ("hall/a.17.csv hall/b.18.csv yard/a.19.csv yard/b.20.csv", "a b a b"),
        ("2/x.csv 10/x.csv", "2 10"),
    ],
)
def test_names_give_labels(write_file, tmp_path, files, labels):
    for seed, name in enumerate(files.split()):
        write_file(["ax,ay", *make_rows(6, seed)], name)
    write_file("Read me", "README.txt")
    write_file(b"\0\5", "._flex.csv")
    dataset = read_training([tmp_path])
    assert list(map(str, dataset.labels[::6])) == labels.split()
    assert get_lengths(dataset) == [6] * len(labels.split())
    classes = np.unique(dataset.labels).tolist()
    first = [tmp_path / files.split()[0]]
    matched = read_for_model(
        first, dataset.columns, dataset.label_columns, classes, need_labels=True
    )
    assert matched.labels.tolist() == dataset.labels[:6].tolist()


@pytest.mark.parametrize(
    ("files", "pattern", "labels"),
    [
        ("fan_1 fan_2 idle", "(.*)", "fan_1 fan_2 idle"),
        ("fan_1 fan_2 idle", "^[a-z]+", "fan fan idle"),
        ("p_1_run p_1_sit p_2_run p_2_sit", "_([a-z]+)$", "run sit run sit"),
        ("s1_run s1_sit s2_run s2_sit", "_([a-z]+)$", "run sit run sit"),
    ],
)
def test_ambiguous_names_need_a_pattern(write_file, tmp_path, files, pattern, labels):
    for seed, name in enumerate(files.split()):
        write_file(make_rows(6, seed), f"{name}.csv")
    with pytest.raises(GeotinyError, match="--label-pattern REGEX"):
        read_training([tmp_path])
    assert read_training([tmp_path], label_pattern=pattern).labels[::6].tolist() == labels.split()
    with pytest.raises(GeotinyError, match="finds no label in"):
        read_training([tmp_path], label_pattern="zzz")


@pytest.mark.parametrize("name", ["fan/{}.csv", "fan/{:04}.csv", "normal_{}.csv"])
def test_numbered_files_of_one_class_are_not_classes(write_file, tmp_path, name):
    for number in range(12):
        write_file(make_rows(6, number), name.format(number))
    with pytest.raises(GeotinyError, match=r"only one class.* --task anomaly"):
        read_training([tmp_path])
    dataset = read_training([tmp_path], task="anomaly")
    assert dataset.labels is None and get_lengths(dataset) == [6] * 12


def test_split_files_without_a_header_have_the_class_first(write_file, tmp_path):
    for seed, name in enumerate(["Motor_TRAIN.tsv", "Motor_TEST.tsv"]):
        write_file([f"{i % 3 + 1},{row}" for i, row in enumerate(make_rows(12, seed))], name)
    dataset = read_training([tmp_path])
    assert dataset.labels.tolist() == [1, 2, 3] * 8 and len(dataset.columns) == 2


def test_copies_of_a_recording_are_read_once(write_file, tmp_path):
    for seed, name in enumerate(["a", "b"]):
        write_file(make_rows(6, seed), f"{name}.csv")
        write_file([row.replace(",", "\t") for row in make_rows(6, seed)], f"{name}.txt")
    dataset = read_training([tmp_path])
    assert get_lengths(dataset) == [6, 6]
    assert any("copies" in note and "a.txt" in note for note in dataset.notes)


@pytest.mark.parametrize("name", ["{0}/{1}/1.csv", "{0}/{1}.1.csv", "train/{0}/{1}/1.csv"])
def test_top_level_directories_are_groups(write_file, tmp_path, name):
    for seed, names in enumerate([("hall", "a"), ("hall", "b"), ("yard", "a"), ("yard", "b")]):
        write_file(make_rows(6, seed), name.format(*names))
    dataset = read_training([tmp_path])
    assert dataset.labels[::6].tolist() == ["a", "b", "a", "b"]
    assert dataset.groups[::6].tolist() == [0, 0, 1, 1]
    assert dataset.group_name == "top-level directories"
    assert read_training([tmp_path], group="none").groups is None


@pytest.mark.parametrize("marker", ["-,-,-", "-,-", "=====", "--- gesture ---", "START"])
def test_marker_lines_separate_gestures(write_file, marker):
    lines = [line or marker for line in make_capture(20, 20, 20)]
    dataset = read_training([write_file(lines, "a.csv"), write_file(lines, "b.csv")])
    assert get_lengths(dataset) == [20] * 6 and dataset.gesture_length == 20


def test_crossed_names_need_an_option(write_file, tmp_path):
    for seed, name in enumerate(["ann/flex.csv", "ann/punch.csv", "bo/flex.csv", "bo/punch.csv"]):
        write_file(make_rows(2, seed), name)
    with pytest.raises(GeotinyError, match="--label folder or --label file"):
        read_training([tmp_path])
    dataset = read_training([tmp_path], label=["file"], group="folder")
    assert dataset.labels[::2].tolist() == ["flex", "punch"] * 2
    assert dataset.groups[::2].tolist() == [0, 0, 1, 1]
    dataset = read_training([tmp_path], label=["folder"], group="file")
    assert dataset.labels[::2].tolist() == ["ann", "ann", "bo", "bo"]
    assert dataset.groups[::2].tolist() == [0, 1, 2, 3]


def make_table(seed):
    return ["ax,ay,busy", *(f"{row},{index % 2}" for index, row in enumerate(make_rows(8, seed)))]


def test_tables_with_a_label_column_are_joined_by_name(write_file):
    swapped = [",".join(line.split(",")[::-1]).upper() for line in make_table(1)]
    dataset = read_training(
        [write_file(make_table(0), "train.csv"), write_file(swapped, "test.csv")]
    )
    assert dataset.label_columns == ("busy",) and dataset.labels.tolist() == [0, 1] * 8
    np.testing.assert_array_equal(
        dataset.features[8:], np.float32([row.split(",") for row in make_rows(8, 1)])
    )


def test_a_switch_in_files_named_like_classes_needs_an_option(write_file):
    with pytest.raises(GeotinyError, match="--label 'busy', --label file"):
        read_training(
            [write_file(make_table(0), "apple.csv"), write_file(make_table(1), "pear.csv")]
        )


def test_a_file_that_lacks_a_column_is_named(write_file):
    files = [
        write_file(make_table(0), "apple.csv"),
        write_file(["ax,ay", *make_rows(5)], "pear.csv"),
    ]
    with pytest.raises(GeotinyError, match=r"pear\.csv has no column 'busy'"):
        read_training(files)
    assert read_training(files, ignore=["busy"]).features.shape == (13, 2)


def test_a_file_named_twice_is_read_once(write_file, tmp_path):
    assert len(read_training([write_file(make_table(0)), tmp_path]).features) == 8


@pytest.mark.usefixtures("both_readers")
@pytest.mark.parametrize(
    ("blocks", "expected", "length"),
    [
        ([20] * 4, [20] * 4, 20),
        ([20, 19, 20, 20], [20, 19, 20, 20], 20),
        ([20, 20, 20, 20, 8, 12], [20] * 5, 20),
        ([20, 40, 20], [20] * 4, 20),
        (range(10, 40, 2), list(range(10, 40, 2)), None),
    ],
)
def test_blank_lines_separate_gestures(write_file, blocks, expected, length):
    files = [
        write_file(make_capture(*blocks), "flex.csv"),
        write_file(make_capture(20, 20, 20), "punch.csv"),
    ]
    dataset = read_training(files)
    assert get_lengths(dataset) == [*expected, 20, 20, 20] and dataset.gesture_length == length


def test_gestures_with_a_blank_line_after_every_row(write_file):
    text = "\n\n".join(make_capture(20, 20, 20))
    assert (
        get_lengths(read_training([write_file(text, "a.csv"), write_file(text, "b.csv")]))
        == [20] * 6
    )


def test_stray_blank_lines_are_not_gestures(write_file):
    dataset = read_training(
        [write_file(make_capture(7, 30, 13), "a.csv"), write_file(make_capture(41, 9), "b.csv")]
    )
    assert get_lengths(dataset) == [50, 50] and dataset.gesture_length is None
    by_class = [line for c in "abc" for line in [*(f"{row},{c}" for row in make_rows(20)), ""]]
    assert read_training([write_file(by_class)]).recordings is None


@pytest.mark.usefixtures("both_readers")
def test_recording_and_group_columns_are_not_features(write_file):
    rows = (
        f"{index // 5},{10**19 + index // 10},{row},{index // 5 % 2}"
        for index, row in enumerate(make_rows(20))
    )
    dataset = read_training(
        [write_file(["run,who,ax,ay,label", *rows])], group="WHO", recording="run"
    )
    assert [column.name for column in dataset.columns] == ["ax", "ay"]
    assert get_lengths(dataset) == [5] * 4 and dataset.groups.tolist() == [0] * 10 + [1] * 10


def test_sample_rates(write_file):
    with_clock = [
        "timestamp,ax,ay",
        *(f"{index * 16},{row}" for index, row in enumerate(make_rows(9))),
    ]
    assert (
        read_training(
            [write_file(with_clock, "a.1.csv"), write_file(with_clock, "b.1.csv")]
        ).sample_rate_hz
        == 62.5
    )
    with_banner = ["Accelerometer sample rate = 119.00 Hz", "", *make_capture(9)]
    assert (
        read_training(
            [write_file(with_banner, "a.csv"), write_file(with_banner, "b.csv")]
        ).sample_rate_hz
        == 119
    )


def test_edge_impulse_export(write_file, tmp_path):
    entries = []
    for index, label in enumerate(["Idle", "Lift", "testing"]):
        sensors = [{"name": "accX", "units": "g"}, {"name": "accY", "units": "g"}]
        payload = {"interval_ms": 20, "sensors": sensors, "values": [[index, 0.5], [-1, None]]}
        write_file(json.dumps({"payload": payload}), path := f"testing/old.json.{index}.json")
        label = {"type": "label", "label": label}
        entries.append({"path": path, "category": "testing", "label": label})
    write_file(json.dumps({"files": entries}), "info.labels")
    dataset = read_training([tmp_path])
    assert dataset.labels.tolist() == ["Idle", "Idle", "Lift", "Lift"]
    np.testing.assert_array_equal(
        dataset.features, [[0, 0.5], [-1, np.nan], [1, 0.5], [-1, np.nan]]
    )
    assert dataset.sample_rate_hz == 50 and get_lengths(dataset) == [2, 2]
