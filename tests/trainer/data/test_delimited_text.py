"""Each way of saving a table gives the clean file's dataset, or a message with the line."""

import gzip
import io
import re

import numpy as np
import pytest
import xlsxwriter

from geotiny.errors import GeotinyError
from geotiny.trainer.data import parse_line, read_training
from geotiny.trainer.data.text import reader

pytestmark = pytest.mark.usefixtures("both_readers")

VALUES = np.random.default_rng(0).normal(0, 20, (60, 3)).round(2)
LABELS = ["idle", "punch", "wave"] * 20
HEADER = "ax,ay,az,label"
ROWS = [f"{x:.2f},{y:.2f},{z:.2f},{c}" for (x, y, z), c in zip(VALUES, LABELS, strict=True)]
LINES = [HEADER, *ROWS]
TEXT = "\n".join(LINES) + "\n"
BANNER = [
    "ets Jun  8 2016 00:22:57",
    "",
    "rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)",
    "clk_drv:0x00,q_drv:0x00,d_drv:0x00,cs0_drv:0x00,hd_drv:0x00,wp_drv:0x00",
    "load:0x3fff0030,len:1184",
    'Sensor "A ready',
]


def format_pairs(pair, separator):
    names = HEADER.split(",")
    return [separator.join(map(pair.format, names, row.split(","))) for row in ROWS]


def make_workbook(rows):
    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        book.add_worksheet("Cover").write(0, 0, "Bench run 7")
        sheet = book.add_worksheet("Readings")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return stream.getvalue()


CELLS = [HEADER.split(","), *([*row, c] for row, c in zip(VALUES.tolist(), LABELS, strict=True))]
EQUIVALENT_FORMS = {
    "clean": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": TEXT.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', TEXT),
    "tabs": TEXT.replace(",", "\t"),
    "spaces": TEXT.replace(",", " "),
    "aligned": ["".join(cell.rjust(9) for cell in line.split(",")) for line in LINES],
    "spaces around commas": TEXT.replace(",", " , "),
    "comma and tab": TEXT.replace(",", ",\t"),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16, big end": ("\ufeff" + TEXT).encode("utf-16-be"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "doubled cr": TEXT.replace("\n", "\r\r\n"),
    "no final line end": TEXT[:-1],
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', TEXT),
    "no header": ROWS,
    "numbered header": ["0,1,2,3", *ROWS],
    "commented header": ["# " + HEADER, *ROWS],
    "title": ["Bench run 7,,,", "", *LINES],
    "metadata": ["Rate,100,,", "Device,nano,,", *LINES],
    "separator hint": "sep=;\n" + TEXT.replace(",", ";"),
    "units": [HEADER, "g,g,g,", *ROWS],
    "two headers": ["motion,,,answer", *LINES],
    "banner": BANNER + LINES,
    "banner, no header": BANNER + ROWS,
    "boot noise": b"\xff\x83\x1b[0;32mI (31) boot\x1b[0m\n" + TEXT.encode(),
    "restart": [*LINES[:30], *BANNER[:3], HEADER, *LINES[30:]],
    "header after a restart": [*ROWS[:30], HEADER, *ROWS[30:]],
    "repeated header": [*LINES[:30], HEADER, *LINES[30:]],
    "blank rows": [*LINES[:9], "", *LINES[9:40], "  ", *LINES[40:], "", ""],
    "evenly spaced blank rows": re.sub(r"(.*\n){12}", r"\g<0>\n", TEXT),
    "separator rows": [*LINES[:9], ",,,", *LINES[9:], ",,,,,"],
    "blank after every row": TEXT.replace("\n", "\n\n"),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators in rows": [HEADER, *(row + "," for row in ROWS)],
    "trailing separators in the header": [HEADER + ",,", *ROWS],
    "monitor times": [f"12:01:02.345 -> {line}" for line in BANNER + LINES],
    "pairs": format_pairs("{}:{}", ","),
    "spaced pairs": BANNER + format_pairs("{}: {}", "  "),
    "pairs with equals": format_pairs("{}={}", " "),
    "cut pairs": ["1,az:3.25,label:idle", *format_pairs("{}:{}", ","), "ax:1.25,ay"],
    "cut first line": ["25,3.10,idle", *ROWS],
    "cut first number": ["25,1.00,3.10,idle", *ROWS],
    "cut first point": [".25,1.00,3.10,idle", *ROWS],
    "cut monitor time": [f"02.345 -> {HEADER}", *(f"12:01:02.345 -> {row}" for row in ROWS)],
    "cut line below the header": [HEADER, "3.10,idle", *ROWS],
    "cut last line": TEXT + "1.25,-3",
    "cut last label": TEXT + "1.25,-3.00,2.00,pun",
    "totals": [*LINES, "Total,12.00,13.00,"],
    "header one short": [HEADER, *(f'"{index}",{row}' for index, row in enumerate(ROWS, 140))],
    "header without the label": ["ax,ay,az", *ROWS],
    "index": ["," + HEADER, *(f"{index},{row}" for index, row in enumerate(ROWS))],
    "header case": [HEADER.upper(), *ROWS],
    "label first": [",".join(np.roll(line.split(","), 1)) for line in LINES],
    "label spellings": TEXT.replace("idle", "Idle", 2).replace("wave", " WAVE ", 1),
    "terminator": TEXT.replace("\n", ";\n"),
    "bare timestamps": [f"2021-03-01 10:15:00.{i:03}\t{line}" for i, line in enumerate(LINES)],
    "gzip": gzip.compress(TEXT.encode()),
    "xlsx": make_workbook(CELLS),
    "xlsx with a title": make_workbook([["Run 7"], [], *CELLS]),
}


