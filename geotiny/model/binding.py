"""Conversions between numpy arrays and the arguments of the runtime's host binding."""

from typing import Any

import numpy as np

from geotiny.model.fixed_point import ExponentialScale
from geotiny.runtime._host import ffi, lib


def get_pointer(array: np.ndarray, dtype: type = np.int32) -> Any:
    """A pointer that keeps the values alive. They are copied unless contiguous and of `dtype`."""
    return ffi.from_buffer(f"{np.dtype(dtype)}_t[]", np.ascontiguousarray(array, dtype))


def get_output_pointer(array: np.ndarray) -> Any:
    """A pointer to a column-major array, never to a copy."""
    return ffi.from_buffer(f"{array.dtype}_t[]", array.T)


def allocate_column_major(row_count: int, column_count: int) -> np.ndarray:
    return np.empty((row_count, column_count), np.int32, order="F")


def require_width(array: np.ndarray, width: int) -> None:
    if array.ndim != 2 or array.shape[1] != width:
        raise ValueError(f"Expected rows of {width} values; got an array of shape {array.shape}.")


def build_struct(**fields: Any) -> list[dict[str, Any]]:
    """A pointer argument to a C struct with these named fields."""
    return [fields]


def build_batch(activations: np.ndarray, width: int) -> list[dict[str, Any]]:
    require_width(activations, width)
    is_row_major = activations.flags.c_contiguous
    return build_struct(
        x=get_pointer(activations if is_row_major else activations.T, np.int16),
        row_count=len(activations),
        column_count=width,
        row_step=width if is_row_major else 1,
        column_step=1 if is_row_major else len(activations),
        tile=get_output_pointer(np.zeros(width * lib.HOST_LANE_COUNT, np.int32)),
    )


def build_exp_scale(scale: ExponentialScale) -> list[dict[str, Any]]:
    return build_struct(factor=scale.factor, shift=scale.shift, cutoff=scale.cutoff)


def build_records(*fields: np.ndarray) -> dict[str, Any]:
    """A `host_records` struct: one record of int32 fields for each index."""
    return {"fields": get_pointer(np.column_stack(fields)), "count": len(fields[0])}


def compute_predictions(scores: np.ndarray, *, is_multilabel: bool = False) -> np.ndarray:
    """The index of each row's first maximum or, for multilabel, a bit for each positive score."""
    predictions = np.empty(len(scores), np.int32)
    lib.host_decide(
        get_output_pointer(scores), *scores.shape, is_multilabel, get_output_pointer(predictions)
    )
    return predictions
