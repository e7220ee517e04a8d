"""Lowering of a fitted estimator to the smallest integer model that preserves its predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, singledispatch

import numpy as np
from msgspec.structs import replace
from sklearn.utils.validation import check_is_fitted

from geotiny.model import IntegerModel, inference
from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT, UINT8_MAX, Bits, ExponentialScale
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.precise_kernel import PreciseKernel
from geotiny.model.stages.projection import Projection
from geotiny.model.tasks.classification import Classification, Multilabel
from geotiny.trainer.estimators.base import HeadsClassifier, HeadsEstimator, HeadsRegressor
from geotiny.trainer.estimators.coding import HINGE_CLAMP, Coding
from geotiny.trainer.estimators.heads import CroHeads, KernelHeads, LinearHeads, split_rows
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.estimators.validation import convert_to_dense
from geotiny.trainer.quantise import kernel
from geotiny.trainer.quantise.inputs import (
    Grid,
    build_common_scale_grid,
    build_per_feature_grid,
    has_shared_scale,
)
from geotiny.trainer.quantise.linear import quantise_linear_heads
from geotiny.trainer.quantise.precise_kernel import can_quantise_precisely, quantise_precise_kernel
from geotiny.trainer.quantise.values import TargetScaling

_REFERENCE_ROW_COUNT = 1_000
_MIN_BLOCK_WIDTH = 2**12  # allows for the kernel values of a row
_MAX_DISAGREEMENT = 0.0025
_MAX_16_BIT_DISAGREEMENT = 0.0075  # above this, slow 64-bit arithmetic is justified
# The maximum activation, the bits of a weight, and whether input scales may have a gain.
_FORMATS: tuple[tuple[int, Bits, bool], ...] = (
    (UINT8_MAX, 8, False),
    (INT16_MAX, 16, False),
    (INT16_MAX, 16, True),
)


@dataclass(frozen=True)
class _Stages:
    quantiser: InputQuantiser
    projection: Projection | None
    head_stage: Dense | Kernel | PreciseKernel
    factor: float  # the ratio of integer to floating-point heads


@dataclass(frozen=True)
class Reference:
    """Raw rows, their scaled features, and the floating-point heads to reproduce."""

    X: np.ndarray
    features: np.ndarray
    training_row_count: int  # the training rows precede the generated rows
    estimator: HeadsEstimator

    @cached_property
    def heads(self) -> np.ndarray:
        return np.vstack(list(self._generate_heads()))

    @cached_property
    def scores(self) -> np.ndarray:
        """A classifier's. They are decoded by blocks, because pairs can far outnumber classes."""
        assert isinstance(self.estimator, HeadsClassifier)
        return np.vstack(list(map(self.estimator.coding_.decode_scores, self._generate_heads())))

    def _generate_heads(self) -> Iterator[np.ndarray]:
        heads = self.estimator.heads_
        linear = heads.linear if isinstance(heads, CroHeads) else heads
        width = max(len(linear.bias), _MIN_BLOCK_WIDTH)
        return map(heads, split_rows(self.features, width))


def lower_estimator(
    estimator: HeadsEstimator, is_within_budget: Callable[[IntegerModel], bool] = lambda _: True
) -> IntegerModel:
    """Return the smallest model that agrees with `estimator`, or else the closest in budget."""
    check_is_fitted(estimator)
    attempts: list[tuple[float, int, IntegerModel]] = []
    for model, disagreement in generate_models(estimator):
        if not is_within_budget(model):
            return min(attempts)[-1] if attempts else model
        if disagreement <= _MAX_DISAGREEMENT:
            return model
        attempts.append((disagreement, len(attempts), model))
    return min(attempts)[-1]


@singledispatch
def generate_models(estimator: HeadsEstimator) -> Iterator[tuple[IntegerModel, float]]:
    """Yield integer models of increasing precision, each with its disagreement."""
    raise NotImplementedError


@generate_models.register
def _generate_regressors(estimator: HeadsRegressor) -> Iterator[tuple[IntegerModel, float]]:
    """The disagreement is the fraction by which rounding raises the mean squared error."""
    reference, offset = build_reference(estimator, seed=0), estimator.target_offset_
    scaling = TargetScaling.from_range(offset, estimator.target_scale_, estimator.target_range_)
    fitted = reference.heads[: reference.training_row_count]
    mean_squares = np.mean((fitted - scaling.standardise(estimator.y_sample_)) ** 2, axis=0) + 1e-12
    for stages in _generate_stages(estimator, reference, SCORE_LIMIT):
        row_stages = [*filter(None, (stages.quantiser, stages.projection, stages.head_stage))]
        heads = inference.run_stages(row_stages, reference.X).heads / stages.factor
        ratios = np.mean((heads - reference.heads) ** 2, axis=0) / mean_squares
        model = scaling.build_model(estimator.columns_, row_stages, stages.factor)
        yield estimator.sentinels_.attach(model), ratios.max()