@pytest.mark.parametrize("form", EQUIVALENT_FORMS)
def test_gives_the_clean_dataset(form, write_file):
    dataset = read_training([write_file(EQUIVALENT_FORMS[form])])
    np.testing.assert_array_equal(dataset.features, VALUES.astype(np.float32))
    assert dataset.labels.tolist() == LABELS
    assert dataset.recordings is None and dataset.groups is None
    assert dataset.features.flags.c_contiguous
    if not re.search("no header|numbered|cut first", form):
        assert [column.name.lower() for column in dataset.columns] == ["ax", "ay", "az"]


def insert_line_21(line):
    return [*LINES[:20], line, *LINES[20:]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (insert_line_21("1.0,oops,3.0,idle"), r"line 21, column 'ay': 'oops' is not a number"),
        (insert_line_21('1.0,2.0,3.0,"idle'), r"line 21: a quote is never closed"),
        (insert_line_21('"1,234",2.0,3.0,idle'), r"line 21: in '1,234' the mark"),
        (insert_line_21('1.0,",3.0,idle'), r"line 21: a quote is never closed"),
        (insert_line_21("1e39,2.0,3.0,idle"), r"line 21, column 'ax': 1e\+39 is too large"),
        ([HEADER, "oops,1,2,idle", *ROWS], r"line 2, column 'ax': 'oops'"),
        (["Title", "", *insert_line_21("x,2,3,idle")], r"line 23, column 'ax'"),
        (TEXT.replace("\n", "\n\n").replace(ROWS[9], "x,2,3,idle"), r"line 21, column 'ax'"),
        (re.sub(r"(?m)^(-?\d+\.\d+)", r"\1 g", TEXT), r"line 2, column 'ax': '.* g' is not a"),
        (re.sub(r"(?m)^-?(\d+\.\d+)", "1\u00a020\\1", TEXT), r"line 2, column 'ax'"),
        (TEXT.replace("wave", "café").encode("cp1252"), r"line 4, .* not UTF-8"),
        (make_workbook([[], *CELLS[:5], [1, "x", 2, "idle"], *CELLS[5:]]), r"line 7, column 'ay'"),
        (["a,b,c", *(f"{x},{y},{z},1" for x, y, z in VALUES)], r"line 1: the header has 3 names"),
        (TEXT.replace("ax", "Wärme").encode("cp1252"), r"line 1: .* Windows-1252"),
        (["ax,ax,az,label", *ROWS], r"two columns are named 'ax'"),
        ([HEADER], "no rows"),
        ("", "is empty"),
        (gzip.compress(TEXT.encode())[:99], "cannot be read"),
        (make_workbook(CELLS)[:999], "damaged workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_names_the_line_and_the_cause(content, message, write_file):
    with pytest.raises(GeotinyError, match=r"(?s)data\.csv.*" + message):
        read_training([write_file(content)])


@pytest.mark.parametrize("cell", ["", "nan", "NaN", "inf", "-inf", "ovf", "?", "NA", "#DIV/0!"])
def test_missing_value_spellings(cell, write_file):
    features = read_training([write_file(insert_line_21(f"1.5,{cell},2.5,idle"))]).features
    np.testing.assert_array_equal(features[19], [1.5, np.nan, 2.5])


@pytest.mark.parametrize(
    "line",
    ["12.5-3.25,1.0,idle", "12.5-3.25,1.0,2.0,idle", "1.0,2.0", "1,5,2.0,3.0,idle", "1;2;3;idle"],
)
def test_a_few_malformed_lines_are_skipped_and_many_are_refused(line, write_file):
    dataset = read_training([write_file(insert_line_21(line))])
    np.testing.assert_array_equal(dataset.features, VALUES.astype(np.float32))
    assert any("truncated or fused" in note and "line 21" in note for note in dataset.notes)
    with pytest.raises(GeotinyError, match=r"line 21: .* 9 line\(s\) are malformed"):
        read_training([write_file([*LINES[:20], *[line] * 9, *LINES[20:]])])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_quoted_cells_may_hold_newlines(newline, write_file):
    text = TEXT.replace("ay", '"ay\n(g)"').replace("wave", '"big\nwave"').replace("\n", newline)
    dataset = read_training([write_file(text)])
    assert [column.name for column in dataset.columns] == ["ax", "ay (g)", "az"]
    assert dataset.labels[:3].tolist() == ["idle", "punch", "big wave"]
    assert len(dataset.labels) == 60 and not any("Skipped" in note for note in dataset.notes)


def test_a_number_cut_at_the_end_of_a_capture_is_left_out(write_file):
    rows = "".join(row.rpartition(",")[0] + "\n" for row in ROWS)
    dataset = read_training(
        [write_file(rows + "1.00,2.00,3.", "a.csv"), write_file(rows[:-1], "b.csv")]
    )
    np.testing.assert_array_equal(dataset.features, np.vstack([VALUES] * 2).astype(np.float32))
    assert any("a.csv, line 61" in note for note in dataset.notes)


def test_a_workbook_keeps_tiny_numbers(write_file):
    rows = [["x", "label"], *([index * 1.5e-12, "ab"[index % 2]] for index in (5, 2, 7, 4))]
    features = read_training([write_file(make_workbook(rows), "data.xlsx")]).features
    np.testing.assert_array_equal(features[:, 0], np.float32([7.5e-12, 3e-12, 1.05e-11, 6e-12]))


def test_special_characters_are_preserved(write_file):
    labels = ['say "hi"', "*/ a\\b", "é, è", "int"]
    cells = ['"{}"'.format(label.replace('"', '""')) for label in labels] * 3
    rows = (f"{index * 7 % 5},{cell}" for index, cell in enumerate(cells))
    dataset = read_training([write_file(['"a ""b"" */",*', *rows])])
    assert dataset.columns[0].name == 'a "b" */'
    assert dataset.labels.tolist() == labels * 3


def test_a_large_clean_file_is_not_read_line_by_line(write_file, monkeypatch):
    monkeypatch.delattr(reader, "_scan_by_line")
    dataset = read_training([write_file(["Title", HEADER, *ROWS * 200, "1,?,3,idle"])])
    np.testing.assert_array_equal(dataset.features[-1], [1, np.nan, 3])
    np.testing.assert_array_equal(
        dataset.features[:-1], np.tile(VALUES, (200, 1)).astype(np.float32)
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1.5,-2,3e1\r\n", (None, (1.5, -2, 30))),
        ("12:01:02.345 -> 1.5\t-2\t", (None, (1.5, -2))),
        ("1,5;-2,25", (None, (1.5, -2.25))),
        ("1, 2, 3,", (None, (1, 2, 3))),
        ("  1   2", (None, (1, 2))),
        ("512", (None, (512,))),
        ("1,ovf,,inf", (None, (1, np.nan, np.nan, np.inf))),
        ("ax:1.5,ay:-2", (("ax", "ay"), (1.5, -2))),
        ("\x1b[32max = 1.5 ay = nan\x1b[0m", (("ax", "ay"), (1.5, np.nan))),
        ("I (300) imu: ax:6.5, ay:-2", (("ax", "ay"), (6.5, -2))),
        ("2021-03-01 10:15:00.020\t1.5,2", (None, (1.5, 2))),
        ("Accel: 1, 2, 3", (None, (1, 2, 3))),
        ("(1.5, 2, 3)", (None, (1.5, 2, 3))),
        ("\x001,2,3;", (None, (1, 2, 3))),
        ('{"ax": 1.5, "ay": 2}', (("ax", "ay"), (1.5, 2))),
        ("-,-,-", None),
        ("Retry 2 of 5", None),
        ("", None),
        (",,,", None),
        ("aX,aY,aZ", None),
        ("12.5-3.25,1", None),
        ("Accelerometer sample rate = 119.00 Hz", None),
        *((line, None) for line in BANNER),
    ],
)
def test_parse_line(line, expected):
    np.testing.assert_equal(parse_line(line), expected)
