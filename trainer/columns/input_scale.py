"""The user's `input_scale` as a stage."""

from collections.abc import Sequence

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model.stages.input_scale import SCALE_RANGE, InputScale
from geotiny.trainer.training_set import TrainingSet


def build_input_scale(input_scale: float | Sequence[float], data: TrainingSet) -> InputScale:
    """One scale applies to every numeric column. Category codes are never scaled."""
    column_count = len(data.columns)
    try:
        scales = np.array(np.broadcast_to(np.asarray(input_scale, float), column_count))
    except (TypeError, ValueError):
        raise GeotinyError(
            f"`input_scale` must be one number, or one for each of the {column_count} features; "
            f"got {input_scale!r}."
        ) from None
    if not ((scales >= SCALE_RANGE[0]) & (scales <= SCALE_RANGE[1])).all():
        raise GeotinyError(
            f"`input_scale` must be positive, from 2**-60 to 2**60; got {input_scale!r}."
        )
    is_numeric = ~np.isin(np.arange(column_count), data.categorical)
    scales[~is_numeric] = 1
    magnitudes = np.abs(data.X).max(axis=0, where=np.isfinite(data.X), initial=0)
    if 0 < (counts := (magnitudes / scales)[is_numeric].max(initial=0)) < 1:
        raise GeotinyError(
            f"`input_scale` is the value of one count, and with {input_scale!r} the data's largest "
            f"value would be only {counts:.2g} counts. For counts per unit, give the reciprocal."
        )
    return InputScale.from_scales(scales)