@generate_models.register
def _generate_classifiers(estimator: HeadsClassifier) -> Iterator[tuple[IntegerModel, float]]:
    reference = build_reference(estimator, seed=0)
    vote_count = len(estimator.classes_) if estimator.coding_.kind == "pairs" else 1
    score_limit, min_disagreement = SCORE_LIMIT // vote_count, 1.0

    def evaluate(stages: _Stages) -> tuple[IntegerModel, float]:
        model = estimator.sentinels_.attach(_assemble_model(estimator, stages, score_limit))
        scores = inference.run_inference(model, reference.X).scores
        return model, compute_disagreement(estimator, reference, scores)

    for model, disagreement in map(evaluate, _generate_stages(estimator, reference, score_limit)):
        min_disagreement = min(min_disagreement, disagreement)
        yield model, disagreement
    if min_disagreement > _MAX_16_BIT_DISAGREEMENT:
        yield from map(evaluate, _generate_precise_stages(estimator, score_limit))


def compute_disagreement(
    estimator: HeadsClassifier, reference: Reference, scores: np.ndarray
) -> float:
    """Return the fraction of the reference's predictions that `scores` change."""
    expected = reference.scores
    if estimator.multilabel_:
        return float(np.mean((scores > 0) != (expected > 0)))
    return float(np.mean(scores.argmax(axis=1) != expected.argmax(axis=1)))


