"""Predicates: functions phi of a row, for which the model must preserve sum(phi(x) * y)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.estimators.problem import Problem
from geotiny.trainer.methods.parameters import require_choice

_MAX_INVARIANT_COUNT = 4_000

Predicate = str | Callable[[np.ndarray], Any]


@dataclass(frozen=True)
class Region:
    """The indicator of a box, such as ``Region({"bmi": (30, None), "glucose": (140, 200)})``.

    Keys are column names or indices. Bounds are inclusive and unscaled; None means unbounded. A
    row with a missing value in one of these columns is outside the box.
    """

    bounds: Mapping[Any, tuple[float | None, float | None]]

    def __post_init__(self) -> None:
        for column, (low, high) in self.bounds.items():
            if low is not None and high is not None and not low <= high:
                raise GeotinyError(
                    f"The region's range for {column!r} is empty: expected low <= high; got "
                    f"{low} and {high}."
                )

    @classmethod
    def parse(cls, text: str) -> "Region":
        """Parse text such as ``bmi=30:,glucose=140:200``."""
        bounds = {}
        for part in text.split(","):
            name, _, limits_text = part.rpartition("=")
            try:
                low, high = (
                    float(bound) if bound.strip() else None for bound in limits_text.split(":")
                )
            except ValueError:
                name = ""
            if not name.strip() or name.strip() in bounds:
                raise GeotinyError(
                    f"Cannot parse {part!r} in the region {text!r}. Give each column once, as "
                    "COLUMN=LOW:HIGH, such as bmi=30:,glucose=140:200."
                )
            bounds[name.strip()] = (low, high)
        return cls(bounds)

    def __call__(self, rows: np.ndarray, names: Sequence[str] = ()) -> np.ndarray:
        inside = np.ones(len(rows), bool)
        for column, (low, high) in self.bounds.items():
            values = rows[:, _find_column_index(column, names, rows.shape[1])]
            inside &= values >= (-np.inf if low is None else low)
            inside &= values <= (np.inf if high is None else high)
        return inside


@dataclass(frozen=True)
class Mirror:
    """The correlations of an image with its horizontal and its vertical reflection."""

    height: int
    width: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self.height < 1 or self.height * self.width != rows.shape[1]:
            raise GeotinyError(
                f"{self} requires positive sizes and height * width pixels per row; got rows of "
                f"{rows.shape[1]} pixels."
            )
        pixels = np.nan_to_num(rows)
        images = (pixels - pixels.mean(axis=1, keepdims=True)).reshape(-1, self.height, self.width)
        horizontal, vertical, energy = (
            np.einsum("nij,nij->n", images, reflection)
            for reflection in (images[:, :, ::-1], images[:, ::-1], images)
        )
        return np.column_stack([horizontal, vertical]) / np.where(energy > 0, energy, 1)[:, None]


def evaluate_predicates(
    predicates: Predicate | Sequence[Predicate], problem: Problem, columns: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """Return the values (invariants, rows), and the name of each invariant's predicate."""
    values, names = [np.zeros((0, len(problem.y)))], []
    for predicate in (
        [predicates] if isinstance(predicates, str) or callable(predicates) else predicates
    ):
        name = getattr(predicate, "__name__", str(predicate))
        if callable(predicate):
            values.append(_evaluate_callable(predicate, name, problem, columns).T)
        else:
            values.append(_evaluate_named(predicate, problem.scale_features()).T)
        names += [name] * len(values[-1])
        _check_invariant_count(len(names), name)
    return np.vstack(values), names


def _evaluate_named(name: str, features: np.ndarray) -> np.ndarray:
    require_choice("A predicate that is not callable", name, ("constant", "mean", "second-moment"))
    if name == "second-moment":
        _check_invariant_count(features.shape[1] * (features.shape[1] + 1) // 2, name)
        first, second = np.triu_indices(features.shape[1])
        return features[:, first] * features[:, second]
    return features if name == "mean" else np.ones((len(features), 1))


def _evaluate_callable(
    predicate: Callable[[np.ndarray], Any], name: str, problem: Problem, columns: Sequence[str]
) -> np.ndarray:
    rows = (problem.X.toarray() if sparse.issparse(problem.X) else problem.X).astype(np.float64)
    result = predicate(rows, columns) if isinstance(predicate, Region) else predicate(rows)
    values = np.asarray(result, np.float64)
    if values.ndim not in (1, 2) or len(values) != len(rows) or not np.isfinite(values).all():
        raise GeotinyError(
            f"The predicate {name} must return one finite number, or one row of them, for each of "
            f"the {len(rows):,} rows; got shape {values.shape} with {np.sum(~np.isfinite(values))} "
            "non-finite values. Missing values are passed to it as NaN."
        )
    if not values.any():
        raise GeotinyError(f"The predicate {name} is 0 on every row. Widen or remove it.")
    return values.reshape(len(rows), -1)


def _check_invariant_count(invariant_count: int, name: str) -> None:
    remedy = f"Remove the predicate {name}, or use fewer columns."
    limits.require_at_most(invariant_count, _MAX_INVARIANT_COUNT, "invariants", remedy)


def _find_column_index(column: Any, names: Sequence[str], column_count: int) -> int:
    if column in names:
        return names.index(column)
    casefolded = [name.casefold() for name in names]
    if casefolded.count(str(column).casefold()) == 1:
        return casefolded.index(str(column).casefold())
    if str(column).isdecimal() and int(column) < column_count:
        return int(column)
    choices = ", ".join(names[:20]) or f"0 to {column_count - 1}"
    raise GeotinyError(
        f"The region names {column!r}, which is not a column. Choose from {choices}."
    )
