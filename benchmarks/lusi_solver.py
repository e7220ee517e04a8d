"""LUSI's fast solver compared with cvxpy, on the same quadratic programs."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.common import build_parser, load_pmlb, print_table, time_call
from geotiny.trainer.estimators.heads import compute_kernel_matrix
from geotiny.trainer.methods.lusi import LUSI, reference, solver
from geotiny.trainer.methods.lusi.program import QuadraticProgram

DATA_SETS = {
    100: "appendicitis",
    200: "sonar",
    350: "ionosphere",
    550: "wdbc",
    750: "pima",
    1000: "credit_g",
}
PEERS = {
    "Clarabel": ("CLARABEL", {"equilibrate_enable": False}),
    "OSQP": ("OSQP", {"eps_abs": 1e-6, "eps_rel": 1e-6}),
}


def build_programs(
    data_directory: Path, max_row_count: int
) -> Iterator[tuple[str, QuadraticProgram]]:
    """Yield the LUSI and the LUSI+ program of each data set, with the selected hyperparameters."""
    for row_count, name in DATA_SETS.items():
        if row_count > max_row_count:
            return
        X, y = load_pmlb(data_directory, name)
        indices = np.random.default_rng(0).permutation(len(y))[:row_count]
        X, y = X[indices], (y[indices] == y.max()).astype(float)
        model = LUSI(kernel="rbf").fit(X, y)
        features = model.scaling_.transform(X)
        kernel = compute_kernel_matrix(features, features, model.gamma_)
        phi = np.vstack([np.ones(row_count), features.T])
        phi /= np.maximum(np.linalg.norm(phi, axis=1, keepdims=True), 1e-300)
        epsilon = model.tolerance * np.sqrt(np.log(2 / model.delta) / 2)
        for predicates in (phi[:0], phi):
            v = np.ones(row_count)
            yield (
                name,
                QuadraticProgram(kernel, v, y, y.mean(), model.regulariser_, predicates, epsilon),
            )


def time_fastest_run(solve: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """Return the fastest of up to five runs, starting no run after one second."""
    runs = [time_call(solve)]
    while len(runs) < 5 and sum(seconds for _, seconds in runs) < 1:
        runs.append(time_call(solve))
    return min(runs, key=lambda run: run[1])


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1000, help="skip larger problems")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    ratios = []

    def compare_solvers(name: str, program: QuadraticProgram) -> list:
        alpha, seconds = time_fastest_run(partial(solver.solve_program, program))
        peers = [
            time_fastest_run(partial(reference.solve_with_backend, program, peer, **solver_options))
            for peer, solver_options in PEERS.values()
        ]
        ratios.append(min(elapsed for _, elapsed in peers) / seconds)
        gaps = [
            program.compute_objective(alpha) / program.compute_objective(other) - 1
            for other, _ in peers
        ]
        return [
            name,
            len(alpha),
            len(program.phi),
            *(
                f"{1000 * elapsed:,.1f}"
                for elapsed in (seconds, *(elapsed for _, elapsed in peers))
            ),
            f"{ratios[-1]:.0f}",
            *(f"{gap:+.0e}" for gap in gaps),
            f"{program.compute_violation(alpha):.0e}",
        ]

    header = ["Set", "Rows", "Invariants", "Fast, ms", *(f"{peer}, ms" for peer in PEERS)]
    header += ["Times sooner", *(f"Objective against {peer}" for peer in PEERS), "Violation"]
    print_table(
        header, (compare_solvers(*case) for case in build_programs(options.data, options.rows))
    )
    print(
        f"Geometric mean against the faster peer: {gmean(ratios[::2]):.0f} times without "
        f"predicates, {gmean(ratios[1::2]):.0f} times with."
    )


if __name__ == "__main__":
    main()
