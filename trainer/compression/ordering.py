"""The order of a student's hidden dimensions, which affects only its speed."""

import numpy as np
from msgspec.structs import replace

from geotiny.model.fixed_point import UINT8_MAX
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.prototypes import Prototypes


def order_dimensions(
    projection: Dense, head: Kernel | Prototypes, activations: np.ndarray
) -> tuple[Dense, Kernel | Prototypes]:
    """Put first the dimensions that add most to the distances of the projected `activations`.

    The device abandons a distance once it exceeds its bound, which then takes fewer terms.
    """
    hidden = projection.compute_heads(activations).clip(0, UINT8_MAX)
    points = head.vectors.activations
    mean_difference = hidden.mean(axis=0) - points.mean(axis=0)
    mean_terms = hidden.var(axis=0) + points.var(axis=0) + mean_difference**2
    order = np.argsort(-mean_terms, kind="stable")
    rows = {name: getattr(projection, name)[order] for name in ("weights", "gain", "bias")}
    vectors = replace(head.vectors, points=head.vectors.points.take(order, axis=1))
    return replace(projection, **rows), replace(head, vectors=vectors)
