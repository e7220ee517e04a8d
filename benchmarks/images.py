"""The image stage on MNIST, USPS and two MedMNIST sets, measured on an emulated Cortex-M0."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import build_parser, load_images, print_table, time_call
from geotiny import GeotinyClassifier
from geotiny.codegen.c import generate_c_sources
from geotiny.model.stages.image import Image
from geotiny.targets.emulation import simulate
from geotiny.targets.emulation.measurement import measure_function

RUNS = ("mnist:4KB", "mnist:12KB", "usps:3KB", "pneumoniamnist:4KB", "breastmnist:4KB")
RAM_BYTES = 1_023
EMULATED_IMAGE_COUNT = 200
# The harness passes floats, so each holds four pixels.
ADAPTER_SOURCE = """#include "model.h"
int predict_bytes(const float *words) { return model_predict_uint8((const uint8_t *)words); }
"""


def measure_run(data_directory: Path, run: str) -> list:
    name, flash = run.split(":")
    X, X_test, y, y_test = load_images(data_directory, name)
    y, y_test, side = y.ravel(), y_test.ravel(), round(X.shape[1] ** 0.5)
    classifier = GeotinyClassifier(
        flash=flash, ram=RAM_BYTES, target="pico", image=(side, side), n_jobs=1
    )
    _, seconds = time_call(partial(classifier.fit, X, y))
    model, score = classifier.model_, f"{classifier.score(X_test, y_test):.2%}"
    if len(model.classes) == 2:
        score += f", AUROC {roc_auc_score(y_test, classifier.decision_function(X_test)):.3f}"

    images = X_test[:EMULATED_IMAGE_COUNT]
    floats = simulate(model, images.astype(np.float32), "cortex-m0")
    sources = generate_c_sources(model, "model") | {"adapter.c": ADAPTER_SOURCE}
    words = model.get_stage(Image).quantise(images).view(np.float32)
    pixels = measure_function(sources, "predict_bytes", words, "cortex-m0")
    assert not floats.mismatches
    assert (classifier.classes_[pixels.return_values] == classifier.predict(images)).all()
    return [
        name,
        flash,
        score,
        f"{pixels.flash_bytes:,}, {floats.flash_bytes:,}",
        f"{pixels.ram_bytes:,}, {floats.ram_bytes:,}",
        f"{pixels.mean_cost:,.0f}, {floats.cost:,.0f}",
        f"{pixels.costs.max():,}, {floats.worst_cost:,}",
        f"{seconds:.0f}",
        model.format_architecture(),
    ]


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--runs", nargs="+", default=RUNS, metavar="NAME:FLASH")
    options = parser.parse_args()
    header = ["Data", "Budget", "Test accuracy", "Flash", "RAM", "Mean instructions"]
    header += ["Most instructions", "CPU s", "Model"]
    print_table(header, map(partial(measure_run, options.data), options.runs))


if __name__ == "__main__":
    main()
