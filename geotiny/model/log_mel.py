"""The log-mel spectrum or cepstrum of a frame of sound."""

from typing import Any, Self

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_range
from geotiny.model.fixed_point import Component
from geotiny.model.tables import Table

_LOWEST_FREQUENCY_HZ = 60
_MEL_BREAK_HZ = 700
_MAX_BIN_STEP = 64


class LogMel(Component, frozen=True):
    """A frame's channels: its level, then its bands relative to that level or their cepstrum.

    Attributes
    ----------
    frame_bits : log2 of the samples in a frame
    edges : ascending FFT bins; band i is a triangle over ``edges[i : i + 3]``
    octave_count : how far below the level a band's amplitude is floored
    coefficient_count : of the cepstrum, or 0 for the bands themselves
    """

    frame_bits: int
    edges: np.ndarray
    octave_count: int
    coefficient_count: int = 0

    def __post_init__(self) -> None:
        require_range("LogMel.frame_bits", self.frame_bits, 7, 9)
        require_range("the number of mel bands", self.band_count, 2, 32)
        require_array("LogMel.edges", self.edges, (self.edges.size,), 1, self.frame_length // 2)
        widths = np.diff(self.edges)
        require_array("the steps of LogMel.edges", widths, widths.shape, 1, _MAX_BIN_STEP)
        require(self.edges[0] < 256, f"LogMel.edges must start below 256; got {self.edges[0]}")
        require_range("LogMel.octave_count", self.octave_count, 1, 15)
        require_range("LogMel.coefficient_count", self.coefficient_count, 0, self.band_count)

    @classmethod
    def from_rate(
        cls, rate_hz: float, frame_bits: int, band_count: int, octave_count: int, **options: int
    ) -> Self:
        """Bands that are evenly spaced in mels, but from 1 to 64 bins apart."""
        length = 1 << frame_bits
        bin_hz = rate_hz / length
        limits = np.array([min(_LOWEST_FREQUENCY_HZ, 2 * bin_hz), 0.49 * rate_hz])
        lowest, highest = np.log1p(limits / _MEL_BREAK_HZ)
        mels = np.linspace(lowest, highest, band_count + 2)
        edges = np.rint(np.expm1(mels) * _MEL_BREAK_HZ / bin_hz).astype(int).clip(1)
        offsets = np.arange(len(edges))
        edges = np.maximum(edges, edges[-1] - _MAX_BIN_STEP * offsets[::-1])
        edges = np.maximum.accumulate(edges - offsets) + offsets
        return cls(frame_bits, edges, octave_count, **options)

    @property
    def frame_length(self) -> int:
        return 1 << self.frame_bits

    @property
    def hop_length(self) -> int:
        return self.frame_length * 3 // 4

    @property
    def band_count(self) -> int:
        return self.edges.size - 2

    @property
    def channel_count(self) -> int:
        return 1 + (self.coefficient_count or self.band_count)

    def format_channel_names(self, rate_hz: float) -> list[str]:
        cepstrum = [f"cepstrum {index}" for index in range(self.coefficient_count)]
        bands = [f"{edge * rate_hz / self.frame_length:.0f} Hz" for edge in self.edges[1:-1]]
        return ["level", *(cepstrum or bands)]

    def _compute_intervals(self) -> dict[str, np.ndarray]:
        widths = np.diff(self.edges).astype(int)
        return {"width": widths, "reciprocal": 256 // widths}

    def build_tables(self) -> dict[str, Table]:
        return {
            "cosines": Table.build(None, cosine=compute_cosines(self.frame_length)),
            "intervals": Table.build(None, **self._compute_intervals()),
        }

    def build_host_fields(self) -> dict[str, Any]:
        return {
            "frame_bits": self.frame_bits,
            "first_bin": int(self.edges[0]),
            "octave_count": self.octave_count,
            "coefficient_count": self.coefficient_count,
            "cosines": binding.build_records(compute_cosines(self.frame_length)),
            "intervals": binding.build_records(*self._compute_intervals().values()),
        }


def compute_cosines(frame_length: int) -> np.ndarray:
    """The transform's table: half a turn inclusive, in Q14."""
    return np.rint(2**14 * np.cos(np.linspace(0, np.pi, frame_length // 2 + 1))).astype(int)
