"""The trainable output layers of a student.

`train_step` takes hidden values, target probabilities and row weights, applies one gradient step
on the cross-entropy, and returns the gradient with respect to the hidden values. `build_stage`
returns the integer stage, and the inverse temperature that converts its scores to probabilities.
"""

import numpy as np

from geotiny.model.fixed_point import (
    INT16_MAX,
    Q15_ONE,
    SCORE_LIMIT,
    Bits,
    ExponentialScale,
    align_product_shift,
)
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.vectors import Vectors
from geotiny.trainer.compression.layers import (
    ACTIVATIONS_PER_UNIT,
    HIDDEN_MAX,
    HIDDEN_MIDPOINT,
    LinearLayer,
    Parameter,
)

_NORM_ORDER = 3.0
_MIN_LOGIT = -60.0  # avoids slow subnormal exponentials


def _exponentiate(logits: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(logits, _MIN_LOGIT, out=logits), out=logits)


def _compute_logit_gradient(
    logits: np.ndarray, targets: np.ndarray, is_exclusive: bool
) -> np.ndarray:
    """Return the cross-entropy gradient. Two classes have one logit, that of the second."""
    if is_exclusive and len(logits) > 1:
        probabilities = _exponentiate(logits - logits.max(axis=0))
        return probabilities / probabilities.sum(axis=0) - targets
    return 0.5 + 0.5 * np.tanh(logits / 2) - targets[-len(logits) :]


class LinearHead:
    """One linear output per class or label."""

    def __init__(self, layer: LinearLayer, is_exclusive: bool, sparsity: float) -> None:
        self._layer, self._is_exclusive, self._sparsity = layer, is_exclusive, sparsity

    def start_rounding(self) -> None:
        self._layer.start_rounding()

    def train_step(
        self,
        hidden: np.ndarray,
        targets: np.ndarray,
        row_weights: np.ndarray,
        learning_rate_scale: float,
    ) -> np.ndarray:
        logits = self._layer.forward(hidden)
        gradient = _compute_logit_gradient(logits, targets, self._is_exclusive) * row_weights
        input_gradient = self._layer.get_effective_weights().T @ gradient
        self._layer.apply_gradient(hidden, gradient, learning_rate_scale, self._sparsity)
        return input_gradient

    def build_stage(self) -> tuple[Dense, float]:
        dense, factor = self._layer.build_dense_stage()
        return dense, 1 / factor


class _SupportVectors:
    """Trainable points, and the `gamma` of their Gaussian kernel."""

    def __init__(self, points: np.ndarray, bits: Bits, gamma: float) -> None:
        self._points = Parameter(points, min(0.2, 0.1 / gamma**0.5))
        self._log_gamma = Parameter(np.log([gamma]), 0.01)
        self._bits, self._grid_step = bits, 0.0

    def start_rounding(self) -> None:
        self._grid_step = 1.0 if self._bits == 4 else 1 / ACTIVATIONS_PER_UNIT

    @property
    def _gamma(self) -> float:
        return float(np.exp(self._log_gamma.value[0]))

    def _get_effective_points(self) -> np.ndarray:
        points = self._points.value
        np.clip(points, *((-0.4, 15.4) if self._bits == 4 else (0, HIDDEN_MAX)), out=points)
        return np.rint(points / self._grid_step) * self._grid_step if self._grid_step else points

    def _compute_exponents(self, hidden: np.ndarray) -> np.ndarray:
        """Return ``-gamma * squared_distance`` for each point and row, as one matrix product."""
        points = self._get_effective_points() - HIDDEN_MIDPOINT
        squared_norms = np.einsum("ij,ij->i", points, points)[:, None]
        self._point_terms = np.hstack([2 * points, -squared_norms, -np.ones_like(squared_norms)])
        self._input_terms = np.vstack(
            [hidden, np.ones_like(hidden[0]), np.einsum("ij,ij->j", hidden, hidden)]
        )
        return (self._point_terms * self._gamma) @ self._input_terms

    def _backpropagate(self, gradient: np.ndarray, learning_rate_scale: float) -> np.ndarray:
        """Apply the gradient of the exponents, and return that of the hidden values."""
        point_gradient = gradient @ self._input_terms.T
        input_gradient = self._point_terms.T @ gradient
        self._points.apply_gradient(
            point_gradient[:, :-2] - point_gradient[:, -2:-1] * self._point_terms[:, :-2] / 2,
            learning_rate_scale,
        )
        self._log_gamma.apply_gradient(
            np.vdot(self._point_terms, point_gradient), learning_rate_scale
        )
        return self._gamma * (input_gradient[:-2] + 2 * input_gradient[-1] * self._input_terms[:-2])

    def _build_vectors(self) -> Vectors:
        return Vectors(
            self._bits, np.rint(self._get_effective_points() / self._grid_step).astype(np.int64)
        )


