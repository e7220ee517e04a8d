"""Clips of sound, as a stream for the audio stage, and one answer for each."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np

from geotiny.model.schema import Column
from geotiny.model.stream import Stream

PCM_COLUMN = Column("pcm")
_MAX_RATIO_DENOMINATOR = 1_000
_END_OF_CLIP = np.full(1, np.nan, np.float32)


@dataclass(frozen=True, eq=False)
class Clips:
    """Mono int16 arrays at one rate. `names` are their files, if any."""

    samples: tuple[np.ndarray, ...]
    rate_hz: int
    names: tuple[str, ...] = ()

    @property
    def lengths(self) -> np.ndarray:
        return np.array(list(map(len, self.samples)))

    def select_clips(self, indices: np.ndarray) -> Self:
        names = tuple(self.names[index] for index in indices) if self.names else ()
        return type(self)(tuple(self.samples[index] for index in indices), self.rate_hz, names)

    def resample(self, rate_hz: int) -> Self:
        samples = tuple(convert_to_pcm(clip, self.rate_hz, rate_hz) for clip in self.samples)
        return replace(self, samples=samples, rate_hz=rate_hz)

    def build_stream(self) -> Stream:
        """Each clip and then a missing sample, which ends it. The source rows are the clips."""
        parts = [part for clip in self.samples for part in (clip, _END_OF_CLIP)]
        indices = np.repeat(np.arange(len(self.samples), dtype=np.int32), self.lengths + 1)
        is_restart = np.append(True, indices[1:] != indices[:-1])
        return Stream(np.concatenate(parts, dtype=np.float32)[:, None], is_restart, indices)


def convert_to_pcm(counts: np.ndarray, rate_hz: int, new_rate_hz: int) -> np.ndarray:
    """Samples in 16-bit counts, resampled, rounded and saturated to int16."""
    if rate_hz != new_rate_hz:
        from scipy.signal import resample_poly

        ratio = Fraction(new_rate_hz, rate_hz).limit_denominator(_MAX_RATIO_DENOMINATOR)
        offset = counts.mean(dtype=np.float32)  # the filter would turn its edges into clicks
        counts = resample_poly(counts - offset, ratio.numerator, ratio.denominator) + offset
    if counts.dtype == np.int16:
        return counts
    return np.rint(counts).clip(-(2**15), 2**15 - 1).astype(np.int16)


def select_clip_answers(
    clip_indices: np.ndarray, predictions: np.ndarray, priorities: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The index of one answer for each clip.

    Among the answers with the clip's most frequent predictions, those of the highest priority are
    eligible, and the one with the median value is selected.
    """
    selected = []
    for rows in np.split(np.arange(len(clip_indices)), np.flatnonzero(np.diff(clip_indices)) + 1):
        _, codes, counts = np.unique(predictions[rows], return_inverse=True, return_counts=True)
        rows = rows[counts[codes] == counts.max()]
        rows = rows[priorities[rows] == priorities[rows].max()]
        selected.append(rows[np.argsort(values[rows], kind="stable")[len(rows) // 2]])
    return np.array(selected)
