"""Linear models and support vector machines, quantised as geotiny's own heads are."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import structs

from geotiny.model import Column, IntegerModel
from geotiny.model.fixed_point import ExponentialScale
from geotiny.trainer.estimators.base import HeadsClassifier, HeadsEstimator, HeadsRegressor
from geotiny.trainer.estimators.coding import Coding
from geotiny.trainer.estimators.heads import KernelHeads, LinearHeads
from geotiny.trainer.estimators.scaling import Scaling, fit_target_scaling
from geotiny.trainer.estimators.sentinels import NO_SENTINELS
from geotiny.trainer.importing.composition import prepend_features
from geotiny.trainer.importing.features import UnsupportedError, build_affine_map, list_raw_features
from geotiny.trainer.importing.source import Source
from geotiny.trainer.importing.transformers import convert_to_array
from geotiny.trainer.quantise.lowering import generate_models

_SIGN_CLAMP = (-(2.0**-40), 2.0**-40)  # a pair's vote is the sign of its head


def has_heads(estimator: Any) -> bool:
    return hasattr(estimator, "support_vectors_") or hasattr(estimator, "intercept_")


def generate_heads_models(source: Source) -> Iterator[IntegerModel]:
    """Yield integer models of increasing precision."""
    heads = _read_heads(source.estimator, len(source.classes))
    scaling, affine = build_affine_map(source.features, source.columns, source.rows)
    if isinstance(heads, LinearHeads):
        weights = heads.weights @ affine.weights
        is_used = weights.any(axis=0) | (np.arange(weights.shape[1]) == 0) & ~weights.any()
        linear = LinearHeads(weights[:, is_used], heads(affine.bias))
        yield from _quantise_heads(source, scaling.apply_weights(1.0 * is_used), linear)
    elif folded := _fold_into_kernel(heads, scaling, affine):
        yield from _quantise_heads(source, *folded)
    else:
        inputs = source.input_array
        columns = tuple(Column(f"x{index}") for index in range(inputs.shape[1]))
        inner = replace(source, columns=columns, features=list_raw_features(len(columns)))
        for model in generate_heads_models(replace(inner, rows=inputs)):
            yield from prepend_features(model, source)


def _read_heads(estimator: Any, class_count: int) -> LinearHeads | KernelHeads:
    bias = np.atleast_1d(estimator.intercept_).astype(float)
    # With more than two classes, a positive head of libsvm favours the first class of its pair.
    sign = -1 if _has_votes(estimator, class_count) else 1
    kernel = getattr(estimator, "kernel", "linear")
    if kernel == "linear":
        weights = np.atleast_2d(convert_to_array(estimator.coef_))
        return LinearHeads(sign * weights, sign * bias * np.ones(len(weights)))
    if kernel != "rbf":
        raise UnsupportedError(f"the kernel must be 'linear' or 'rbf'; got {kernel!r}")
    coefficients = convert_to_array(estimator.dual_coef_).T
    if _has_votes(estimator, class_count):
        vector_classes = np.repeat(np.arange(class_count), estimator.n_support_)
        coefficients = np.column_stack(
            [
                coefficients[:, second - 1] * (vector_classes == first)
                + coefficients[:, first] * (vector_classes == second)
                for first, second in combinations(range(class_count), 2)
            ]
        )
    vectors = convert_to_array(estimator.support_vectors_)
    if not len(vectors):  # an SVR whose epsilon covers every target
        return LinearHeads(np.zeros((1, estimator.n_features_in_)), bias)
    return KernelHeads(vectors, sign * coefficients, sign * bias, float(estimator._gamma))


def _has_votes(estimator: Any, class_count: int) -> bool:
    return class_count > 2 and hasattr(estimator, "support_vectors_")


def _fold_into_kernel(
    heads: KernelHeads, scaling: Scaling, affine: LinearHeads
) -> tuple[Scaling, KernelHeads] | None:
    """Return the same function without `affine`, if that only scales and rotates its inputs."""
    norms = np.linalg.norm(affine.weights, axis=0)
    basis = affine.weights[:, norms > 0] / norms[norms > 0]
    if not 0 < basis.shape[1] <= len(basis):
        return None
    if not np.allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-5):
        return None
    offsets = heads.vectors - affine.bias
    vectors = offsets @ basis
    # The part of a vector that no input reaches adds a constant to its squared distance.
    factors = np.exp(-heads.gamma * np.square(offsets - vectors @ basis.T).sum(axis=1))
    coefficients = heads.coefficients * factors[:, None]
    return scaling.apply_weights(norms), replace(heads, vectors=vectors, coefficients=coefficients)


def _quantise_heads(
    source: Source, scaling: Scaling, heads: LinearHeads | KernelHeads
) -> Iterator[IntegerModel]:
    values = heads(scaling.transform(source.rows))
    estimator = (
        _build_classifier(source, heads) if source.classes else _build_regressor(heads, values)
    )
    estimator.columns_, estimator.scaling_ = source.columns, scaling
    estimator.X_sample_, estimator.sentinels_ = source.rows, NO_SENTINELS
    for model, _ in generate_models(estimator):
        if _has_votes(source.estimator, len(source.classes)):
            task = structs.replace(model.task, logit_scale=ExponentialScale.from_rate(1.0))
            model = structs.replace(model, task=task)
        yield model


def _build_classifier(source: Source, heads: LinearHeads | KernelHeads) -> HeadsEstimator:
    classifier, class_count = HeadsClassifier(), len(source.classes)
    coding_name = "ovo" if _has_votes(source.estimator, class_count) else "ovr"
    classifier.coding_ = Coding.from_name(coding_name, class_count, _SIGN_CLAMP)
    classifier.heads_, classifier.classes_ = heads, np.array(source.classes, object)
    classifier.multilabel_, classifier.inverse_temperature_ = False, 1.0
    return classifier


def _build_regressor(heads: LinearHeads | KernelHeads, values: np.ndarray) -> HeadsEstimator:
    """`values` are the heads of the calibration rows."""
    regressor, (offset, scale) = HeadsRegressor(), fit_target_scaling(values)
    bias = (heads.bias - offset) / scale
    if isinstance(heads, LinearHeads):
        regressor.heads_ = LinearHeads(heads.weights / scale[:, None], bias)
    else:
        regressor.heads_ = replace(heads, coefficients=heads.coefficients / scale, bias=bias)
    regressor.target_offset_, regressor.target_scale_ = offset, scale
    regressor.y_sample_ = regressor.target_range_ = values
    return regressor
