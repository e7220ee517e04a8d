"""The model file: one JSON document, gzipped so that corruption fails a checksum."""

import gzip
import re
import zlib
from os import PathLike
from pathlib import Path

import msgspec
from msgspec.structs import replace

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.files import write_files
from geotiny.model.formats import v1
from geotiny.model.formats.encoding import decode_json, encode_json
from geotiny.model.integer import IntegerModel

FORMAT_VERSION = 2
_EARLIER_READERS = {1: v1.read_model}
# msgspec's messages for a field, a tag or an enum member that this release does not define.
_UNKNOWN_NAME = re.compile(r"unknown field|Invalid (enum )?value '")


class _Envelope(msgspec.Struct):
    geotiny: int  # the format version
    model: msgspec.Raw


def compute_fingerprint(model: IntegerModel) -> int:
    """The 32-bit checksum that firmware reports."""
    content = (model.columns, model.task, model.stages, model.label_columns, model.sample_rate_hz)
    return zlib.crc32(encode_json(content)) ^ model.fingerprint_mask


def save(model: IntegerModel, path: str | PathLike[str]) -> None:
    document = encode_json(_Envelope(FORMAT_VERSION, msgspec.Raw(encode_json(model))))
    limits.require_at_most(
        len(document), limits.MAX_MODEL_BYTES, "bytes of model", "Train with a flash budget."
    )
    write_files({Path(path): gzip.compress(document, compresslevel=6, mtime=0)})


def load(path: str | PathLike[str]) -> IntegerModel:
    try:
        with gzip.open(path) as stream:
            document = stream.read(limits.MAX_MODEL_BYTES + 1)
        if len(document) > limits.MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to over {limits.MAX_MODEL_BYTES:,} bytes")
        envelope = decode_json(document, _Envelope)
        if envelope.geotiny <= FORMAT_VERSION:
            return _decode_model(envelope)
        cause = f"it has format version {envelope.geotiny}, and this one reads {FORMAT_VERSION}"
    except FileNotFoundError as error:
        raise GeotinyError(
            f"There is no model file {path}. Run `geotiny train DATA`, or name another file."
        ) from error
    except (
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        RecursionError,
        ValueError,
        msgspec.MsgspecError,
    ) as error:
        cause = str(error)
        if not (isinstance(error, msgspec.ValidationError) and _UNKNOWN_NAME.search(cause)):
            raise GeotinyError(
                f"{path} is damaged or is not a geotiny model ({error}). Train it again."
            ) from error
    except OSError as error:
        raise GeotinyError(f"Cannot read {path}: {error.strerror}.") from error
    raise GeotinyError(f"{path} is from a newer release ({cause}). To open it, upgrade geotiny.")


def _decode_model(envelope: _Envelope) -> IntegerModel:
    if envelope.geotiny == FORMAT_VERSION:
        return decode_json(envelope.model, IntegerModel)
    if envelope.geotiny not in _EARLIER_READERS:
        raise ValueError(f"there is no format version {envelope.geotiny}")
    model, fingerprint = _EARLIER_READERS[envelope.geotiny](envelope.model)
    return replace(model, fingerprint_mask=fingerprint ^ compute_fingerprint(model))
