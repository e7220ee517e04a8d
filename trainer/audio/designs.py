"""The audio stages that suit some sound, and that leave room in a budget for a model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geotiny.model.footprint import Footprint, price_terms
from geotiny.model.log_mel import LogMel
from geotiny.model.stages.audio import (
    MAX_FRAME_COUNT,
    MAX_RADIUS,
    Audio,
    SteadyPooling,
    WordPooling,
)
from geotiny.trainer.budget import Budget

_LOW_RATE_HZ = 8_000
_FRAME_SECONDS = 0.032
_MIN_WORD_SECONDS = 0.4  # on each side of the peak
_WORD_OCTAVE_COUNT, _STEADY_OCTAVE_COUNT = 8, 10
# By (has_words, is_supervised), from the largest: cepstral coefficients and segments of a word, or
# bands and statistics of a steady sound.
_SIZES = {
    (True, True): [(11, 8), (11, 6), (7, 6), (7, 4), (3, 4)],
    (True, False): [(7, 4), (3, 4)],
    (False, True): [(16, 4), (12, 4), (8, 4), (8, 2)],
    (False, False): [(24, 2), (16, 2), (12, 2), (8, 2), (8, 1)],
}
# What a useful model of the features takes: once, and for each feature.
_MODEL_SIZE, _FEATURE_SIZE = Footprint(1_000, 200), Footprint(18, 2)


@dataclass(frozen=True)
class SoundShape:
    """What the clips are like, whatever their labels.

    Attributes
    ----------
    window_seconds : the length of a window of steady sound
    word_seconds : how far a word extends from its peak, or None if the clips hold no words
    """

    rate_hz: int
    window_seconds: float
    word_seconds: float | None = None
    prefers_words: bool = False


def build_reference_stage(shape: SoundShape) -> Audio:
    """A cheap stage whose features show which clips are copies or outliers."""
    if shape.prefers_words:
        return _build_word_stage(shape, shape.rate_hz, _get_frame_bits(shape.rate_hz), 7, 4)
    return _build_steady_stage(shape, shape.rate_hz, _get_frame_bits(shape.rate_hz), 16, 2)


def list_stages(shape: SoundShape, budget: Budget, *, is_supervised: bool) -> list[Audio]:
    """For each rate and kind of pooling, the largest stage that fits. The preferred come first.

    If none fits, the smallest is the only one. A detector prefers the higher rate, since no label
    can show that a fault is inaudible at the lower.
    """
    rates = sorted({min(shape.rate_hz, _LOW_RATE_HZ), shape.rate_hz}, reverse=not is_supervised)
    kinds = [True, False] if shape.prefers_words else [False, *[True] * bool(shape.word_seconds)]
    series = [
        list(_generate_sizes(shape, rate, has_words=has_words, is_supervised=is_supervised))
        for has_words in kinds
        for rate in rates
    ]
    largest = [next((s for s in stages if _is_affordable(s, budget)), None) for stages in series]
    if any(largest[: len(rates)]):
        return list(filter(None, largest))
    return [series[int(np.argmin(rates))][-1]]


def _generate_sizes(
    shape: SoundShape, rate_hz: int, *, has_words: bool, is_supervised: bool
) -> Iterator[Audio]:
    sizes = _SIZES[has_words, is_supervised]
    build_stage = _build_word_stage if has_words else _build_steady_stage
    frame_bits = _get_frame_bits(rate_hz)
    yield from (build_stage(shape, rate_hz, frame_bits, *size) for size in sizes)
    if frame_bits > 7 and not has_words:  # shorter frames would lengthen a word's history
        yield build_stage(shape, rate_hz, frame_bits - 1, *sizes[-1])


def _get_frame_bits(rate_hz: int) -> int:
    return int(np.clip(np.rint(np.log2(_FRAME_SECONDS * rate_hz)), 7, 9))


def _build_word_stage(
    shape: SoundShape, rate_hz: int, frame_bits: int, coefficient_count: int, segment_count: int
) -> Audio:
    band_count = 16 if frame_bits < 9 else 20
    mel = LogMel.from_rate(
        rate_hz, frame_bits, band_count, _WORD_OCTAVE_COUNT, coefficient_count=coefficient_count
    )
    seconds = max(shape.word_seconds or 0, _MIN_WORD_SECONDS)
    radius = min(int(np.ceil(seconds * rate_hz / mel.hop_length)) + 1, MAX_RADIUS)
    return Audio(rate_hz, mel, words=WordPooling(radius, segment_count))


def _build_steady_stage(
    shape: SoundShape, rate_hz: int, frame_bits: int, band_count: int, statistic_count: int
) -> Audio:
    mel = LogMel.from_rate(rate_hz, frame_bits, band_count, _STEADY_OCTAVE_COUNT)
    hop_count = (round(shape.window_seconds * rate_hz) - mel.frame_length) // mel.hop_length
    frame_count = int(np.clip(hop_count + 1, 1, MAX_FRAME_COUNT))
    return Audio(rate_hz, mel, steady=SteadyPooling(frame_count, statistic_count))


def _is_affordable(stage: Audio, budget: Budget) -> bool:
    code = [price_terms(stage.count_code_terms(), core) for core in budget.cores]
    memory = stage.get_memory()
    flash = max(size.flash for size in code) + sum(t.nbytes for t in stage.build_tables().values())
    ram = max(size.ram for size in code) + memory.stack + memory.state
    return budget.admits_front_end(
        stage,
        Footprint(
            flash + _MODEL_SIZE.flash + _FEATURE_SIZE.flash * stage.width,
            ram + _MODEL_SIZE.ram + _FEATURE_SIZE.ram * stage.width,
            memory.state,
        ),
    )
