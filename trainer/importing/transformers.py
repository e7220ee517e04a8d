"""Tracing of scikit-learn's fitted transformers: the features that each computes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from geotiny import limits
from geotiny.trainer.importing.features import (
    Feature,
    Term,
    UnsupportedError,
    combine_features,
    get_single_terms,
    is_missing,
)

_MAX_MIXED_TERM_COUNT = 1_000_000
_MAX_CATEGORY_CODE = 2**24
_AFFINE_PROBES = np.array([0, 1, -1_000.5, 0.25, 1_000.5])


class _NamedError(UnsupportedError):
    """Its message already names the innermost step."""


def trace_steps(steps: Iterable[tuple[str, Any]], features: list[Feature]) -> list[Feature]:
    """Return the output of `steps` in sequence. Raises UnsupportedError, which names the step."""
    for name, step in steps:
        try:
            features = features if step in (None, "passthrough") else _trace(step, features)
        except _NamedError:
            raise
        except UnsupportedError as error:
            raise _NamedError(f"in the step {name!r}, {error}") from None
    return features


def convert_to_array(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, float)


@singledispatch
def _trace(step: Any, features: list[Feature]) -> list[Feature]:
    raise UnsupportedError(f"{type(step).__name__} is not supported")


@_trace.register(Pipeline)
def _trace_pipeline(step: Any, features: list[Feature]) -> list[Feature]:
    return trace_steps(step.steps, features)


@_trace.register(FeatureUnion)
def _trace_union(step: Any, features: list[Feature]) -> list[Feature]:
    return _trace_branches(step, [(name, part, features) for name, part in step.transformer_list])


@_trace.register(ColumnTransformer)
def _trace_columns(step: Any, features: list[Feature]) -> list[Feature]:
    indices = step._transformer_to_input_indices  # resolves names, masks, slices and callables
    branches = [
        (name, part, [features[index] for index in indices[name]])
        for name, part, _ in step.transformers_
    ]
    return _trace_branches(step, branches)


def _trace_branches(step: Any, branches: list[tuple[str, Any, list[Feature]]]) -> list[Feature]:
    outputs = []
    for name, part, features in branches:
        if part != "drop" and features:
            weight = (step.transformer_weights or {}).get(name, 1)
            traced = trace_steps([(name, part)], features)
            outputs += traced if weight == 1 else _scale(traced, np.full(len(traced), weight), 0)
    return outputs


@_trace.register(SelectorMixin)
def _trace_selector(step: Any, features: list[Feature]) -> list[Feature]:
    return [features[index] for index in step.get_support(indices=True)]


@_trace.register(preprocessing.StandardScaler)
@_trace.register(preprocessing.RobustScaler)
@_trace.register(preprocessing.MinMaxScaler)
@_trace.register(preprocessing.MaxAbsScaler)
def _trace_scaler(step: Any, features: list[Feature]) -> list[Feature]:
    """The inverse is probed, because `transform` may clip."""
    zero, one = convert_to_array(step.inverse_transform(np.outer([0, 1], np.ones(len(features)))))
    return _scale(features, 1 / (one - zero), -zero / (one - zero))


@_trace.register(preprocessing.FunctionTransformer)
def _trace_function(step: Any, features: list[Feature]) -> list[Feature]:
    if step.func is None:
        return features
    probes = _AFFINE_PROBES[:, None] + np.arange(len(features))
    with suppress(ValueError, TypeError, AttributeError, LookupError), np.errstate(all="ignore"):
        outputs = convert_to_array(step.func(probes.copy(), **step.kw_args or {}))
        factors = outputs[1] - outputs[0]
        offsets = outputs[0] - factors * probes[0]
        if outputs.shape == probes.shape and np.allclose(outputs, factors * probes + offsets):
            return _scale(features, factors, offsets)
    raise UnsupportedError("FunctionTransformer is supported only if it scales each column")


def _scale(features: list[Feature], factors: np.ndarray, offsets: Any) -> list[Feature]:
    offsets = np.broadcast_to(offsets, factors.shape).tolist()
    return [
        combine_features([feature], factor, offset)
        for feature, factor, offset in zip(features, factors[:, None], offsets, strict=True)
    ]


@_trace.register(PCA)
@_trace.register(IncrementalPCA)
@_trace.register(TruncatedSVD)
@_trace.register(LinearDiscriminantAnalysis)
def _trace_projection(step: Any, features: list[Feature]) -> list[Feature]:
    origin = np.zeros((1, len(features)))
    offsets = convert_to_array(step.transform(origin))[0]
    if (count := sum(map(len, features)) * len(offsets)) > _MAX_MIXED_TERM_COUNT:
        raise UnsupportedError(f"{count:,} weights is over the limit of {_MAX_MIXED_TERM_COUNT:,}")
    weights = convert_to_array(step.transform(np.eye(len(features)))) - offsets
    return list(map(combine_features, [features] * len(offsets), weights.T, offsets.tolist()))


@_trace.register(SimpleImputer)
def _trace_imputer(step: Any, features: list[Feature]) -> list[Feature]:
    if not is_missing(step.missing_values):
        raise UnsupportedError(
            f"SimpleImputer needs missing_values=nan; got {step.missing_values!r}"
        )
    terms = get_single_terms(features, "SimpleImputer")
    outputs = [
        term.impute(0 if is_missing(value) else value)
        for term, value in zip(terms, step.statistics_.tolist(), strict=True)
        if step.keep_empty_features or not is_missing(value)
    ]
    for term in [terms[index] for index in step.indicator_.features_] if step.indicator_ else ():
        outputs.append(Term(term.column, 0, 0, float(is_missing(term.missing))))
    return [(term,) for term in outputs]


@_trace.register(preprocessing.OneHotEncoder)
@_trace.register(preprocessing.OrdinalEncoder)
@_trace.register(preprocessing.TargetEncoder)
def _trace_encoder(step: Any, features: list[Feature]) -> list[Feature]:
    """Each column's categories are transformed while the other columns stay constant."""
    terms = get_single_terms(features, type(step).__name__)
    first_row = np.array([[categories[0] for categories in step.categories_]], object)
    first_output = convert_to_array(step.transform(first_row))[0]
    outputs = [Term(terms[0].column, 0, value, value, {}) for value in first_output.tolist()]
    for index, (term, categories) in enumerate(zip(terms, step.categories_, strict=True)):
        keys = categories.tolist()
        is_text = any(isinstance(key, str) for key in keys)
        probes = np.repeat(first_row, len(keys) + 1, axis=0)
        probes[:, index] = [*keys, "\0" if is_text else _MAX_CATEGORY_CODE + 1]
        if getattr(step, "handle_unknown", "") == "error":
            values = convert_to_array(step.transform(probes[:-1]))
            unknown = np.full_like(first_output, -isinstance(step, preprocessing.OrdinalEncoder))
            is_own = _differs(values, values[0]).any(axis=0)
        else:
            values = convert_to_array(step.transform(probes))
            values, unknown = values[:-1], values[-1]
            is_own = _differs(values, unknown).any(axis=0)
        for output in np.flatnonzero(is_own):
            column_values = values[:, output].tolist()
            outputs[output] = build_lookup(term, keys, column_values, float(unknown[output]))
    return [(term,) for term in outputs]


def _differs(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return ~np.isclose(values, reference, 0, 0, equal_nan=True)


def build_lookup(term: Term, keys: Sequence[Any], values: Sequence[float], unknown: float) -> Term:
    """Return the term that maps each of `keys`, which are values of `term`, to its value."""
    if not term.is_unscaled:
        raise UnsupportedError("categories must be raw values, not scaled or encoded ones")
    limits.require_at_most(len(keys), limits.MAX_CATEGORY_COUNT, "categories", "Merge rare ones.")
    table, missing = {}, unknown
    for key, value in zip(keys, values, strict=True):
        if key == term.missing or (is_missing(key) and is_missing(term.missing)):
            missing = value
        if value == unknown or is_missing(key):
            continue
        if not isinstance(key, str) and (key % 1 or abs(key) > _MAX_CATEGORY_CODE):
            raise UnsupportedError(f"categories must be text or 24-bit integers; got {key!r}")
        table[key if isinstance(key, str) else int(key)] = value
    return replace(term, slope=0, intercept=unknown, missing=missing, table=table)
