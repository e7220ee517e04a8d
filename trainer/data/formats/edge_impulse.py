"""Edge Impulse exports: recordings in JSON or CBOR, and the `info.labels` files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from geotiny.errors import GeotinyError
from geotiny.trainer.data.containers import Source, strip_extension
from geotiny.trainer.data.part import Part, build_part, validate_names
from geotiny.trainer.data.text.decoration import decode_text

_DECODE_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)


class _Sensor(Struct):
    name: str


class _Payload(Struct):
    sensors: list[_Sensor]
    values: list[list[float | None] | float | None]
    interval_ms: float = 0


class _Recording(Struct):
    payload: _Payload


class _Label(Struct):
    type: str = "label"
    label: str | float = ""


class _Entry(Struct):
    path: str
    category: str = ""
    label: _Label = msgspec.field(default_factory=_Label)


class _LabelFile(Struct):
    files: list[_Entry]


def is_recording(source: Source, head: str) -> bool:
    if source.extension == "cbor":
        return True
    return (
        source.extension == "json"
        and bool(re.search(r'"(protected|sensors|interval_ms)"\s*:', head))
        and '"payload"' in head
    )


def read_recording(source: Source) -> Part:
    payload = _decode_recording(source).payload
    names = validate_names([sensor.name for sensor in payload.sensors], source.name)
    rows = [row if isinstance(row, list) else [row] for row in payload.values]
    if not rows or not names:
        raise GeotinyError(f"{source.name} has no samples or no sensors. Export it again.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise GeotinyError(
                f"{source.name}: sample {number} has {len(row)} value(s) for {len(names)} "
                "sensor(s). Export it again."
            )
    part = build_part(source, pl.DataFrame(np.array(rows, float), list(names), orient="row"))
    has_rate = 1e-6 < payload.interval_ms < np.inf
    return replace(part, sample_rate_hz=1000 / payload.interval_ms if has_rate else None)


def assign_labels(parts: Sequence[Part], label_files: Sequence[Source]) -> list[Part]:
    """Set `Part.label` of every part if an `info.labels` file lists any of them."""
    entries: dict[PurePosixPath, _Entry] = {}
    # A file nearer to the recording takes precedence.
    for source in sorted(label_files, key=lambda source: len(source.path.parts)):
        for entry in _read_entries(source):
            entries[strip_extension(source.path.parent / entry.path)] = entry
    if not entries or not any(part.path in entries for part in parts):
        return list(parts)
    return [replace(part, label=_get_label(entries.get(part.path), part)) for part in parts]


def _decode_recording(source: Source) -> _Recording:
    data = source.read_bytes()
    errors: tuple[type[Exception], ...] = _DECODE_ERRORS
    try:
        if source.extension == "json":
            return msgspec.json.decode(decode_text(data), type=_Recording)
        import cbor2

        errors += (cbor2.CBORError,)
        return msgspec.convert(cbor2.loads(data), _Recording)
    except errors as error:
        raise GeotinyError(
            f"{source.name} is not a valid Edge Impulse recording ({error}). "
            "Export it again, or remove it."
        ) from None


def _read_entries(source: Source) -> list[_Entry]:
    try:
        return msgspec.json.decode(decode_text(source.read_bytes()), type=_LabelFile).files
    except (OSError, *_DECODE_ERRORS) as error:
        raise GeotinyError(
            f"{source.name} cannot be read ({error}). "
            "Export it again, or delete it to use the file names."
        ) from None


def _get_label(entry: _Entry | None, part: Part) -> str:
    if entry is None:
        return ""
    if entry.label.type == "multi-label":
        raise GeotinyError(
            f"{part.name} has several labels. Split it into one sample for each label."
        )
    # The studio labels a live test capture "testing" until the user relabels it.
    return "" if entry.label.label == entry.category == "testing" else str(entry.label.label)
