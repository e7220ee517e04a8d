"""The 8-bit input quantiser of a student."""

import numpy as np

from geotiny.model.fixed_point import UINT8_MAX, UNIT_GAIN
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.estimators.scaling import Scaling
from geotiny.trainer.quantise.inputs import (
    build_input_grid,
    build_per_feature_grid,
    has_shared_scale,
)


def build_identity_quantiser(column: np.ndarray) -> InputQuantiser:
    """Return the quantiser that copies these columns of 8-bit features."""
    zeros, empty = 0 * column, column[:0]
    return InputQuantiser(
        UINT8_MAX, column, zeros, zeros, zeros + UNIT_GAIN, zeros, zeros, empty, empty, empty
    )


def fit_student_quantiser(
    scaling: Scaling, X: np.ndarray, *, compand: bool, is_direct: bool
) -> InputQuantiser:
    """Fit the quantiser to the raw rows `X`.

    `compand` gives heavy-tailed columns a logarithmic scale. `is_direct` puts all features on one
    scale, as distances without a projection require.
    """
    if has_shared_scale(scaling):
        return build_per_feature_grid(scaling, scaling.transform(X), UINT8_MAX).stage
    density = np.full(scaling.feature_count, 64.0 if is_direct else 128.0)
    knee = np.zeros(len(scaling.numeric_columns), np.int64)
    for feature, column in enumerate(scaling.numeric_columns):
        deviations = np.abs(X[:, column] - scaling.fill_value[feature]) / scaling.scale[feature]
        deviations = deviations[np.isfinite(deviations) & (deviations > 0)]
        median, tail = np.quantile(deviations, [0.5, 0.999]) if len(deviations) else (1.0, 1.0)
        if scaling.knee[feature]:  # the sample can miss a rare class
            tail = max(tail, scaling.clip_limit[feature])
        if compand and tail > 8 * median:
            knee[feature] = max(1, 127 // (2 + np.log2(tail / median)))
            density[feature] = 2.8 * knee[feature] / median
        else:
            density[feature] = min(32, 127 / min(tail, 6)) if is_direct else 150 / min(tail, 16)
    fill = np.full(scaling.feature_count, 128)
    return build_input_grid(scaling, density, fill, UINT8_MAX, is_exact=is_direct, knee=knee).stage
