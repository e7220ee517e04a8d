"""The runtime's number formats."""

from typing import Literal, Self

import numpy as np
from msgspec import Struct

from geotiny.model.checks import require_range

UINT8_MAX = 255  # the largest activation that 4- and 8-bit weights accept
INT16_MAX = 32767  # the largest activation
UNIT_GAIN = 256
EXPONENT_RANGE = (-98, 100)
FIXED_LIMIT = 2**30  # converted raw values saturate here
OFFSET_RANGE = (1 - FIXED_LIMIT, FIXED_LIMIT - 1)
SCORE_LIMIT = 2**30 - 1  # the difference of two scores fits in 32 bits
Q15_ONE = 2**15  # kernel values and probabilities
Q27_ONE = 2**27  # the argument of the exponential
MAX_SHIFT = 30
MISSING_READING = -(2**31)
_FLOAT_CEILING = 157  # a float32 with this exponent field is at least 2**30

Bits = Literal[4, 8, 16]


class Component(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A serialised part of a model.

    Defaults are omitted when it is encoded, so a new field with a default changes no fingerprint.
    """


def align_product_shift(shift: int) -> int:
    """The shift for each product of two 16-bit factors, given the least that avoids overflow.

    The lowest byte of such a product is below the rounding error of its factors, and an AVR drops a
    whole byte faster than it shifts by one bit.
    """
    return max(shift, 8)


class ExponentialScale(Component, frozen=True):
    """Maps a distance d to ``2 ** -((d >> shift) * factor / 2**27)``."""

    factor: int
    shift: int

    def __post_init__(self) -> None:
        require_range("ExponentialScale.factor", self.factor, 1, 16 * Q27_ONE - 1)
        require_range("ExponentialScale.shift", self.shift, 0, MAX_SHIFT)

    @classmethod
    def from_rate(cls, rate: float) -> Self:
        """The scale closest to ``exp(-rate * d)``."""
        factor = max(rate / np.log(2) * Q27_ONE, 2.0**-20)
        shift = max(0, int(np.ceil(np.log2(1024 / factor))))
        return cls(min(round(factor * 2**shift), 16 * Q27_ONE - 1), shift)

    @property
    def rate(self) -> float:
        return float(self.factor * np.log(2) / Q27_ONE / 2**self.shift)

    @property
    def cutoff(self) -> int:
        """The smallest distance that maps to 0."""
        return min((16 * Q27_ONE - 1) // self.factor + 1 << self.shift, 2**31 - 1)


def compute_ceilings(exponent: np.ndarray) -> np.ndarray:
    """Exponents in the runtime's form: the float32 exponent field at which a value saturates."""
    return _FLOAT_CEILING - exponent.astype(int)
