"""The audio front end: 16-bit samples in, one row of log-mel features a word or a window out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import asdict

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import MISSING_READING, Component
from geotiny.model.log_mel import LogMel
from geotiny.model.schema import Column
from geotiny.model.stages.base import FrontEnd, Memory, Port, format_count
from geotiny.model.stream import Stream
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

MAX_FRAME_COUNT = 512
MAX_RADIUS = 63
MAX_DURATION = 16 * (2 * MAX_RADIUS + 1)
_BLOCK_SAMPLE_COUNT = 2**18
_COUNTER_COUNT = 2
_STATISTICS = ("mean", "deviation", "step", "loud mean")


class WordPooling(Component, frozen=True):
    """One row for each word, `radius` frames after its peak.

    A word's peak is the loudest frame within `radius`, and 12 dB above the quietest on each side.
    Its frames are weighted by their level, and divided into segments of equal weight.
    """

    radius: int
    segment_count: int

    def __post_init__(self) -> None:
        require_range("WordPooling.radius", self.radius, 1, MAX_RADIUS)
        require_range("WordPooling.segment_count", self.segment_count, 2, 16)

    @property
    def frame_count(self) -> int:
        return 2 * self.radius + 1

    def count_history_words(self, channel_count: int) -> int:
        return self.frame_count * channel_count // 4

    def format_feature_names(self, channels: Sequence[str]) -> list[str]:
        parts = [f"segment {index + 1}" for index in range(self.segment_count)]
        names = [f"{channel} {part}" for channel in channels for part in (*parts, "step")]
        return [*names, "duration", *(f"time to {part}" for part in parts[1:]), "peak level"]


class WordGate(Component, frozen=True):
    """The sounds that count as words: those of a duration, and within an ellipsoid of features.

    Attributes
    ----------
    min_duration, max_duration : a sound's weight over its peak's, in 1/16 frames
    centre, gain, max_distance : the distance sums ``min(|feature - centre| * gain >> 7, 255)**2``
    """

    min_duration: int
    max_duration: int
    centre: np.ndarray
    gain: np.ndarray
    max_distance: int

    def __post_init__(self) -> None:
        require_range("WordGate.max_duration", self.max_duration, 0, MAX_DURATION)
        require_range("WordGate.min_duration", self.min_duration, 0, self.max_duration)
        require_array("WordGate.centre", self.centre, (self.centre.size,), -4096, 4096)
        require_array("WordGate.gain", self.gain, self.centre.shape, 0, 255)
        require_range("WordGate.max_distance", self.max_distance, 0, 2**31 - 1)


class SteadyPooling(Component, frozen=True):
    """One row every `frame_count` frames, with `statistic_count` statistics of each channel."""

    frame_count: int
    statistic_count: int

    def __post_init__(self) -> None:
        require_range("SteadyPooling.frame_count", self.frame_count, 1, MAX_FRAME_COUNT)
        require_range("SteadyPooling.statistic_count", self.statistic_count, 1, len(_STATISTICS))

    def count_history_words(self, channel_count: int) -> int:
        return 5 + 6 * channel_count

    def format_feature_names(self, channels: Sequence[str]) -> list[str]:
        statistics = _STATISTICS[: self.statistic_count]
        names = [f"{channel} {statistic}" for channel in channels for statistic in statistics]
        return [*names, "rise rate", "largest rise"]


class Audio(FrontEnd, frozen=True, tag="audio"):
    """Log-mel frames of one column of samples, pooled over `words` or over `steady` windows.

    A missing sample ends a clip, and resets the state. A clip that has no row yet gets one then,
    even if its loudest sound is not prominent or is outside the `gate`.
    """

    rate_hz: int
    mel: LogMel
    words: WordPooling | None = None
    steady: SteadyPooling | None = None
    gate: WordGate | None = None

    open_gate: ClassVar = WordGate(0, MAX_DURATION, np.zeros(0, int), np.zeros(0, int), 0)

    def __post_init__(self) -> None:
        require_range("Audio.rate_hz", self.rate_hz, 1, 2**20)
        require(bool(self.words) != bool(self.steady), "Audio requires either words or steady")
        if self.words:
            require_equal("Audio.mel.coefficient_count % 4", self.mel.coefficient_count % 4, 3)
        else:
            require_equal("Audio.mel.coefficient_count", self.mel.coefficient_count, 0)
        if self.gate:
            require(self.words is not None, "Audio.gate requires words")
            require_equal("the size of Audio.gate.centre", self.gate.centre.size, self.width)

    @property
    def pooling(self) -> WordPooling | SteadyPooling:
        pooling = self.words or self.steady
        assert pooling is not None
        return pooling

    @property
    def width(self) -> int:
        return len(self.pooling.format_feature_names([""] * self.mel.channel_count))

    @property
    def length(self) -> int:
        """The samples that one row can depend on."""
        return self.mel.frame_length + (self.pooling.frame_count - 1) * self.mel.hop_length

    @property
    def padding_rows(self) -> int:
        return 1

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code, whatever follows it

    @property
    def history_size(self) -> int:
        return self.pooling.count_history_words(self.mel.channel_count)

    @property
    def state_size(self) -> int:
        """In 32-bit words. The features replace the last three quarters of the frame."""
        pair_count = self.mel.frame_length // 2
        return _COUNTER_COUNT + self.history_size + max(pair_count, pair_count // 4 + self.width)

    def infer_output(self, port: Port) -> Port:
        require_equal("the stage before an audio stage", port.producer, "")
        require_equal("the input width of audio", port.width, 1)
        return Port("raw", self.width, producer=self.tag)

    def build_tables(self) -> dict[str, Table]:
        gate = self.gate or self.open_gate
        gate_table = Table.build(None, centre=gate.centre, gain=gate.gain)
        return self.mel.build_tables() | {"word_gate": gate_table}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return self.count_code_terms()

    def count_code_terms(self) -> Counter[str]:
        options = {"words": self.words is not None, "frame>256": self.mel.frame_length > 256}
        return Counter(["audio", *(f"audio.{name}" for name in options if options[name])])

    def count_operations(self, port: Port) -> Counter[str]:
        mel, frame_count = self.mel, self.pooling.frame_count if self.words else 1
        gate_size = self.gate.centre.size if self.gate else 0
        return Counter(
            {
                "audio.transform": mel.frame_length * mel.frame_bits,
                "audio.history": (mel.channel_count + 2) * frame_count,
                "audio.features": self.width,
                "steps": mel.band_count * mel.coefficient_count + 5 * gate_size,
            }
        )

    def get_memory(self) -> Memory:
        scratch_bytes = self.mel.frame_length // 2 + 2 * (self.mel.band_count + 2)
        return Memory(stack=scratch_bytes, state=4 * self.state_size)

    def format_architecture(self, port: Port) -> str:
        unit = "words" if self.words else f"windows of {self.length / self.rate_hz:.2g} s"
        features = format_count(self.width, "feature")
        return f"{unit} at {self.rate_hz:,} Hz, {self.mel.band_count} mel bands, {features}"

    def format_input_requirement(self) -> str:
        return "a sample"

    def format_feature_names(self, columns: Sequence[Column]) -> list[str]:
        return self.pooling.format_feature_names(self.mel.format_channel_names(self.rate_hz))

    def extract_features(
        self, stream: Stream, *, is_integer: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        audio, width = self._build_struct(), self.width
        state = np.zeros(self.state_size, np.uint32)
        for start in range(0, max(len(stream), 1), _BLOCK_SAMPLE_COUNT):
            block = stream[start : start + _BLOCK_SAMPLE_COUNT]
            binding.require_width(block.samples, 1)
            with np.errstate(over="ignore"):
                X = np.ascontiguousarray(block.samples, np.int32 if is_integer else np.float32)
            clip_count = np.count_nonzero(X == MISSING_READING if is_integer else np.isnan(X))
            capacity = len(X) // self.mel.hop_length + clip_count + 1
            ends, features = np.empty(capacity, np.int32), np.empty((capacity, width), np.int32)
            count = lib.host_push_audio(
                audio,
                not is_integer,
                len(X),
                ffi.from_buffer(X),
                binding.get_pointer(block.is_restart, np.uint8),
                binding.get_pointer(state, np.uint32),
                binding.get_pointer(ends),
                binding.get_pointer(features),
            )
            yield start + ends[:count].astype(np.intp), features[:count].copy()

    def get_priorities(self, features: np.ndarray) -> np.ndarray:
        """Higher for the row that better represents its clip: the louder word."""
        return features[:, -1] * bool(self.words)

    def _build_struct(self) -> list[dict[str, Any]]:
        gate = self.gate or self.open_gate
        return binding.build_struct(
            min_duration=gate.min_duration,
            max_duration=gate.max_duration,
            max_distance=gate.max_distance,
            gate=binding.build_records(gate.centre, gate.gain),
            **self.mel.build_host_fields(),
            **asdict(self.pooling),
            history_size=self.history_size,
            feature_count=self.width,
        )
