"""The conversion of the user's pixel values to bytes."""

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model.fixed_point import EXPONENT_RANGE, UINT8_MAX, UNIT_GAIN
from geotiny.model.stages.image import PixelScale
from geotiny.trainer.estimators.sampling import sample_row_indices

_MAX_SAMPLE_CELL_COUNT = 2_000_000
_HEADROOM = 0.25  # of the training range, for brighter or darker images
_TAIL_FRACTION = 0.01  # of the images; their extremes may be faults of the sensor


def fit_pixel_scale(X: np.ndarray) -> tuple[PixelScale, float]:
    """Return the scale, and the factor by which its bytes can be stretched without saturating.

    Integers in 0..255 are kept, and values in 0..1 are multiplied by 255, so that a camera's bytes
    can be passed as they are.
    """
    sample = X[sample_row_indices(len(X), _MAX_SAMPLE_CELL_COUNT // X.shape[1])].astype(np.float64)
    sample[~np.isfinite(sample)] = np.nan
    sample = sample[~np.isnan(sample).all(axis=1)]
    if not len(sample):
        raise GeotinyError("Every pixel of the images is missing.")
    minima, maxima = np.nanmin(sample, axis=1), np.nanmax(sample, axis=1)
    low, high, median = minima.min(), maxima.max(), np.nanmedian(sample)
    if low >= 0 and high <= UINT8_MAX and not np.nansum(sample % 1):
        stretch = UINT8_MAX / (1 + _HEADROOM) / max(high, 1)
        return PixelScale(fill=round(median)), max(stretch, 1.0)
    if low >= 0 and 0.9 <= high <= 1:
        return PixelScale(8, 0, UINT8_MAX, round(median * 256)), 1.0
    low, high = np.quantile(minima, _TAIL_FRACTION), np.quantile(maxima, 1 - _TAIL_FRACTION)
    margin = _HEADROOM * ((high - low) or 1.0)
    low, high = low - margin, high + margin
    density = UINT8_MAX / (high - low)
    max_exponent = 29 - np.ceil(np.log2(max(-low, high)))
    exponent = int(np.clip(min(np.ceil(np.log2(density)), max_exponent), *EXPONENT_RANGE))
    gain = int(np.clip(np.ldexp(density * UNIT_GAIN, -exponent), 1, UNIT_GAIN))
    offset, fill = (round(np.ldexp(value, exponent)) for value in (low, median))
    return PixelScale(exponent, offset, gain, fill), 1.0
