"""Training of a `Network` by doubling its centres, which is cheaper and avoids poor minima."""

import numpy as np

from geotiny.trainer.compression.forward_selection import select_forward
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.tasks.regression.network import Network
from geotiny.trainer.tasks.regression.optimiser import Optimiser
from geotiny.trainer.tasks.regression.problem import Problem
from geotiny.trainer.tasks.regression.relevance import fit_directions

_MIN_INITIAL_CENTRE_COUNT = 7
_PROPOSALS_PER_CENTRE = 6
_MAX_SELECTION_ROW_COUNT = 4_000
_INITIAL_VARIANCE = 1.5  # the sum over the projection's outputs


def initialise_network(problem: Problem, width: int) -> Network:
    """A network without centres, whose projection has the most relevant directions."""
    projection = fit_directions(problem.features, problem.targets)[:, :width]
    variance = (problem.features @ projection).var(axis=0).sum()
    projection *= np.sqrt(_INITIAL_VARIANCE / (variance or 1))
    weights = np.zeros((width + 1, problem.targets.shape[1]))
    return Network(projection, np.zeros((0, width)), np.zeros(0), weights)


def plan_growth(centre_count: int, iteration_count: int) -> list[tuple[int, int]]:
    """The numbers of centres and of iterations at each size. Smaller sizes get more iterations."""
    doubling_count = int(np.log2(max(centre_count / _MIN_INITIAL_CENTRE_COUNT, 1)))
    return [
        (centre_count >> remaining_count, iteration_count + 3 * min(remaining_count, 2))
        for remaining_count in range(doubling_count, -1, -1)
    ]


def grow_network(
    optimiser: Optimiser, width: int, centre_count: int, iteration_count: int, seed: int
) -> Network:
    rng, network = np.random.default_rng(seed), initialise_network(optimiser.problem, width)
    for total_count, step_count in plan_growth(centre_count, iteration_count):
        network = optimiser.optimise(_add_centres(network, optimiser, total_count, rng), step_count)
    return network


def _add_centres(
    network: Network, optimiser: Optimiser, total_count: int, rng: np.random.Generator
) -> Network:
    """Propose Gaussians at rows with large residuals, and keep those that explain the most."""
    problem, count = optimiser.problem, total_count - network.centre_count
    network = optimiser.refit_weights(network)
    basis = network.compute_basis(problem.features)
    residuals = optimiser.compute_residuals(network, basis) / np.sqrt(optimiser.noise_variance)
    residuals *= problem.compute_loss_weights(residuals)
    priority = np.abs(residuals).sum(axis=1) + 1e-9
    rows = rng.choice(len(priority), _PROPOSALS_PER_CENTRE * count, p=priority / priority.sum())
    typical_rate = np.median(network.log_rates) if network.centre_count else -0.7
    proposals = _append_centres(
        network,
        problem.features[rows] @ network.projection,
        typical_rate + rng.normal(0.3, 0.7, len(rows)),
    )

    sample = sample_row_indices(len(priority), _MAX_SELECTION_ROW_COUNT)
    design = proposals.compute_basis(problem.features[sample]).astype(np.float64)
    ridge = optimiser.get_weight_precision(proposals) * optimiser.noise_variance.mean() + 1e-4
    gram = design @ design.T + np.diag(ridge)
    new = np.arange(network.centre_count, proposals.centre_count)
    old = np.setdiff1d(np.arange(len(gram)), new)
    overlap = gram[np.ix_(old, new)]
    gram = gram[np.ix_(new, new)] - overlap.T @ np.linalg.solve(gram[np.ix_(old, old)], overlap)
    selected = new[select_forward(gram, design[new] @ residuals[sample], count)]
    return _append_centres(network, proposals.centres[selected], proposals.log_rates[selected])


def _append_centres(network: Network, centres: np.ndarray, log_rates: np.ndarray) -> Network:
    return Network(
        network.projection,
        np.vstack([network.centres, centres]),
        np.append(network.log_rates, log_rates),
        np.insert(network.weights, [network.centre_count] * len(centres), 0, axis=0),
    )
