"""LUGSI compared with tables 3 and 4 of its paper, and on up to a million generated rows."""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import LinearSVC

from benchmarks.common import build_parser, print_table, time_call
from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.estimators.problem import HeadBatch
from geotiny.trainer.estimators.scaling import fit_scaling
from geotiny.trainer.methods.lugsi import LUGSI
from geotiny.trainer.methods.lugsi.cro import fit_cro_map
from geotiny.trainer.methods.lugsi.granules import Invariants, assign_granules
from geotiny.trainer.methods.lusi import LSSVM, VSVM
from geotiny.trainer.methods.ridge import RidgePath
from geotiny.trainer.methods.v_matrix import VDefinition

TABLES = {
    "linear": [(VSVM, "linear"), (LSSVM, "linear"), (LUGSI, "linear")],
    "nonlinear": [(VSVM, "rbf"), (LSSVM, "rbf"), (LUGSI, "rbf"), (LUGSI, "dct")],
}
# Accuracy in the paper, in the order of the two tables above.
PAPER = {
    "echocardiogram": ((88.21, 87.75, 90.48), (89.67, 87.64, 90.58, 90.93)),
    "hepatitis": ((84.12, 84.67, 86.31), (83.61, 84.60, 85.45, 86.66)),
    "wine": ((99.20, 98.98, 99.55), (99.56, 99.66, 99.91, 98.49)),
    "cleveland_0_vs_4": ((94.61, 94.36, 95.51), (94.60, 93.39, 95.74, 95.09)),
    "horse_colic": ((80.41, 81.07, 81.76), (81.11, 79.67, 82.11, 83.67)),
    "haberman": ((74.20, 73.98, 75.29), (74.60, 74.73, 75.19, 73.17)),
    "ecoli": ((90.43, 90.01, 92.75), (92.90, 92.29, 93.24, 93.06)),
    "credit": ((86.26, 85.83, 86.38), (86.36, 85.57, 86.65, 85.81)),
    "vowel0": ((94.88, 94.75, 94.58), (99.75, 100.00, 99.92, 99.02)),
    "shuttle_c0_vs_c4": ((99.95, 99.95, 99.95), (99.96, 99.95, 100.00, 100.00)),
    "titanic": ((77.60, 77.60, 77.60), (78.26, 78.78, 77.92, 78.92)),
    "waveform": ((85.60, 85.56, 85.14), (90.15, 90.00, 89.05, 86.75)),
}
REGULARISERS = 2.0 ** np.arange(-8, 9)
GAMMAS = 0.5 / (2.0 ** np.arange(-4, 5)) ** 2
MAX_EIGENPROBLEM_SIZE = 800  # the largest eigenproblem that the Gaussian grids repeat 45 times


def load_binary_data(
    data_directory: Path, name: str, positive: int
) -> tuple[np.ndarray, np.ndarray]:
    """Encode text as integers, and the label one-vs-rest, since the paper's method is binary."""
    frame = pl.read_csv(data_directory / "lugsi" / f"{name}.csv.gz", infer_schema_length=None)
    frame = frame.with_columns(pl.col(pl.String).rank("dense"))
    y = frame["target"].rank("dense").to_numpy() == positive + 1
    return frame.drop("target").cast(pl.Float64).to_numpy(), y.astype(int)


