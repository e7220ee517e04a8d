"""Validation of the estimators' parameters."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from geotiny.errors import GeotinyError


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise GeotinyError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def validate_positive(name: str, value: Any, upper_bound: float = np.inf) -> float:
    """Return `value` as a float in the open interval (0, `upper_bound`)."""
    if not isinstance(value, Real) or not 0 < float(value) < upper_bound:
        constraint = f"> 0 and < {upper_bound:g}" if upper_bound < np.inf else "> 0"
        raise GeotinyError(f"{name} must be a number {constraint}; got {value!r}.")
    return float(value)


def validate_positive_or_auto(name: str, value: Any, upper_bound: float = np.inf) -> float | None:
    """Return None for "auto", and otherwise the result of `validate_positive`."""
    return None if value == "auto" else validate_positive(name, value, upper_bound)


def validate_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise GeotinyError(f"{name} must be an integer >= 1; got {value!r}.")
    return int(value)
