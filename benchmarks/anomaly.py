"""Anomaly detection beside nearest neighbours, an isolation forest and emlearn's detectors.

Run `python -m benchmarks.anomaly DATA_DIRECTORY [TABLE...]`. docs/benchmarks/anomaly.md has the
protocols and the results.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial.transform import Rotation
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.common import build_parser, print_table, time_call
from geotiny import GeotinyDetector
from geotiny.targets.emulation import measure_flash_bytes, simulate

with np.errstate():  # importing emlearn makes numpy raise on underflow
    import emlearn
    import emlearn.distance
    import emlearn.mixture

MAX_TRAINING_ROW_COUNT = 3_000
MAX_PEER_PARAMETER_COUNT = 3_000  # of a mixture; emlearn stores diagonal covariances in full
CONTAMINATION = 0.03
FAN_WINDOW, CWRU_WINDOW, SKAB_TRAINING_ROW_COUNT = 200, 1024, 400

Split = tuple[np.ndarray, np.ndarray, np.ndarray]  # training rows, test rows, test labels


def fit_detector(X: np.ndarray, recordings: Any = None, **parameters: Any) -> GeotinyDetector:
    parameters = {"flash": "2KB", "target": "pico", "n_jobs": 1, **parameters}
    return GeotinyDetector(**parameters).fit(X, recordings=recordings)


def generate_splits(directory: Path, contamination: float = 0) -> Iterator[tuple[str, Split]]:
    """Half of the normal rows train, and every other row is tested."""
    for path in sorted((directory / "anomaly").glob("*.csv.gz"), key=lambda path: path.name):
        table = pl.read_csv(path, infer_schema_length=None).to_numpy().astype(float)
        table = np.random.default_rng(0).permutation(table)
        X, y = table[:, :-1], table[:, -1]
        normal_rows, anomalous_rows = np.flatnonzero(y == 0), np.flatnonzero(y)
        count = min(MAX_TRAINING_ROW_COUNT, len(normal_rows) // 2)
        anomaly_count = min(round(contamination * count), len(anomalous_rows) // 2)
        rows = np.random.default_rng(0).permutation(
            np.append(normal_rows[:count], anomalous_rows[:anomaly_count])
        )
        yield path.name.split(".")[0], (X[rows], np.delete(X, rows, 0), np.delete(y, rows))


def score_neighbours(X: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """The mean distance to the five nearest training rows."""
    scaler = StandardScaler().fit(X)
    neighbours = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(scaler.transform(X))
    return neighbours.kneighbors(scaler.transform(X_test))[0].mean(axis=1)


def measure_emlearn_flash(code: str, body: str) -> int:
    headers = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    sources = {**headers, "peer.c": f"{code}\nfloat peer(const float *x) {{ {body} }}\n"}
    sources = {name: re.sub(r"<(eml_\w+\.h)>", r'"\1"', text) for name, text in sources.items()}
    return measure_flash_bytes(sources, "peer", "cortex-m0")


def score_emlearn_detectors(X: np.ndarray, X_test: np.ndarray, y: np.ndarray) -> list[float]:
    """The AUROC and flash of the envelope, then of the mixture that is best on the test rows.

    scikit-learn computes the scores, and the inputs are already scaled.
    """
    scaler, width = StandardScaler().fit(X), X.shape[1]
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    envelope = EllipticEnvelope(support_fraction=1, random_state=0).fit(X)
    parameter_counts = {"diag": 2 * width + 2, "full": width * (width + 1) + 2}
    mixtures = [
        GaussianMixture(count, covariance_type=form, reg_covar=1e-3, random_state=0).fit(X)
        for form, parameter_count in parameter_counts.items()
        for count in (1, 2, 4, 8, 16)
        if count * parameter_count <= MAX_PEER_PARAMETER_COUNT
    ]
    aurocs = [100 * roc_auc_score(y, -peer.score_samples(X_test)) for peer in (envelope, *mixtures)]
    mixture = mixtures[int(np.argmax(aurocs[1:]))]
    envelope_code = emlearn.distance.generate_code(
        envelope.location_, envelope.get_precision(), envelope.offset_, "m"
    )
    mixture_code = emlearn.mixture.Wrapper(mixture, "inline").save("m")
    mixture_call = f"float p[{mixture.n_components}], s; m_score(x, {width}, p, &s); return s;"
    return [
        aurocs[0],
        measure_emlearn_flash(envelope_code, f"return m_predict(x, {width});"),
        max(aurocs[1:]),
        measure_emlearn_flash(mixture_code, mixture_call),
    ]


def print_with_mean(header: list[str], rows: dict[str, list[float]], formats: list[str]) -> None:
    rows["**Mean**"] = np.mean(list(rows.values()), axis=0).tolist()
    print_table(header, ([name, *map(format, row, formats)] for name, row in rows.items()))


def print_detector_table(directory: Path) -> None:
    rows = {}
    for name, (X, X_test, y) in generate_splits(directory):
        detector = fit_detector(X)
        device = simulate(detector.model_, X_test[:20], "cortex-m0")
        assert not device.mismatches
        auroc = 100 * roc_auc_score(y, detector.anomaly_score(X_test))
        is_alarm = detector.predict(X_test) < 0
        rates = [100 * is_alarm[y == label].mean() for label in (0, 1)]
        rows[name] = [len(X), auroc, *rates, device.flash_bytes or 0, device.cost or 0]
    header = ["Set", "Rows", "AUROC", "False alarms", "Recall", "Flash", "Instructions"]
    print_with_mean(header, rows, [",.0f", ".2f", ".2f", ".1f", ",.0f", ",.0f"])


def print_peer_table(directory: Path) -> None:
    rows = {}
    for name, (X, X_test, y) in generate_splits(directory):
        forest_scores = -IsolationForest(random_state=0).fit(X).score_samples(X_test)
        aurocs = [100 * roc_auc_score(y, s) for s in (score_neighbours(X, X_test), forest_scores)]
        rows[name] = [*aurocs, *score_emlearn_detectors(X, X_test, y)]
    header = ["Set", "5 neighbours", "Isolation forest", "Envelope", "bytes", "Mixture", "bytes"]
    print_with_mean(header, rows, [".2f", ".2f", ".2f", ",.0f", ".2f", ",.0f"])


def print_contamination_table(directory: Path) -> None:
    rows = {}
    for name, (X, X_test, y) in generate_splits(directory, CONTAMINATION):
        detector = fit_detector(X)
        scores = detector.anomaly_score(X_test), score_neighbours(X, X_test)
        recall = np.mean(detector.predict(X_test[y == 1]) < 0)
        rows[name] = [100 * value for value in (*(roc_auc_score(y, s) for s in scores), recall)]
    print_with_mean(["Set", "geotiny", "5 neighbours", "geotiny's recall"], rows, [".1f"] * 3)


def flatten_windows(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples, and a recording for each window."""
    return windows.reshape(-1, windows.shape[2]), np.arange(len(windows)).repeat(windows.shape[1])


