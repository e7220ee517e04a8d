"""Measuring a window model on a core, one pushed sample at a time."""

from dataclasses import replace

import numpy as np

from geotiny.model.stream import Stream
from geotiny.model.tasks.base import EntryPoint
from geotiny.targets.emulation.building import Build, read_section_sizes
from geotiny.targets.emulation.measurement import Measurement, get_max_batch_size, measure_entry

# The harness passes rows, so each row is a sample followed by a reset flag.
_ADAPTER_PROLOGUE = """
#include "model.h"
static model_state state;

static inline __attribute__((always_inline)) model_state *prepare_state(const float *row) {
    const union {
        float value;
        uint32_t bits;
    } reset_flag = {row[MODEL_NUM_FEATURES]};
    if (reset_flag.bits) model_reset(&state);
    return &state;
}
"""


def render_push_adapter(*entries: EntryPoint) -> dict[str, str]:
    """Return a source that defines each streaming entry, without its prefix, as a row function."""
    source = _ADAPTER_PROLOGUE
    for entry in entries:
        parameter = f", {entry.output_type} *outputs" * bool(entry.output_count)
        arguments = "prepare_state(row), row" + ", outputs" * bool(entry.output_count)
        source += (
            f"\nint32_t {entry.name}(const float *row{parameter}) {{\n"
            f"    return model_{entry.name}({arguments});\n}}\n"
        )
    return {"push_adapter.c": source}


def split_stream(stream: Stream, score_count: int) -> list[Stream]:
    """Split `stream` into batches that each fit one run, which starts with a reset state.

    A batch ends at a recording boundary, unless the recording exceeds the batch size.
    """
    max_length, batches = get_max_batch_size(stream.samples.shape[1] + 1, score_count), []
    while len(stream) > max_length:
        end = int(np.flatnonzero(stream.is_restart[: max_length + 1]).max()) or max_length
        batches.append(stream[:end])
        stream = replace(stream[end:], is_restart=np.append(True, stream.is_restart[end + 1 :]))
    return [*batches, stream]


def measure_pushes(build: Build, batches: list[Stream], entry: EntryPoint) -> Measurement:
    """Measure a streaming entry and its state. `build` must include its `render_push_adapter`."""
    measurements = [
        measure_entry(
            build,
            entry.name,
            np.column_stack([batch.samples, batch.is_restart]),
            "int32_t",
            entry.output_count,
            entry.output_type,
        )
        for batch in batches
    ]
    return replace(
        measurements[0],
        return_values=np.concatenate([measurement.return_values for measurement in measurements]),
        scores=np.concatenate([measurement.scores for measurement in measurements]),
        flash_bytes=measurements[0].flash_bytes
        and read_section_sizes(build.link_entry(f"model_{entry.name}")).flash,
        ram_bytes=max(measurement.ram_bytes for measurement in measurements),
        costs=np.concatenate([measurement.costs for measurement in measurements]),
    )
