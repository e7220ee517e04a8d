"""Geometric discriminant analysis: CDB0, with an optional closed-form correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from geotiny import limits
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.estimators.problem import ClassificationProblem
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.cda.binary_problem import (
    BinaryProblem,
    Discriminant,
    stack_discriminants,
)
from geotiny.trainer.methods.cda.binding import compute_prior_shift, find_oop
from geotiny.trainer.methods.cda.encoded_rows import EncodedRows, encode_rows, split_into_blocks
from geotiny.trainer.methods.parameters import require_choice

_MAX_COVARIANCE_CELLS = 2**27  # 1 GB


class GDA(HeadsClassifier):
    """The centroid classifiers that have a closed-form direction.

    Parameters
    ----------
    correction : {"nmc", "cdb0", "lda"}
        "nmc" (nearest mean) thresholds CDB0, the line through the centroids, at its midpoint.
        "cdb0" thresholds it at its OOP. "lda" first multiplies it by the inverse of the sum of the
        class covariances, which gives Fisher's discriminant; a small ridge handles a singular sum.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    Examples
    --------
    >>> GDA("nmc").fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[2], [3]])
    array([0, 1])
    """

    def __init__(
        self,
        correction: str = "lda",
        *,
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.correction = correction
        self.coding = coding
        self.scale = scale
        self.categorical = categorical
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_heads(self, problem: ClassificationProblem) -> LinearHeads:
        require_choice("correction", self.correction, ("nmc", "cdb0", "lda"))
        is_lda, feature_count = self.correction == "lda", problem.scaling.feature_count
        class_count = 0 if problem.y.ndim == 2 else len(problem.coding.matrix)
        if is_lda:
            limits.require_at_most(
                max(class_count, 2) * feature_count**2,
                _MAX_COVARIANCE_CELLS,
                "covariance entries",
                f"lda stores {feature_count:,} squared for each class. Use cda.",
            )
        rows = encode_rows(problem.X, problem.scaling)
        class_moments = [
            _Moments.from_rows(rows, problem.y == label, problem.sample_weights, is_lda)
            for label in range(class_count)
        ]
        fit_head = partial(_fit_head, problem.drop_features(), rows, class_moments, self.correction)
        return stack_discriminants(problem.map_heads(fit_head))


@dataclass(frozen=True)
class _Moments:
    """Weighted sums, over a set of rows, of 1, of the values and optionally of their products."""

    total_weight: float
    first: np.ndarray
    second: Any

    @classmethod
    def from_rows(
        cls, rows: EncodedRows, mask: np.ndarray, weights: np.ndarray | None, include_second: bool
    ) -> "_Moments":
        indices, feature_count = np.flatnonzero(mask), len(rows.step)
        first = np.zeros(feature_count)
        second = np.zeros((feature_count, feature_count) if include_second else 0)
        for block in split_into_blocks(len(indices), feature_count):
            values = weighted = rows.values[indices[block]].astype(np.float64)
            if weights is not None:
                weighted = sparse.diags_array(weights[indices[block]]) @ values
            first += np.ravel(weighted.sum(axis=0))
            if include_second:
                products = weighted.T @ values
                second += products.toarray() if sparse.issparse(products) else products
        return cls(len(indices) if weights is None else weights[indices].sum(), first, second)

    @classmethod
    def from_mixture(cls, groups: Sequence["_Moments"], weights: np.ndarray) -> "_Moments":
        """Return the weighted sum of `groups`, normalised to a total weight of 1."""
        factors = weights / (weights @ [group.total_weight for group in groups])
        terms = [(factor, group) for factor, group in zip(factors, groups, strict=True) if factor]
        first = np.sum([factor * group.first for factor, group in terms], axis=0)
        return cls(1.0, first, sum(factor * group.second for factor, group in terms))


def _compute_head_moments(
    problem: ClassificationProblem,
    rows: EncodedRows,
    class_moments: list[_Moments],
    is_lda: bool,
    head: int,
    sign: int,
) -> _Moments:
    """Return the moments of the rows that have `sign` in `head`."""
    if not class_moments:
        mask = problem.get_signs(head) == sign
        moments = _Moments.from_rows(rows, mask, problem.sample_weights, is_lda)
        return _Moments.from_mixture([moments], np.ones(1))
    weights = 1.0 if problem.class_weights is None else problem.class_weights
    return _Moments.from_mixture(class_moments, weights * (problem.coding.matrix[:, head] == sign))


def _fit_head(
    problem: ClassificationProblem,
    rows: EncodedRows,
    class_moments: list[_Moments],
    correction: str,
    head: int,
) -> Discriminant:
    binary = BinaryProblem.from_head(problem, head)
    feature_count, is_lda = len(rows.step), correction == "lda"
    constant = Discriminant.build_constant(feature_count, binary)
    if not binary.has_both_classes:
        return constant
    negative, positive = (
        _compute_head_moments(problem, rows, class_moments, is_lda, head, sign) for sign in (-1, 1)
    )
    if is_lda:
        fisher_direction = _compute_fisher_direction(negative, positive, binary.row_count)
        direction = fisher_direction / np.where(rows.step > 0, rows.step, np.inf)
    else:
        direction = (positive.first - negative.first) * rows.step
    norm = linalg.norm(direction)
    if not norm:
        return constant
    direction /= norm
    weights, origin = direction * rows.step, direction @ rows.offset
    projections = np.concatenate(
        [
            rows.values[binary.row_indices[block]] @ weights
            for block in split_into_blocks(binary.row_count, feature_count)
        ]
    )
    if correction == "nmc":
        oop = weights @ (negative.first + positive.first) / 2
    elif (oop := find_oop(projections, binary)) is None:
        return constant
    return Discriminant(direction, -(origin + oop + compute_prior_shift(projections, binary)))


def _compute_fisher_direction(negative: _Moments, positive: _Moments, row_count: int) -> np.ndarray:
    """The ridge is negligible for many rows, and the mean variance for fewer rows than features."""
    covariance = sum(
        moments.second - np.outer(moments.first, moments.first) for moments in (negative, positive)
    )
    mean_difference = positive.first - negative.first
    feature_count = len(mean_difference)
    total_variance = np.trace(covariance) + 1e-6 * np.trace(negative.second + positive.second)
    mean_variance = total_variance / feature_count
    ridge = (1e-6 + min(feature_count / row_count, 1) ** 2) * mean_variance or 1.0
    factorisation = linalg.cho_factor(covariance + ridge * np.eye(feature_count))
    return linalg.cho_solve(factorisation, mean_difference)
