"""Conversion of a `Scaling` to an `InputQuantiser`."""

from dataclasses import dataclass

import numpy as np

from geotiny import limits
from geotiny.model.fixed_point import EXPONENT_RANGE, UINT8_MAX, UNIT_GAIN
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.trainer.estimators.scaling import CLIP_LIMIT, Scaling


@dataclass(frozen=True)
class Grid:
    """An input quantiser and its inverse: ``feature = activation * step + origin``."""

    stage: InputQuantiser
    step: np.ndarray
    origin: np.ndarray

    def quantise_features(self, features: np.ndarray) -> np.ndarray:
        """Return the activations nearest to scaled `features`."""
        activations = np.rint((features - self.origin) / self.step)
        return activations.clip(0, self.stage.activation_max).astype(np.int64)


def build_input_grid(
    scaling: Scaling,
    density: np.ndarray,
    fill: np.ndarray,
    activation_max: int,
    *,
    is_exact: bool,
    knee: np.ndarray | None = None,
) -> Grid:
    """Return a grid with at most `density` codes per feature unit, and the zero points `fill`.

    Unless `is_exact`, scales are powers of two, which saves a table and a multiplication.
    `knee`, in codes, replaces the compander of `scaling`.
    """
    limits.require_at_most(
        scaling.feature_count, limits.MAX_FEATURE_COUNT, "features", "Use fewer columns."
    )
    numeric_count = len(scaling.numeric_columns)
    raw_density = density[:numeric_count] / scaling.scale
    log_density = np.log2(raw_density)
    exponent = np.ceil(log_density - 1e-9) if is_exact else np.floor(log_density + 1e-9)
    max_exponent = 29 - np.ceil(np.log2(np.abs(scaling.fill_value) + 2.0**-99))
    exponent = np.minimum(exponent, max_exponent).clip(*EXPONENT_RANGE).astype(np.int64)
    gain = np.floor(np.ldexp(raw_density * UNIT_GAIN, -exponent) + 1e-6).clip(1, UNIT_GAIN)
    offset = np.rint(np.ldexp(scaling.fill_value, exponent)).clip(-(2**29), 2**29)
    level = np.rint(density[numeric_count:] * scaling.indicator_scale).clip(1, activation_max)
    fill = np.rint(fill[:numeric_count]).clip(0, activation_max)
    step = np.ldexp(UNIT_GAIN / gain, -exponent) / scaling.scale
    if knee is None:
        knee = np.rint(scaling.knee / step).clip(scaling.knee > 0, activation_max)
    stage = InputQuantiser(
        activation_max,
        scaling.numeric_columns,
        exponent,
        offset.astype(np.int64),
        gain.astype(np.int64),
        knee.astype(np.int64),
        fill.astype(np.int64),
        scaling.indicator_columns,
        scaling.indicator_codes,
        level.astype(np.int64),
    )
    origin = (np.ldexp(offset, -exponent) - scaling.centre) / scaling.scale - fill * step
    return Grid(
        stage, np.append(step, scaling.indicator_scale / level), np.append(origin, 0 * level)
    )


def has_shared_scale(scaling: Scaling) -> bool:
    """Return whether all columns have one scale, so that their table fields are constant."""
    tables = (scaling.centre, scaling.scale, scaling.fill_value)
    return len(scaling.numeric_columns) > 1 and not any(np.ptp(table) for table in tables)


def compute_extents(
    scaling: Scaling, features: np.ndarray, activation_max: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the range to cover below and above each fill value, with a margin for new rows."""
    numeric_count = len(scaling.numeric_columns)
    scaled_fill = (scaling.fill_value - scaling.centre) / scaling.scale
    below = np.maximum(scaled_fill - features[:, :numeric_count].min(axis=0), 0)
    above = np.maximum(features[:, :numeric_count].max(axis=0) - scaled_fill, 0)
    is_shared = has_shared_scale(scaling) and (below + above).any()
    if is_shared:
        below[:], above[:] = below.max(), above.max()
    else:
        # The sample can miss a rare value, so cover at least one spread on each side.
        is_unclipped = scaling.clip_limit > 1e30
        min_extent = np.where(is_unclipped, below + above == 0, scaling.clip_limit / CLIP_LIMIT)
        min_extent = np.where(scaling.knee, scaling.feature_limit, min_extent)
        below, above = np.maximum(below, min_extent), np.maximum(above, min_extent)
    margin_8_bit, margin_16_bit = (0, 0.1) if is_shared else (0.1, 8)
    margin = (below + above) * (margin_8_bit if activation_max == UINT8_MAX else margin_16_bit)
    below = np.minimum(below + margin, np.maximum(scaling.feature_limit + scaled_fill, below))
    above = np.minimum(above + margin, np.maximum(scaling.feature_limit - scaled_fill, above))
    return np.append(below, 0 * scaling.indicator_scale), np.append(above, scaling.indicator_scale)


def build_per_feature_grid(
    scaling: Scaling, features: np.ndarray, activation_max: int, *, is_exact: bool = False
) -> Grid:
    """Return the finest grid for each feature. Linear weights absorb the different scales."""
    below, above = compute_extents(scaling, features, activation_max)
    is_numeric = np.arange(scaling.feature_count) < len(scaling.numeric_columns)
    if not has_shared_scale(scaling):
        above = np.maximum(below, above)
        below = above * is_numeric  # a constant zero point saves a table field
    density = (activation_max + 1) / (below + above)
    fill = (activation_max + 1) * below / (below + above)
    return build_input_grid(scaling, density, fill, activation_max, is_exact=is_exact)


def build_common_scale_grid(
    scaling: Scaling, features: np.ndarray, activation_max: int, max_density: float
) -> Grid:
    """Return a grid with one scale for all features, as distances require."""
    below, above = compute_extents(scaling, features, activation_max)
    density = min(max_density, (activation_max + 1) / (below + above).max())
    if has_shared_scale(scaling):
        density = scaling.scale[0] * 2 ** np.floor(np.log2(density / scaling.scale[0]) + 1e-9)
    is_centred = max(below.max(), above.max()) * density <= (activation_max + 1) / 2
    fill = (activation_max + 1) / 2 + (0 if is_centred else density / 2) * (below - above)
    return build_input_grid(
        scaling, np.full(scaling.feature_count, density), fill, activation_max, is_exact=True
    )
