"""Random dilated convolutions as candidate features."""

import numpy as np

from geotiny.model.axes import SAMPLE_LIMIT
from geotiny.model.fixed_point import INT16_MAX
from geotiny.model.stages.window import Window
from geotiny.model.window_features import FeatureType

_TAP_WEIGHTS = np.array([1, -1, 1, -1])
_TAP_COUNT = len(_TAP_WEIGHTS)


def append_convolutions(
    window: Window, X: np.ndarray, starts: np.ndarray, count: int, seed: int, *, is_aligned: bool
) -> Window:
    """Add `count` convolutions, with thresholds from the windows of `X` that begin at `starts`.

    As in MiniRocket, spans are log-uniform, and a threshold is a random quantile of the responses
    to one window. With `is_aligned`, half of the features count in half of the window only.
    """
    rng, length, axes = np.random.default_rng(seed), window.length, window.axes
    if length <= _TAP_COUNT:
        return window
    features = []
    for _ in range(count):
        span = int(2 ** rng.uniform(np.log2(_TAP_COUNT), np.log2(length)))
        taps = rng.choice(span + 1, _TAP_COUNT, replace=False) - span // 2
        tap_axes = np.resize(rng.integers(len(axes), size=rng.integers(1, 3)), 2).repeat(2)
        rows = np.arange(length)
        if is_aligned and rng.random() < 0.5:
            rows = rows[: length // 2] + rng.integers(3) * length // 4
        rows = (rows[:, None] + taps) % length
        raw = X[np.minimum(rng.choice(starts) + rows, len(X) - 1), axes.column[tap_axes]]
        samples = np.ldexp(raw.astype(float), axes.exponent[tap_axes]) - axes.offset[tap_axes]
        responses = np.nan_to_num(samples).clip(-SAMPLE_LIMIT, SAMPLE_LIMIT) @ _TAP_WEIGHTS
        lags = (taps[1:] - taps[0]) % length
        threshold = rng.choice(responses).clip(-INT16_MAX, INT16_MAX)
        features.append((tap_axes[0], rows[0, 0], len(rows), tap_axes[-1], *lags, threshold))
    return window.append_features(FeatureType.CONVOLUTION, np.array(features, np.int64))
