"""Assigns each candidate column its role, and builds the feature matrix for training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.trainer.data.column_names import is_label_alias, is_sibling_label
from geotiny.trainer.data.labels import Labels
from geotiny.trainer.data.messages import format_names, quote_text
from geotiny.trainer.data.order_columns import RAMP, classify_order_name, classify_order_values
from geotiny.trainer.data.origins import OriginContext, is_origin_column
from geotiny.trainer.data.sentinels import (
    MIN_CERTAIN_FILL_MAGNITUDE,
    describe_sentinels,
    find_sentinel,
)
from geotiny.trainer.data.table import Table
from geotiny.trainer.data.values import (
    build_matrix,
    encode_categories,
    factorise_column,
    is_date_column,
    is_numeric_column,
    parse_numbers,
    sample_column,
)

ORIGIN = "where the rows came from (--group none keeps it as a feature)"
_HEAD_ROW_COUNT = 512
_MEASUREMENT_COLUMN_COUNT = 16
# A decimal number that stands beside other text, as in `IMU 1.25`.
_EMBEDDED_READING = r"(?:^|[\s:=(\[])[-+]?\d+\.\d+(?:$|[\s,;)\]])"
_READING_AFTER_TIME = r"\d:\d\d.*\s[-+]?\d+\.\d+\s*$"

Feature = tuple[Column, pl.Series]


@dataclass(frozen=True)
class Features:
    """`unused` maps each other candidate column to the reason why it is not a feature."""

    columns: tuple[Column, ...]
    values: np.ndarray
    unused: dict[str, str]
    sentinels: dict[int, float]
    notes: tuple[str, ...]


def read_features(
    table: Table, names: Sequence[str], labels: Labels | None, *, detect_origins: bool
) -> Features:
    selector = _ColumnSelector(table, names, labels, detect_origins)
    results = {name: selector.read_column(name) for name in names}
    if not any(isinstance(result, tuple) for result in results.values()):
        # With nothing else to learn from, a ramp is the input of a sweep.
        for name in (name for name, result in results.items() if result == RAMP):
            results[name] = Column(name), table.read_numbers(name)
    unused = {name: result for name, result in results.items() if isinstance(result, str)}
    features = [result for result in results.values() if not isinstance(result, str)]
    by_reason = defaultdict(list)
    for name, reason in unused.items():
        by_reason[reason].append(name)
    notes = [f"Left out {format_names(group)}: {reason}." for reason, group in by_reason.items()]
    if not features:
        problem = f"{table.title} has no column left to learn from."
        raise GeotinyError(" ".join([problem, *notes, "Add columns of readings."]))
    limits.require_at_most(len(features), limits.MAX_FEATURE_COUNT, "features", "Use fewer.")

    columns = tuple(column for column, _ in features)
    series = [values for _, values in features]
    notes += selector.notes
    if text_names := [column.name for column in columns if column.categories]:
        notes.append(f"Read {format_names(text_names)} as categories.")
    matrix = build_matrix(series)
    is_extreme = (
        not -MIN_CERTAIN_FILL_MAGNITUDE
        < np.fmin.reduce(matrix, None)
        <= np.fmax.reduce(matrix, None)
        < 1e30
    )
    if is_extreme:
        notes += _clear_infinities(matrix, series, table)
    sentinels = {}
    for index, (column, numbers) in enumerate(features):
        sample = sample_column(numbers).to_numpy()
        sample = np.sort(sample[np.isfinite(sample)])
        # Searching a whole column is a pass over it, so look for a sign of a fill value first.
        has_repeated_extreme = len(sample) > 2 and (
            sample[0] == sample[1] or sample[-1] == sample[-2]
        )
        if (
            (is_extreme or has_repeated_extreme)
            and not column.categories
            and (value := find_sentinel(numbers, selector.class_codes))
        ):
            sentinels[index] = value
            matrix[matrix[:, index] == np.float32(value), index] = np.nan
            sample = sample[sample != value]
        notes += _check_precision(column.name, sample)
    notes += describe_sentinels(sentinels, columns)
    return Features(columns, matrix, unused, sentinels, tuple(notes))


class _ColumnSelector:
    def __init__(
        self, table: Table, names: Sequence[str], labels: Labels | None, detect_origins: bool
    ) -> None:
        self._table, self._names, self._detect_origins = table, names, detect_origins
        self._label_name = labels.column_names[0] if labels else ""
        self.class_codes = labels.class_codes if labels else None
        self._targets = labels.values if labels and labels.is_regression else None
        # Flags that are sorted are related to everything that is sorted with them.
        targets = labels.values if labels and self.class_codes is None else None
        self._origin_context = OriginContext(
            self.class_codes, targets, cache(self._has_measurements)
        )
        self._segment_codes = (
            table.part_indices[:4096] * 1024 + np.cumsum(table.block_starts[:4096]) * 2**32
        )
        if self.class_codes is not None:
            self._segment_codes += self.class_codes[:4096]
        self.notes: list[str] = []

    def read_column(self, name: str) -> Feature | str:
        """Return the feature, or the reason why the column is not one."""
        cells = self._table.frame[name]
        if is_sibling_label(name, self._label_name):
            return "more labels, which --label can name to predict them too"
        if reason := classify_order_name(name):
            is_origin = name.lower() == "id" and self._is_origin(parse_numbers(cells)[0])
            return ORIGIN if is_origin else reason
        # Most columns are plain numbers, which one cast shows.
        if cells.dtype == pl.String:
            numbers = cells.cast(pl.Float64, strict=False)
            cells = numbers if numbers.null_count() == cells.null_count() else cells
        if is_date_column(cells):
            self._require_no_reading(cells, _READING_AFTER_TIME)
            return "a timestamp"
        result = self._read_numbers(cells) if is_numeric_column(cells) else self._read_text(cells)
        if isinstance(result, str) or not self._is_constant_per_class(result[1]):
            return result
        if self._is_label_copy(*result):
            return "the label under another name"
        self.notes.append(
            f"Kept {quote_text(name)}, though it has one value for each class. "
            "If the device does not measure it, leave it out with --ignore."
        )
        return result

    def _read_numbers(self, cells: pl.Series) -> Feature | str:
        name = cells.name
        numbers = self._table.read_numbers(name) if cells.dtype == pl.String else cells
        if not np.isfinite(numbers.head(1).to_numpy()).all() and not numbers.is_finite().any():
            return "no values"
        is_first = name == self._table.column_names[0]
        reason = classify_order_values(numbers, is_first, self._segment_codes)
        if reason == RAMP and self._explains_target(numbers):
            self.notes.append(
                f"Kept {quote_text(name)}, which rises in constant steps, because the target "
                "depends on it. If it is a clock or a counter, leave it out with --ignore."
            )
        elif reason:
            return reason
        return ORIGIN if self._is_origin(numbers) else (Column(name), numbers)

    def _read_text(self, cells: pl.Series) -> Feature | str:
        if self._is_origin(cells):
            return ORIGIN
        distinct_count = cells.n_unique()
        if distinct_count > max(10, cells.count() / 2):
            self._require_no_reading(cells, _EMBEDDED_READING)
            return "text that seldom repeats, like an identifier"
        if distinct_count > limits.MAX_CATEGORY_COUNT:
            return f"text with more than {limits.MAX_CATEGORY_COUNT:,} categories"
        categories = encode_categories(*factorise_column(cells))
        self._table.require_decoded(categories, cells.name)
        if not categories.names:
            return "no values"
        if len(categories.names) == 1 and categories.codes.min() == 0:
            return "the same word in every row"
        codes = np.where(categories.codes < 0, np.nan, categories.codes)
        return Column(cells.name, categories.names), pl.Series(cells.name, codes)

    def _require_no_reading(self, cells: pl.Series, pattern: str) -> None:
        """Refuse to drop a text column that holds a sensor axis."""
        has_reading = cells.head(_HEAD_ROW_COUNT).str.contains(pattern)
        if has_reading.sum() > 0.8 * len(has_reading):
            raise self._table.make_number_error(cells.name, has_reading.arg_true()[0])

    def _is_origin(self, column: pl.Series) -> bool:
        return self._detect_origins and is_origin_column(column, self._origin_context)

    def _has_measurements(self) -> bool:
        """Whether many columns are continuous, and do not repeat as a factorial design's do."""
        names = self._names[:: max(1, len(self._names) // _MEASUREMENT_COLUMN_COUNT)]
        samples = [sample_column(self._table.frame[name], 256) for name in names]
        continuous_count = sum(s.n_unique() > max(12, len(s) / 4) for s in samples)
        return continuous_count * 2 >= max(2, len(names))

    def _explains_target(self, numbers: pl.Series) -> bool:
        """Whether a ramp is a swept input: the target depends on it more than on any other."""
        if self._targets is None:
            return False
        own_share = _compute_explained_share(numbers, self._targets)
        values = numbers.head(4096).to_numpy()
        is_grid_axis = len(np.unique(values)) * 2 <= len(values)
        others = (
            parse_numbers(self._table.frame[name])[0]
            for name in self._names[:_MEASUREMENT_COLUMN_COUNT]
            if name != numbers.name
        )
        return own_share > 0.1 and (
            is_grid_axis
            or all(_compute_explained_share(c, self._targets) < own_share - 0.05 for c in others)
        )

    def _is_constant_per_class(self, column: pl.Series) -> bool:
        """Whether each class has one value, and the classes do not all have the same."""
        if self.class_codes is None:
            return False
        for row_count in 16, _HEAD_ROW_COUNT, len(column):
            values, codes = column.head(row_count).to_numpy(), self.class_codes[:row_count]
            class_values = np.zeros(codes.max() + 1)
            class_values[codes] = values
            if not (class_values[codes] == values).all():
                return False
        return bool(values.min() < values.max())

    def _is_label_copy(self, column: Column, values: pl.Series) -> bool:
        """Whether a column that is constant per class encodes the label, and is not a switch."""
        assert self.class_codes is not None
        if is_label_alias(column.name, self._label_name):
            return True
        distinct, class_count = values.unique().sort().to_numpy(), self.class_codes.max() + 1
        is_enumeration = (
            class_count > 2 and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        )
        is_text = bool(column.categories) and len(self._names) > 1
        return len(distinct) == class_count and (is_text or bool(is_enumeration))


def _compute_explained_share(numbers: pl.Series, targets: np.ndarray) -> float:
    """Return the largest share of a target's variance that ten quantile bins explain."""
    order = np.argsort(numbers.to_numpy(), kind="stable")
    if numbers.n_unique() < 2:
        return 0.0
    sorted_targets = targets.reshape(len(order), -1)[order]
    bins = np.array_split(sorted_targets, min(10, len(order) // 3 or 1))
    between = np.var([values.mean(axis=0) for values in bins], axis=0)
    return float(np.max(between / (sorted_targets.var(axis=0) + 1e-300)))


def _clear_infinities(matrix: np.ndarray, series: Sequence[pl.Series], table: Table) -> list[str]:
    """Replace infinite readings by NaN. A finite reading must fit a float32."""
    is_infinite = np.isinf(matrix)
    if not is_infinite.any():
        return []
    for index in np.flatnonzero(is_infinite.any(axis=0)).tolist():
        values = series[index].to_numpy()
        if len(rows := np.flatnonzero(is_infinite[:, index] & np.isfinite(values))):
            raise GeotinyError(
                f"{table.format_row_location(rows[0])}, column {quote_text(series[index].name)}: "
                f"{values[rows[0]]:g} is too large for a 32-bit float. "
                "Scale the column down, or leave the cell empty."
            )
    matrix[is_infinite] = np.nan
    return [f"Read {np.count_nonzero(is_infinite):,} infinite value(s) as missing."]


def _check_precision(name: str, values: np.ndarray) -> list[str]:
    """The device takes float32, so no model can use detail that float32 rounds away.

    `values` is a sorted sample of the column's finite values.
    """
    if len(values) < 2:
        return []
    # Trim the tails, so that a few outliers do not hide the spread.
    trimmed = values[len(values) // 20 : len(values) - len(values) // 20]
    values = trimmed if trimmed[0] < trimmed[-1] else values
    spread, error = values[-1] - values[0], np.abs(values.astype(np.float32) - values).max()
    if error * 100 <= spread or spread <= 1e-14 * abs(values[0]):
        return []
    message = (
        f"The column {quote_text(name)} varies by only {spread:.3g} around "
        f"{values[0]:.12g}, and the 32-bit floats that a device takes round it by up to "
        f"{error:.3g}. Subtract a constant from it or rescale it, in the file and on the device."
    )
    if error * 8 > spread:
        raise GeotinyError(message)
    return [message]