def generate_nearby_rows(
    X: np.ndarray, numeric_columns: np.ndarray, row_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return rows of `X`, each interpolated towards or extrapolated from a random other row."""
    rows, others = X[rng.integers(len(X), size=(2, row_count))].astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        displacement = rng.uniform(-0.1, 0.35, (row_count, 1)) * (others - rows)[:, numeric_columns]
    rows[:, numeric_columns] += np.where(np.isfinite(displacement), displacement, 0)
    return rows


def _extrapolate_extremes(
    rows: np.ndarray, sample: np.ndarray, scaling: Scaling, rng: np.random.Generator
) -> None:
    """Move a few values beyond the sample's extremes, as new data does with a small sample."""
    for column, fill in zip(scaling.numeric_columns, scaling.fill_value, strict=True):
        values = np.unique(sample[np.isfinite(sample[:, column]), column])
        if len(values) > 2:
            indices = np.flatnonzero(rng.random(len(rows)) < 2 / len(sample))
            extremes = rng.choice(values[[0, -1]], len(indices))
            rows[indices, column] = fill + (extremes - fill) * rng.uniform(1, 2.5, len(indices))


def build_reference(estimator: HeadsEstimator, seed: int, extra_row_count: int = 0) -> Reference:
    sample = convert_to_dense(estimator.X_sample_)
    row_count = max(_REFERENCE_ROW_COUNT - len(sample), _REFERENCE_ROW_COUNT // 4) + extra_row_count
    rng = np.random.default_rng(seed)
    generated = generate_nearby_rows(sample, estimator.scaling_.numeric_columns, row_count, rng)
    if isinstance(estimator.heads_, LinearHeads) and not has_shared_scale(estimator.scaling_):
        _extrapolate_extremes(generated, sample, estimator.scaling_, rng)
    X = np.concatenate([sample, generated])
    return Reference(X, estimator.scaling_.transform(X), len(sample), estimator)


def _generate_stages(
    estimator: HeadsEstimator, reference: Reference, score_limit: int
) -> Iterator[_Stages]:
    heads, scaling = estimator.heads_, estimator.scaling_
    training_features = reference.features[: reference.training_row_count]
    for activation_max, bits, is_exact in _FORMATS:
        if bits == 16 and not is_exact and not isinstance(heads, LinearHeads):
            continue
        if isinstance(heads, KernelHeads):
            vector_bounds = [heads.vectors.min(axis=0), heads.vectors.max(axis=0)]
            grid = build_common_scale_grid(
                scaling,
                np.vstack([training_features, *vector_bounds]),
                activation_max,
                kernel.compute_max_density(heads),
            )
            yield _build_kernel_stages(heads, grid, reference, score_limit, refit=False)
            if len(heads.vectors) <= kernel.MAX_REFIT_VECTOR_COUNT:
                refit_reference = build_reference(
                    estimator, seed=1, extra_row_count=len(heads.vectors)
                )
                yield _build_kernel_stages(heads, grid, refit_reference, score_limit, refit=True)
            continue
        grid = build_per_feature_grid(scaling, training_features, activation_max, is_exact=is_exact)
        activations = grid.stage.quantise(reference.X).astype(np.float64)
        if isinstance(heads, CroHeads):
            yield _build_cro_stages(heads, grid, activations, reference.heads, bits, score_limit)
        else:
            # A 16-bit bound on the outputs makes the biases smaller.
            max_output = INT16_MAX if activation_max == UINT8_MAX else score_limit
            head_stage, factor = quantise_linear_heads(
                _convert_to_activations(heads, grid), activations, bits, max_output, score_limit
            )
            yield _Stages(grid.stage, None, head_stage, factor)


def _generate_precise_stages(estimator: HeadsClassifier, score_limit: int) -> Iterator[_Stages]:
    heads, scaling = estimator.heads_, estimator.scaling_
    if isinstance(heads, KernelHeads) and can_quantise_precisely(heads, scaling):
        reference = build_reference(estimator, seed=1, extra_row_count=len(heads.vectors))
        quantiser, stage, factor = quantise_precise_kernel(
            heads, scaling, reference.X, reference.heads, score_limit
        )
        yield _Stages(quantiser, None, stage, factor)


def _convert_to_activations(heads: LinearHeads, grid: Grid) -> LinearHeads:
    return LinearHeads(heads.weights * grid.step, heads.bias + heads.weights @ grid.origin)


def _build_kernel_stages(
    heads: KernelHeads, grid: Grid, reference: Reference, score_limit: int, *, refit: bool
) -> _Stages:
    activations = grid.stage.quantise(reference.X)
    head_stage, factor = kernel.quantise_kernel(
        heads, grid, activations, reference.heads, score_limit, refit=refit
    )
    return _Stages(grid.stage, None, head_stage, factor)


def _build_cro_stages(
    heads: CroHeads,
    grid: Grid,
    activations: np.ndarray,
    expected: np.ndarray,
    bits: Bits,
    score_limit: int,
) -> _Stages:
    layer, _ = quantise_linear_heads(
        _convert_to_activations(heads.feature_map.transform, grid),
        activations,
        bits,
        INT16_MAX // 2,
    )
    projection = Projection(
        replace(layer, bias=layer.bias + INT16_MAX // 2), INT16_MAX, heads.feature_map.top_k
    )
    indicators = projection.project(activations).astype(np.float64)
    # The integer map can select other top-k outputs, so the heads are corrected on its output.
    correction = kernel.fit_ridge_heads(
        indicators, expected - heads.linear(indicators), regulariser=10.0
    )
    linear = LinearHeads(
        heads.linear.weights + correction.weights, heads.linear.bias + correction.bias
    )
    head_stage, factor = quantise_linear_heads(linear, indicators, bits, score_limit, score_limit)
    return _Stages(grid.stage, projection, head_stage, factor)


def _build_decision(coding: Coding, stages: _Stages, score_limit: int) -> Decision:
    class_count = len(coding.matrix)
    if coding.kind != "pairs":
        return Decision.from_rule(coding.kind, class_count)
    if coding.clamp == HINGE_CLAMP and isinstance(stages.head_stage, Dense):
        return Decision.from_rule("tournament", class_count)
    vote_range = np.clip(np.array(coding.clamp) * stages.factor, -score_limit, score_limit)
    positive_class, negative_class = coding.matrix.argmax(axis=0), coding.matrix.argmin(axis=0)
    # A clamp below one unit makes each vote the sign of its head.
    vote_min, vote_max = map(int, np.sign(vote_range) * np.abs(vote_range).round().clip(1))
    return Decision("pairs", class_count, positive_class, negative_class, vote_min, vote_max)


def _assemble_model(estimator: HeadsClassifier, stages: _Stages, score_limit: int) -> IntegerModel:
    decision = _build_decision(estimator.coding_, stages, score_limit)
    task_type = Multilabel if estimator.multilabel_ else Classification
    logit_scale = ExponentialScale.from_rate(estimator.inverse_temperature_ / stages.factor)
    return IntegerModel(
        estimator.columns_,
        task_type(tuple(estimator.classes_.tolist()), logit_scale),
        (*filter(None, (stages.quantiser, stages.projection, stages.head_stage)), decision),
    )
