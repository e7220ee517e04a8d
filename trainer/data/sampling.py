"""The sampling interval of a sequence of timestamps."""

import numpy as np

SECONDS_PER_DAY = 86_400
_MIN_REGULAR_STEP_SHARE = 0.75


def estimate_interval(times: np.ndarray) -> float | None:
    """Return the mean step of `times`, ignoring pauses, or None if the sampling is irregular."""
    steps = np.diff(times[np.abs(times) < 1e19])
    if len(steps) < 2:
        return None
    median = np.sort(steps)[len(steps) // 2]
    regular_steps = steps[np.abs(steps - median) <= 0.501 * median]
    if median <= 1e-9 or len(regular_steps) <= _MIN_REGULAR_STEP_SHARE * len(steps):
        return None
    return float(regular_steps.mean())


def round_rate(sample_rate_hz: float) -> float:
    """Remove the floating-point error of timestamp differences."""
    return float(f"{sample_rate_hz:.6g}")
