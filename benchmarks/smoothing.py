"""How often a window classifier's output changes on HAPT's streams, with and without smoothing."""

import numpy as np
from msgspec import structs

import geotiny
from benchmarks.common import build_parser, print_table
from benchmarks.recordings import load_hapt
from geotiny.model import IntegerModel
from geotiny.model.footprint import estimate_footprint
from geotiny.model.inference import build_stream, run_inference
from geotiny.trainer.data import Dataset

_WINDOW_LENGTH = 128


def count_changes(values: np.ndarray, subjects: np.ndarray) -> int:
    return np.count_nonzero((values[1:] != values[:-1]) & (subjects[1:] == subjects[:-1]))


def measure_streams(model: IntegerModel, test: Dataset) -> list[str]:
    """Each person's recordings are one stream. A window's label is that of its middle sample."""
    result = run_inference(model, build_stream(model, test.features, test.groups))
    predicted, subjects = model.task.decode_predictions(result), test.groups[result.sample_indices]
    labels = test.labels[result.sample_indices - _WINDOW_LENGTH // 2]
    counts = count_changes(predicted, subjects), count_changes(labels, subjects)
    size = estimate_footprint(model)
    return [
        f"{np.mean(predicted == labels):.1%}",
        f"{counts[0]} / {counts[1]} = {counts[0] / counts[1]:.2f}",
        f"{size.flash:,} and {size.ram:,}",
    ]


def main() -> None:
    train, test = load_hapt(build_parser(__doc__).parse_args().data)
    classifier = geotiny.GeotinyClassifier(
        flash="6KB", window=_WINDOW_LENGTH, smooth=True, n_jobs=1
    )
    smoothed = classifier.fit(train, train.labels).model_
    plain = structs.replace(smoothed, stages=smoothed.stages[:-1])
    print_table(
        ["Model", "Accuracy", "Output changes / real changes", "Flash and RAM"],
        [
            ["Unsmoothed", *measure_streams(plain, test)],
            ["Smoothed", *measure_streams(smoothed, test)],
        ],
    )


if __name__ == "__main__":
    main()