class NearestHead(_SupportVectors):
    """Prototypes of each class, whose probability is their fraction of the kernel values.

    The device only finds the nearest prototype. Once rounding starts, a p-norm therefore replaces
    each class's sum of kernel values, because it is closer to their maximum.
    """

    def __init__(
        self, points: np.ndarray, bits: Bits, gamma: float, class_sizes: np.ndarray
    ) -> None:
        super().__init__(points, bits, gamma)
        self._class_sizes = class_sizes
        self._membership = np.repeat(
            np.eye(len(class_sizes), dtype=np.float32), class_sizes, axis=1
        )

    def train_step(
        self,
        hidden: np.ndarray,
        targets: np.ndarray,
        row_weights: np.ndarray,
        learning_rate_scale: float,
    ) -> np.ndarray:
        values = self._compute_exponents(hidden)
        values -= values.max(axis=0)
        norm_order = _NORM_ORDER if self._grid_step else 1.0
        values *= norm_order
        sums = self._membership @ _exponentiate(values)
        probabilities = sums ** (1 / norm_order)
        probabilities /= probabilities.sum(axis=0)
        values *= np.repeat(
            (probabilities - targets) * row_weights / sums, self._class_sizes, axis=0
        )
        return self._backpropagate(values, learning_rate_scale)

    def build_stage(self) -> tuple[Prototypes, float]:
        prototypes = Prototypes(self._build_vectors(), self._class_sizes)
        return prototypes, self._gamma / ACTIVATIONS_PER_UNIT**2


class KernelHead(_SupportVectors):
    """Vectors shared by all heads, with one coefficient per vector and head, and a bias."""

    def __init__(
        self, points: np.ndarray, bits: Bits, gamma: float, head_count: int, is_exclusive: bool
    ) -> None:
        super().__init__(points, bits, gamma)
        self._coefficients = Parameter(np.zeros((head_count, len(points))), 0.15)
        self._bias = Parameter(np.zeros((head_count, 1)), 0.05)
        self._is_exclusive = is_exclusive

    def train_step(
        self,
        hidden: np.ndarray,
        targets: np.ndarray,
        row_weights: np.ndarray,
        learning_rate_scale: float,
    ) -> np.ndarray:
        values = _exponentiate(self._compute_exponents(hidden))
        coefficients = self._coefficients.value
        logits = coefficients @ values + self._bias.value
        gradient = _compute_logit_gradient(logits, targets, self._is_exclusive) * row_weights
        exponent_gradient = coefficients.T @ gradient * values
        self._coefficients.apply_gradient(gradient @ values.T, learning_rate_scale)
        self._bias.apply_gradient(gradient.sum(axis=1, keepdims=True), learning_rate_scale)
        return self._backpropagate(exponent_gradient, learning_rate_scale)

    def build_stage(self) -> tuple[Kernel, float]:
        coefficients, bias = self._coefficients.value.T.astype(float), self._bias.value[:, 0]
        unit = max(np.abs(coefficients).max(), np.abs(bias).max(), 1e-9) / INT16_MAX
        shift = int(np.ceil(np.log2((len(coefficients) + 2) * INT16_MAX * Q15_ONE / SCORE_LIMIT)))
        shift = align_product_shift(shift)
        factor = Q15_ONE / unit / 2**shift
        kernel = Kernel(
            self._build_vectors(),
            ExponentialScale.from_rate(self._gamma / ACTIVATIONS_PER_UNIT**2),
            np.rint(coefficients / unit).astype(np.int64),
            shift,
            np.rint(bias.astype(float) * factor).astype(np.int64),
        )
        return kernel, 1 / factor


Head = LinearHead | NearestHead | KernelHead
