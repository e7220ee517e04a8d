"""A corrupted file gives a dataset or a GeotinyError, and both text readers give the same one."""

import contextlib
import gzip
import io
import json
import os
import random
import tarfile
import zipfile

import cbor2
import numpy as np
import pytest
import xlsxwriter

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data import parse_line, read_for_model, read_training
from geotiny.trainer.data.text import reader

pytestmark = pytest.mark.filterwarnings("error")

ROUND_COUNT = int(os.environ.get("GEOTINY_FUZZ_ROUNDS", "30"))
FRAGMENTS = [
    *(bytes([byte]) for byte in b',;\t |"\n\r\0\xff:=-.#*?e0{}[(@'),
    *(b"nan", b"inf", b"1e999", b"9" * 30, b"\n\n", b",,,", b"label", b"\xef\xbb\xbf", b"^a$"),
    *(b"12:01:02.345 -> ", b"\x1b[0m", b"\x1f", "²٣\u2028".encode(), b"timestamp", b"recording"),
]
ROWS = [(i * 10, f"{i * 7 % 11 - 5.25}", ["hall", "yard"][i % 2], i % 3) for i in range(24)]


def format_rows(line_format, rows=ROWS):
    return "".join(line_format.format(*row) + "\n" for row in rows).encode()


TABLE = b"timestamp,x,room,label\n" + format_rows("{},{},{},{}")
RECORDING = {
    "payload": {"interval_ms": 10, "sensors": [{"name": "x"}], "values": [[1.5], [2], [0]]}
}


def make_workbook():
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([("t", "x", "room", "label"), *ROWS]):
            sheet.write_row(index, 0, row)
    return stream.getvalue()


def make_zip():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), TABLE)
    return stream.getvalue()


def make_tar():
    member = tarfile.TarInfo("a.csv")
    member.size = len(TABLE)
    return member.tobuf() + TABLE.ljust(1024, b"\0")


SEED_FILES = {
    "table.csv": TABLE,
    "tiny.csv": b"x,label\n1,a\n2,b\n",
    "headerless.csv": format_rows("{1},{3}"),
    "words.csv": b"room,label\n" + format_rows("{2},c{3}"),
    "european.csv": TABLE.replace(b",", b";").replace(b".", b","),
    "spaces.csv": TABLE.replace(b",", b" "),
    "pairs.txt": format_rows("x:{1} room:{2} label:{3}"),
    "prefixed.txt": format_rows("I ({0}) imu: x:{1}, label:{3}"),
    "tuples.txt": format_rows("({1}, {0}, {3})"),
    "multiline.txt": format_rows(">x:{1}\n>label:{3}"),
    "gestures.csv": b"x,y\n" + (format_rows("{1},{0}", ROWS[:6]) + b"\n") * 4,
    "acc.csv": b"time_ms,x,label\n" + format_rows("{0},{1},{3}"),
    "utf16.csv": TABLE.decode().encode("utf-16"),
    "packed.csv.gz": gzip.compress(TABLE, mtime=0),
    "packed.zip": make_zip(),
    "packed.tar": make_tar(),
    "book.xlsx": make_workbook(),
    "motion.json": json.dumps(RECORDING).encode(),
    "motion.cbor": cbor2.dumps(RECORDING),
    "records.jsonl": format_rows('{{"x": {1}, "room": "{2}", "label": {3}}}'),
    "table.arff": b"@relation r\n@attribute x real\n@attribute label {0,1,2}\n@data\n"
    + format_rows("{1},{3}"),
    "sparse.txt": format_rows("{3} 1:{1} 3:{0}"),
    "series.ts": b"@classLabel true 0 1 2\n@data\n" + format_rows("{0},{1},1:2,3,{1}:{3}"),
}


def corrupt_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        start = rng.randint(0, min(len(data), rng.choice([30, len(data)])))
        stop = start + rng.choice([0, 0, 1, 1, 3, 20, len(data)])
        data[start:stop] = rng.choice([b"", *rng.choices(FRAGMENTS, k=2), data[start // 2 : start]])
    return bytes(data)


def read_result(paths, task):
    try:
        dataset = read_training(paths, task=task)
    except GeotinyError:
        return None
    assert dataset.features.shape[1] == len(dataset.columns)
    assert not np.isinf(dataset.features).any()
    assert "\ufffd" not in str(dataset.columns)
    labels = None if dataset.labels is None else dataset.labels.tolist()
    assert labels is None or len(labels) == len(dataset.features)
    # The bulk reader may spell the class .5 as 0.5, so compare the partition of the rows.
    partition = labels and [labels.index(label) for label in labels]
    return dataset.columns, str(dataset.features.tolist()), partition


@pytest.mark.parametrize("name", SEED_FILES)
def test_corrupted_files(name, write_file, monkeypatch):
    rng = random.Random(name)
    sibling = write_file(SEED_FILES[name], "gyro.csv" if name == "acc.csv" else f"other.{name}")
    columns = (Column("x"), Column("room", ("hall", "yard")))
    for _ in range(ROUND_COUNT):
        path = write_file(data := corrupt_bytes(SEED_FILES[name], rng), name)
        paths, task = rng.choice([[path], [path, sibling]]), rng.choice([None, None, "anomaly"])
        expected = read_result(paths, task)
        with monkeypatch.context() as patch:
            patch.setattr(reader, "MIN_BULK_BYTES", 0)
            assert read_result(paths, task) == expected, data
        with contextlib.suppress(GeotinyError):
            model_columns, need_labels = columns[: rng.randint(1, 2)], rng.random() < 0.5
            dataset = read_for_model(
                paths, model_columns, ["label"], [0, 1, 2], need_labels=need_labels, keep_input=True
            )
            assert dataset.features.shape == (dataset.input_rows.height, len(model_columns))


def test_corrupted_serial_lines():
    rng = random.Random(0)
    lines = [b"1.5,-2,3", b"ax:1.5 ay:-2", b"1,5;2", b"I (30) imu: (1.5, 2)"]
    for _ in range(2000):
        if parsed := parse_line(corrupt_bytes(rng.choice(lines), rng).decode(errors="replace")):
            names, values = parsed
            assert values and (names is None or len(names) == len(values))
