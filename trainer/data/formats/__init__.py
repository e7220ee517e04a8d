"""One reader for each file format, and the choice among them."""

from collections.abc import Callable

from geotiny.trainer.data.containers import Source, make_read_error
from geotiny.trainer.data.formats import (
    arff,
    edge_impulse,
    json_records,
    libsvm,
    parquet,
    signals,
    ucr,
    workbook,
)
from geotiny.trainer.data.part import Part, ReadOptions
from geotiny.trainer.data.text.decoration import decode_text
from geotiny.trainer.data.text.reader import read_text

_SNIFFED_BYTES = 16_384

# Each test gets the source and its decoded start. The first format that accepts a file reads it.
_FORMATS: tuple[tuple[Callable[[Source, str], bool], Callable[[Source], Part]], ...] = (
    (parquet.is_parquet, parquet.read_parquet),
    (edge_impulse.is_recording, edge_impulse.read_recording),
    (json_records.is_json, json_records.read_json),
    (ucr.is_ts, ucr.read_ts),
    (arff.is_arff, arff.read_arff),
    (libsvm.is_libsvm, libsvm.read_libsvm),
)


def read_source(source: Source, options: ReadOptions) -> list[Part]:
    """Return one part, or for a workbook one part a sheet."""
    try:
        start = source.read_bytes(_SNIFFED_BYTES)
        if workbook.is_workbook(start):
            parts = workbook.read_workbook(source, options)
        else:
            head = decode_text(start)
            reader = next((read for accepts, read in _FORMATS if accepts(source, head)), None)
            parts = [reader(source) if reader else read_text(source, options)]
    except OSError as error:
        raise make_read_error(source.name, error) from None
    if options.axis_count is None:
        return parts
    return [signals.split_signals(part, options.axis_count) for part in parts]
