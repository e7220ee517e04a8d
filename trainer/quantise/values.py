"""Conversion of standardised regression heads to a `ValueOutput` stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Column, IntegerModel
from geotiny.model.fixed_point import MAX_SHIFT
from geotiny.model.stages.base import Stage
from geotiny.model.stages.value_output import (
    GAIN_BITS,
    MAX_TARGET_COUNT,
    VALUE_EXPONENT_RANGE,
    VALUE_LIMIT,
    ValueOutput,
)
from geotiny.model.tasks.regression import Regression

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_EXTRAPOLATION_MARGIN = 2  # beyond each end of the training range, in multiples of that range


@dataclass(frozen=True)
class TargetScaling:
    """A target's value is ``offset + scale * head``, clamped to minimum..maximum."""

    offset: np.ndarray
    scale: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def from_range(cls, offset: np.ndarray, scale: np.ndarray, targets: np.ndarray) -> Self:
        """The values saturate well outside the range of `targets`, to allow extrapolation."""
        require_representable_targets(targets)
        margin = _EXTRAPOLATION_MARGIN * np.ptp(targets, axis=0)
        return cls(offset, scale, targets.min(axis=0) - margin, targets.max(axis=0) + margin)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.scale

    def build_model(
        self, columns: tuple[Column, ...], stages: Sequence[Stage], factor: float
    ) -> IntegerModel:
        """`stages` end with heads that are `factor` times the standardised ones."""
        names = format_target_names(len(self.scale))
        return IntegerModel(columns, Regression(names), (*stages, self._build_output(factor)))

    def _build_output(self, factor: float) -> ValueOutput:
        bounds = np.clip([self.minimum, self.maximum], -_FLOAT32_MAX, _FLOAT32_MAX)
        head_unit = np.where(bounds[0] < bounds[1], self.scale / factor, 0)
        # The finest unit in which the range fits, but none finer than a head's.
        unit = np.maximum(np.abs(bounds).max(axis=0) / VALUE_LIMIT, head_unit)
        exponent = np.frexp(unit)[1].astype(np.int64).clip(*VALUE_EXPONENT_RANGE)
        ratio = np.ldexp(head_unit, -exponent)
        shift = (-np.frexp(ratio)[1]).astype(np.int64).clip(0, MAX_SHIFT)
        gain = np.rint(np.ldexp(ratio, GAIN_BITS + shift)).clip(1, 2**GAIN_BITS - 1)
        fixed = np.rint(np.ldexp([self.offset, *bounds], -exponent)).clip(-VALUE_LIMIT, VALUE_LIMIT)
        offset, minimum, maximum = fixed.astype(np.int64)
        return ValueOutput(gain.astype(np.int64), shift, offset, minimum, maximum, exponent)


def require_representable_targets(targets: np.ndarray) -> None:
    remedy = "Split the targets over several models."
    limits.require_at_most(targets.shape[1], MAX_TARGET_COUNT, "targets", remedy)
    if (magnitude := np.abs(targets).max()) > _FLOAT32_MAX:
        raise GeotinyError(
            f"Target values must be within the range of float32; got {magnitude:g}. Rescale them."
        )


def format_target_names(count: int, names: Sequence[object] | None = None) -> tuple[str, ...]:
    """Return `names` as text if there are `count` distinct ones, or else default names."""
    texts = () if names is None else tuple(map(str, names))
    if len(set(texts)) == len(texts) == count:
        return texts
    return ("y",) if count == 1 else tuple(f"y{index}" for index in range(count))
