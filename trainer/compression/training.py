"""Quantisation-aware training of one student, with Adam and input noise."""

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.stages.dense import Dense
from geotiny.trainer.compression.discriminants import compute_discriminants
from geotiny.trainer.compression.distillation_data import DistillationData
from geotiny.trainer.compression.heads import Head, KernelHead, LinearHead, NearestHead
from geotiny.trainer.compression.layers import (
    ACTIVATIONS_PER_UNIT,
    HIDDEN_MAX,
    HIDDEN_MIDPOINT,
    LinearLayer,
)
from geotiny.trainer.compression.ordering import order_dimensions
from geotiny.trainer.compression.sizing import (
    allocate_class_vectors,
    assemble_model,
    count_heads,
    select_student_features,
)
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.compression.unused_inputs import remove_unused_inputs
from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.training_set import TrainingSet

BATCH_SIZE = 192
_INITIALISATION_ROW_COUNT = 12_000
_ORDERING_ROW_COUNT = 1_000
_INITIAL_DEVIATION = 2.5  # of the hidden values
_ROUNDING_START_FRACTION = 0.3  # of the step count
_NOISE_POOL_SIZE = 2**17


def count_steps(config: StudentConfig, row_count: int, *, is_final: bool) -> int:
    """Return the number of batches. A forest's targets need more; trials are capped lower."""
    epoch_count = 360 if config.uses_forest else 120
    batch_count = row_count / BATCH_SIZE
    max_count = np.clip(12 * batch_count, 7_000, 14_000) if is_final else 1_000
    return int(np.clip(epoch_count * batch_count, 400, max_count))


def is_trial_truncated(config: StudentConfig, row_count: int) -> bool:
    trial_step_count = count_steps(config, row_count, is_final=False)
    return count_steps(config, row_count, is_final=True) > 2 * trial_step_count


def train_student(
    data: TrainingSet, prepared: DistillationData, config: StudentConfig, step_count: int
) -> IntegerModel:
    """Train a student whose `config` was returned by `fit_to_budget`."""
    rng = np.random.default_rng(data.seed)
    features = select_student_features(prepared, config)
    centre, spread = prepared.centre[features], prepared.spread[features]
    activations = np.ascontiguousarray(prepared.activations[:, features])
    scale, shift = (1 / spread).astype(np.float32), (centre / spread).astype(np.float32)
    sample = activations[:_INITIALISATION_ROW_COUNT] * scale - shift
    projection = _initialise_projection(prepared, config, features, sample, rng)

    def compute_hidden(standardised: np.ndarray) -> np.ndarray:
        """Return the hidden values minus `HIDDEN_MIDPOINT`, before clamping."""
        if projection:
            return projection.forward(standardised) - HIDDEN_MIDPOINT
        if config.head == "linear":
            return standardised
        uncentred = standardised + shift[:, None]
        return uncentred / (ACTIVATIONS_PER_UNIT * scale[:, None]) - HIDDEN_MIDPOINT

    head = _initialise_head(data, prepared, config, features, compute_hidden(sample.T).T, rng)
    noise = rng.standard_normal(_NOISE_POOL_SIZE + BATCH_SIZE * len(features), np.float32)
    noise *= config.noise
    for step, rows in enumerate(_draw_batches(len(activations), step_count, rng)):
        if step == int(step_count * _ROUNDING_START_FRACTION):
            head.start_rounding()
            if projection:
                projection.start_rounding()
        warmup = min(1, (step + 1) / 50)
        learning_rate_scale = warmup * float(1 + np.cos(np.pi * step / step_count)) / 2
        batch = activations[rows] * scale
        batch -= shift
        batch += noise[rng.integers(_NOISE_POOL_SIZE) :][: batch.size].reshape(batch.shape)
        clamped = hidden = compute_hidden(batch.T)
        if projection:
            clamped = hidden.clip(-HIDDEN_MIDPOINT, HIDDEN_MAX - HIDDEN_MIDPOINT)
        targets, row_weights = prepared.targets[rows].T, prepared.row_weights[rows] / BATCH_SIZE
        gradient = head.train_step(clamped, targets, row_weights, learning_rate_scale)
        if projection:
            gradient = gradient * (hidden == clamped)
            projection.apply_gradient(batch.T, gradient, learning_rate_scale, config.sparsity)

    head_stage, inverse_temperature = head.build_stage()
    projection_layer = projection.build_dense_stage(ACTIVATIONS_PER_UNIT)[0] if projection else None
    quantiser = prepared.quantiser.select_features(features)
    logit_scale = ExponentialScale.from_rate(inverse_temperature)
    if projection_layer and not isinstance(head_stage, Dense):
        projection_layer, head_stage = order_dimensions(
            projection_layer, head_stage, activations[:_ORDERING_ROW_COUNT]
        )
    model = assemble_model(data, quantiser, projection_layer, head_stage, logit_scale)
    return remove_unused_inputs(model)


