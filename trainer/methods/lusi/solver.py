"""The fast exact solver.

One matrix inverse gives the unconstrained optimum and its sensitivity to each constraint. The
remaining dual problem has few non-zero multipliers, which an active-set method finds with a few
small Cholesky factorisations.
"""

import numpy as np
from scipy.linalg import lapack

from geotiny.trainer.methods.lusi.program import InfeasibleError, QuadraticProgram
from geotiny.trainer.methods.ridge import multiply_by_v

_ACTIVATION_TOLERANCE = 1e-9  # smaller violations do not activate a constraint
_FEASIBILITY_TOLERANCE = 1e-3


def solve_program(program: QuadraticProgram) -> np.ndarray:
    """Return the optimal alpha."""
    row_count, phi = len(program.y), program.phi
    inverse, gram, jitter = _invert_system(program)
    target = program.y - program.centre
    weighted_target = multiply_by_v(program.v, target)
    unconstrained = gram @ weighted_target
    # Each constraint is |value| <= bound. The box constraints precede the invariants.
    values = np.concatenate([unconstrained + program.centre - 0.5, phi @ (unconstrained - target)])
    bounds = np.concatenate([np.full(row_count, 0.5), np.full(len(phi), program.epsilon)])
    if len(phi):
        cross_gram = phi @ gram
        gram = np.block([[gram, cross_gram.T], [cross_gram, cross_gram @ phi.T]])
    # Jitter of the size of the rounding error handles duplicate rows and singular kernels.
    gram.flat[:: len(gram) + 1] += jitter
    multipliers = _solve_dual(gram, values, bounds)
    alpha = inverse @ (weighted_target - multipliers[:row_count] - multipliers[row_count:] @ phi)
    if len(phi) and program.compute_violation(alpha) > _FEASIBILITY_TOLERANCE:
        raise InfeasibleError
    return alpha


def _invert_system(program: QuadraticProgram) -> tuple[np.ndarray, np.ndarray, float]:
    """Return R = (V K + regulariser I)^-1, the product K R, and the rounding error of K R."""
    kernel, v, regulariser = program.kernel, program.v, program.regulariser
    diagonal = slice(None, None, len(v) + 1)
    if v.ndim == 2:
        system = v @ kernel
        system.flat[diagonal] += regulariser
        inverse = np.linalg.inv(system)
        gram = kernel @ inverse
        error = np.abs(gram - gram.T).max() * len(v)
        return inverse, (gram + gram.T) / 2, error + 1e-13 * gram.max() + 1e-30
    condition = 1 + kernel.diagonal() @ v / regulariser
    system = kernel.copy()
    system.flat[diagonal] += regulariser / v
    factor, _ = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
    triangle, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = triangle + triangle.T
    inverse.flat[diagonal] /= 2
    inverse /= v
    gram = inverse * (-regulariser / v)[:, None]
    gram.flat[diagonal] += 1 / v
    return inverse, gram, (1e-13 + 1e-16 * condition) / v.min()


def _solve_dual(gram: np.ndarray, values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Minimise m' gram m / 2 - m' values + |m|' bounds.

    Each iteration activates every violated constraint, then drops those whose multiplier has the
    wrong sign. If dropping them all at once does not lower the objective, the iteration is repeated
    with Lawson-Hanson steps, which always do. No active set recurs, so the loop terminates.
    """
    multipliers, best_objective, current_values = np.zeros(len(values)), 0.0, values
    while True:
        violated = (np.abs(current_values) > bounds + _ACTIVATION_TOLERANCE) & (multipliers == 0)
        if not violated.any():
            return multipliers
        active = np.flatnonzero(violated | (multipliers != 0))
        signs = np.sign(np.where(violated, current_values, multipliers)[active])
        gram_rows = gram[active]
        block = gram_rows[:, active] * signs * signs[:, None]
        linear_term = signs * values[active] - bounds[active]
        magnitudes = _drop_all_negative(block, linear_term)
        if -magnitudes @ linear_term / 2 >= best_objective:
            magnitudes = _drop_by_lawson_hanson(block, linear_term, np.abs(multipliers[active]))
        if -magnitudes @ linear_term / 2 >= best_objective:
            return multipliers
        multipliers[active], best_objective = signs * magnitudes, -magnitudes @ linear_term / 2
        current_values = values - multipliers[active] @ gram_rows


def _solve_on_support(
    block: np.ndarray, linear_term: np.ndarray, support: np.ndarray
) -> np.ndarray:
    magnitudes = np.zeros(len(linear_term))
    if support.any():
        submatrix = block[support][:, support]
        _, solution, failed = lapack.dposv(submatrix, linear_term[support])
        magnitudes[support] = (
            np.linalg.lstsq(submatrix, linear_term[support])[0] if failed else solution
        )
    return magnitudes


def _drop_all_negative(block: np.ndarray, linear_term: np.ndarray) -> np.ndarray:
    magnitudes = _solve_on_support(block, linear_term, np.ones(len(linear_term), bool))
    while magnitudes.min() < 0:
        magnitudes = _solve_on_support(block, linear_term, magnitudes > 0)
    return magnitudes


def _drop_by_lawson_hanson(
    block: np.ndarray, linear_term: np.ndarray, magnitudes: np.ndarray
) -> np.ndarray:
    support = np.ones(len(linear_term), bool)
    while (optimum := _solve_on_support(block, linear_term, support)).min() < 0:
        negative = np.flatnonzero(optimum < 0)
        steps = magnitudes[negative] / (magnitudes[negative] - optimum[negative])
        magnitudes = np.maximum(magnitudes + steps.min() * (optimum - magnitudes), 0)
        support[negative[steps == steps.min()]] = False
    return optimum
