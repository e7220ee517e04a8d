"""JSON lines, and a JSON array of records. Nested objects and arrays become columns."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import ENCODING_ERROR, REPLACEMENT_CHARACTER
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.messages import Omission
from geotiny.trainer.data.part import NoTableError, Part, ReadOptions, build_part
from geotiny.trainer.data.text.decoration import decode_text, strip_invisible
from geotiny.trainer.data.text.layout import is_marker
from geotiny.trainer.data.text.malformed_rows import report_malformed_lines
from geotiny.trainer.data.text.reader import (
    EMPTY_ROWS,
    MIN_BULK_BYTES,
    find_block_starts,
    read_text,
)

_RECORD_LINE = re.compile(r'^[ \t]*\{[ \t]*".*\}[ \t,]*$', re.M)
# Python and Arduino print these, and JSON does not allow them.
_NON_FINITE = re.compile(r"(?<=[:,\[]) ?-?(?:nan|inf|infinity|ovf)(?= ?[,}\]])", re.I)
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def is_json(source: Source, head: str) -> bool:
    if source.extension in ("json", "jsonl", "ndjson"):
        return True
    if "{" not in head:
        return False
    record_count = len(_RECORD_LINE.findall(head))
    return record_count * 2 > sum(not is_marker(line) for line in head.split("\n"))


def read_json(source: Source) -> Part:
    if part := _read_uniform_lines(source):
        return part
    text = strip_invisible(decode_text(source.read_bytes()))
    try:
        if not text.lstrip().startswith("[") and _RECORD_LINE.search(text):
            return _read_lines(source, text)
        return _read_array(source, text)
    except _POLARS_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise GeotinyError(
            f"The records of {source.name} do not have one structure ({cause}). "
            "Give each key the same type in every record."
        ) from None


def _read_uniform_lines(source: Source) -> Part | None:
    """Flat records of numbers with one key order are a serial log, which parses faster."""
    head = source.read_bytes(MIN_BULK_BYTES)
    record = _decode_line(decode_text(head.partition(b"\n")[0]))
    if len(head) < MIN_BULK_BYTES or not _is_record(record):
        return None
    if all(type(value) in (int, float) for value in record.values()):
        with suppress(GeotinyError):
            part = read_text(source, ReadOptions(keep_boundary_rows=True))
            if part.column_names == tuple(record) and not part.omissions:
                return part
    return None


def _read_array(source: Source, text: str) -> Part:
    try:
        document = msgspec.json.decode(text.strip() or "[]")
    except (msgspec.DecodeError, RecursionError) as error:
        raise GeotinyError(f"{source.name} is not valid JSON ({error}). Export it again.") from None
    if not document or not isinstance(document, list) or not all(map(_is_record, document)):
        raise NoTableError(
            f"{source.name} is not an Edge Impulse recording, JSON lines or an array of records. "
            "Convert it to one of these."
        )
    return build_part(source, pl.read_json(text.encode(), infer_schema_length=None))


def _read_lines(source: Source, text: str) -> Part:
    text = text.rstrip()
    records, line_numbers, blank_lines, message_lines, causes = [], [], [], [], {}
    for line_number, line in enumerate(_NON_FINITE.sub("null", text).split("\n"), 1):
        line = line.strip(" \t,")
        if _is_record(_decode_line(line)):
            records.append(line)
            line_numbers.append(line_number)
        elif is_marker(line):
            blank_lines.append(line_number)
        elif re.search(r'[{}]|":', line):
            is_undecodable = REPLACEMENT_CHARACTER in line
            causes[line_number] = (
                f"it {ENCODING_ERROR[:-1]}" if is_undecodable else "it is not JSON"
            )
        else:
            message_lines.append(line_number)
    omissions = report_malformed_lines(causes, len(records), source.name)
    for description, numbers in ("line(s) of text", message_lines), (EMPTY_ROWS, blank_lines):
        if numbers:
            omissions.append(Omission(description, source.name, numbers))
    frame = pl.read_ndjson("\n".join(records).encode(), infer_schema_length=None)
    part = build_part(source, frame, np.array(line_numbers, np.int32))
    block_starts = find_block_starts(part.line_numbers, blank_lines)
    return replace(part, block_starts=block_starts, omissions=tuple(omissions))


def _decode_line(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return None


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and bool(value)
