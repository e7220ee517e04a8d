"""Measure the time and memory of reading generated tables, serial logs and real recordings."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import build_parser, print_table, time_call
from geotiny.errors import GeotinyError
from geotiny.trainer.data import read_training

CLASS_NAMES = np.array(["idle", "lift", "punch", "walk"])
LOG_LINE_COUNT = 1_000_000
# The first placeholder of each is a time.
LOG_FORMATS = {
    "`I (300) imu: ax:1.5, ay:2.5, az:3.5`": "I ({}) imu: ax:{}, ay:{}, az:{}",
    "`12:01:02.345 -> 1.5,2.5,3.5`": "12:01:02.{} -> {},{},{}",
    "`2021-03-01 10:15:00.020 1.5,2.5,3.5`": "2021-03-01 10:15:00.{}\t{},{},{}",
    "`Accel: 1.5, 2.5, 3.5`": "Accel: {}{}, {}, {}",
    "`(1.5, 2.5, 3.5)`": "({}{}, {}, {})",
    "`1.5,2.5,3.5;`": "{}{},{},{};",
    "`1.5,2.5,3.5`, with a NUL and a blank line": "\0{}{},{},{}\r\n\r",
    '`{"ax": 1.5, "ay": 2.5, "az": 3.5}`': '{{"ax": {}{}, "ay": {}, "az": {}}}',
    "`>ax:1.5`, one axis a line": ">ax:{}{}\n>ay:{}\n>az:{}",
}
MEMORY_SCRIPT = """
import re, sys, time
from geotiny.trainer.data import read_training
start = time.process_time()
read_training([sys.argv[1]], task="anomaly")
status = open("/proc/self/status").read()
print(time.process_time() - start, re.search(r"VmHWM:\\s*(\\d+)", status)[1])
"""


def generate_readings(row_count: int, column_count: int, decimal_count: int) -> pl.DataFrame:
    values = np.random.default_rng(0).normal(0, 10, (row_count, column_count)).round(decimal_count)
    return pl.DataFrame(values, [f"x{index}" for index in range(column_count)])


def generate_table(row_count: int, has_text_labels: bool = True) -> pl.DataFrame:
    codes = np.random.default_rng(1).integers(len(CLASS_NAMES), size=row_count)
    labels = CLASS_NAMES[codes] if has_text_labels else codes
    return generate_readings(row_count, 10, 4).with_columns(label=labels)


def write_log(path: Path, readings: pl.DataFrame, line_format: str) -> None:
    time = pl.int_range(pl.len()) * 20
    if line_format.startswith(("12:", "2021")):
        time = (time % 1000).cast(pl.String).str.zfill(3)
    elif "{}{}" in line_format:
        time = pl.lit("")
    lines = readings.select(pl.format(line_format, time, *readings.columns))
    lines.write_csv(path, include_header=False, quote_style="never")


def measure_min_seconds(functions: list[Callable[[], object]], repeat_count: int) -> np.ndarray:
    """The functions alternate, so that each runs under the same load."""
    return np.min(
        [[time_call(function)[1] for function in functions] for _ in range(repeat_count)], 0
    )


def measure_tables(path: Path) -> Iterator[list[str]]:
    for row_count, has_text_labels, has_missing_cell in (
        (100_000, True, False),
        (1_000_000, True, False),
        (1_000_000, False, False),
        (1_000_000, True, True),
    ):
        generate_table(row_count, has_text_labels).write_csv(path)
        if has_missing_cell:
            with path.open("a") as file:
                file.write("?," + "1.5," * 9 + "idle\n")
        read_csv = partial(pl.read_csv, path, null_values="?" if has_missing_cell else None)
        seconds, polars_seconds = measure_min_seconds([partial(read_training, [path]), read_csv], 7)
        kind = ("words" if has_text_labels else "integers") + ", and one `?`" * has_missing_cell
        timings = [f"{seconds:.3f}", f"{polars_seconds:.3f}", f"{seconds / polars_seconds:.2f}"]
        yield [f"{row_count:,}", kind, *timings]


def measure_logs(log_path: Path, clean_path: Path) -> Iterator[list[str]]:
    for description, line_format in LOG_FORMATS.items():
        lines_per_sample = line_format.count("\n") + 1
        readings = generate_readings(LOG_LINE_COUNT // lines_per_sample, 3, 2)
        readings.write_csv(clean_path)
        write_log(log_path, readings, line_format)
        readers: list[Callable[[], object]] = [
            partial(read_training, [path], task="anomaly") for path in (log_path, clean_path)
        ]
        seconds, clean_seconds = measure_min_seconds(readers, 3)
        yield [
            description,
            f"{seconds:.2f}",
            f"{clean_seconds:.2f}",
            f"{seconds / clean_seconds:.1f}",
        ]


def measure_scaling(path: Path) -> Iterator[list[str]]:
    """Run each size in a new process, to read its peak resident memory from Linux."""
    for kind in "table", "log":
        for row_count in 1_000_000, 10_000_000:
            if kind == "table":
                pl.concat([generate_table(1_000_000)] * (row_count // 1_000_000)).write_csv(path)
            else:
                write_log(
                    path, generate_readings(row_count, 3, 2), next(iter(LOG_FORMATS.values()))
                )
            output = subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, path])
            seconds, kibibytes = map(float, output.split())
            sizes = [f"{path.stat().st_size / 2**20:,.0f}", f"{kibibytes / 1024:,.0f}"]
            yield [kind, f"{row_count:,}", sizes[0], f"{seconds:.2f}", sizes[1]]


def measure_wide_refusal(path: Path) -> float:
    generate_readings(200, 16_001, 2).with_columns(label=pl.int_range(200) % 2).write_csv(path)

    def read_table() -> None:
        with suppress(GeotinyError):
            read_training([path])

    return float(measure_min_seconds([read_table], 3)[0])


def measure_directories(data_directory: Path) -> Iterator[list[str]]:
    for name in "ai_nose", "ceiling_fan":
        directory = data_directory / "raw" / name
        (seconds,) = measure_min_seconds([partial(read_training, [directory])], 3)
        yield [name, f"{len(list(directory.rglob('*.csv'))):,}", f"{seconds:.2f}"]


def main() -> None:
    data_directory = build_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as directory:
        path, log_path = Path(directory) / "table.csv", Path(directory) / "log.txt"
        print_table(["Rows", "Labels", "geotiny (s)", "polars (s)", "Ratio"], measure_tables(path))
        print_table(["Line", "Log (s)", "CSV (s)", "Ratio"], measure_logs(log_path, path))
        print_table(
            ["Input", "Rows", "File (MiB)", "Time (s)", "Peak (MiB)"], measure_scaling(path)
        )
        print(f"16,001 features are refused in {measure_wide_refusal(path):.2f} s.\n")
    print_table(["Source", "Files", "geotiny (s)"], measure_directories(data_directory))


if __name__ == "__main__":
    main()
