"""Clips as a table with one row for each word or window."""

from dataclasses import replace

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.model.clips import Clips
from geotiny.trainer.audio.designs import SoundShape, build_reference_stage
from geotiny.trainer.audio.front_end import AudioTrainer, extract_rows
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.splitting.grouping import RowSources, group_rows
from geotiny.trainer.training_set import TrainingSet

_BLOCK_SECONDS = 0.024
_PROMINENCE_DB = 14
_MIN_EVENTFUL_FRACTION = 0.6
_MAX_WORD_CLIP_SECONDS = 2.5
_MAX_CLIP_SECONDS = 6.0  # a longer one is a recording of several words or windows
_WORD_MARGIN_SECONDS = 0.6
_MIN_WINDOW_SECONDS = 1.0
_MIN_ROWS_PER_CLASS, _MIN_ROWS_WITHOUT_CLASSES = 20, 400


def build_clip_table(
    data: TrainingSet, clips: Clips, origin_name: str | None, window: int | None, stride: int | None
) -> TrainingTable:
    """`data` has one row for each clip. `window` asks for steady windows of that many samples."""
    _require_window(window, stride, clips.rate_hz)
    levels = [_measure_levels(clip, clips.rate_hz) for clip in clips.samples]
    seconds = float(np.median(clips.lengths)) / clips.rate_hz
    is_short, is_long = seconds <= _MAX_WORD_CLIP_SECONDS, seconds > _MAX_CLIP_SECONDS
    peaks = [_find_word_peaks(clip_levels) for clip_levels in levels]
    has_words = bool(np.mean([len(found) > 0 for found in peaks]) >= _MIN_EVENTFUL_FRACTION)
    has_words &= not window and (is_short or bool(data.is_supervised and data.classes))
    length = window or _select_window_length(data, clips, has_words and is_long)
    spans = [
        (index, span)
        for index, clip_length in enumerate(clips.lengths)
        for span in _cut_clip(clip_length, peaks[index], length, clips.rate_hz, has_words=has_words)
    ]
    sources = np.array([index for index, _ in spans])
    pieces = Clips(tuple(clips.samples[index][span] for index, span in spans), clips.rate_hz)
    shape = SoundShape(
        clips.rate_hz,
        window_seconds=length / clips.rate_hz,
        word_seconds=_measure_word_extent(levels, peaks) if has_words else None,
        prefers_words=has_words and (is_short or is_long),
    )
    reference = build_reference_stage(shape)
    rows = replace(
        data.select_rows(sources),
        X=extract_rows(reference, pieces)[0],
        columns=tuple(map(Column, reference.format_feature_names(()))),
        row_ids=np.arange(len(sources)),
    )
    is_cut = len(sources) > len(data)
    row_sources = RowSources(
        origin_name,
        sources if is_cut and len(data) > 1 else None,
        "clips",
        time_index=np.arange(len(rows)) if is_cut else None,
    )
    grouping = group_rows(rows, row_sources)
    noun = "clips" if not is_cut else "words" if has_words else "windows"
    notes = [f"Cut {len(data):,} clips into {len(rows):,} {noun}."] * is_cut
    return TrainingTable(
        grouping.data,
        data.columns,
        len(data),
        AudioTrainer(pieces, shape, noun),
        grouping.protocol,
        (*notes, *grouping.notes),
    )


def _require_window(window: int | None, stride: int | None, rate_hz: int) -> None:
    if stride is not None:
        raise GeotinyError("`stride` does not apply to sound, whose windows are adjacent.")
    minimum, maximum = rate_hz // 10, int(_MAX_CLIP_SECONDS * rate_hz)
    if window is not None and window not in range(minimum, maximum + 1):
        raise GeotinyError(
            f"For sound at {rate_hz:,} Hz, `window` must be from {minimum:,} to {maximum:,} "
            f"samples; got {window!r}."
        )


def _measure_levels(clip: np.ndarray, rate_hz: int) -> np.ndarray:
    """The power of each block, in decibels above one count."""
    length = min(round(_BLOCK_SECONDS * rate_hz), len(clip))
    blocks = clip[: len(clip) // length * length].reshape(-1, length)
    return 10 * np.log10(blocks.var(axis=1, dtype=np.float32) + 1)


def _find_word_peaks(levels: np.ndarray) -> np.ndarray:
    """The blocks that stand out from both sides. A clip may be trimmed to its word."""
    from scipy.signal import find_peaks

    radius = round(_WORD_MARGIN_SECONDS / _BLOCK_SECONDS)
    padded = np.pad(levels, 1, constant_values=levels.min())
    # A flat top may be longer than the window in which its prominence is measured.
    padded = padded - 1e-4 * np.arange(len(padded))
    peaks, _ = find_peaks(padded, distance=radius, prominence=_PROMINENCE_DB, wlen=4 * radius)
    return peaks - 1


def _measure_word_extent(levels: list[np.ndarray], peaks: list[np.ndarray]) -> float:
    """The seconds from its peak within which nearly every word has faded on both sides."""
    extents = []
    for clip_levels, clip_peaks in zip(levels, peaks, strict=True):
        for peak in clip_peaks:
            is_quiet = clip_levels < clip_levels[peak] - _PROMINENCE_DB
            sides = is_quiet[peak::-1], is_quiet[peak:]
            extents.append(max(np.append(side, True).argmax() for side in sides))
    return float(np.quantile(extents, 0.97)) * _BLOCK_SECONDS


def _select_window_length(data: TrainingSet, clips: Clips, has_repeated_words: bool) -> int:
    """A whole clip, unless that is long or leaves too few rows."""
    minimum = _MIN_WINDOW_SECONDS * clips.rate_hz
    length = float(np.median(clips.lengths))
    if has_repeated_words:
        return int(minimum)
    has_classes = data.is_supervised and data.classes
    row_count = (
        _MIN_ROWS_PER_CLASS * len(data.classes) if has_classes else _MIN_ROWS_WITHOUT_CLASSES
    )
    max_length = np.clip(
        clips.lengths.sum() / row_count, minimum, _MAX_CLIP_SECONDS * clips.rate_hz
    )
    return int(
        length
        if length < 2 * max_length and length <= _MAX_CLIP_SECONDS * clips.rate_hz
        else max_length
    )


def _cut_clip(
    sample_count: int, peaks: np.ndarray, length: int, rate_hz: int, *, has_words: bool
) -> list[slice]:
    """A long clip's words or else its windows, or the whole of a short clip."""
    if has_words and sample_count <= _MAX_CLIP_SECONDS * rate_hz:
        return [slice(None)]
    if has_words and len(peaks):
        centres = peaks * round(_BLOCK_SECONDS * rate_hz)
        limits = np.concatenate([[0], (centres[1:] + centres[:-1]) // 2, [sample_count]])
        starts = np.maximum(limits[:-1], centres - rate_hz)
        return list(map(slice, starts, np.minimum(limits[1:], centres + rate_hz)))
    if sample_count < 2 * length:
        return [slice(None)]
    return [slice(start, start + length) for start in range(0, sample_count - length + 1, length)]