def print_fan_table(directory: Path) -> None:
    with np.load(directory / "anomaly/recordings/ceiling_fan.npz") as data:
        windows, conditions, y = data["X"].transpose(0, 2, 1), data["condition"], data["y"]
    times = np.zeros(len(y))
    for condition in np.unique(conditions):
        is_member = conditions == condition
        times[is_member] = np.linspace(0, 1, is_member.sum(), endpoint=False)
    is_normal = np.char.endswith(conditions, "0_weight")
    splits = {"first 70%": times < 0.7, "2 blocks in 3": (times * 30).astype(int) % 3 != 1}

    def generate_rows() -> Iterator[list[object]]:
        for split, is_training in splits.items():
            detector = fit_detector(
                *flatten_windows(windows[is_normal & is_training]),
                flash="4KB",
                window=FAN_WINDOW,
                false_alarm_rate=0.02,
            )
            device = simulate(detector.model_, windows[0], "cortex-m0")
            print(f"{detector.model_.format_architecture()}: {device}")
            for degrees in 0, 2, 5, 30:
                rotation = Rotation.from_rotvec(np.full(3, degrees / np.sqrt(3)), degrees=True)
                scores = detector.anomaly_score(*flatten_windows(windows @ rotation.as_matrix()))
                healthy, weighted = scores[is_normal & ~is_training], scores[y == 1]
                level, roc_level = -detector.offset_, np.quantile(healthy, 0.98)
                rates = weighted > roc_level, healthy > level, weighted > level
                yield [split, degrees, *(f"{rate.mean():.1%}" for rate in rates)]

    header = ["Training", "Degrees", "Caught at 2%", "False alarms", "Caught"]
    print_table(header, list(generate_rows()))


