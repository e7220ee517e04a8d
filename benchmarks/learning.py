"""Learning on the device, beside emlearn's nearest neighbours in the same RAM.

Run `python -m benchmarks.learning DATA_DIRECTORY [TABLE...]`. docs/benchmarks/learning.md has the
protocols and the results.
"""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from sklearn.cluster import KMeans
from sklearn.model_selection import train_test_split

import geotiny
from benchmarks import audio
from benchmarks.anomaly import FAN_WINDOW, emlearn, flatten_windows
from benchmarks.common import build_parser, load_pmlb, print_table
from benchmarks.recordings import load_hapt, segment_windows, select_rows
from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyRegressor
from geotiny.model import adaptation
from geotiny.model.learning import Embeddings
from geotiny.targets.emulation import measure_flash_bytes, simulate
from geotiny.trainer.data import read_training

DRAW_COUNT = 5
NEW_CLASS_ROW_COUNT = 10
MAX_LEFT_OUT_COUNT = 10  # of a set with more classes, every third is left out in turn
HAPT_WINDOW = 128
FAN_MINUTE = 60  # windows
# An item of emlearn's is int16 features and a label, and a padded record of its distance.
PEER_ITEM_OVERHEAD, PEER_WIDTHS, PEER_NEIGHBOUR_COUNTS = 10, (2, 4, 6, 8, 12, 16), (1, 3)
PEER_SOURCE = """
#include "eml_neighbors.h"
static int16_t data[12 * 16], labels[12];
static EmlNeighborsDistanceItem distances[12];
static EmlNeighborsModel model = {16, 0, 12, data, labels, 1};
int peer(const int16_t *x, int16_t label) {
    if (label >= 0) return eml_neighbors_add_item(&model, x, 16, label);
    eml_neighbors_predict(&model, x, 16, distances, 12, &label);
    return label;
}
"""


@dataclass(frozen=True)
class Paths:
    data: Path
    models: Path

    def fit_once(self, name: str, estimator: Any, *arguments: Any, **options: Any) -> Any:
        """The fitted estimator. A saved one is loaded instead."""
        path = self.models / f"{name}.geotiny"
        if not path.exists():
            estimator.set_params(learnable=True, n_jobs=1).fit(*arguments, **options).save(path)
        return geotiny.load(path)


@dataclass(frozen=True)
class Rows:
    """Rows, windows or clips as the frozen model sees them, with class indices."""

    embeddings: Embeddings
    y: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.embeddings[rows], self.y[rows])


def embed(
    classifier: GeotinyClassifier, X: Any, labels: np.ndarray, recordings: Any = None
) -> Rows:
    """A label that the model lacks gets the first extra index."""
    embeddings, rows = adaptation.embed_data(classifier.model_, X, recordings, None)
    indices = {label: index for index, label in enumerate(classifier.model_.classes)}
    return Rows(embeddings, np.array([indices.get(label, len(indices)) for label in labels[rows]]))


def predict_after(classifier: GeotinyClassifier, taught: Rows, test: Rows) -> np.ndarray:
    learner = classifier.model_.learner
    state = learner.create_state()
    learner.learn(state, taught.embeddings.batch, taught.y)
    return learner.predict(state, test.embeddings.batch)[0]


def predict_peers(classifier: GeotinyClassifier, stored: Rows, test: Rows) -> Iterator[np.ndarray]:
    """emlearn's predictions for each width and k, on the first coordinates of geotiny's embedding.

    The RAM is shared equally between the classes. Where a class has more rows than items, the items
    are their k-means centres, which is more than the device could do.
    """
    classes, ram_bytes = np.unique(stored.y), classifier.model_.learner.get_memory().state
    for width in PEER_WIDTHS:
        x = stored.embeddings.coordinates[:, :width].astype(float)
        share = ram_bytes // (2 * x.shape[1] + PEER_ITEM_OVERHEAD) // len(classes)
        if not share:
            yield np.full(len(test.y), -1)
            yield np.full(len(test.y), -1)
            continue
        parts = [np.unique(x[stored.y == label][:300], axis=0) for label in classes]
        parts = [
            KMeans(share, n_init=1, random_state=0).fit(part).cluster_centers_
            if len(part) > share
            else part
            for part in parts
        ]
        labels = np.repeat(classes, list(map(len, parts)))
        order = cdist(test.embeddings.coordinates[:, :width], np.vstack(parts)).argsort(axis=1)
        for count in PEER_NEIGHBOUR_COUNTS:
            votes = (labels[order[:, :count], None] == classes).sum(axis=1)
            yield classes[votes.argmax(axis=1)]


