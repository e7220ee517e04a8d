"""The binding to the C core, which fits the heads. cffi releases the GIL in each call."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from geotiny.trainer.methods.cda._core import ffi, lib
from geotiny.trainer.methods.cda.binary_problem import BinaryProblem, Discriminant, PairProblems
from geotiny.trainer.methods.cda.encoded_rows import EncodedRows
from geotiny.trainer.methods.cda.options import RotationOptions

_DENSE_LAYOUTS = {"uint8": lib.CDA_UINT8, "int16": lib.CDA_INT16, "float32": lib.CDA_KERNEL}


def fit_discriminant(
    rows: EncodedRows, binary: BinaryProblem, options: RotationOptions
) -> Discriminant:
    feature_count = len(rows.step)
    max_step = rows.step.max(initial=0)  # the core computes in float32, so steps are normalised
    if not binary.has_both_classes or not max_step:
        return Discriminant.build_constant(feature_count, binary)
    row_fields = _build_row_fields(rows.values, rows.step / max_step)  # owns the buffers
    margin = float(options.resolve_margin(binary.row_count, feature_count))
    direction, result = np.zeros(feature_count), ffi.new("cda_result *")
    if lib.cda_fit(
        ffi.new("cda_rows *", row_fields),
        _convert_problem(binary),
        _convert_options(options, margin),
        _wrap_buffer("double", direction),
        result,
    ):
        raise MemoryError
    if result.cut.score < 0:
        return Discriminant.build_constant(feature_count, binary)
    oop = max_step * result.cut.oop + float((direction * rows.offset).sum())
    return Discriminant(direction, -oop, result.p_value, result.rotation_count)


def fit_pair_discriminants(
    rows: EncodedRows, pairs: PairProblems, options: RotationOptions
) -> dict[int, Discriminant]:
    """`fit_discriminant` for many heads, by head index. Constant heads are omitted."""
    feature_count, pair_count = len(rows.step), len(pairs.head_indices)
    max_step = rows.step.max(initial=0)
    if not max_step:
        return {}
    row_fields = _build_row_fields(rows.values, rows.step / max_step)
    pair_fields = (
        _wrap_buffer("int32_t", pairs.row_indices),
        _wrap_buffer("double", pairs.weights),
        _wrap_buffer("int64_t", pairs.class_starts),
        pair_count,
        _wrap_buffer("int64_t", pairs.negative_classes),
        _wrap_buffer("int64_t", pairs.positive_classes),
        _wrap_buffer("double", pairs.prior_odds),
        _wrap_buffer("double", options.resolve_margin(pairs.row_counts, feature_count)),
    )
    directions, (oops, p_values) = np.zeros((pair_count, feature_count)), np.zeros((2, pair_count))
    rotation_counts = np.zeros(pair_count, np.int32)
    if lib.cda_fit_pairs(
        ffi.new("cda_rows *", row_fields),
        ffi.new("cda_pairs *", pair_fields),
        _convert_options(options, 0.0),
        *(_wrap_buffer("double", array) for array in (directions, oops, p_values)),
        _wrap_buffer("int32_t", rotation_counts),
    ):
        raise MemoryError
    biases = -(max_step * oops + (directions * rows.offset).sum(axis=1))
    heads = map(Discriminant, directions, biases.tolist(), p_values, rotation_counts.tolist())
    indexed = zip(pairs.head_indices.tolist(), heads, strict=True)
    return {index: head for index, head in indexed if not math.isnan(head.bias)}


def find_oop(projections: np.ndarray, binary: BinaryProblem) -> float | None:
    """Return the five-fold OOP of one projection per row, or None if they are all equal."""
    normalised, midpoint, half_range = _normalise_projections(projections)
    cut = ffi.new("cda_cut *")
    if lib.cda_find_oop(_convert_problem(binary), normalised, cut):
        raise MemoryError
    return midpoint + half_range * cut.oop if cut.score >= 0 else None


def compute_prior_shift(projections: np.ndarray, binary: BinaryProblem) -> float:
    """Return the offset that `binary.prior_odds` adds to a threshold on `projections`."""
    normalised, _, half_range = _normalise_projections(projections)
    return half_range * lib.cda_compute_prior_shift(_convert_problem(binary), normalised)


def _normalise_projections(projections: np.ndarray) -> tuple[Any, float, float]:
    """Map to [-1, 1], so that float32 is precise enough for any scale and offset."""
    midpoint = (projections.max() + projections.min()) / 2
    half_range = projections.max() - midpoint or 1.0
    normalised = ((projections - midpoint) / half_range).astype(np.float32)
    return _wrap_buffer("float", normalised), midpoint, half_range


def _build_row_fields(values: Any, step: np.ndarray) -> tuple:
    step_fields = len(step), _wrap_buffer("double", step)
    if not sparse.issparse(values):
        return _DENSE_LAYOUTS[values.dtype.name], *step_fields, _wrap_buffer("char", values)
    row_starts = _wrap_buffer("int64_t", values.indptr.astype(np.int64))
    columns = _wrap_buffer("int32_t", values.indices.astype(np.int32, copy=False))
    return lib.CDA_SPARSE, *step_fields, _wrap_buffer("float", values.data), row_starts, columns


def _convert_problem(binary: BinaryProblem) -> Any:
    arrays = _wrap_buffer("int32_t", binary.row_indices), _wrap_buffer("double", binary.weights)
    fields = binary.row_count, binary.negative_count, *arrays, binary.prior_odds
    return ffi.new("cda_binary_problem *", fields)


def _convert_options(options: RotationOptions, margin: float) -> Any:
    fields = options.max_rotations, options.tol, margin, options.is_paper_variant, options.seed
    return ffi.new("cda_options *", fields)


def _wrap_buffer(c_type: str, array: np.ndarray) -> Any:
    return ffi.from_buffer(f"{c_type}[]", array)
