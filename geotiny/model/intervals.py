"""95% confidence intervals that allow for correlation within groups of rows."""

import numpy as np

_NORMAL_QUANTILE = 1.96


def compute_mean_margin(values: np.ndarray, groups: np.ndarray | None = None) -> float:
    """Half the width of the interval of the mean, with a cluster-robust standard error."""
    residuals = values - values.mean()
    row_margin = _NORMAL_QUANTILE * np.linalg.norm(residuals) / len(values)
    if groups is None:
        return float(row_margin)
    from scipy.special import stdtrit

    sums = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    degrees_of_freedom = max(len(sums) - 1, 1)
    error = np.linalg.norm(sums) * np.sqrt(len(sums) / degrees_of_freedom) / len(values)
    return float(max(row_margin, stdtrit(degrees_of_freedom, 0.975) * error))


def compute_proportion_interval(
    successes: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Wilson's interval of the mean of values in 0..1, at the effective number of rows."""
    proportion, margin = float(successes.mean()), compute_mean_margin(successes, groups)
    z_squared = _NORMAL_QUANTILE**2
    if margin:
        count = min(len(successes), z_squared * proportion * (1 - proportion) / margin**2)
    else:  # no variance to estimate the correlation from, so only groups count as independent
        count = len(successes if groups is None else np.unique(groups))
    centre = (count * proportion + z_squared / 2) / (count + z_squared)
    radius = np.sqrt(z_squared * (count * proportion * (1 - proportion) + z_squared / 4))
    radius /= count + z_squared
    return max(0.0, float(centre - radius)), min(1.0, float(centre + radius))
