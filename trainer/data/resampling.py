"""Measures each file's sample rate, and brings files of different rates to one."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data.clocks import find_clock
from geotiny.trainer.data.sampling import estimate_interval, round_rate
from geotiny.trainer.data.table import Table
from geotiny.trainer.data.values import find_run_starts

# Rates within this factor are equal, apart from jitter and oscillator error.
_RATE_TOLERANCE = 1.1
# Upsampling cannot restore the frequencies that the slower recording lacks.
_MAX_UPSAMPLING_FACTOR = 4
# In training, a slower file than this would cost all the others most of their samples.
_MAX_TRAINING_RATE_RATIO = 10
_MEASURED_ROW_COUNT = 2048
_MAX_DISCRETE_VALUE_COUNT = 2


@dataclass(frozen=True)
class Resampling:
    """`row_indices` holds the nearest input row of each row, or is None if nothing changed."""

    features: np.ndarray
    sample_rate_hz: float | None
    row_indices: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def equalise_rates(
    table: Table,
    columns: Sequence[Column],
    features: np.ndarray,
    recording_column: str | None,
    target_hz: float | None = None,
    *,
    is_training: bool,
) -> Resampling:
    """Resample to `target_hz`, or in training to the lowest rate. Otherwise only measure."""
    keys = [table.part_indices]
    if recording_column and not table.is_path_option(recording_column):
        keys.append(table.frame[recording_column].rle_id().to_numpy())
    starts = find_run_starts(*keys)
    rates, is_hertz = _measure_rates(table, columns, starts)
    known_rates = rates[np.isfinite(rates)]
    if not len(known_rates) or not (is_hertz or is_training):
        return Resampling(features, None)
    unit = "Hz" if is_hertz else "samples a clock unit"
    # A file is the reference only if its rate is clearly below the usual one.
    median = float(np.median(known_rates))
    low = median if known_rates.min() * _RATE_TOLERANCE >= median else known_rates.min()
    low = float(np.median(known_rates[known_rates <= low * _RATE_TOLERANCE]))
    target = target_hz or low
    ratios = np.nan_to_num(rates / target, nan=1)
    is_mismatch = (ratios > _RATE_TOLERANCE) | (ratios < 1 / _RATE_TOLERANCE)
    if not is_mismatch.any():
        return Resampling(features, round_rate(median) if is_hertz else None)
    if target_hz is None and not is_training:
        return Resampling(features, None)

    def describe_segment(index: np.intp) -> str:
        name = table.parts[table.part_indices[starts[index]]].name
        return f"{name} is sampled at {rates[index]:.4g} {unit}"

    if target_hz and ratios.min() * _MAX_UPSAMPLING_FACTOR < 0.99:
        raise GeotinyError(
            f"{describe_segment(ratios.argmin())}, and the model needs {target_hz:.4g} Hz. "
            f"Upsampling by more than {_MAX_UPSAMPLING_FACTOR} is unsound: record it again."
        )
    if is_training and ratios.max() > _MAX_TRAINING_RATE_RATIO * 1.01:
        raise GeotinyError(
            f"{describe_segment(ratios.argmax())}, and {describe_segment(np.nanargmin(rates))}. "
            f"The sample rates may differ by a factor of {_MAX_TRAINING_RATE_RATIO} at most. "
            "Check the clock's unit, or record at one rate."
        )
    block_starts = find_run_starts(*keys, np.cumsum(table.block_starts))
    block_ratios = np.where(is_mismatch, ratios, 1)[
        np.searchsorted(starts, block_starts, "right") - 1
    ]
    is_discrete = _find_discrete_columns(columns, features)
    blocks = [
        _resample_block(block, ratio, is_discrete)
        for block, ratio in zip(np.split(features, block_starts[1:]), block_ratios, strict=True)
    ]
    note = (
        f"Resampled {np.count_nonzero(is_mismatch):,} recording(s) to {target:.4g} {unit}, "
        f"{'the model' if target_hz else 'the slowest file'}'s rate: "
        f"{describe_segment(is_mismatch.argmax())}."
    )
    return Resampling(
        np.concatenate([values for values, _ in blocks]),
        round_rate(target) if is_hertz else None,
        np.concatenate(
            [rows + start for (_, rows), start in zip(blocks, block_starts, strict=True)]
        ),
        (note,),
    )


def _measure_rates(
    table: Table, columns: Sequence[Column], starts: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Return the rate of each segment (NaN if unknown), and whether the unit is hertz."""
    rates = np.array([part.sample_rate_hz for part in table.parts], float)[
        table.part_indices[starts]
    ]
    is_stated = np.isfinite(rates)
    feature_names = {column.name for column in columns}
    other_names = [name for name in table.frame.columns if name not in feature_names]
    clock = None if is_stated.all() else find_clock(table.frame[other_names])
    if clock is None or (is_stated.any() and not clock.ticks_per_second):
        return rates, True
    lengths = np.minimum(np.diff(starts, append=table.frame.height), _MEASURED_ROW_COUNT)
    offsets = np.cumsum(lengths) - lengths
    row_indices = np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
    ticks = clock.parse_ticks(table.frame[clock.name].gather(row_indices))
    for index, segment_ticks in enumerate(np.split(ticks, offsets[1:])):
        if not is_stated[index] and (interval := estimate_interval(segment_ticks)):
            rates[index] = (clock.ticks_per_second or 1) / interval
    # If most recordings are irregular, the others are regular by chance.
    if np.isfinite(rates).mean() < 0.5:
        rates[~is_stated] = np.nan
    return rates, clock.ticks_per_second is not None


def _find_discrete_columns(columns: Sequence[Column], features: np.ndarray) -> np.ndarray:
    """Categories and switches take the nearest value, because filtering would invent others."""
    sample = features[:: len(features) // 4096 + 1]
    return np.array(
        [
            bool(column.categories) or len(np.unique(values)) <= _MAX_DISCRETE_VALUE_COUNT
            for column, values in zip(columns, sample.T, strict=True)
        ]
    )


def _resample_block(
    block: np.ndarray, ratio: float, is_discrete: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows at 1 / `ratio` of the rate, and the nearest input row of each."""
    if ratio == 1:
        return block, np.arange(len(block))
    from scipy.signal import resample_poly

    down, up = Fraction(ratio).limit_denominator(100).as_integer_ratio()
    positions = np.arange(-(-len(block) * up // down)) * down / up
    row_indices = np.minimum(np.floor(positions + 0.499).astype(int), len(block) - 1)
    result = block[row_indices]
    for index in np.flatnonzero(~is_discrete):
        values = block[:, index].astype(float)
        valid_rows = np.flatnonzero(np.isfinite(values))
        if len(valid_rows) > 1:
            values = np.interp(np.arange(len(values)), valid_rows, values[valid_rows])
            # The filter's gain is not exactly 1, so a large offset would leave a ripple.
            mean = values.mean()
            filtered = resample_poly(values - mean, up, down, padtype="antireflect") + mean
            is_valid = np.isfinite(result[:, index])
            result[is_valid, index] = filtered[is_valid]
    return result, row_indices
