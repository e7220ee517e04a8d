"""Directories, archives, compressed files and workbooks."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest
import xlsxwriter

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data import read_training

VALUES = np.random.default_rng(0).normal(size=(2, 8, 2)).round(2)
FILES = {
    f"{label}/1.csv": "".join(f"{x},{y}\n" for x, y in [("ax", "ay"), *rows]).encode()
    for label, rows in zip(["idle", "walk"], VALUES, strict=True)
}


def make_zip(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def make_tar(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def assert_complete(dataset):
    np.testing.assert_array_equal(dataset.features, VALUES.reshape(-1, 2).astype(np.float32))
    assert dataset.labels.tolist() == ["idle"] * 8 + ["walk"] * 8


ARCHIVES = {
    "data.zip": make_zip(FILES),
    "data.tar": make_tar(FILES),
    "data.tgz": gzip.compress(make_tar(FILES)),
    "data.tar.bz2": bz2.compress(make_tar(FILES)),
    "data.tar.xz": lzma.compress(make_tar(FILES)),
    "nested.zip": make_zip({f"{n[:4]}.zip": make_zip({"1.csv": c}) for n, c in FILES.items()}),
    "windows.zip": make_zip({n.replace("/", "\\"): c for n, c in FILES.items()}),
    "macos.zip": make_zip({**FILES, "__MACOSX/idle/._1.csv": b"\0\5"}),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_reads_as_a_directory(write_file, tmp_path, name):
    assert_complete(read_training([write_file(ARCHIVES[name], name)]))
    assert_complete(read_training([tmp_path]))


@pytest.mark.parametrize("make_archive", [make_zip, make_tar])
def test_members_are_never_written_to_disk(write_file, tmp_path, make_archive):
    path = write_file(make_archive({f"../{n}": c for n, c in FILES.items()}), "inner/data.zip")
    assert_complete(read_training([path]))
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_UNPACKED_BYTES", 99), ("MAX_ARCHIVE_FILE_COUNT", 1)]
)
def test_archive_limits_are_enforced(write_file, monkeypatch, name, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(GeotinyError, match=f"over the limit of {value}"):
        read_training([write_file(ARCHIVES[name], name)])


def test_side_files_are_skipped_and_reported(write_file, tmp_path):
    side_files = {
        "idle/Annotation.csv": "",
        "idle/Metadata.csv": "version,device name\n3,phone\n",
        "idle/meta/time.csv": "event,time\nSTART,0.0\nPAUSE,8.5\n",
        "notes.txt": "Recorded on Monday, in the hall.\nThe fan was on.\nAsk Kim, or Jo, or Al.\n",
        "settings.json": '{"rate": 50}',
        "walk/photo.png": "x",
    }
    for name, content in {**FILES, **side_files}.items():
        write_file(content, name)
    assert_complete(dataset := read_training([tmp_path]))
    notes = [note for note in dataset.notes if note.startswith("Skipped")]
    assert sorted(int(note.split()[1]) for note in notes) == [1, 1, 4]


def test_a_data_file_with_other_columns_is_not_a_side_file(write_file, tmp_path):
    for name, content in FILES.items():
        write_file(content, name)
    write_file(FILES["idle/1.csv"].replace(b"ax,ay", b"x,y"), "run/1.csv")
    with pytest.raises(GeotinyError, match="no column in common"):
        read_training([tmp_path])


def test_a_workbook_may_have_a_sheet_for_each_class(write_file):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        book.add_worksheet("Cover").write(0, 0, "Bench run 7")
        book.add_worksheet("Empty")
        for label, rows in zip(["idle", "walk"], VALUES.tolist(), strict=True):
            sheet = book.add_worksheet(label)
            for index, row in enumerate([["ax", "ay"], *rows]):
                sheet.write_row(index, 0, row)
    assert_complete(dataset := read_training([write_file(stream.getvalue(), "data.xlsx")]))
    assert "'Cover'" in dataset.notes[0] and "'Empty'" in dataset.notes[0]