def draw_units(y: np.ndarray, units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The rows of `count` random units of each class: whole units, in random order."""
    rng = np.random.default_rng(seed)
    drawn = [rng.permutation(np.unique(units[y == label]))[:count] for label in np.unique(y)]
    return np.concatenate([np.flatnonzero(units == u) for u in rng.permutation(np.hstack(drawn))])


def score_teaching(
    classifier: GeotinyClassifier, rows: Rows, count: int, units: np.ndarray | None = None
) -> np.ndarray:
    """The accuracy of the frozen model, the learner and each peer, on the rows not taught."""
    indices, results = np.arange(len(rows.y)), []
    for seed in range(DRAW_COUNT):
        taught = draw_units(rows.y, indices if units is None else units, count, seed)
        test = rows[np.delete(indices, taught)]
        predictions = [predict_after(classifier, rows[part], test) for part in (taught[:0], taught)]
        predictions += predict_peers(classifier, rows[taught], test)
        results.append(np.mean(np.equal(predictions, test.y), axis=1))
    return np.mean(results, axis=0)


def generate_gas_results(paths: Paths) -> Iterator[tuple[str, list[np.ndarray]]]:
    frame = pl.read_csv(paths.data / "sensors/gas_drift.csv.gz", infer_schema_length=None)
    X, y, batches = (frame.drop("batch", "target"), frame["target"], frame["batch"])
    X, y, batches = X.to_numpy(), y.to_numpy(), batches.to_numpy()
    classifier = paths.fit_once("gas", GeotinyClassifier(), X[batches <= 2], y[batches <= 2])
    later = [embed(classifier, X[batches == b], y[batches == b]) for b in np.unique(batches)[2:]]
    for count in 5, 20:
        yield (
            f"gas_drift, {count} rows a class",
            [score_teaching(classifier, r, count) for r in later],
        )


def generate_nose_results(paths: Paths) -> Iterator[tuple[str, list[np.ndarray]]]:
    data, results = read_training([paths.data / "raw/ai_nose"]), []
    for origin in np.unique(data.groups):
        train, test = (select_rows(data, (data.groups == origin) == flag) for flag in (False, True))
        classifier = paths.fit_once(f"nose-{origin}", GeotinyClassifier(), train, train.labels)
        source_rows = adaptation.embed_data(
            classifier.model_, test.features, test.recordings, None
        )[1]
        rows = embed(classifier, test.features, test.labels, test.recordings)
        results.append(score_teaching(classifier, rows, 3, test.recordings[source_rows]))
    yield "ai_nose, 3 recordings an odour", results


def generate_speaker_results(paths: Paths) -> Iterator[tuple[str, list[np.ndarray]]]:
    results = []
    for split in audio.list_splits(paths.data, "speakers"):
        is_training, labels = ~split.is_test, split.data.labels
        clips = geotiny.make_clips(split.select_clips(is_training), audio.RATE_HZ)
        arguments = (clips, labels[is_training], split.groups[is_training])
        classifier = paths.fit_once(split.name, GeotinyClassifier(target="pico"), *arguments)
        test_clips = split.data.clips.select_clips(np.flatnonzero(split.is_test))
        results.append(
            score_teaching(classifier, embed(classifier, test_clips, labels[split.is_test]), 3)
        )
    yield "FSDD, 3 clips a digit", results


def print_teaching_table(paths: Paths, generate: Callable[[Paths], Iterator]) -> None:
    def generate_rows() -> Iterator[list[str]]:
        for title, results in generate(paths):
            frozen, learned, *peers = np.mean(results, axis=0)
            each = " ".join(f"{100 * result[1]:.1f}" for result in results)
            accuracies = (f"{value:.1%}" for value in (frozen, learned, max(peers)))
            yield [title, *accuracies, f"{(1 - learned) / (1 - frozen):.2f}", each]

    print_table(["Case", "Frozen", "Taught", "emlearn", "Errors left", "Each"], generate_rows())


def generate_new_class_cases(paths: Paths, name: str) -> Iterator[tuple[Any, Rows, Rows]]:
    """For each class: the model trained without it, the training rows and the test rows."""
    estimator = GeotinyClassifier(extra_classes=1, target="pico")
    if name == "hapt":
        train, test = load_hapt(paths.data)
        parts = [segment_windows(part, HAPT_WINDOW) for part in (train, test)]
        for label in np.unique(train.labels):
            known = select_rows(train, train.labels != label)
            estimator.set_params(window=HAPT_WINDOW)
            fitted = paths.fit_once(f"{name}-{label}", estimator, known, known.labels)
            yield (
                fitted,
                *(
                    embed(fitted, samples, y.repeat(HAPT_WINDOW), recordings)
                    for (samples, recordings), y in ((flatten_windows(w), y) for w, y in parts)
                ),
            )
        return
    X, y = load_pmlb(paths.data, name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=0, stratify=y)
    labels = np.unique(y)
    for label in labels[:: 1 if len(labels) <= MAX_LEFT_OUT_COUNT else 3]:
        fitted = paths.fit_once(f"{name}-{label}", estimator, X[y != label], y[y != label])
        yield fitted, embed(fitted, X, y), embed(fitted, X_test, y_test)


def print_new_class_table(paths: Paths) -> None:
    def score_set(name: str) -> np.ndarray:
        results, peer_results = [], []
        for classifier, train, test in generate_new_class_cases(paths, name):
            new_index = len(classifier.classes_)
            is_new, candidates = test.y == new_index, np.flatnonzero(train.y == new_index)
            frozen = predict_after(classifier, train[candidates[:0]], test) == test.y
            for seed in range(DRAW_COUNT):
                taught = np.random.default_rng(seed).permutation(candidates)[:NEW_CLASS_ROW_COUNT]
                is_correct = predict_after(classifier, train[taught], test) == test.y
                results.append(
                    [
                        rows.mean()
                        for rows in (frozen[~is_new], is_correct[~is_new], is_correct[is_new])
                    ]
                )
            stored = train[np.append(np.flatnonzero(train.y != new_index), taught)]
            is_correct = np.equal(list(predict_peers(classifier, stored, test)), test.y)
            peer_results.append([is_correct[:, rows].mean(axis=1) for rows in (~is_new, is_new)])
        before, after, recall = np.mean(results, axis=0)
        peers = np.mean(peer_results, axis=0)
        return 100 * np.array(
            [recall, before, before - after, *peers[::-1, peers.sum(axis=0).argmax()]]
        )

    def generate_rows() -> Iterator[tuple[str, np.ndarray]]:
        results = []
        for name in "pendigits", "satimage", "letter", "hapt":
            results.append(score_set(name))
            yield name, results[-1]
        yield "**Mean**", np.mean(results, axis=0)

    header = [
        "Set",
        "Recall",
        "Old classes before",
        "Their loss",
        "emlearn's recall",
        "Its old classes",
    ]
    print_table(header, ([name, *map("{:.1f}".format, row)] for name, row in generate_rows()))


def print_fan_table(paths: Paths) -> None:
    with np.load(paths.data / "anomaly/recordings/ceiling_fan.npz") as data:
        windows, conditions = data["X"].transpose(0, 2, 1), data["condition"]
    times = np.zeros(len(windows))
    for is_member in conditions == np.unique(conditions)[:, None]:
        times[is_member] = np.linspace(0, 1, is_member.sum(), endpoint=False)
    is_training = np.char.endswith(conditions, "0_weight") & (times < 0.5)
    samples, recordings = flatten_windows(windows[is_training])
    estimator = GeotinyDetector(
        flash="6KB", target="pico", window=FAN_WINDOW, false_alarm_rate=0.02
    )
    model = paths.fit_once("fan", estimator, samples, recordings=recordings).model_
    rotation = Rotation.from_rotvec(np.full(3, 30 / np.sqrt(3)), degrees=True).as_matrix()
    embeddings = adaptation.embed_data(model, *flatten_windows(windows @ rotation), None)[0]

    def score_run(speeds: tuple[str, ...], start: float, mode: str) -> list[float]:
        is_later = [(conditions == f"{speed}_0_weight") & (times >= start) for speed in speeds]
        taught = np.hstack([np.flatnonzero(rows)[: FAN_MINUTE // len(speeds)] for rows in is_later])
        is_healthy = np.isin(conditions, [f"{speed}_0_weight" for speed in speeds]) & (times >= 0.5)
        is_healthy[taught] = False
        learner, state = model.learner, model.learner.create_state()
        learner.clear_class(state, 0, is_forgotten=mode == "from scratch")
        if mode != "frozen":
            learner.learn(state, embeddings[taught].batch, 0 * taught)
        is_alarm, scores = learner.predict(state, embeddings.batch)
        is_faulty = np.isin(conditions, [f"{speed}_1_weight" for speed in speeds])
        is_caught = scores[is_faulty, 0] > np.quantile(scores[is_healthy, 0], 0.98)
        return [is_caught.mean(), is_alarm[is_healthy].mean(), is_alarm[is_faulty].mean()]

    def generate_rows() -> Iterator[list[str]]:
        for title, speeds in {
            "low speed": ("low",),
            "medium speed": ("med",),
            "high speed": ("high",),
            "off and three speeds": ("off", "low", "med", "high"),
        }.items():
            for mode in "frozen", "added mode", "from scratch":
                runs = [score_run(speeds, start, mode) for start in (0.5, 0.6, 0.7, 0.8)]
                yield [title, mode, *map("{:.1%}".format, np.mean(runs, axis=0))]

    print(model.format_architecture())
    print_table(["Minute", "Learner", "Caught at 2%", "False alarms", "Caught"], generate_rows())


def load_last_column(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A numeric table whose target is its last column."""
    table = pl.read_csv(path, infer_schema_length=None).to_numpy().astype(float)
    return table[:, :-1], table[:, -1]


def print_regression_table(paths: Paths) -> None:
    """The first third trains. References from the start of each later block correct its rest."""

    def generate_rows() -> Iterator[list[str]]:
        for name in "air_quality_co", "air_quality_no2":
            X, y = load_last_column(paths.data / "regression" / f"{name}.csv.gz")
            end = len(y) // 3
            frozen = paths.fit_once(
                name, GeotinyRegressor(flash="4KB", target="pico"), X[:end], y[:end]
            )
            errors: list[list[np.ndarray]] = []
            for rows in np.array_split(np.arange(end, len(y)), 8):
                test, references = rows[96:], [rows[: 96 : 96 // count] for count in (4, 12)]
                taught = [copy.copy(frozen).partial_fit(X[part], y[part]) for part in references]
                errors.append([model.predict(X[test]) - y[test] for model in (frozen, *taught)])
            yield [name, *map("{:.3g}".format, np.sqrt(np.mean(np.hstack(errors) ** 2, axis=1)))]

    print_table(["Set", "Frozen RMSE", "4 references", "12 references"], generate_rows())


def print_cost_table(paths: Paths) -> None:
    digits, y = load_pmlb(paths.data, "pendigits")
    cardio = load_last_column(paths.data / "anomaly/cardio.csv.gz")
    concrete = load_last_column(paths.data / "regression/concrete.csv.gz")
    options: dict[str, Any] = {"flash": "6KB", "target": "uno"}
    cases = {
        "pendigits": (GeotinyClassifier(**options), digits, y),
        "cardio": (GeotinyDetector(**options, normal=0), *cardio),
        "concrete": (GeotinyRegressor(**options), *concrete),
    }

    def generate_rows() -> Iterator[list[str]]:
        for name, (estimator, X, targets) in cases.items():
            model = paths.fit_once(f"cost-{name}", estimator, X, targets).model_
            frozen = structs.replace(model, stages=model.frozen_stages)
            for core in "cortex-m0", "avr":
                result = simulate(model, X[:200], core)
                assert not result.mismatches
                learning, baseline = result.learning, simulate(frozen, X[:200], core)
                numbers = (
                    learning.flash_bytes,
                    learning.flash_bytes - baseline.flash_bytes,
                    learning.learner_bytes,
                    learning.ram_bytes,
                    learning.update_cost,
                    learning.prediction_cost,
                    baseline.worst_cost,
                )
                yield [name, core, *map("{:,}".format, numbers)]

    header = [
        "Model",
        "Core",
        "Flash",
        "For learning",
        "Learner",
        "RAM",
        "Update",
        "Prediction",
        "Frozen",
    ]
    print_table(header, generate_rows())
    headers = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    sources = {name: re.sub(r"<(eml_\w+\.h)>", r'"\1"', text) for name, text in headers.items()}
    flash_bytes = measure_flash_bytes(sources | {"peer.c": PEER_SOURCE}, "peer", "cortex-m0")
    print(f"emlearn's nearest neighbours link {flash_bytes:,} bytes on cortex-m0.")


TABLES: dict[str, Callable[[Paths], None]] = {
    "gas": partial(print_teaching_table, generate=generate_gas_results),
    "nose": partial(print_teaching_table, generate=generate_nose_results),
    "speakers": partial(print_teaching_table, generate=generate_speaker_results),
    "new-classes": print_new_class_table,
    "fan": print_fan_table,
    "regression": print_regression_table,
    "cost": print_cost_table,
}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--models", type=Path, help="a directory that keeps the fitted models")
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        paths = Paths(options.data, options.models or Path(directory))
        paths.models.mkdir(exist_ok=True)
        for name in options.tables or TABLES:
            TABLES[name](paths)


if __name__ == "__main__":
    main()
