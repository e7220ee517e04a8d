"""LUSI's quadratic program, for a single head."""

from dataclasses import dataclass

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.trainer.methods.ridge import multiply_by_v


@dataclass(frozen=True)
class QuadraticProgram:
    """A quadratic program in alpha, where f = centre + K alpha:

    minimise    (f - y)' V (f - y) + regulariser * alpha' K alpha
    subject to  0 <= f <= 1  and  |phi (f - y)| <= epsilon

    The paper's rho is regulariser / (1 + regulariser).
    """

    kernel: np.ndarray
    v: np.ndarray  # a matrix, or its diagonal
    y: np.ndarray
    centre: float
    regulariser: float
    phi: np.ndarray  # (invariants, rows), each row of unit norm
    epsilon: float

    def compute_objective(self, alpha: np.ndarray) -> float:
        expansion = self.kernel @ alpha
        errors = self.centre + expansion - self.y
        return float(errors @ multiply_by_v(self.v, errors) + self.regulariser * alpha @ expansion)

    def compute_violation(self, alpha: np.ndarray) -> float:
        """Return the largest constraint violation."""
        f = self.centre + self.kernel @ alpha
        excess = np.abs(self.phi @ (f - self.y)) - self.epsilon
        return float(max(-f.min(), f.max() - 1, excess.max(initial=0)))


class InfeasibleError(GeotinyError):
    """No function in the kernel's space satisfies all the invariants."""
