"""WAV and FLAC files, as a table with one row for each clip."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model.clips import PCM_COLUMN, Clips, convert_to_pcm
from geotiny.trainer.data.containers import Inventory, Source, make_read_error
from geotiny.trainer.data.formats.edge_impulse import assign_labels
from geotiny.trainer.data.messages import Omission
from geotiny.trainer.data.part import Part, build_part
from geotiny.trainer.data.table import Table

MAX_RATE_HZ = 16_000  # of a model
FILE_RATES_HZ = range(1_000, 768_001)
_BLOCK_VALUE_COUNT = 2**20
_MAX_FLOAT_MAGNITUDE = 4  # an editor's headroom; larger values are counts
_UNKNOWN_FRAME_COUNT = 2**63 - 1
_TRUNCATED_DATA = re.compile(r"^data : \d+ \(should be \d+\)", re.M)


def is_sound(source: Source) -> bool:
    return source.extension in ("wav", "flac")


def read_sound_table(inventory: Inventory, rate_hz: int | None) -> Table:
    """Resample to `rate_hz` or, by default, to the lowest of the files' rates and MAX_RATE_HZ."""
    sources = list(filter(is_sound, inventory.sources))
    others = [source for source in inventory.sources if not is_sound(source)]
    omissions = [*inventory.omissions, *(Omission("non-audio file(s)", s.name) for s in others)]
    rates, notes = _read_rates(sources)
    rate_hz = rate_hz or min(*rates, MAX_RATE_HZ)
    if resampled_count := sum(rate != rate_hz for rate in rates):
        notes.append(f"Resampled {resampled_count:,} clip(s) to {rate_hz:,} Hz.")
    samples = tuple(_read_samples(source, rate_hz) for source in sources)
    template = replace(build_part(sources[0], pl.DataFrame({PCM_COLUMN.name: [0]})), rows="")
    parts: Sequence[Part] = [replace(template, name=s.name, path=s.path) for s in sources]
    return Table(
        pl.DataFrame({PCM_COLUMN.name: np.arange(len(parts), dtype=float)}),
        (PCM_COLUMN.name,),
        {},
        tuple(assign_labels(parts, inventory.label_files)),
        np.arange(len(parts)),
        np.ones(len(parts), int),
        np.zeros(len(parts), bool),
        tuple(omissions),
        tuple(notes),
        clips=Clips(samples, rate_hz, tuple(source.name for source in sources)),
    )


def _read_rates(sources: Sequence[Source]) -> tuple[list[int], list[str]]:
    """Check every header before any file is decoded. Returns the rates, and notes."""
    import soundfile

    rates, truncated_names, seconds = [], [], 0.0
    for source in sources:
        try:
            with source.open_stream() as stream:
                header = soundfile.info(stream)
        except (OSError, soundfile.LibsndfileError) as error:
            raise _make_error(source, error) from None
        if header.samplerate not in FILE_RATES_HZ:
            raise GeotinyError(
                f"{source.name} has a rate of {header.samplerate:,} Hz; it must be from "
                f"{FILE_RATES_HZ[0]:,} to {FILE_RATES_HZ[-1]:,}."
            )
        if header.frames == _UNKNOWN_FRAME_COUNT:
            raise GeotinyError(f"{source.name} has no length in its header. Encode it again.")
        seconds += header.duration
        limits.require_at_most(
            int(seconds),
            limits.MAX_AUDIO_SECONDS,
            f"seconds (at {source.name})",
            "Use fewer clips.",
        )
        rates.append(header.samplerate)
        truncated_names += [source.name] * bool(_TRUNCATED_DATA.search(header.extra_info))
    note = f"{len(truncated_names):,} file(s) are shorter than their headers state, such as"
    return rates, [f"{note} {name}." for name in truncated_names[:1]]


def _read_samples(source: Source, rate_hz: int) -> np.ndarray:
    """The mean of the channels, as int16."""
    import soundfile

    try:
        with source.open_stream() as stream, soundfile.SoundFile(stream) as sound:
            blocks = sound.blocks(
                _BLOCK_VALUE_COUNT // sound.channels, frames=sound.frames, dtype="float32"
            )
            mono = [block.reshape(len(block), -1).mean(axis=1) for block in blocks]
    except (OSError, soundfile.LibsndfileError) as error:
        raise _make_error(source, error) from None
    if not mono:
        raise GeotinyError(
            f"{source.name} has no samples, by its header. Record it again, or remove it."
        )
    values = np.concatenate(mono)
    if not np.isfinite(values).all():
        raise GeotinyError(f"{source.name} has samples that are NaN or infinite. Remove it.")
    if (peak := np.abs(values).max()) > _MAX_FLOAT_MAGNITUDE:
        raise GeotinyError(f"{source.name} has a sample of {peak:.6g}. Scale its floats to -1..1.")
    return convert_to_pcm(values.clip(-1, 1) * 2**15, sound.samplerate, rate_hz)


def _make_error(source: Source, error: Exception) -> GeotinyError:
    cause = getattr(error, "error_string", "").rstrip(".")
    return make_read_error(source.name, ValueError(cause) if cause else error)