def _draw_batches(row_count: int, step_count: int, rng: np.random.Generator) -> np.ndarray:
    epoch_count = step_count * BATCH_SIZE // row_count + 1
    epochs = [rng.permutation(row_count).astype(np.int32) for _ in range(epoch_count)]
    return np.concatenate(epochs)[: step_count * BATCH_SIZE].reshape(step_count, BATCH_SIZE)


def _initialise_projection(
    prepared: DistillationData,
    config: StudentConfig,
    features: np.ndarray,
    standardised: np.ndarray,
    rng: np.random.Generator,
) -> LinearLayer | None:
    if not config.width:
        return None
    block = np.ix_(features, features)
    total, within = prepared.total_covariance[block], prepared.within_covariance[block]
    weights = compute_discriminants(total, within, config.width)
    rank = len(weights)
    combinations = rng.normal(size=(config.width - rank, rank)) / np.sqrt(rank)
    weights = np.vstack([weights, combinations @ weights])
    weights /= _compute_rms_deviation(standardised @ weights.T)
    if config.is_axis_aligned:
        best = np.searchsorted(features, prepared.forest_ranking[:rank])
        weights *= 0.2
        weights[np.arange(rank), best] += 1 / np.maximum(standardised[:, best].std(axis=0), 0.2)
    # Larger initial weights saturate more, which suits sharp thresholds on single inputs.
    deviation = _INITIAL_DEVIATION * (1.6 if config.is_axis_aligned else 1)
    weights *= deviation / _compute_rms_deviation(standardised @ weights.T)
    bias = np.full(config.width, HIDDEN_MIDPOINT)
    centre, spread = prepared.centre[features], prepared.spread[features]
    return LinearLayer(weights, bias, centre, spread, config.weight_bits)


def _compute_rms_deviation(values: np.ndarray) -> float:
    return max(float(np.sqrt(values.var(axis=0).mean())), 1e-3)


def _initialise_head(
    data: TrainingSet,
    prepared: DistillationData,
    config: StudentConfig,
    features: np.ndarray,
    hidden: np.ndarray,
    rng: np.random.Generator,
) -> Head:
    head_count, width, is_exclusive = count_heads(data), hidden.shape[1], not data.is_multilabel
    if config.head == "linear":
        weights = rng.choice([-1.0, 1.0], (head_count, width))
        weights /= _compute_rms_deviation(hidden) * np.sqrt(width)
        centre, spread = prepared.centre[features], prepared.spread[features]
        if config.width:
            spread = np.full(width, ACTIVATIONS_PER_UNIT)
            centre = HIDDEN_MIDPOINT * spread
        layer = LinearLayer(weights, np.zeros(head_count), centre, spread, config.weight_bits)
        return LinearHead(layer, is_exclusive, 0 if config.width else config.sparsity)
    variance = width * max(_compute_rms_deviation(hidden), 0.5) ** 2
    if config.head == "kernel":
        points = fit_k_means(hidden, config.vector_count, rng) + HIDDEN_MIDPOINT
        return KernelHead(points, config.vector_bits, 1.5 / variance, head_count, is_exclusive)
    class_sizes = allocate_class_vectors(prepared, config.vector_count)
    class_indices = prepared.targets[: len(hidden)].argmax(axis=1)
    by_class = ((hidden[class_indices == index], size) for index, size in enumerate(class_sizes))
    points = np.vstack([fit_k_means(rows, size, rng) for rows, size in by_class])
    # Classes with a small variance relative to the data need a large initial gamma.
    inertia = compute_distances(hidden[:2000], points).min(axis=1).mean()
    scatter = inertia + variance * config.noise**2 + 1e-3
    gamma = max(8 / variance, 0.5 / float(scatter))
    return NearestHead(points + HIDDEN_MIDPOINT, config.vector_bits, gamma, class_sizes)


def fit_k_means(X: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return approximate centres. Unlike scikit-learn's, they may outnumber the distinct rows."""
    X = X[: 30 * cluster_count]
    centres = X[rng.permutation(max(len(X), cluster_count))[:cluster_count] % len(X)]
    for _ in range(4):
        nearest = compute_distances(X, centres).argmin(axis=1)
        membership = np.eye(cluster_count, dtype=np.float32)[nearest]
        centres = (membership.T @ X + 0.1 * centres) / (membership.sum(axis=0)[:, None] + 0.1)
    return centres + rng.normal(0, 0.05, centres.shape)
