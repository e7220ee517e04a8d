"""A student's training data: 8-bit activations, soft targets and feature statistics."""

from dataclasses import dataclass, replace

import numpy as np

from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.compression.discriminants import compute_covariances
from geotiny.trainer.compression.feature_ranking import rank_by_discriminants, rank_by_forest
from geotiny.trainer.compression.student_inputs import (
    build_identity_quantiser,
    fit_student_quantiser,
)
from geotiny.trainer.compression.teacher_targets import (
    FOREST_ROW_COUNT,
    generate_forest_targets,
    predict_soft_targets,
)
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.estimators.scaling import fit_scaling
from geotiny.trainer.quantise.inputs import has_shared_scale
from geotiny.trainer.quantise.lowering import generate_nearby_rows
from geotiny.trainer.training_set import TrainingSet

_MAX_CELL_COUNT = 60_000_000
_MAX_FEATURE_COUNT = 1_024  # covariances are quadratic in the feature count
_STATISTICS_ROW_COUNT = 6_000
_MIN_TEACHER_ROW_COUNT, _MAX_TEACHER_ROW_COUNT = 3_000, 20_000
_MAX_CODE_COUNT = 8


@dataclass(frozen=True)
class DistillationData:
    """Activations with their target probabilities, and the statistics that initialise a student.

    Attributes
    ----------
    activations : uint8, in random row order
    centre, spread : standardise the activations
    total_covariance, within_covariance : of the standardised activations
    forest_ranking, discriminant_ranking : feature indices, in descending order of importance
    """

    quantiser: InputQuantiser
    activations: np.ndarray
    targets: np.ndarray
    row_weights: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    total_covariance: np.ndarray
    within_covariance: np.ndarray
    forest_ranking: np.ndarray
    discriminant_ranking: np.ndarray

    def get_ranking(self, is_axis_aligned: bool) -> np.ndarray:
        return self.forest_ranking if is_axis_aligned else self.discriminant_ranking


def find_coded_columns(data: TrainingSet) -> tuple[int, ...]:
    """Return the integer columns with so few values that they may be categories."""
    if data.holds_activations:
        return ()
    sample = data.X[sample_row_indices(len(data), _STATISTICS_ROW_COUNT)]
    unique_values = (np.unique(column[np.isfinite(column)]) for column in sample.T)
    return tuple(
        index
        for index, values in enumerate(unique_values)
        if 2 < len(values) <= _MAX_CODE_COUNT
        and not (values % 1).any()
        and index not in data.categorical
    )


def prepare_distillation_data(
    data: TrainingSet,
    teacher: HeadsClassifier | None,
    *,
    one_hot: bool,
    compand: bool,
    is_direct: bool,
) -> DistillationData:
    """Quantise and rank the features. See `StudentConfig` and `fit_student_quantiser`."""
    rng = np.random.default_rng(data.seed)
    categorical = sorted(data.categorical + (find_coded_columns(data) if one_hot else ()))
    scaling = fit_scaling(
        data.X, "shared" if data.holds_activations else "auto", categorical, data.y
    )
    sample = data.X[sample_row_indices(len(data), _STATISTICS_ROW_COUNT)]
    if data.holds_activations:
        quantiser = build_identity_quantiser(scaling.numeric_columns)
    else:
        quantiser = fit_student_quantiser(scaling, sample, compand=compand, is_direct=is_direct)

    rows = data.draw_shuffled_indices(_MAX_CELL_COUNT // max(quantiser.width, 200))
    activations, y = quantiser.quantise(data.X[rows]), data.y[rows]
    targets = y if data.is_multilabel else np.eye(len(data.classes), dtype=np.float32)[y]
    weights = data.row_weights[rows]
    if teacher is not None:
        count = max(_MIN_TEACHER_ROW_COUNT, min(len(y), _MAX_TEACHER_ROW_COUNT))
        X = generate_nearby_rows(data.X, scaling.numeric_columns, count, rng)
        # Labelled rows are repeated to equal the number of generated rows.
        repeated = np.arange(count) % len(y)
        activations = np.vstack([activations[repeated], quantiser.quantise(X), activations[count:]])
        targets = np.vstack([targets[repeated], predict_soft_targets(teacher, X), targets[count:]])
        weights = np.concatenate([weights[repeated], np.ones(count), weights[count:]])

    sampled = slice(min(len(y), _STATISTICS_ROW_COUNT))
    forest_ranking = rank_by_forest(activations[sampled], y[sampled], data.seed)
    if quantiser.width > _MAX_FEATURE_COUNT:
        selected = np.sort(forest_ranking[:_MAX_FEATURE_COUNT])
        quantiser, activations = quantiser.select_features(selected), activations[:, selected]
        forest_ranking = np.searchsorted(selected, forest_ranking[:_MAX_FEATURE_COUNT])
    centre, spread = activations[sampled].mean(axis=0), activations[sampled].std(axis=0)
    rms = max(float(np.sqrt(np.mean(spread**2))), 1.0)
    spread = np.full_like(spread, rms) if has_shared_scale(scaling) else np.maximum(spread, rms / 4)
    total, within = compute_covariances((activations[sampled] - centre) / spread, targets[sampled])
    return DistillationData(
        quantiser,
        activations.astype(np.uint8),
        targets.astype(np.float32),
        (weights / weights.mean()).astype(np.float32),
        centre,
        spread,
        total,
        within,
        forest_ranking,
        rank_by_discriminants(total, within, targets.shape[1]),
    )


def augment_with_forest_targets(data: DistillationData, seed: int) -> DistillationData:
    """Return `data` followed by generated rows that a random forest has labelled."""
    activations, targets, weights = generate_forest_targets(
        data.activations, data.targets, data.row_weights, seed
    )
    repeated = np.arange(max(len(data.targets), FOREST_ROW_COUNT // 2)) % len(data.targets)
    return replace(
        data,
        activations=np.vstack([data.activations[repeated], activations]),
        targets=np.vstack([data.targets[repeated], targets], dtype=np.float32),
        row_weights=np.append(data.row_weights[repeated], weights),
    )
