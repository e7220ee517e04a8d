"""Pruning of a kernel model to a subset of its vectors, with refitted coefficients."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from geotiny.model import IntegerModel
from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.forward_selection import select_forward
from geotiny.trainer.estimators.base import HeadsClassifier
from geotiny.trainer.estimators.heads import KernelHeads, compute_kernel_matrix
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.quantise.lowering import build_reference, compute_disagreement, lower_estimator

_MAX_CANDIDATE_COUNT = 1_500
_MAX_DISAGREEMENT = 0.006


def prune_estimator(estimator: HeadsClassifier, budget: Budget) -> IntegerModel | None:
    """Return the model with the fewest vectors that preserve the predictions, or that fit."""
    heads = estimator.heads_
    assert isinstance(heads, KernelHeads)
    max_count = min(
        len(heads.vectors),
        _MAX_CANDIDATE_COUNT,
        (budget.flash or 2**30) // _count_vector_bytes(heads),
    )
    if not max_count:
        return None
    refit_heads = _make_refitter(estimator, heads, max_count)
    reference, vector_count = build_reference(estimator, seed=0), min(4, max_count)
    while vector_count < max_count:
        scores = estimator.coding_.decode_scores(refit_heads(vector_count)(reference.features))
        if compute_disagreement(estimator, reference, scores) <= _MAX_DISAGREEMENT:
            break
        vector_count = min(max_count, int(vector_count * 1.4) + 1)
    pruned = copy(estimator)
    while vector_count > 0:
        pruned.heads_ = refit_heads(vector_count)
        model = lower_estimator(pruned, budget.admits_model)
        size = budget.measure(model)
        if budget.admits(size):
            return model
        excess = size.flash - (budget.flash or size.flash)
        vector_count -= -(-excess // _count_vector_bytes(heads)) if excess > 0 else vector_count
    return None


def _count_vector_bytes(heads: KernelHeads) -> int:
    return heads.vectors.shape[1] + 2 * len(heads.bias)


def _make_refitter(
    estimator: HeadsClassifier, heads: KernelHeads, max_count: int
) -> Callable[[int], KernelHeads]:
    """Rank the vectors, and return a function that refits the heads on any prefix of them."""
    vectors = heads.vectors[sample_row_indices(len(heads.vectors), _MAX_CANDIDATE_COUNT)]
    reference = build_reference(estimator, seed=1, extra_row_count=max_count)
    values = compute_kernel_matrix(reference.features, vectors, heads.gamma, heads.metric)
    mean = values.mean(axis=0)
    values -= mean
    gram, cross = values.T @ values, values.T @ reference.heads
    gram[np.diag_indices_from(gram)] += 1e-6 * gram.diagonal().mean() + 1e-12
    order = select_forward(gram, cross, max_count)
    factor = cholesky(gram[np.ix_(order, order)], lower=True)
    whitened_cross = solve_triangular(factor, cross[order], lower=True)

    def refit_heads(vector_count: int) -> KernelHeads:
        selected = order[:vector_count]
        coefficients = solve_triangular(
            factor[:vector_count, :vector_count].T, whitened_cross[:vector_count]
        )
        bias = reference.heads.mean(axis=0) - mean[selected] @ coefficients
        return replace(heads, vectors=vectors[selected], coefficients=coefficients, bias=bias)

    return refit_heads
