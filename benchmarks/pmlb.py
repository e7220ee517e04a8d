"""Balanced accuracy on the 100 smallest PMLB sets, in the LUSI paper's four runs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import geotiny
from benchmarks.common import build_parser, list_pmlb_names, load_pmlb, print_table, time_call
from geotiny.trainer.methods.lusi import LUSI

SPLIT_COUNTS = {80: 3, 50: 3, 25: 5, 10: 10}  # by the percentage of rows used for training
METHODS: dict[str, Callable[[int], Any]] = {
    "lusi": lambda seed: LUSI(class_weight="balanced", random_state=seed),
    "lusi+": lambda seed: LUSI(("constant", "mean"), class_weight="balanced", random_state=seed),
    "forest": lambda seed: RandomForestClassifier(100, random_state=seed),
    "auto": lambda seed: geotiny.GeotinyClassifier(target="pico", random_state=seed),
}
PAPER = {
    "lusi": {80: 0.812, 50: 0.771, 25: 0.754, 10: 0.671},
    "lusi+": {80: 0.817, 50: 0.775, 25: 0.754, 10: 0.626},
}


def draw_training_mask(y: np.ndarray, percent: int, seed: int) -> np.ndarray:
    """Select `percent` of the rows of each class, and at least one."""
    rng = np.random.default_rng(seed)
    is_selected = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        is_selected[rows[: max(1, round(len(rows) * percent / 100))]] = True
    return is_selected


def run_trials(
    data_directory: Path, name: str, method: str, percent: int
) -> Iterator[tuple[float, float]]:
    """Each split's balanced accuracy and seconds of fitting."""
    X, y = load_pmlb(data_directory, name)
    for seed in range(SPLIT_COUNTS[percent]):
        train = draw_training_mask(y, percent, seed)
        model, seconds = time_call(lambda: METHODS[method](seed).fit(X[train], y[train]))  # noqa: B023
        y_test = y[~train]
        is_correct = model.predict(X[~train]) == y_test
        yield np.mean([is_correct[y_test == label].mean() for label in np.unique(y_test)]), seconds


def summarise_method(
    data_directory: Path, names: list[str], method: str, percent: int, lists_sets: bool
) -> list[str]:
    results = np.array([list(run_trials(data_directory, name, method, percent)) for name in names])
    scores = results[:, :, 0].mean(axis=1)
    cells = [np.median(scores), PAPER.get(method, {}).get(percent), scores.mean()]
    cells += [np.median(scores[::2]), scores[::2].mean(), np.median(results[:, :, 1])]
    row = [f"{percent}%", method, *("" if cell is None else f"{cell:.3f}" for cell in cells)]
    if lists_sets:
        row.append(", ".join(f"{n} {score:.3f}" for n, score in zip(names, scores, strict=True)))
    return row


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument(
        "--runs", nargs="+", type=int, choices=SPLIT_COUNTS, default=list(SPLIT_COUNTS)
    )
    parser.add_argument("--sets", type=int, default=100, help="how many of the smallest")
    parser.add_argument("--each", action="store_true", help="list every set's score")
    options = parser.parse_args()
    names = list_pmlb_names(options.data, options.sets)
    header = ["Training rows", "Method", "Median", "Paper's median", "Mean"]
    header += ["Median, odd ranks", "Mean, odd ranks", "Median fit, s"] + ["Sets"] * options.each
    cases = ((method, percent) for percent in options.runs for method in options.methods)
    print_table(
        header, (summarise_method(options.data, names, *case, options.each) for case in cases)
    )


if __name__ == "__main__":
    main()