def predict_grid(
    method: type, kernel: str, train: np.ndarray, y: np.ndarray, test: np.ndarray, row_count: int
) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Yield each parameter combination, with its test predictions for every regulariser."""
    targets, ones = y[:, None].astype(float), np.ones(len(y))
    if method is LUGSI:
        max_granule_count = min(len(y), MAX_EIGENPROBLEM_SIZE) if kernel == "rbf" else len(y)
        counts = (1, 3, 7, len(y) // (2 if row_count < 800 else 16), max_granule_count)
        granules = [assign_granules(train, count, 0) for count in counts]
        v = np.maximum(VDefinition().compute_vector(train, train), 1e-6)
    else:
        v = VDefinition().compute_matrix(train) if method is VSVM else ones
    for gamma in GAMMAS if kernel == "rbf" else [1.0]:
        train_features, test_features = train, test
        if kernel == "rbf":
            train_features, test_features = (
                compute_kernel_matrix(part, train, gamma) for part in (train, test)
            )
        elif kernel == "dct":
            train_features, test_features = map(fit_cro_map(train, 256, 128, 0), (train, test))
        if method is LUGSI:
            for count, granule_indices in zip(counts, granules, strict=True):
                batch = HeadBatch([0], np.arange(len(y)), ones, targets)
                invariants = Invariants.from_batch(
                    batch, granule_indices, v, train_features.__getitem__
                )
                penalties = REGULARISERS * len(invariants.weights)
                values = predict_ridge(
                    invariants.centroids,
                    invariants.weights,
                    invariants.targets,
                    test_features,
                    penalties,
                )
                yield {"gamma": gamma, "granules": count, "basis": None}, values
        elif kernel == "rbf":
            path = RidgePath.from_kernel(train_features, v)
            yield (
                {"gamma": gamma},
                path.predict(test_features, train_features, targets, REGULARISERS),
            )
        else:
            yield {}, predict_ridge(train_features, v, targets, test_features, REGULARISERS)


def predict_ridge(
    train_features: np.ndarray,
    v: np.ndarray,
    targets: np.ndarray,
    test_features: np.ndarray,
    penalties: np.ndarray,
) -> np.ndarray:
    return RidgePath.from_features(train_features, v).predict(
        test_features @ train_features.T, train_features @ train_features.T, targets, penalties
    )


def run_paper_protocol(method: type, kernel: str, X: np.ndarray, y: np.ndarray) -> str:
    """Return the grid's best five-fold accuracy, and that of the same parameters on new folds."""
    if kernel == "rbf" and method is not LUGSI and 0.8 * len(y) > MAX_EIGENPROBLEM_SIZE:
        return "not run"
    folds = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        scale = fit_scaling(X[train], "minmax").transform
        grid = predict_grid(method, kernel, scale(X[train]), y[train], scale(X[test]), len(y))
        parameters, values = zip(*grid, strict=True)
        folds.append(((np.array(values)[..., 0] > 0.5) == y[test]).mean(axis=2))
    accuracy = np.mean(folds, axis=0)
    parameter_index, regulariser = np.unravel_index(accuracy.argmax(), accuracy.shape)
    best = method(kernel, regulariser=REGULARISERS[regulariser], scale="minmax")
    new_folds = StratifiedKFold(5, shuffle=True, random_state=1)
    new_accuracy = cross_val_score(
        best.set_params(**parameters[parameter_index]), X, y, cv=new_folds
    ).mean()
    return f"{100 * accuracy.max():.1f} ({100 * new_accuracy:.1f})"


def print_paper_tables(data_directory: Path, names: list[str], positive: int) -> None:
    def build_row(name: str, table: int, methods: list) -> Iterator[str]:
        X, y = load_binary_data(data_directory, name, positive)
        yield name
        for method, published in zip(methods, PAPER[name][table], strict=True):
            yield from (f"{published:.1f}", run_paper_protocol(*method, X, y))

    for table, methods in enumerate(TABLES.values()):
        titles = [f"{method.__name__} {kernel}" for method, kernel in methods]
        header = ["Set", *(cell for title in titles for cell in (f"{title}: paper", "ours"))]
        print_table(header, (list(build_row(name, table, methods)) for name in names))


def make_clusters(row_count: int) -> list[np.ndarray]:
    """Generate data like the NDC sets: Gaussian clusters, labelled by a hyperplane."""
    rng = np.random.default_rng(0)
    centres, spreads = rng.normal(size=(100, 32)), rng.uniform(0.4, 1.6, (100, 32))
    cluster_indices = rng.integers(100, size=row_count + 50_000)
    X = centres[cluster_indices] + spreads[cluster_indices] * rng.normal(
        size=(len(cluster_indices), 32)
    )
    y = (centres @ rng.normal(size=32) > 0).astype(int)[cluster_indices]
    return [X[:row_count], y[:row_count], X[row_count:], y[row_count:]]


def measure_large_fit(title: str, model: Any, row_count: int, repeats: int = 1) -> list[str]:
    X, y, X_test, y_test = make_clusters(row_count)
    tracemalloc.start()
    seconds = min(time_call(lambda: model.fit(X, y))[1] for _ in range(repeats))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    test_row_count = 10_000 if getattr(model, "kernel", "") == "rbf" else None
    accuracy = model.score(X_test[:test_row_count], y_test[:test_row_count])
    memory = f"{peak / 2**20:,.0f}" if isinstance(model, LUGSI) else ""
    return [title, f"{row_count:,}", f"{100 * accuracy:.2f}", f"{seconds:.2f}", memory]


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=("paper", "large"), default=("paper", "large")
    )
    parser.add_argument("--sets", nargs="+", choices=PAPER, default=list(PAPER))
    parser.add_argument("--positive", type=int, default=0, help="the index of the positive class")
    options = parser.parse_args()
    if "paper" in options.parts:
        print_paper_tables(options.data, options.sets, options.positive)
    if "large" in options.parts:
        runs = [
            ("LUGSI()", LUGSI(), 100_000, 2),
            ("LUGSI()", LUGSI(), 1_000_000, 2),
            ("LinearSVC(dual=False)", LinearSVC(dual=False), 1_000_000, 2),
            ("LinearSVC(dual=False, tol=0.1)", LinearSVC(dual=False, tol=0.1), 1_000_000, 2),
            ('LUGSI("dct")', LUGSI("dct"), 50_000),
            ('LUGSI("rbf")', LUGSI("rbf"), 50_000),
            ('LUGSI("rbf", basis=None)', LUGSI("rbf", basis=None), 50_000),
        ]
        header = ["Model", "Rows", "Accuracy, %", "Fit, s", "Peak memory, MB"]
        print_table(header, (measure_large_fit(*run) for run in runs))


if __name__ == "__main__":
    main()
