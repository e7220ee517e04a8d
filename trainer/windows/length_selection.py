"""Whether a time series is better classified in windows than row by row, and of what length."""

from collections.abc import Callable

import numpy as np

from geotiny.model.window_features import FeatureType
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.front_end import WindowTrainer
from geotiny.trainer.windows.probe import Probe, run_probe

_LENGTHS = (8, 16, 32, 64, 128, 256)
_MIN_COVERAGE = 0.7  # of each class's rows, in runs that hold a window
_MIN_WINDOWS_PER_CLASS = 4
_MIN_GAIN = 0.05  # in accuracy
_MAX_ERROR_RATIO = 0.67
_TOLERATED_LOSS = 0.01  # for a shorter window, which needs less RAM and reacts sooner


def select_window_length(
    rows: TrainingTable,
    runs: np.ndarray,
    build_table: Callable[[int], TrainingTable],
    *,
    is_oscillating: bool,
    is_smooth: bool,
) -> tuple[int, str] | None:
    """The shortest length that is about the best, with a note; None unless it clearly beats rows.

    One phase of an oscillation says little about the next recording, so there a window wins a tie.
    Averaging rows of one class always helps, and does not show that they are a signal: unless they
    are a smooth recording, a window must also beat its own means.
    """
    lengths = _get_feasible_lengths(rows.data, runs)
    baseline = run_probe(rows.data) if lengths else None
    if baseline is None or (baseline.error < _MIN_GAIN and not is_oscillating):
        return None
    probes: dict[int, Probe] = {}
    for length in lengths:
        table = build_table(length)
        if (probe := run_probe(table.data)) is None:
            continue
        if is_oscillating:
            is_better = probe.error <= baseline.error + _TOLERATED_LOSS
        else:
            is_better = _is_clearly_better(probe, baseline) and (
                is_smooth or _is_clearly_better(probe, run_probe(_select_means(table)))
            )
        if is_better:
            probes[length] = probe
        if probe.error <= _TOLERATED_LOSS and probes:
            break
    if not probes:
        return None
    max_error = min(probe.error for probe in probes.values()) + _TOLERATED_LOSS
    length = min(length for length, probe in probes.items() if probe.error <= max_error)
    return length, (
        f"The rows are a time series: a quick test scored {1 - probes[length].error:.0%} on "
        f"windows of {length} rows, and {1 - baseline.error:.0%} on single rows."
    )


def _get_feasible_lengths(data: TrainingSet, runs: np.ndarray) -> list[int]:
    """Powers of two, and the runs' own length if they are short captures of one length."""
    run_lengths = np.bincount(runs)
    run_strata = data.strata[np.cumsum(run_lengths) - 1]
    shortest = int(run_lengths.min())
    is_uniform = _LENGTHS[0] <= shortest <= _LENGTHS[-1] and run_lengths.max() < 1.1 * shortest

    def is_feasible(length: int) -> bool:
        covered = np.bincount(run_strata, run_lengths * (run_lengths >= length))
        window_counts = np.bincount(run_strata, run_lengths // length)
        min_count = 2 if length == shortest else _MIN_WINDOWS_PER_CLASS
        is_covered = covered >= _MIN_COVERAGE * np.bincount(run_strata, run_lengths)
        return bool((is_covered & (window_counts >= min_count)).all())

    return list(filter(is_feasible, sorted({*_LENGTHS, *[shortest] * bool(is_uniform)})))


def _select_means(table: TrainingTable) -> TrainingSet:
    assert isinstance(table.front_end, WindowTrainer)
    is_mean = table.front_end.window.feature_type == FeatureType.MEAN
    return table.data.select_columns(np.flatnonzero(is_mean))


def _is_clearly_better(probe: Probe, baseline: Probe | None) -> bool:
    if baseline is None:
        return False
    gain = baseline.error - probe.error
    is_large = gain >= _MIN_GAIN and probe.error <= _MAX_ERROR_RATIO * baseline.error
    return is_large and gain > probe.margin
