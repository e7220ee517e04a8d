"""JSON with numpy arrays as nested lists."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from geotiny.model.fixed_point import Component

Decoded = TypeVar("Decoded")


def encode_json(value: object) -> bytes:
    return msgspec.json.encode(_omit_defaults(value), enc_hook=lambda array: array.tolist())


def _omit_defaults(value: object) -> object:
    """msgspec's own option compares by identity, so pickling would change a fingerprint."""
    if isinstance(value, tuple):
        return list(map(_omit_defaults, value))
    if not isinstance(value, Component):
        return value
    config, fields = value.__struct_config__, msgspec.structs.asdict(value)
    defaults = dict(zip(reversed(fields), reversed(value.__struct_defaults__), strict=False))
    encoded: dict[Any, object] = {config.tag_field: config.tag} if config.tag else {}
    for name, field in fields.items():
        if name not in defaults or isinstance(field, np.ndarray) or field != defaults[name]:
            encoded[name] = _omit_defaults(field)
    return encoded


def decode_json(document: bytes | msgspec.Raw, target_type: type[Decoded]) -> Decoded:
    return msgspec.json.decode(document, type=target_type, dec_hook=_decode_array)


def _decode_array(_: type, values: Any) -> np.ndarray:
    array = np.array(values)
    return array if array.size else array.astype(np.int64)
