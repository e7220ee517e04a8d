"""Kernel CDA: the rotation loop of CDA, applied to the dual coefficients beta."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geotiny import limits
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.heads import KernelHeads, compute_distances
from geotiny.trainer.estimators.problem import ClassificationProblem
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.cda.binary_problem import (
    BinaryProblem,
    Discriminant,
    stack_discriminants,
)
from geotiny.trainer.methods.cda.binding import fit_discriminant
from geotiny.trainer.methods.cda.encoded_rows import EncodedRows, split_into_blocks
from geotiny.trainer.methods.cda.options import RotationOptions
from geotiny.trainer.methods.cda.tuning import maximise_score, split_validation_rows
from geotiny.trainer.methods.parameters import validate_count, validate_positive_or_auto

_MEDIAN_SAMPLE_SIZE = 500


class KernelCDA(HeadsClassifier):
    """CDA in the feature space of a Gaussian kernel, exp(-|x - z|^2 / (2 sigma^2)).

    Parameters
    ----------
    width : "auto" or float
        sigma^2 divided by the median squared distance between rows. "auto" tunes it on
        validation rows by Bayesian optimisation.
    n_trials : int
        The number of widths that "auto" evaluates.
    variant, margin, max_rotations, tol : see `CDA`. An "auto" margin is tuned with the width.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    Attributes
    ----------
    width_ : the given or tuned width
    p_values_, n_rotations_ : see `CDA`

    Examples
    --------
    >>> corners, xor = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> KernelCDA(width=0.2).fit(corners, xor).predict(corners)
    array([0, 0, 1, 1])
    """

    max_rows = 20_000  # the kernel matrix then takes 1.6 GB

    def __init__(
        self,
        width: float | str = "auto",
        *,
        n_trials: int = 10,
        variant: str = "margin",
        margin: float | str = "auto",
        max_rotations: int = 50,
        tol: float = 1e-3,
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.width = width
        self.n_trials = n_trials
        self.variant = variant
        self.margin = margin
        self.max_rotations = max_rotations
        self.tol = tol
        self.coding = coding
        self.scale = scale
        self.categorical = categorical
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_heads(self, problem: ClassificationProblem) -> KernelHeads:
        remedy = "That is KernelCDA.max_rows. Use kernel-lugsi or cda."
        limits.require_at_most(len(problem.y), self.max_rows, "rows", remedy)
        width = validate_positive_or_auto("width", self.width)
        trial_count = validate_count("n_trials", self.n_trials)
        options = RotationOptions(
            self.variant, self.margin, self.max_rotations, self.tol, problem.seed
        )

        vectors = problem.scale_features()
        points, median = _normalise_by_median_distance(vectors)
        problem = problem.drop_features()
        if width is None:
            width, options = _tune_hyperparameters(problem, points, options, trial_count)
        self.width_ = width
        distances = _compute_squared_distances(points)
        heads = _fit_discriminants(
            problem, _compute_kernel(distances, width, out=distances), options
        )
        self.p_values_ = np.array([head.p_value for head in heads])
        self.n_rotations_ = np.array([head.rotation_count for head in heads])
        beta = stack_discriminants(heads)
        return KernelHeads(vectors, beta.weights.T, beta.bias, 1 / (2 * width * median))


def _normalise_by_median_distance(features: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rows centred and scaled to a median squared distance of 1, and that median."""
    indices = sample_row_indices(len(features), _MEDIAN_SAMPLE_SIZE)
    points = features - np.median(features[indices], axis=0)
    distinct = np.unique(points[indices], axis=0)
    distances = compute_distances(distinct, distinct)[np.triu_indices(len(distinct), 1)]
    median = (float(np.median(distances)) if len(distances) else 0.0) or 1.0
    points /= np.sqrt(median)
    return points, median


def _compute_squared_distances(points: np.ndarray) -> np.ndarray:
    """Compute in float64, to avoid cancellation, and store in float32."""
    distances: np.ndarray = np.empty((len(points), len(points)), np.float32)
    for block in split_into_blocks(*distances.shape):
        values = compute_distances(points[block.start :], points[block])
        values = values.clip(max=1e30).astype(np.float32)
        distances[block.start :, block], distances[block, block.start :] = values, values.T
    return distances


def _compute_kernel(
    distances: np.ndarray, width: float, out: np.ndarray | None = None
) -> np.ndarray:
    exponents = np.multiply(distances, np.float32(-0.5 / max(width, 1e-8)), out=out)
    np.maximum(exponents, -40, out=exponents)  # smaller values lead to denormals, which are slow
    return np.exp(exponents, out=exponents)


def _fit_discriminants(
    problem: ClassificationProblem, kernel: np.ndarray, options: RotationOptions
) -> list[Discriminant]:
    return problem.map_heads(partial(_fit_head, problem, kernel, options))


def _fit_head(
    problem: ClassificationProblem, kernel: np.ndarray, options: RotationOptions, head: int
) -> Discriminant:
    binary, beta = BinaryProblem.from_head(problem, head), np.zeros(len(kernel))
    indices: Any = slice(None)
    if 2 * binary.row_count < len(kernel):  # a class pair is faster on its own submatrix
        indices = binary.row_indices
        kernel = kernel[np.ix_(indices, indices)]
        binary = replace(binary, row_indices=np.arange(len(kernel), dtype=np.int32))
    rows = EncodedRows(kernel, np.ones(len(kernel)), np.zeros(len(kernel)))
    discriminant = fit_discriminant(rows, binary, options)
    beta[indices] = discriminant.direction
    return replace(discriminant, direction=beta)


def _tune_hyperparameters(
    problem: ClassificationProblem, points: np.ndarray, options: RotationOptions, trial_count: int
) -> tuple[float, RotationOptions]:
    """Return the width, and `options` with the margin, that maximise the balanced accuracy."""
    indices, validation_masks = split_validation_rows(problem.y, problem.seed)
    sample, distances = problem.select_rows(indices), _compute_squared_distances(points[indices])
    folds = [
        (sample.select_rows(~mask), distances[np.ix_(~mask, ~mask)], distances[np.ix_(mask, ~mask)])
        for mask in validation_masks
    ]
    validation_set = sample.select_rows(np.concatenate([*map(np.flatnonzero, validation_masks)]))
    y_true = validation_set.y.ravel()
    weights = np.repeat(validation_set.get_sample_weights(), len(y_true) // len(validation_set.y))

    def compute_balanced_accuracy(width: float, margin: float | str = options.margin) -> float:
        head_values, trial_options = [], replace(options, margin=margin)
        for training_set, training_distances, validation_distances in folds:
            kernel = _compute_kernel(training_distances, width)
            heads = stack_discriminants(_fit_discriminants(training_set, kernel, trial_options))
            head_values.append(heads(_compute_kernel(validation_distances, width)))
        scores = problem.coding.decode_scores(np.concatenate(head_values))
        correct = y_true == (scores.ravel() > 0 if problem.y.ndim == 2 else scores.argmax(axis=1))
        class_masks = (y_true == label for label in np.unique(y_true))
        return float(
            np.mean([np.average(correct[mask], weights=weights[mask]) for mask in class_masks])
        )

    tune_margin = options.margin == "auto" and not options.is_paper_variant
    width, *margin = maximise_score(
        compute_balanced_accuracy, tune_margin, trial_count, problem.seed
    )
    # More rows resolve a narrower kernel. A fold of small data has 80% of them.
    width *= min(1, len(folds[0][0].y) / (0.8 * len(points))) ** 0.5
    return width, replace(options, margin=margin[0]) if margin else options
