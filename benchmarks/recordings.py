"""Window models on real recordings: accuracy, bytes, time and rejection."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import build_parser, print_table
from benchmarks.float_pipeline import build_pipelines, extract_float_features
from benchmarks.peers import Split
from geotiny import GeotinyClassifier, export
from geotiny.model import Column, IntegerModel, inference
from geotiny.model.stream import Stream, mark_run_starts
from geotiny.model.tasks.classification import REJECTED_LABEL
from geotiny.targets import projects
from geotiny.targets.emulation import SimulationResult, simulate
from geotiny.targets.verify import verify_board
from geotiny.trainer.data import Dataset, read_training

_TIMED_SAMPLE_COUNT = 3_000
_SERIAL_SAMPLE_COUNT = 500
_ACTIVITY_RUNS = [
    {"flash": "6KB", "ram": "2KB"},
    {"flash": "2KB", "ram": "2KB"},
    {"ram": "2KB", "max_instructions": 20_000},
    {"ram": "512B"},
    {"ram": "512B", "stride": 128},
]
_UNO_HZ, _UNO_RAM, _SENSOR_HZ = 16_000_000, 2_048, 119


def select_rows(data: Dataset, mask: np.ndarray) -> Dataset:
    fields = ("features", "labels", "groups", "recordings")
    arrays = {name: getattr(data, name) for name in fields}
    return replace(
        data, **{name: array[mask] for name, array in arrays.items() if array is not None}
    )


def load_hapt(data_directory: Path) -> list[Dataset]:
    """The six activities, for the official training and test subjects."""
    paths = (data_directory / "sensors" / f"hapt_{part}.csv.gz" for part in ("train", "test"))
    parts = (read_training([path], group="subject") for path in paths)
    return [select_rows(part, np.char.find(part.labels.astype(str), "_TO_") < 0) for part in parts]


def load_nicla(data_directory: Path) -> list[Dataset]:
    return [
        read_training([data_directory / "raw/edge_impulse_nicla" / part])
        for part in ("training", "testing")
    ]


def load_ceiling_fan(data_directory: Path) -> list[Dataset]:
    """Adjacent recordings are correlated, so the test set is the last quarter of each class."""
    dataset = read_training([data_directory / "raw/ceiling_fan"])
    is_test = np.zeros(len(dataset.labels), bool)
    for rows in (dataset.labels == label for label in np.unique(dataset.labels)):
        is_test[rows] = dataset.recordings[rows] > np.quantile(dataset.recordings[rows], 0.75)
    return [select_rows(dataset, ~is_test), select_rows(dataset, is_test)]


def load_bearings(data_directory: Path) -> list[Dataset]:
    """CWRU's nine faults, at no load for training and at three horsepower for the test."""
    with np.load(data_directory / "anomaly/recordings/cwru_12k.npz") as signals:
        faults = sorted(key[6:] for key in signals if key[:6] == "load3_")
        parts = [[signals[f"load{load}_{fault}"] for fault in faults] for load in (0, 3)]
    return [
        Dataset(
            (Column("acceleration"),),
            np.concatenate(part, dtype=np.float32)[:, None],
            labels=np.repeat(faults, list(map(len, part))),
            recordings=np.repeat(range(len(faults)), list(map(len, part))),
        )
        for part in parts
    ]


