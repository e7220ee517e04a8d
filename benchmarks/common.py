"""Loading the data sets and printing the tables."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def build_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory of data sets")
    return parser


def load_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A numeric table whose label is the column `target`."""
    frame = pl.read_csv(path, infer_schema_length=None)
    return frame.drop("target").to_numpy(order="c").astype(float), frame["target"].to_numpy()


def load_pmlb(data_directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    return load_table(data_directory / "pmlb" / f"{name}.csv.gz")


def list_pmlb_names(data_directory: Path, max_count: int | None = None) -> list[str]:
    index = json.loads((data_directory / "pmlb" / "index.json").read_text())
    return sorted(index, key=lambda name: index[name]["size_rank"])[:max_count]


def load_images(
    data_directory: Path, name: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The standard split: X_train, X_test, y_train, y_test."""
    with np.load(data_directory / "images" / f"{name}.npz") as images:
        return images["X_train"], images["X_test"], images["y_train"], images["y_test"]


def time_call(function: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> tuple:
    """Return the result of `function` and its duration in seconds."""
    start = clock()
    return function(), clock() - start


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Markdown, a row at a time, so that a long run shows its progress."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
