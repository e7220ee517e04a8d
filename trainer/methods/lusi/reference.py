"""The reference solver: the paper's formulation of the quadratic program, in cvxpy."""

from contextlib import suppress

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.trainer.methods.lusi.program import InfeasibleError, QuadraticProgram
from geotiny.trainer.methods.ridge import multiply_by_v


def solve_program(program: QuadraticProgram) -> np.ndarray:
    """Use Clarabel, which is more accurate, or SCS if an ill-conditioned kernel makes it fail."""
    try:
        return solve_with_backend(program, "CLARABEL", equilibrate_enable=False)
    except GeotinyError:
        return solve_with_backend(program, "SCS", max_iters=10_000)


def solve_with_backend(program: QuadraticProgram, solver: str, **options: float) -> np.ndarray:
    """Minimise alpha' P alpha / 2 + q' alpha subject to G alpha <= h."""
    import cvxpy

    K, phi, y = program.kernel, program.phi, program.y - program.centre
    rho = program.regulariser / (1 + program.regulariser)
    VK = multiply_by_v(program.v, K)
    P = 2 * ((1 - rho) * K @ VK + rho * K)
    q = -2 * (1 - rho) * y @ VK
    G = np.vstack([phi @ K, -phi @ K, K, -K])
    centres = np.full(len(y), program.centre)
    h = np.concatenate([program.epsilon + phi @ y, program.epsilon - phi @ y, 1 - centres, centres])

    alpha = cvxpy.Variable(len(y))
    risk = cvxpy.quad_form(alpha, cvxpy.psd_wrap((P + P.T) / 2)) / 2 + q @ alpha
    problem = cvxpy.Problem(cvxpy.Minimize(risk), [G @ alpha <= h])
    with suppress(cvxpy.SolverError):
        problem.solve(solver, **options)
    if len(phi) and problem.status in (cvxpy.INFEASIBLE, cvxpy.INFEASIBLE_INACCURATE):
        raise InfeasibleError
    if alpha.value is None:
        raise GeotinyError(
            f"cvxpy's {solver} failed with status {problem.status}. Use solver='fast'."
        )
    return np.asarray(alpha.value)
