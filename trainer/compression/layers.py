"""A trainable linear layer, with analytic gradients.

Arrays have one column per training row. Hidden values are in units of 16 activations, the step of
a 4-bit support vector, so they lie in 0..16.
"""

import numpy as np

from geotiny.model.fixed_point import INT16_MAX, SCORE_LIMIT, UINT8_MAX, Bits
from geotiny.model.stages.dense import Dense

ACTIVATIONS_PER_UNIT = 16
HIDDEN_MAX = UINT8_MAX / ACTIVATIONS_PER_UNIT
HIDDEN_MIDPOINT = 8
_LEARNING_RATE = 0.05


class Parameter:
    """An array that Adam updates by about `learning_rate` per step."""

    def __init__(self, value: np.ndarray, learning_rate: float) -> None:
        self.value, self.learning_rate = np.array(value, np.float32, order="C"), learning_rate
        self._first_moment, self._second_moment = (
            np.zeros_like(self.value),
            np.zeros_like(self.value),
        )
        self._step_count = 0

    def apply_gradient(self, gradient: np.ndarray, learning_rate_scale: float) -> None:
        self._step_count += 1
        self._first_moment += 0.1 * (gradient - self._first_moment)
        self._second_moment += 0.01 * (gradient * gradient - self._second_moment)
        step = (
            learning_rate_scale
            * self.learning_rate
            * (1 - 0.99**self._step_count) ** 0.5
            / (1 - 0.9**self._step_count)
        )
        self.value -= step * self._first_moment / (np.sqrt(self._second_moment) + 1e-7)


class LinearLayer:
    """A linear layer on standardised inputs x, which represent activations ``centre + spread * x``.

    After `start_rounding`, the weights on the activations are quantised, and gradients use the
    straight-through estimator.
    """

    def __init__(
        self,
        weights: np.ndarray,
        bias: np.ndarray,
        centre: np.ndarray,
        spread: np.ndarray,
        bits: Bits,
    ) -> None:
        self.weights = Parameter(weights, _LEARNING_RATE * float(np.sqrt(np.mean(weights**2))))
        self.bias = Parameter(bias[:, None], _LEARNING_RATE)
        self._centre, self._spread = centre, spread.astype(np.float32)
        self._bits, self._code_limit, self._unit = bits, 1 << bits - 1, 0.0

    def start_rounding(self) -> None:
        """Select the step with the least squared error; a small step clips large weights."""
        weights = self.weights.value
        max_weight = float(np.abs(weights / self._spread).max()) + 1e-12
        units = (np.linspace(0.3, 1.1, 17) * max_weight / (self._code_limit - 1)).tolist()
        self._unit = min(
            units,
            key=lambda unit: np.square(
                self._round_weights(unit) * unit * self._spread - weights
            ).sum(),
        )

    def _round_weights(self, unit: float) -> np.ndarray:
        return np.rint(self.weights.value / (unit * self._spread)).clip(
            -self._code_limit, self._code_limit - 1
        )

    def get_effective_weights(self) -> np.ndarray:
        if not self._unit:
            return self.weights.value
        return self._round_weights(self._unit) * (self._unit * self._spread)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.get_effective_weights() @ x + self.bias.value

    def apply_gradient(
        self, x: np.ndarray, gradient: np.ndarray, learning_rate_scale: float, sparsity: float = 0
    ) -> None:
        """`sparsity` scales an L1 penalty, and a group penalty on the weights of each input."""
        self.weights.apply_gradient(gradient @ x.T, learning_rate_scale)
        self.bias.apply_gradient(gradient.sum(axis=1, keepdims=True), learning_rate_scale)
        weights = self.weights.value
        if sparsity:
            threshold = sparsity * learning_rate_scale * self.weights.learning_rate
            weights -= weights.clip(-threshold, threshold)
            group_norms = np.sqrt(np.einsum("ij,ij->j", weights, weights) / len(weights))
            weights *= np.maximum(1 - 0.4 * threshold / (group_norms + 1e-12), 0)
        if self._unit:
            weight_limit = (self._code_limit + 0.5) * self._unit * self._spread
            np.clip(weights, -weight_limit, weight_limit, out=weights)

    def build_dense_stage(self, factor: float | None = None) -> tuple[Dense, float]:
        """Return the integer layer, and the ratio of its outputs to the floating-point ones.

        The ratio approximates `factor` or, by default, is the largest that 16-bit biases allow.
        """
        weights = self._round_weights(self._unit).astype(np.int64)
        bias = self.bias.value[:, 0] / self._unit - weights @ self._centre
        if factor is None:
            gain, shift = 1, min(30, int(np.ceil(np.log2(max(np.abs(bias).max() / 32000, 1)))))
        else:
            max_gain = min(
                UINT8_MAX, SCORE_LIMIT // 2 // (np.abs(weights).sum(axis=1).max() * UINT8_MAX + 1)
            )
            shift = int(np.clip(np.floor(np.log2(max_gain / (factor * self._unit))), 0, 30))
            gain = int(np.clip(round(factor * self._unit * 2**shift), 1, max_gain))
        bias = (
            np.rint(bias * gain / 2**shift + bool(shift) / 2)
            .clip(-INT16_MAX, INT16_MAX)
            .astype(np.int64)
        )
        return Dense(
            self._bits, weights, gain + 0 * bias, shift, bias
        ), gain / 2**shift / self._unit
