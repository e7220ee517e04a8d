"""Comparing the exported C with the host implementation, on an emulated core."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotiny.codegen.c import generate_c_sources
from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel, inference
from geotiny.model.result import InferenceResult
from geotiny.model.stream import Stream
from geotiny.model.tasks.base import EntryPoint
from geotiny.targets.emulation.building import DEFAULT_OPTIMISATION, Build, compile_sources
from geotiny.targets.emulation.cores import CostUnit
from geotiny.targets.emulation.learning import (
    LearningResult,
    render_learner_adapter,
    simulate_learning,
)
from geotiny.targets.emulation.measurement import Measurement, measure_entry
from geotiny.targets.emulation.streaming import measure_pushes, render_push_adapter, split_stream


@dataclass(frozen=True)
class SimulationResult:
    """The field names are the keys of `geotiny simulate --json`.

    `mismatches` counts the rows where the prediction or any score differs from the host's, and
    `first_mismatch` is the index of the first. The sizes and the mean `cost` of a row are those of
    the task's budgeted entry. `flash_bytes` is None on a host whose programs are not ELF.

    For a window model, `rows` counts windows and the entry is a push: `cost` is that of all
    the pushes for one window, and `worst_cost` that of the slowest push.

    With a learner, `mismatches` includes those of `learning`, and the sizes are its sizes."""

    rows: int
    mismatches: int
    first_mismatch: int | None
    flash_bytes: int | None
    ram_bytes: int
    cost: float | None
    worst_cost: int | None
    unit: CostUnit | None
    compiler: str
    learning: LearningResult | None = None


def simulate(
    model: IntegerModel,
    X: np.ndarray | Stream,
    core: str = "host",
    flags: Sequence[str] = (),
    optimisation: str = DEFAULT_OPTIMISATION,
) -> SimulationResult:
    """Compile `model` for `core` with `optimisation` and `flags`, and run it on the raw rows X."""
    stream = X if isinstance(X, Stream) else Stream.from_rows(X)
    if stream.samples.shape[1:] != (len(model.columns),):
        raise GeotinyError(
            f"X must have shape (n, {len(model.columns)}); got {stream.samples.shape}."
        )
    task, is_streaming = model.task, bool(model.front_end)
    scores_name = "push_scores" if is_streaming else "scores"
    entries = (
        task.get_budgeted_entry(is_streaming),
        EntryPoint(scores_name, task.prediction_type, output_count=task.score_count),
    )
    adapter = render_push_adapter(*entries) if is_streaming else {}
    sources = generate_c_sources(model, "model") | adapter
    sources |= render_learner_adapter(model) if model.learner else {}
    with compile_sources(sources, core, flags, optimisation) as build:
        learning = simulate_learning(build, model, stream) if model.learner else None
        if is_streaming:
            batches = split_stream(stream, task.score_count)
            predicted, scored = (measure_pushes(build, batches, entry) for entry in entries)
            stream = Stream.from_rows(
                stream.samples, np.cumsum(np.concatenate([batch.is_restart for batch in batches]))
            )
        else:
            predicted, scored = (_measure_rows(build, stream.samples, entry) for entry in entries)
        compiler = build.get_compiler_version()
    expected = inference.run_inference(model, stream)
    mismatched_indices = np.flatnonzero(
        _find_mismatches(expected, predicted, entries[0])
        | _find_mismatches(expected, scored, entries[1])
    )
    row_count = len(expected.predictions)
    has_cost = predicted.mean_cost is not None and row_count > 0
    return SimulationResult(
        rows=row_count,
        mismatches=len(mismatched_indices) + (learning.mismatches if learning else 0),
        first_mismatch=int(mismatched_indices[0]) if len(mismatched_indices) else None,
        flash_bytes=(learning or predicted).flash_bytes,
        ram_bytes=(learning or predicted).ram_bytes,
        cost=float(predicted.costs.sum() / row_count) if has_cost else None,
        worst_cost=int(predicted.costs.max()) if has_cost else None,
        unit=predicted.unit,
        compiler=compiler,
        learning=learning,
    )


def _measure_rows(build: Build, X: np.ndarray, entry: EntryPoint) -> Measurement:
    name = f"model_{entry.name}"
    return measure_entry(build, name, X, entry.return_type, entry.output_count, entry.output_type)


def _find_mismatches(
    expected: InferenceResult, measured: Measurement, entry: EntryPoint
) -> np.ndarray:
    """An entry that returns a float returns the only score instead of the prediction."""
    if entry.return_type == "float":
        return measured.return_values != expected.scores[:, 0]
    scores = measured.scores if entry.output_count else None
    return expected.find_mismatches(measured.return_values, scores)
