"""Bayesian optimisation of kernel CDA's width and margin on validation rows."""

import warnings
from collections.abc import Callable

import numpy as np

from geotiny.trainer.estimators.sampling import sample_stratified_indices

_FOLD_COUNT = 5
_MAX_TRAINING_ROWS = 2_000
_TARGET_VALIDATION_ROWS = 1_000
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2
# log10 of the width and of the margin
_LOG_BOUNDS = ((-2.0, 1.0), (-2.0, -0.8))
_INITIAL_POINTS = ((-0.5, -1.1), (-1.2, -1.3), (0.2, -1.4), (-0.7, -1.7))


def split_validation_rows(y: np.ndarray, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return sampled row indices, and stratified masks that each hold out at least 20% of them.

    A small sample gets all five masks, because a single validation fold would be too noisy.
    """
    indices = np.random.default_rng(seed).permutation(
        sample_stratified_indices(y, 2 * _MAX_TRAINING_ROWS, seed)
    )
    if y.ndim == 1:
        indices = indices[np.argsort(y[indices], kind="stable")]
    row_count = len(indices)
    validation_fraction = max(1 / _FOLD_COUNT, 1 - _MAX_TRAINING_ROWS / row_count)
    fold_count = min(
        _FOLD_COUNT, max(1, round(_TARGET_VALIDATION_ROWS / (validation_fraction * row_count)))
    )
    sequence = np.arange(1, row_count + 1) * _INVERSE_GOLDEN_RATIO  # low-discrepancy modulo 1
    return indices, [
        (sequence - fold / _FOLD_COUNT) % 1 < validation_fraction for fold in range(fold_count)
    ]


def maximise_score(
    compute_score: Callable[..., float], tune_margin: bool, trial_count: int, seed: int
) -> list[float]:
    """Return the evaluated [width] or [width, margin] with the highest posterior mean score."""
    from skopt import gp_minimize
    from skopt.learning import GaussianProcessRegressor
    from skopt.learning.gaussian_process.kernels import Matern

    # The Gaussian process has fixed hyperparameters, because fitting them dominates the run time.
    dimension_count = 1 + tune_margin
    kernel = Matern(length_scale=[0.4, 0.8][:dimension_count], nu=2.5)
    surrogate = GaussianProcessRegressor(kernel, alpha=0.02, optimizer=None, normalize_y=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The objective has been evaluated")
        result = gp_minimize(
            lambda point: -compute_score(*(10**exponent for exponent in point)),
            _LOG_BOUNDS[:dimension_count],
            base_estimator=surrogate,
            n_calls=trial_count,
            x0=[list(start[:dimension_count]) for start in _INITIAL_POINTS[:trial_count]],
            n_initial_points=0,
            acq_func="EI",
            acq_optimizer="sampling",
            n_points=200,
            xi=0.0,
            random_state=seed,
        )
    smoothed = result.models[-1].predict(result.space.transform(result.x_iters))
    return [float(10**exponent) for exponent in result.x_iters[np.argmin(smoothed.round(9))]]
