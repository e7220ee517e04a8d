"""Temperature scaling, which converts scores to probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax


def compute_probabilities(
    scores: np.ndarray, inverse_temperature: float, multilabel: bool
) -> np.ndarray:
    logits = inverse_temperature * scores
    return expit(logits) if multilabel else softmax(logits, axis=1)


def fit_inverse_temperature(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the inverse temperature that minimises the log loss.

    As in Platt scaling, a pseudo-count of one error keeps the result finite on separable data.
    """
    logits, labels, mean_margin = _normalise_scores(scores, y)
    if weights is None:
        weights = np.ones(len(labels))
    else:
        weights = np.repeat(weights / weights.mean(), len(labels) // len(weights))
    true_logit_sum = weights @ logits[np.arange(len(labels)), labels] - 1.0

    def compute_log_loss(factor: float) -> float:
        return weights @ np.log(np.exp(factor * logits).sum(axis=1)) - factor * true_logit_sum

    return _minimise_on_log_scale(compute_log_loss) / mean_margin


def match_inverse_temperature(scores: np.ndarray, y: np.ndarray) -> float:
    """Return the inverse temperature at which the mean confidence equals the smoothed accuracy.

    Unlike the log loss, this criterion is robust to a few mislabelled rows with large margins.
    """
    logits, labels, mean_margin = _normalise_scores(scores, y)
    accuracy = (np.sum(logits.argmax(axis=1) == labels) + 0.5) / (len(labels) + 1)

    def compute_calibration_error(factor: float) -> float:
        return abs(np.mean(1 / np.exp(factor * logits).sum(axis=1)) - accuracy)

    return _minimise_on_log_scale(compute_calibration_error) / mean_margin


def compute_mean_margin(scores: np.ndarray, y: np.ndarray) -> float:
    """Return the mean lead of a row's best score over its second best."""
    return _normalise_scores(scores, y)[2]


def _normalise_scores(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return (scores - row maximum) / mean margin, the class indices and the mean margin.

    Each entry of a multilabel matrix becomes one row of a binary problem.
    """
    scores = scores.astype(np.float64)
    if y.ndim == 2:
        scores, y = np.column_stack([np.zeros(y.size), scores.ravel()]), y.ravel()
    shifted = scores - scores.max(axis=1, keepdims=True)
    mean_margin = float(-np.partition(shifted, -2, axis=1)[:, -2].mean() or 1.0)
    return shifted / mean_margin, y, mean_margin


def _minimise_on_log_scale(loss: Callable[[float], float]) -> float:
    result = minimize_scalar(
        lambda exponent: loss(np.exp(exponent)),
        bounds=(-5, 7),
        method="bounded",
        options={"xatol": 0.01},
    )
    return float(np.exp(result.x))
