"""The options of the rotation loop, shared by linear and kernel CDA."""

from dataclasses import dataclass

import numpy as np

from geotiny.trainer.methods.parameters import (
    require_choice,
    validate_count,
    validate_positive,
    validate_positive_or_auto,
)

_MAX_AUTO_MARGIN = 0.05


@dataclass(frozen=True)
class RotationOptions:
    """See `CDA` for the meaning of each field."""

    variant: str
    margin: float | str
    max_rotations: int
    tol: float
    seed: int

    def __post_init__(self) -> None:
        require_choice("variant", self.variant, ("margin", "paper"))
        validate_count("max_rotations", self.max_rotations)
        if self.margin != 0:
            validate_positive_or_auto("margin", self.margin, upper_bound=0.5)
        if self.tol != 0:
            validate_positive("tol", self.tol)

    @property
    def is_paper_variant(self) -> bool:
        return self.variant == "paper"

    def resolve_margin(self, row_count: int | np.ndarray, feature_count: int) -> np.ndarray:
        """Return the margin. It trades bias for variance, so "auto" grows with features / rows."""
        if self.margin == "auto" and not self.is_paper_variant:
            return np.minimum(_MAX_AUTO_MARGIN, 0.1 * np.sqrt(feature_count / row_count))
        return np.full(np.shape(row_count), 0.0 if self.margin == "auto" else self.margin, float)
