"""Time and peak memory of each feature through each interface, on generated data of three sizes."""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import print_table, time_call

ROW_COUNTS = (300, 10_000, 100_000)
SAMPLES_PER_ROW = 10  # a recording has this many times as many lines as a table
SIMULATED_ROW_COUNT = 200
COMMANDS = (
    "train table.csv --method cda -o cda.geotiny",
    "train table.csv --method lugsi -o other.geotiny",
    "train table.csv --method kernel-lugsi -o other.geotiny",
    "train table.csv --flash 2KB --target pico",
    "predict table.csv",
    "evaluate table.csv",
    "info",
    "report",
    "export --target esp32",
    "export --target onnx",
    "simulate table.csv",
    "simulate table.csv --target pico",
    "train motion.csv --window 64 --flash 4KB --target pico -o motion.geotiny",
    "predict motion.csv -m motion.geotiny",
)
FITTED_METHODS = (
    "cda",
    "lda",
    "kernel-cda",
    "lusi+",
    "lssvm",
    "lugsi",
    "kernel-lugsi",
    "dct-lugsi",
)
# A process inherits its parent's peak memory, so commands start from a tiny one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def generate_table(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sixteen columns in different units; each of four classes is five overlapping clusters."""
    layout_rng, rng = np.random.default_rng(7), np.random.default_rng(row_count)
    cluster = rng.integers(20, size=row_count)
    latent = 1.3 * layout_rng.normal(size=(20, 8))[cluster] + rng.normal(size=(row_count, 8))
    X = latent @ layout_rng.normal(size=(8, 16)) + 0.3 * rng.normal(size=(row_count, 16))
    return (X * np.logspace(-2, 3, 16)).astype(np.float32), cluster % 4


def generate_motion(sample_count: int) -> pl.DataFrame:
    """Three sinusoidal axes whose frequency depends on the class, in recordings of 250 samples."""
    rng, recording = np.random.default_rng(sample_count), np.arange(sample_count) // 250
    phase = np.arange(sample_count)[:, None] * (0.2 + 0.1 * (recording[:, None] % 3)) + [0, 1, 2]
    axes = dict(zip("xyz", (np.sin(phase) + rng.normal(0, 0.8, phase.shape)).T, strict=True))
    return pl.DataFrame({"recording": recording, **axes, "label": recording % 3})


def format_cell(seconds: float, kilobytes: int) -> str:
    return f"{float(f'{seconds:.2g}'):g} s, {kilobytes // 1024} MB"


def measure_command(arguments: str, directory: Path) -> str:
    program = Path(sys.executable).with_name("geotiny")
    launch = [sys.executable, "-S", "-c", _LAUNCHER, program, *arguments.split()]
    seconds, kilobytes = subprocess.check_output(launch, cwd=directory).split()
    return format_cell(float(seconds), int(kilobytes))


def measure_in_python(feature: str, row_count: int, directory: Path) -> str:
    import geotiny
    from geotiny.trainer.search.methods import make_estimator

    X, y = generate_table(row_count)
    loaded = geotiny.load(directory / "model.geotiny")
    operations: dict[str, Callable] = {
        "predict": lambda: loaded.predict(X),
        "predict_proba": lambda: loaded.predict_proba(X),
        "export": lambda: loaded.export("c", path=directory / "c"),
    }
    estimator = make_estimator(feature) if feature in FITTED_METHODS else None
    try:
        _, seconds = time_call(
            operations.get(feature) or (lambda: estimator.fit(X, y)), time.perf_counter
        )
    except geotiny.GeotinyError:
        return "refused"
    status = Path("/proc/self/status").read_text()
    return format_cell(seconds, int(status.partition("VmHWM:")[2].split()[0]))


def measure_on_core(model: str, core: str, directory: Path) -> str:
    from geotiny.model import file
    from geotiny.targets.emulation import simulate

    result = simulate(file.load(directory / model), generate_table(SIMULATED_ROW_COUNT)[0], core)
    return f"{result.cost:,.0f} {result.unit}, {result.ram_bytes} B"


def generate_rows(directories: dict[int, Path]) -> Iterator[list[str]]:
    for arguments in COMMANDS:
        title = arguments.partition(" -o")[0].partition(" -m")[0]
        yield [
            f"`geotiny {title}`",
            *(measure_command(arguments, directory) for directory in directories.values()),
        ]
    # A fresh process for each, so that its peak memory is its own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for feature in (*FITTED_METHODS, "predict", "predict_proba", "export"):
            cells = [
                pool.apply(measure_in_python, (feature, *size)) for size in directories.items()
            ]
            yield [f"Python: {'fit ' * (feature in FITTED_METHODS)}`{feature}`", *cells]
    for name, model in (("cda", "cda.geotiny"), ("2KB", "model.geotiny")):
        for core in ("cortex-m0", "avr"):
            yield [
                f"C: one row, {name}, {core}",
                *(measure_on_core(model, core, path) for path in directories.values()),
            ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        directories = {row_count: Path(scratch, str(row_count)) for row_count in ROW_COUNTS}
        for row_count, directory in directories.items():
            directory.mkdir()
            X, y = generate_table(row_count)
            pl.DataFrame(X).with_columns(label=y).write_csv(directory / "table.csv")
            generate_motion(SAMPLES_PER_ROW * row_count).write_csv(
                directory / "motion.csv", float_precision=3
            )
        print_table(
            ["", *(f"{row_count:,} rows" for row_count in ROW_COUNTS)], generate_rows(directories)
        )


if __name__ == "__main__":
    main()
