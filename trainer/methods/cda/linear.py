"""Centroid discriminant analysis."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.estimators.problem import ClassificationProblem
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.methods.cda.binary_problem import (
    BinaryProblem,
    Discriminant,
    PairProblems,
    stack_discriminants,
)
from geotiny.trainer.methods.cda.binding import fit_discriminant, fit_pair_discriminants
from geotiny.trainer.methods.cda.encoded_rows import EncodedRows, encode_rows
from geotiny.trainer.methods.cda.options import RotationOptions

_ENSEMBLE_SIZE = 5


class CDA(HeadsClassifier):
    """Centroid discriminant analysis: a linear classifier with linear training time.

    It starts from the line through the centroids of two classes, and rotates it towards the line
    through centroids that are weighted towards the boundary.

    Parameters
    ----------
    variant : {"margin", "paper"}
        "paper" is the published algorithm. "margin" enforces a margin and runs most rotations on
        the rows near the boundary, which is faster and, with many features, more accurate.
    margin : "auto" or float
        Training rows closer than this to the OOP count as errors. It is a fraction of the distance
        between the centroids, and is reduced if CDB0 scores below 0.9.
        "auto" is 0.1 * sqrt(features / rows), at most 0.05; 0 for "paper".
    max_rotations : int
    tol : float
        Stop when the coefficient of variation of the last ten scores is below this.
    ensemble : bool
        Average five models, each fitted to 80% of the rows. Each head remains linear.
    coding, scale, categorical, class_weight, n_jobs, random_state : see `HeadsClassifier`

    Attributes
    ----------
    p_values_ : ndarray of shape (heads,)
        The fraction of 100 random lines in the best plane that outscore the optimiser's line. If
        it is above 0, the best random line is used. For an ensemble, the maximum over its members.
    n_rotations_ : ndarray of shape (heads,)
        The number of rotations. For an ensemble, the maximum over its members.

    References
    ----------
    "A Generalized Geometric Theory of Centroid Discriminant Analysis for Linear Classification of
    Multi-dimensional Data".

    Examples
    --------
    >>> CDA().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[6]])
    array(['high'], dtype='<U4')
    """

    def __init__(
        self,
        *,
        variant: str = "margin",
        margin: float | str = "auto",
        max_rotations: int = 50,
        tol: float = 1e-3,
        ensemble: bool = False,
        coding: str = "ovo",
        scale: str | Scaling = "auto",
        categorical: Sequence[int | str] | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.variant = variant
        self.margin = margin
        self.max_rotations = max_rotations
        self.tol = tol
        self.ensemble = ensemble
        self.coding = coding
        self.scale = scale
        self.categorical = categorical
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_heads(self, problem: ClassificationProblem) -> LinearHeads:
        options = RotationOptions(
            self.variant, self.margin, self.max_rotations, self.tol, problem.seed
        )
        rows = encode_rows(problem.X, problem.scaling)
        fit_head = partial(_fit_head, problem.drop_features(), rows, options, self.ensemble)
        if problem.coding.kind == "pairs" and not self.ensemble:
            fitted = _fit_pairs(problem, rows, options)
            heads = [
                fitted.get(head) or fit_head(head) for head in range(problem.coding.head_count)
            ]
        else:
            heads = problem.map_heads(fit_head)
        self.p_values_ = np.array([head.p_value for head in heads])
        self.n_rotations_ = np.array([head.rotation_count for head in heads])
        return stack_discriminants(heads)


def _fit_pairs(
    problem: ClassificationProblem, rows: EncodedRows, options: RotationOptions
) -> dict[int, Discriminant]:
    parts = PairProblems.split_problem(problem, effective_n_jobs(problem.n_jobs))
    results = Parallel(problem.n_jobs, prefer="threads")(
        delayed(fit_pair_discriminants)(rows, part, options) for part in parts
    )
    return {index: head for result in results for index, head in result.items()}


def _fit_head(
    problem: ClassificationProblem,
    rows: EncodedRows,
    options: RotationOptions,
    ensemble: bool,
    head: int,
) -> Discriminant:
    fit = _fit_ensemble if ensemble else fit_discriminant
    return fit(rows, BinaryProblem.from_head(problem, head), options)


def _fit_ensemble(
    rows: EncodedRows, binary: BinaryProblem, options: RotationOptions
) -> Discriminant:
    fold_indices = np.arange(binary.row_count) % _ENSEMBLE_SIZE
    fitted = (
        fit_discriminant(rows, binary.select_rows(fold_indices != fold), options)
        for fold in range(_ENSEMBLE_SIZE)
    )
    members = [member for member in fitted if member.direction.any()]
    direction = np.sum([member.direction for member in members], axis=0)
    norm = float(np.sqrt(np.sum(direction**2)))
    if norm < 1e-6:  # every member is constant, or their directions cancel
        return fit_discriminant(rows, binary, options)
    return Discriminant(
        direction / norm,
        sum(member.bias for member in members) / norm,
        max(member.p_value for member in members),
        max(member.rotation_count for member in members),
    )
