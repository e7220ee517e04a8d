"""What a pipeline's transformers compute, as sums of functions of single raw columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.estimators.heads import LinearHeads
from geotiny.trainer.estimators.scaling import Scaling

UNKNOWN_CODE = -1
_CLIP_FACTOR = 3  # a column saturates at this multiple of its largest deviation in the rows


class UnsupportedError(GeotinyError):
    """A fitted model computes something that no stage can."""


@dataclass(frozen=True)
class Term:
    """``slope * x + intercept`` for a raw value x, and `missing` if there is none.

    With a `table` the slope is 0, and `intercept` is the value of the categories that it omits.
    """

    column: int
    slope: float = 1.0
    intercept: float = 0.0
    missing: Any = np.nan
    table: Mapping[Any, float] | None = None

    @property
    def is_unscaled(self) -> bool:
        return (self.slope, self.intercept) == (1, 0)

    def map_values(self, function: Callable[[float], float]) -> Self:
        """Apply `function` to everything but the slope."""
        table = self.table and {key: function(value) for key, value in self.table.items()}
        intercept, missing = function(self.intercept), function(self.missing)
        return replace(self, intercept=intercept, missing=missing, table=table)

    def scale(self, factor: float, offset: float = 0.0) -> Self:
        term = self.map_values(lambda value: value * factor + offset)
        return replace(term, slope=self.slope * factor)

    def impute(self, fill_value: Any) -> Self:
        return replace(self, missing=fill_value) if is_missing(self.missing) else self

    def encode_keys(self, column: Column) -> Self:
        """Replace the table's text by the indices of the column's categories."""
        if self.table is None or not column.categories:
            return self
        codes = {category: code for code, category in enumerate(column.categories)}
        return replace(self, table={codes[key]: value for key, value in self.table.items()})


Feature = tuple[Term, ...]


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and (value is None or bool(np.isnan(value)))


def list_raw_features(column_count: int) -> list[Feature]:
    return [(Term(column),) for column in range(column_count)]


def combine_features(features: Sequence[Feature], weights: np.ndarray, offset: float) -> Feature:
    terms = [
        term.scale(weight)
        for feature, weight in zip(features, weights.tolist(), strict=True)
        for term in feature
    ]
    return (terms[0].scale(1, offset), *terms[1:])


def get_single_terms(features: Sequence[Feature], consumer: str) -> list[Term]:
    if any(len(feature) > 1 for feature in features):
        raise UnsupportedError(f"{consumer} cannot follow a step that mixes columns, such as PCA")
    return [term for (term,) in features]


def build_affine_map(
    features: Sequence[Feature], columns: Sequence[Column], rows: np.ndarray
) -> tuple[Scaling, LinearHeads]:
    """Return a scaling of the raw `rows`, and the linear map from its output to `features`."""
    terms = [(index, term) for index, feature in enumerate(features) for term in feature]
    fill_values = _find_fill_values([term for _, term in terms], columns, rows)
    inputs: dict[tuple[int, int | None], int] = {(c, None): i for i, c in enumerate(fill_values)}
    entries, bias = [], np.zeros(len(features))
    for index, term in terms:
        if term.table is None:
            entries.append((index, inputs[term.column, None], term.slope))
            bias[index] += term.slope * fill_values[term.column] + term.intercept
            continue
        # A missing value sets no indicator.
        baseline = np.nan_to_num(term.intercept if is_missing(term.missing) else term.missing)
        bias[index] += baseline
        table = dict(term.table)
        if baseline != term.intercept:
            table = dict.fromkeys(list_codes(columns, rows, term.column), term.intercept) | table
        for code, value in table.items():
            if value != baseline:
                input_index = inputs.setdefault((term.column, code), len(inputs))
                entries.append((index, input_index, value - baseline))
    weights = np.zeros((len(features), len(inputs)))
    for index, input_index, weight in entries:
        weights[index, input_index] += np.nan_to_num(weight)

    numeric_columns = np.array(list(fill_values), np.int64)
    fill = np.array(list(fill_values.values()), float)
    deviations = np.nan_to_num(rows[:, numeric_columns] - fill, posinf=0, neginf=0)
    spread = np.sqrt(np.mean(deviations**2, axis=0))
    spread = np.where(spread > 0, spread, np.maximum(np.abs(fill), 1))
    weights[:, : len(fill)] *= spread
    indicators = np.array(list(inputs)[len(fill) :], np.int64).reshape(-1, 2)
    clip_limit = _CLIP_FACTOR * np.maximum(np.abs(deviations).max(axis=0) / spread, 1)
    knee = np.zeros(len(fill))
    scaling = Scaling(
        numeric_columns, fill, spread, fill, clip_limit, knee,
        indicators[:, 0], indicators[:, 1], np.ones(len(indicators)),
    )  # fmt: skip
    return scaling, LinearHeads(weights, bias)


def list_codes(columns: Sequence[Column], rows: np.ndarray, column: int) -> list[int]:
    """Return the values that a categorical column can have on the device, as far as known."""
    if categories := columns[column].categories:
        return list(range(UNKNOWN_CODE, len(categories)))
    return np.unique(rows[np.isfinite(rows[:, column]), column]).astype(int).tolist()


def _find_fill_values(
    terms: Sequence[Term], columns: Sequence[Column], rows: np.ndarray
) -> dict[int, float]:
    """Return the raw value that replaces a missing one, for each numeric column in order."""
    imputed: dict[int, float] = {}
    numeric_terms = [term for term in terms if term.table is None]
    for term in numeric_terms:
        if is_missing(term.missing) or (not term.slope and term.missing == term.intercept):
            continue
        value = (term.missing - term.intercept) / term.slope if term.slope else np.nan
        if not abs(imputed.setdefault(term.column, value) - value) <= 1e-6 * (abs(value) + 1):
            raise UnsupportedError(
                f"the column {columns[term.column].name!r} has a missing-value indicator or "
                "several imputers, which only trees support"
            )
    fill_values = {}
    for column in sorted({term.column for term in numeric_terms}):
        values = rows[np.isfinite(rows[:, column]), column]
        fill_values[column] = imputed.get(column, float(np.median(values)) if len(values) else 0)
    return fill_values