def print_skab_table(directory: Path) -> None:
    """A model for each run, and the scores of all the runs' later rows together."""
    frame = pl.read_csv(directory / "anomaly/recordings/skab.csv.gz", infer_schema_length=None)
    runs = frame.filter(~pl.col("run").str.contains("anomaly-free")).partition_by("run")

    def measure(window: int | None) -> list[object]:
        labels, alarms = [], []
        for run in runs:
            X, count = run.drop("run", "datetime", "label").to_numpy(), SKAB_TRAINING_ROW_COUNT
            detector = fit_detector(X[:count], flash="4KB", window=window, stride=window and 1)
            alarms.append(detector.predict(X)[count - len(X) :] < 0)
            labels.append(run["label"].to_numpy()[count:] == 1)
        y, is_alarm = np.concatenate(labels), np.concatenate(alarms)
        f1 = 2 * (y & is_alarm).sum() / (y.sum() + is_alarm.sum())
        rates = is_alarm[~y].mean(), 1 - is_alarm[y].mean()
        return [window or "single rows", f"{f1:.2f}", *(f"{rate:.1%}" for rate in rates)]

    print_table(["Window", "F1", "False alarms", "Missed"], map(measure, (None, 10)))


def print_cwru_table(directory: Path) -> None:
    with np.load(directory / "anomaly/recordings/cwru_12k.npz") as data:
        signals = {name: data[name][:, None].astype(float) for name in data.files}
    normal = {load: signals.pop(f"load{load}_normal") for load in (0, 2)}

    def measure(loads: tuple[int, ...]) -> list[object]:
        parts = [normal[load][: len(normal[load]) * 7 // 10] for load in loads]
        recordings = np.arange(len(parts)).repeat(list(map(len, parts)))
        detector = fit_detector(np.vstack(parts), recordings, flash="4KB", window=CWRU_WINDOW)
        healthy = [detector.anomaly_score(x[len(x) * 7 // 10 :]) for x in normal.values()]
        faulty = np.concatenate([detector.anomaly_score(x) for x in signals.values()])
        scores = np.concatenate([faulty, *healthy])
        auroc = roc_auc_score(np.arange(len(scores)) < len(faulty), scores)
        rates = (np.mean(part > -detector.offset_) for part in (faulty, *healthy))
        return [", ".join(map(str, loads)), *(f"{value:.1%}" for value in (auroc, *rates))]

    header = ["Training loads", "AUROC", "Caught", "False alarms, load 0", "load 2"]
    print_table(header, map(measure, [(0, 2), (0,)]))


def print_timing_table(_: Path) -> None:
    def measure(width: int) -> list[object]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(10_000, width)) @ rng.normal(size=(width, width))
        detector = GeotinyDetector(assess=True, n_jobs=1)
        return [width, f"{time_call(lambda: detector.fit(X), time.process_time)[1]:.1f}"]

    print_table(["Columns", "CPU seconds"], map(measure, (10, 50)))


TABLES: dict[str, Callable[[Path], None]] = {
    "detector": print_detector_table,
    "peers": print_peer_table,
    "contamination": print_contamination_table,
    "fan": print_fan_table,
    "skab": print_skab_table,
    "cwru": print_cwru_table,
    "timing": print_timing_table,
}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; default: all")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn about singular covariances
    for name in options.tables or TABLES:
        TABLES[name](options.data)


if __name__ == "__main__":
    main()
