import numpy as np
import pytest

from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.lusi import reference, solver
from geotiny.trainer.methods.lusi.program import QuadraticProgram
from geotiny.trainer.methods.v_matrix import VDefinition


def make_program(seed, gamma, regulariser, epsilon=0.05):
    """`seed` also selects duplicate rows, a V-matrix, invariants and centring."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 3))
    X = X.round() if seed % 3 == 0 else X
    y = (X[:, 0] + 0.5 * rng.normal(size=30) > 0).astype(float)
    v = VDefinition().compute_matrix(X) if seed % 4 == 1 else rng.uniform(0.3, 3, 30)
    phi = np.vstack([np.ones(30), X.T])[: 4 * (seed % 2)]
    phi /= np.linalg.norm(phi, axis=1, keepdims=True)
    centre = y.mean() if seed % 5 else 0.0
    return QuadraticProgram(
        compute_kernel_matrix(X, X, gamma), v, y, centre, regulariser, phi, epsilon
    )


@pytest.mark.parametrize("seed", range(24))
def test_objective_matches_cvxpy(seed):
    program = make_program(seed, gamma=0.5, regulariser=(0.03, 0.3, 3.0)[seed // 8])
    alpha = solver.solve_program(program)
    assert program.compute_violation(alpha) < 1e-8
    assert program.compute_objective(alpha) == pytest.approx(
        program.compute_objective(reference.solve_program(program)), rel=1e-5
    )


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(0, 24, 2))
def test_ill_conditioned_solution_is_feasible_and_optimal(seed):
    program = make_program(seed, gamma=0.003, regulariser=1e-4)
    alpha = solver.solve_program(program)
    assert program.compute_violation(alpha) < 1e-6
    assert program.compute_objective(alpha) <= program.compute_objective(
        reference.solve_program(program)
    ) * (1 + 1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_lawson_hanson_steps_reach_same_optimum(seed, monkeypatch):
    program = make_program(seed, gamma=0.2, regulariser=0.01)
    expected = program.compute_objective(solver.solve_program(program))
    monkeypatch.setattr(solver, "_drop_all_negative", lambda block, linear_term: 0 * linear_term)
    assert program.compute_objective(solver.solve_program(program)) == pytest.approx(
        expected, rel=1e-8
    )
