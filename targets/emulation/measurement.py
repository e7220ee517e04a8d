"""Measuring the output, memory use and execution cost of a C function on a core."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.targets.emulation.building import (
    DEFAULT_OPTIMISATION,
    Build,
    SectionSizes,
    compile_sources,
    read_section_sizes,
)
from geotiny.targets.emulation.cores import Core, CostUnit
from geotiny.targets.emulation.emulators import BUFFER_BYTES, run_harness

_MAX_HARNESS_SIZE = SectionSizes(900, static_ram=40)  # on an AVR
_BASE_TIMEOUT_SECONDS = 30.0  # a run's timeout adds a term per row


@dataclass(frozen=True)
class Measurement:
    """The result of calling a function on each row.

    `flash_bytes` is the linked size of the function, or None on a host that does not use ELF.
    `ram_bytes` is its static RAM plus its peak stack use. `costs` has one count of `unit` per
    row, excluding the cost of an empty call.
    """

    return_values: np.ndarray
    scores: np.ndarray
    flash_bytes: int | None
    ram_bytes: int
    costs: np.ndarray
    unit: CostUnit | None

    @property
    def mean_cost(self) -> float | None:
        return float(self.costs.mean()) if self.unit and self.costs.size else None


def measure_flash_bytes(
    sources: Mapping[str, str], entry: str, core: str, optimisation: str = DEFAULT_OPTIMISATION
) -> int:
    """Return the linked size of `entry` and its dependencies, even if it exceeds the chip's."""
    with compile_sources(sources, core, optimisation=optimisation) as build:
        return read_section_sizes(build.link_entry(entry)).flash


def measure_function(
    sources: Mapping[str, str],
    entry: str,
    X: np.ndarray,
    core: str,
    flags: Sequence[str] = (),
    optimisation: str = DEFAULT_OPTIMISATION,
) -> Measurement:
    """Run `int entry(const float *)` on each row. Sources are C or C++ text by file name; on
    Cortex-M and AVR they may use floats and libm."""
    with compile_sources(sources, core, flags, optimisation) as build:
        return measure_entry(build, entry, X)


def measure_entry(
    build: Build,
    entry: str,
    X: np.ndarray,
    return_type: str = "int",
    score_count: int = 0,
    score_type: str = "int32_t",
) -> Measurement:
    """If `score_count` > 0, `entry` writes that many `score_type` to its second argument.

    A float is returned as its binary32 encoding.
    """
    core, column_count = build.core, X.shape[1]
    linked_size = (
        read_section_sizes(build.link_entry(entry))
        if core.emulator != "host" or sys.platform == "linux"
        else None
    )
    size = linked_size or SectionSizes(0, 0)
    min_ram_bytes = size.static_ram + build.get_frame_size(entry)
    _require_fit(core, size.flash, min_ram_bytes, 4 * (column_count + score_count))
    defines = {
        "COLUMN_COUNT": column_count,
        "SCORE_COUNT": score_count,
        "SCORE_TYPE": score_type,
        "RETURN_TYPE": return_type,
        "STACK_BYTES": core.ram // 2,
    }
    if core.emulator == "host":
        defines |= {"HOSTED": 1, "BUFFER_BYTES": BUFFER_BYTES}
    program = build.link_harness(entry, defines)

    batch_size = get_max_batch_size(column_count, score_count)
    results, costs, max_stack_bytes = [], [], 0
    for start in range(0, max(len(X), 1), batch_size):
        with np.errstate(over="ignore"):
            rows = X[start : start + batch_size].astype("<f4")
        timeout_seconds = _BASE_TIMEOUT_SECONDS + len(rows) * (size.flash + 1000) * 1e-5
        output = run_harness(
            core, program, len(rows).to_bytes(4, "little") + rows.tobytes(), timeout_seconds
        )
        words = np.frombuffer(output, "<i4", len(output) // 4)
        if len(words) != len(rows) * (score_count + 2) + 3 or words[-3] < 0:
            raise GeotinyError(
                f"The stack overflowed the {core.ram:,} bytes of RAM on {core.name}. "
                "Train with a smaller RAM budget, or choose a larger target."
            )
        stack_bytes, call_overhead, calibration_ticks = words[-3:].tolist()
        results.append(words[:-3].reshape(len(rows), score_count + 2))
        ticks = results[-1][:, 1].astype(np.uint32).astype(np.int64) - call_overhead
        costs.append(np.rint(ticks * 256 / calibration_ticks) if calibration_ticks else ticks)
        max_stack_bytes = max(max_stack_bytes, stack_bytes)
    records = np.concatenate(results)
    flash_bytes = linked_size.flash if linked_size else None
    ram_bytes = size.static_ram + max_stack_bytes
    return Measurement(
        records[:, 0], records[:, 2:], flash_bytes, ram_bytes, np.concatenate(costs), core.unit
    )


def get_max_batch_size(column_count: int, score_count: int) -> int:
    """Return the number of rows whose input and output fit the buffers of one run."""
    return (BUFFER_BYTES - 16) // (4 * max(column_count, score_count + 2))


def _require_fit(core: Core, flash_bytes: int, ram_bytes: int, row_bytes: int) -> None:
    if flash_bytes + _MAX_HARNESS_SIZE.flash > core.flash:
        raise GeotinyError(
            f"The model needs {flash_bytes:,} bytes of flash; the limit on {core.name} is "
            f"{core.flash - _MAX_HARNESS_SIZE.flash:,}. "
            "Train with a smaller flash budget, or choose a larger target."
        )
    if ram_bytes + row_bytes + _MAX_HARNESS_SIZE.static_ram > core.ram:
        raise GeotinyError(
            f"The model needs {ram_bytes:,} bytes of RAM and a row {row_bytes:,} more; "
            f"the limit on {core.name} is {core.ram - _MAX_HARNESS_SIZE.static_ram:,}. "
            "Use fewer columns, train with a smaller RAM budget, or choose a larger target."
        )
