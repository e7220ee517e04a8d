"""CDA compared with its paper, LIBLINEAR and an RBF SVM, and the scaling of its time and memory."""

import multiprocessing
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import balanced_accuracy_score, multilabel_confusion_matrix
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.multiclass import OneVsOneClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import build_parser, load_images, load_pmlb, print_table, time_call
from geotiny.trainer.methods.cda import CDA, GDA, KernelCDA

PAPER_AUROC = {"usps": 0.971, "mnist": 0.963, "pneumoniamnist": 0.933, "breastmnist": 0.763}
# Selected from a small grid, on 20% of the training rows.
BEST_C = {"usps": 0.1, "mnist": 0.01}
SIZES = [(10_000, 100), (100_000, 100), (1_000_000, 100), (1_000_000, 10), (100_000, 1_000)]


def compute_hard_label_auroc(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """(sensitivity + specificity) / 2, averaged over the classes, one-vs-rest."""
    counts = multilabel_confusion_matrix(y_true, y_pred)
    return float(np.mean(counts.diagonal(axis1=1, axis2=2) / counts.sum(axis=2)))


def load_pooled_images(data_directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data_directory / "images" / f"{name}.npz") as images:
        parts = [part for part in ("train", "val", "test") if f"X_{part}" in images]
        X, y = (np.concatenate([images[f"{prefix}_{part}"] for part in parts]) for prefix in "Xy")
    return X, y.ravel()


def print_auroc_table(data_directory: Path) -> None:
    models = {
        "CDA": CDA(),
        "Ensemble": CDA(ensemble=True),
        "Paper variant": CDA(variant="paper"),
        "LDA": GDA(),
    }

    def build_row(name: str) -> list:
        X, y = load_pooled_images(data_directory, name)
        splits = [
            train_test_split(X, y, test_size=0.2, stratify=y, random_state=s) for s in range(5)
        ]
        cells = []
        for model in models.values():
            scores = [
                compute_hard_label_auroc(yt, model.fit(X, y).predict(Xt)) for X, Xt, y, yt in splits
            ]
            cells.append(f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.3f}")
        return [name, PAPER_AUROC[name], *cells]

    print_table(["Data", "Published", *models], map(build_row, PAPER_AUROC))


def print_speed_table(data_directory: Path) -> None:
    def build_rows(name: str) -> Iterator[list]:
        X, X_test, y, y_test = load_images(data_directory, name)
        c = BEST_C[name]
        hinge = LinearSVC(C=c, loss="hinge", random_state=0)
        models = {
            "CDA": CDA(),
            "CDA, paper variant": CDA(variant="paper"),
            "LinearSVC, ovo": OneVsOneClassifier(LinearSVC()),
            f"LinearSVC, ovo, C={c}": OneVsOneClassifier(LinearSVC(C=c)),
            f"LinearSVC, ovo, hinge, C={c}": OneVsOneClassifier(hinge),
            f"LinearSVC, plain, hinge, C={c}": hinge,
        }
        cda_seconds = None
        for label, model in models.items():
            # LIBLINEAR gets its preferred input, float64 in [0, 1]. The conversion is not timed.
            divisor = None if isinstance(model, CDA) else np.float64(X.max())
            train, test = (X, X_test) if divisor is None else (X / divisor, X_test / divisor)
            repeats = 3 if name == "usps" else 1
            seconds = min(time_call(partial(model.fit, train, y))[1] for _ in range(repeats))
            cda_seconds = cda_seconds or seconds
            accuracy = f"{model.score(test, y_test):.2%}"
            yield [name, label, accuracy, f"{seconds:.3f}", f"{seconds / cda_seconds:.1f}"]

    header = ["Data", "Model", "Accuracy", "CPU s", "Times CDA's"]
    print_table(header, (row for name in BEST_C for row in build_rows(name)))


def read_memory_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_growth(size: tuple[int, int]) -> list:
    """Fit two overlapping Gaussian classes in float32. Requires a new process, on Linux."""
    row_count, feature_count = size
    rng = np.random.default_rng(0)
    X = rng.standard_normal(size, np.float32)
    y = (
        X @ rng.standard_normal(feature_count, np.float32)
        + rng.normal(0, 0.3 * feature_count**0.5, row_count)
    ) > 0
    CDA().fit(X[:100], y[:100])
    before = read_memory_bytes("VmRSS")
    with threadpool_limits(1):
        model, seconds = time_call(lambda: CDA().fit(X, y))
    peak = X.nbytes + read_memory_bytes("VmHWM") - before
    rotations = model.n_rotations_[0]
    per_cell, memory = f"{1e9 * seconds / X.size:.1f}", f"{peak / X.nbytes:.2f}"
    return [f"{row_count:,}", f"{feature_count:,}", f"{seconds:.2f}", per_cell, rotations, memory]


def print_growth_table(_: Path) -> None:
    header = ["Rows", "Features", "CPU s", "ns a value", "Rotations", "Peak memory over the data"]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        print_table(header, pool.map(measure_growth, SIZES))


def fit_tuned_svc(X: np.ndarray, y: np.ndarray) -> Any:
    """Search a 3 x 3 grid on one validation split, with as many rows as kernel CDA tunes on."""
    grid = {"C": [1, 10, 100], "gamma": np.array([0.3, 1, 3]) / X.var(axis=0).sum()}
    split = ShuffleSplit(1, train_size=2_000, test_size=500, random_state=0)
    return SVC(**GridSearchCV(SVC(), grid, cv=split, refit=False).fit(X, y).best_params_).fit(X, y)


def print_kernel_table(data_directory: Path) -> None:
    def measure_split(X: np.ndarray, y: np.ndarray, scaler: StandardScaler, seed: int) -> list:
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
        kernel_cda, cda_seconds = time_call(lambda: KernelCDA().fit(X, y))
        svc, svc_seconds = time_call(partial(fit_tuned_svc, scaler.fit_transform(X), y))
        predictions = kernel_cda.predict(X_test), svc.predict(scaler.transform(X_test))
        accuracies = [100 * np.mean(predicted == y_test) for predicted in predictions]
        balanced = [100 * balanced_accuracy_score(y_test, predicted) for predicted in predictions]
        return [*accuracies, *balanced, cda_seconds, svc_seconds]

    def build_row(name: str) -> list:
        X, y = (load_pooled_images if name == "usps" else load_pmlb)(data_directory, name)
        scaler = StandardScaler(with_std=name != "usps")
        results = np.array([measure_split(X, y, scaler, seed) for seed in range(5)])
        gaps = results[:, 0] - results[:, 1]
        gap = f"{gaps.mean():+.2f} ± {gaps.std(ddof=1):.2f}"
        return [name, gap, *(f"{mean:.2f}" for mean in results.mean(axis=0))]

    KernelCDA().fit([[0], [1]], [0, 1])  # imports scikit-optimize before timing
    header = ["Data", "Difference", "Kernel CDA", "SVC"]
    header += ["Kernel CDA, balanced", "SVC, balanced", "Kernel CDA, CPU s", "SVC, CPU s"]
    print_table(header, map(build_row, ["usps", "satimage", "pendigits"]))


def print_split_table(data_directory: Path) -> None:
    """How far one split of BreastMNIST, which is all that the paper reports, is from the mean."""
    X, y = load_pooled_images(data_directory, "breastmnist")
    published_setup = CDA(variant="paper", ensemble=True, scale="none")
    models = {"CDB0": GDA("cdb0"), "CDA": CDA(), "CDA, the paper's set-up": published_setup}

    def build_row(label: str) -> list:
        splits = (
            train_test_split(X, y, test_size=0.2, stratify=y, random_state=s) for s in range(100)
        )
        scores = np.array(
            [
                compute_hard_label_auroc(yt, models[label].fit(X, y).predict(Xt))
                for X, Xt, y, yt in splits
            ]
        )
        mean = f"{scores.mean():.3f} ± {scores.std(ddof=1):.3f}"
        return [label, mean, f"{scores.max():.3f}", np.sum(scores >= PAPER_AUROC["breastmnist"])]

    print_table(["Model", "Mean", "Best", "Splits that reach 0.763"], map(build_row, models))


def print_class_count_table(_: Path) -> None:
    def build_row(class_count: int) -> list:
        rng, y = np.random.default_rng(0), np.arange(10 * class_count) % class_count
        X = rng.normal(size=(class_count, 20))[y] + rng.normal(0, 0.7, (len(y), 20))
        model, seconds = time_call(lambda: CDA().fit(X, y))
        return [class_count, f"{model.coding_.head_count:,}", f"{seconds:.2f}"]

    print_table(["Classes", "Heads", "CPU s"], map(build_row, [50, 250]))


TABLES = {
    "auroc": print_auroc_table,
    "splits": print_split_table,
    "speed": print_speed_table,
    "growth": print_growth_table,
    "classes": print_class_count_table,
    "kernel": print_kernel_table,
}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--only", choices=TABLES, help="print only this table")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        for name in [options.only] if options.only else TABLES:
            TABLES[name](options.data)


if __name__ == "__main__":
    main()