def segment_windows(data: Dataset, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the windows and their labels, with geotiny's default stride."""
    starts = np.flatnonzero(mark_run_starts(len(data.labels), data.recordings, data.labels))
    ends = np.append(starts[1:], len(data.labels))
    spans = zip(starts, ends - length + 1, strict=True)
    first = np.concatenate([np.arange(a, b, max(1, length // 2)) for a, b in spans])
    return data.features[first[:, None] + np.arange(length)], data.labels[first]


def score_forest(train: np.ndarray, y: np.ndarray, test: np.ndarray, y_test: np.ndarray) -> str:
    return f"{RandomForestClassifier(100, random_state=0).fit(train, y).score(test, y_test):.1%}"


def score_baseline_forest(train: Dataset, test: Dataset, length: int) -> str:
    """100 trees on each axis's mean, deviation, minimum and maximum."""
    parts = []
    for X, y in (segment_windows(train, length), segment_windows(test, length)):
        parts += [np.hstack([f(X, axis=1) for f in (np.mean, np.std, np.min, np.max)]), y]
    return score_forest(*parts)


def fit_classifier(train: Dataset, target: str = "pico", **settings: object) -> GeotinyClassifier:
    return GeotinyClassifier(target=target, n_jobs=1, **settings).fit(train, train.labels)


def simulate_stream(
    classifier: GeotinyClassifier, data: Dataset, core: str, max_sample_count: int
) -> SimulationResult:
    stream = inference.build_stream(classifier.model_, data.features, data.recordings)
    return simulate(classifier.model_, stream[:max_sample_count], core)


def print_activity_table(data_directory: Path) -> None:
    train, test = load_hapt(data_directory)
    header = ["HAPT, unseen people", "Accuracy", "Flash", "RAM", "Instructions", "Slowest push"]

    def generate_rows() -> Iterator[list[object]]:
        for options in _ACTIVITY_RUNS:
            classifier = fit_classifier(train, window=128, **options)
            simulation = simulate_stream(classifier, test, "cortex-m0", _TIMED_SAMPLE_COUNT)
            assert not simulation.mismatches
            title = f"{options}: {classifier.model_.format_architecture()}"
            accuracy = f"{classifier.score(test, test.labels):.1%}"
            yield [
                title,
                accuracy,
                f"{simulation.flash_bytes:,}",
                f"{simulation.ram_bytes:,}",
                f"{simulation.cost:,.0f}",
                f"{simulation.worst_cost:,}",
            ]

    print_table(header, generate_rows())


def print_float_peer_table(data_directory: Path) -> None:
    (X, y), (X_test, y_test) = (segment_windows(part, 128) for part in load_hapt(data_directory))
    classes, y = np.unique(y, return_inverse=True)
    flat = (rows.reshape(len(rows), -1) for rows in (X, X_test))
    split = Split(*flat, y, np.searchsorted(classes, y_test))
    rows = (
        [
            peer.kind,
            f"{peer.accuracy:.1%}",
            f"{peer.flash:,}",
            f"{peer.measure_cost('cortex-m0'):,.0f}",
        ]
        for peer in build_pipelines(split)
    )
    print_table(["Float features and emlearn", "Accuracy", "Flash", "Instructions a window"], rows)
    features = [extract_float_features(X, 3) for X in (split.X_train, split.X_test)]
    accuracy = score_forest(features[0], y, features[1], split.y_test)
    print(f"100 trees on the 87 features: {accuracy}\n")


def print_source_table(data_directory: Path) -> None:
    gas_readings = read_training([data_directory / "raw/ai_nose"], group="folder")
    locations = sorted(
        path.name for path in (data_directory / "raw/ai_nose").iterdir() if path.is_dir()
    )
    cases = [
        (
            f"ai_nose, {location} held out",
            select_rows(gas_readings, ~is_held_out),
            select_rows(gas_readings, is_held_out),
            length,
        )
        for length in (0, 8)
        for index, location in enumerate(locations)
        for is_held_out in [gas_readings.groups == index]
    ]
    cases += [
        ("ceiling_fan", *load_ceiling_fan(data_directory), 200),
        ("edge_impulse_nicla", *load_nicla(data_directory), 128),
        ("cwru", *load_bearings(data_directory), 512),
    ]

    def generate_rows() -> Iterator[list[object]]:
        for title, train, test, length in cases:
            classifier = fit_classifier(train, window=length)
            flash = simulate_stream(classifier, test, "cortex-m0", 300).flash_bytes
            accuracy = f"{classifier.score(test, test.labels):.1%}"
            yield [
                title,
                length or "none",
                accuracy,
                f"{flash:,}",
                score_baseline_forest(train, test, length or 1),
            ]

    print_table(["Data", "Window", "geotiny", "Its flash", "Forest"], generate_rows())


def measure_firmware(model: IntegerModel, stream: Stream) -> tuple[int, int]:
    """Return the mismatch count and the peak RAM of the exported firmware on a simulated Uno."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from offline_arduino import install_platformio, simulate_arduino

    with TemporaryDirectory() as name, simulate_arduino("uno", directory := Path(name)) as uno:
        os.environ.update(install_platformio(directory / "platformio"))
        projects.flash_project(
            export(model, "uno", path=directory / "project"), uno.port, lambda _: None
        )
        verification = verify_board(model, stream, uno.port)
        return len(verification.mismatched_indices), _UNO_RAM - uno.measure_unused_ram()


def print_gesture_table(data_directory: Path) -> None:
    def generate_rows() -> Iterator[list[object]]:
        for name in ("punch_uppercut_standke", "punch_flex_cho"):
            captures = read_training([data_directory / "raw" / name])
            classifier = fit_classifier(captures, target="uno", reject=0.05, assess=True)
            model = classifier.model_
            simulation = simulate_stream(classifier, captures, "avr", 10**6)
            stream = inference.build_stream(model, captures.features, captures.recordings)
            mismatch_count, ram = measure_firmware(model, stream[:_SERIAL_SAMPLE_COUNT])
            load_fraction = simulation.worst_cost * _SENSOR_HZ / _UNO_HZ
            yield [
                name,
                f"{model.summary.assessment.accuracy:.1%}",
                simulation.mismatches + mismatch_count,
                f"{simulation.flash_bytes:,}",
                f"{ram:,}",
                f"{simulation.worst_cost:,} ({load_fraction:.0%})",
            ]

    header = ["Uno", "Held out", "Mismatches", "Model's flash", "All RAM", "Slowest push, cycles"]
    print_table(header, generate_rows())


def print_rejection_table(data_directory: Path) -> None:
    cases = [
        ("edge_impulse_nicla", *load_nicla(data_directory), 128),
        ("ceiling_fan", *load_ceiling_fan(data_directory), 200),
    ]

    def generate_rows() -> Iterator[list[object]]:
        for title, train, test, length in [*cases, ("HAPT", *load_hapt(data_directory), 128)]:
            for label in np.unique(train.labels):
                remaining_classes = select_rows(train, train.labels != label)
                classifier = fit_classifier(
                    remaining_classes, method="lda", window=length, reject=0.05
                )
                rates = (
                    np.mean(classifier.predict(select_rows(test, mask)) == REJECTED_LABEL)
                    for mask in (test.labels == label, test.labels != label)
                )
                yield [title, label, *(f"{rate:.1%}" for rate in rates)]

    print_table(["Data", "Left out", "Its windows rejected", "Others rejected"], generate_rows())


TABLES = {
    "activities": print_activity_table,
    "float_peers": print_float_peer_table,
    "sources": print_source_table,
    "punches": print_gesture_table,
    "rejection": print_rejection_table,
}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--only", choices=TABLES, action="append")
    options = parser.parse_args()
    for name in options.only or TABLES:
        TABLES[name](options.data)


if __name__ == "__main__":
    main()
