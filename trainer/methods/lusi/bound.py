"""The Vapnik-Chervonenkis bound on the error rate."""

from math import log, sqrt

from geotiny.trainer.methods.parameters import validate_positive


def vc_bound(training_error: float, rows: int, vc_dimension: float, delta: float = 0.05) -> float:
    """Return an upper bound on the test error rate that holds with probability 1 - `delta`."""
    dimension = min(validate_positive("vc_dimension", vc_dimension), rows)
    confidence_term = log(4 / validate_positive("delta", delta, 1))
    eta = 4 / rows * (dimension * (1 + log(2 * rows / dimension)) + confidence_term)
    return min(1.0, training_error + eta / 2 * (1 + sqrt(1 + 4 * training_error / eta)))
