"""Window classifiers in 4 KB on ten UCR and UEA sets, measured on an emulated Cortex-M0."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import build_parser, print_table, time_call
from geotiny import GeotinyClassifier
from geotiny.model import Column, inference
from geotiny.targets.emulation import simulate
from geotiny.trainer.data import Dataset

_EMULATED_CAPTURE_COUNT = 3


def build_captures(X: np.ndarray, y: np.ndarray) -> Dataset:
    """`X` is (captures, axes, samples)."""
    capture_count, axis_count, length = X.shape
    return Dataset(
        tuple(Column(f"axis_{index}") for index in range(axis_count)),
        X.transpose(0, 2, 1).reshape(-1, axis_count),
        labels=np.repeat(y, length),
        recordings=np.repeat(np.arange(capture_count), length),
        gesture_length=length,
    )


def generate_rows(paths: list[Path]) -> Iterator[list[str]]:
    accuracies = []
    for path in paths:
        with np.load(path) as data:
            train, test = (
                build_captures(data[f"X_{p}"], data[f"y_{p}"]) for p in ("train", "test")
            )
        classifier = GeotinyClassifier(flash="4KB", target="pico", n_jobs=1)
        seconds = time_call(lambda c=classifier, d=train: c.fit(d, d.labels))[1]
        model, length = classifier.model_, test.gesture_length
        # A capture that gets no answer, because no sample reaches the trigger, counts as wrong.
        stream = inference.build_stream(model, test.features, test.recordings)
        result = inference.run_inference(model, stream)
        labels = test.labels[stream.source_rows[result.sample_indices]]
        is_correct = model.task.decode_predictions(result) == labels
        accuracies.append(is_correct.sum() * length / len(test.labels))
        device = simulate(model, stream[: 2 * _EMULATED_CAPTURE_COUNT * length], "cortex-m0")
        assert not device.mismatches
        sizes = (device.flash_bytes, device.ram_bytes, device.cost, model.front_end.width, seconds)
        yield [path.stem, f"{accuracies[-1]:.1%}", *(f"{size:,.0f}" for size in sizes)]
    yield ["Mean", f"{np.mean(accuracies):.1%}", *[""] * 5]


def main() -> None:
    paths = sorted((build_parser(__doc__).parse_args().data / "series").glob("*.npz"))
    header = ["Data", "Accuracy", "Flash", "RAM", "Instructions", "Features", "CPU s"]
    print_table(header, generate_rows(paths))


if __name__ == "__main__":
    main()
