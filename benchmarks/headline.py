"""Accuracy against linked flash, and instructions a row, beside the other tools.

Peers are selected by their test accuracy, which biases their scores upwards. geotiny has default
settings apart from the budget and the target, and is not fitted to any test row.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

from benchmarks.ceilings import measure_lightgbm, measure_svc
from benchmarks.common import build_parser, load_images, load_pmlb, print_table, time_call
from benchmarks.headline_plot import plot_curves
from benchmarks.headline_tables import (
    BUDGETS,
    find_best_peer,
    print_accuracy_table,
    print_linear_table,
    print_speed_table,
)
from benchmarks.int8_peers import build_int8_peers
from benchmarks.peers import TIMED_ROW_COUNT, Peer, Split, build_peers
from geotiny import GeotinyClassifier, GeotinyError
from geotiny.targets.emulation import simulate

CORES = ("cortex-m0", "avr")
_TIMED_FOREST_MARGIN = 0.02
TUNING_SETS = (
    "letter",
    "usps",
    "satimage",
    "segmentation",
    "page_blocks",
    "churn",
    "banana",
    "ring",
)
HELD_OUT_SETS = ("pendigits", "waveform_40", "hypothyroid", "twonorm", "mushroom", "shuttle")


def load_split(data_directory: Path, name: str) -> Split:
    if name in ("usps", "mnist"):
        return Split(*load_images(data_directory, name))
    X, y = load_pmlb(data_directory, name)
    y = np.unique(y, return_inverse=True)[1]
    return Split(*train_test_split(X, y, test_size=0.25, random_state=0, stratify=y))


def measure_geotiny(split: Split, **settings: object) -> dict:
    classifier = GeotinyClassifier(target="pico", **settings)
    classifier.fit(split.X_train, split.y_train)
    result = {"accuracy": classifier.score(split.X_test, split.y_test)}
    result["architecture"] = classifier.model_.format_architecture()
    for core in CORES:
        try:
            simulation = simulate(classifier.model_, split.X_test[:TIMED_ROW_COUNT], core)
        except GeotinyError:
            result[core] = None
            continue
        assert not simulation.mismatches
        result[core] = simulation.cost
        result.setdefault("flash", simulation.flash_bytes)
    return result


def measure_peers(split: Split) -> list[dict]:
    """Forests are timed only near the best one's accuracy, and on the Uno only the best."""
    peers = build_peers(split, BUDGETS)
    peers += build_int8_peers(split, float_peers=peers)
    forests = [peer for peer in peers if peer.kind == "forest" and peer.flash <= max(BUDGETS)]
    best = max(forests, key=lambda peer: peer.accuracy)

    def summarise_peer(peer: Peer) -> dict:
        is_timed = peer.kind != "forest" or peer.accuracy > best.accuracy - _TIMED_FOREST_MARGIN
        return {
            "kind": peer.kind,
            "flash": peer.flash,
            "accuracy": peer.accuracy,
            "ideal": peer.ideal_bytes,
            "cortex-m0": is_timed and peer.measure_cost("cortex-m0"),
            "avr": (peer.kind != "forest" or peer is best) and peer.measure_cost("avr"),
        }

    return list(map(summarise_peer, peers))


def measure_ceilings(split: Split) -> list[float]:
    return [measure_lightgbm(split), measure_svc(split)]


def measure_command_line(split: Split, flash: str) -> dict:
    """`geotiny train` on a CSV file, with its held-out score, on all cores."""

    def run_cli(arguments: str) -> dict:
        command = [Path(sys.executable).with_name("geotiny"), *arguments.split(), "--json"]
        return json.loads(subprocess.check_output(command, cwd=directory))

    with TemporaryDirectory() as directory:
        pl.DataFrame(split.X_train).with_columns(label=split.y_train).write_csv(
            f"{directory}/a.csv"
        )
        pl.DataFrame(split.X_test).with_columns(label=split.y_test).write_csv(f"{directory}/b.csv")
        _, seconds = time_call(
            lambda: run_cli(f"train a.csv --flash {flash} --target pico"), time.perf_counter
        )
        simulation = run_cli("simulate b.csv --target pico")
        return {"seconds": seconds, **simulation, "accuracy": run_cli("evaluate b.csv")["accuracy"]}


def run_cached(path: Path, function: Callable, *args: object, **settings: object) -> Any:
    """Cache the result in `path`, so that an interrupted run can resume."""
    if not path.exists():
        path.write_text(json.dumps(function(*args, **settings)))
    return json.loads(path.read_text())


def measure_set(data_directory: Path, name: str, output_directory: Path) -> dict:
    split = load_split(data_directory, name)
    return {
        "name": name,
        "classes": len(np.unique(split.y_train)),
        "peers": run_cached(output_directory / f"{name}.peers.json", measure_peers, split),
        "ceilings": run_cached(output_directory / f"{name}.ceilings.json", measure_ceilings, split),
        "geotiny": [
            run_cached(output_directory / f"{name}.{size}.json", measure_geotiny, split, flash=size)
            for size in BUDGETS
        ],
        "cda": run_cached(
            output_directory / f"{name}.cda.json", measure_geotiny, split, method="cda"
        ),
    }


def generate_command_rows(data_directory: Path, output_directory: Path) -> Iterator[list]:
    for name, flash in (("letter", "2KB"), ("mnist", "16KB")):
        simulation = run_cached(
            output_directory / f"{name}.command.json",
            measure_command_line,
            load_split(data_directory, name),
            flash,
        )
        figures = (
            f"{simulation['accuracy']:.2%}",
            f"{simulation['flash_bytes']:,}",
            simulation["mismatches"],
        )
        yield [name, flash, *figures, f"{simulation['seconds']:.0f}"]


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument(
        "output_directory", type=Path, help="the directory for the cached results and the plot"
    )
    parser.add_argument("--sets", nargs="+", default=TUNING_SETS + HELD_OUT_SETS)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    results = Parallel(options.jobs)(
        delayed(measure_set)(options.data, name, options.output_directory) for name in options.sets
    )
    print_accuracy_table(results, HELD_OUT_SETS)
    all_kinds = ("forest", "int8", "linear", "MLP", "SVC")
    print_speed_table(results, "cortex-m0", "Instructions on a Cortex-M0", all_kinds)
    print_speed_table(results, "avr", "Cycles on an Uno", ("MLP", "SVC"))
    print_linear_table(results)
    curves = {
        "geotiny": [[entry["accuracy"] for entry in r["geotiny"]] for r in results],
        "Best peer": [
            [find_best_peer(r, budget)["accuracy"] for budget in BUDGETS] for r in results
        ],
        "Ideal int8 MLP": [
            [find_best_peer(r, budget, "ideal")["accuracy"] for budget in BUDGETS] for r in results
        ],
    }
    plot_curves(BUDGETS, curves, options.output_directory / "accuracy-against-flash.svg")
    if options.sets == TUNING_SETS + HELD_OUT_SETS:
        header = ["Set", "--flash", "Accuracy", "Linked bytes", "Mismatches", "Seconds to train"]
        print_table(header, generate_command_rows(options.data, options.output_directory))


if __name__ == "__main__":
    main()
