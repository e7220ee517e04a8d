"""A foreign tree's test of a feature, as the device's splits of a raw column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from geotiny.model.stages.forest import MIN_SELECTOR_BITS, Rule
from geotiny.trainer.importing.features import (
    Term,
    UnsupportedError,
    get_single_terms,
    is_missing,
    list_codes,
)
from geotiny.trainer.importing.source import Source
from geotiny.trainer.trees.features import Feature as RankedFeature
from geotiny.trainer.trees.features import Split

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_INFINITY = np.float32(np.inf)
_MAX_SHIFT = 2e-3  # of a threshold, in standard deviations of its column


@dataclass(frozen=True)
class Test:
    """A row that passes any of `splits` goes left if `is_pass_left`; any other goes opposite."""

    splits: tuple[Split, ...]
    is_pass_left: bool


class SplitConverter:
    """Unless `is_exact`, a threshold may move slightly, which saves a byte for each split."""

    def __init__(self, source: Source, is_exact: bool) -> None:
        self._is_exact = is_exact
        self._source, self._terms = source, get_single_terms(source.features, "a tree")
        self._low_bit_count = max(MIN_SELECTOR_BITS, (len(source.columns) - 1).bit_length() + 2)
        self.convert_threshold = cache(self._convert_threshold)
        self._sort_values = cache(self._sort_feature_values)

    def convert_categories(self, feature: int, codes: set[int], is_missing_left: bool) -> Test:
        term = self._terms[feature]
        if term.table is None:
            if not term.is_unscaled:
                raise UnsupportedError("a categorical feature must not be scaled")
            term = replace(term, table={code: code for code in codes}, intercept=-1)
        return self._convert_lookup(term, codes.__contains__, is_missing_left)

    def _convert_threshold(
        self, feature: int, threshold: float, is_missing_left: bool, dtype: type
    ) -> Test:
        def is_left(value: float) -> bool:
            return float(dtype(value)) <= threshold

        term = self._terms[feature]
        if not term.slope:
            return self._convert_lookup(term, is_left, is_missing_left)
        is_missing_left = is_missing_left if is_missing(term.missing) else is_left(term.missing)
        if threshold >= _FLOAT32_MAX:
            return Test(() if is_missing_left else (_build_missing_split(term),), False)
        bounds = self._find_bounds(feature, threshold, is_left)
        return self._build_threshold_test(term, bounds, term.slope > 0, is_missing_left)

    def _sort_feature_values(self, feature: int) -> tuple[np.ndarray, np.ndarray, float, bool]:
        """Return the feature's sorted values, the raw ones behind them, the latter's spread, and
        whether they are all integers."""
        raw = self._source.rows[:, self._terms[feature].column]
        values = self._source.input_array[np.isfinite(raw), feature]
        order, raw = np.argsort(values), raw[np.isfinite(raw)]
        return values[order], raw[order], float(raw.std()) if len(raw) else 0.0, not (raw % 1).any()

    def _find_bounds(
        self, feature: int, threshold: float, is_left: Callable[[float], bool]
    ) -> list[float]:
        """Return the raw values between which the threshold may move, so that it has few bits.

        Data on a grid often equals a threshold, and then rounding decides its side. Such values,
        from the calibration rows or with few digits, stay on their side.
        """
        term, (values, raw, spread, is_integer) = self._terms[feature], self._sort_values(feature)
        exact, sign = (threshold - term.intercept) / term.slope, np.sign(term.slope)
        margin = min(abs(exact) * 2.0 ** (self._low_bit_count - 21), _MAX_SHIFT * spread)
        candidates = (
            [decimal] if (decimal := float(f"{exact:.6g}")) == float(f"{exact:.5g}") else []
        )
        if self._is_exact:
            margin = 0
        elif is_integer:  # thresholds between the same two integers share a split
            margin, candidates = 2, [round(exact) + step for step in (-1, 0, 1)]
        probes = {value: value * term.slope + term.intercept for value in candidates}
        index = np.searchsorted(values, threshold)
        neighbours = slice(max(index - 1, 0), index + 1)
        probes |= dict(zip(raw[neighbours].tolist(), values[neighbours].tolist(), strict=True))
        # Multiplied by `sign`, the values that go left are the lower ones.
        low, high = (
            _round_to_float32(sign * exact - margin),
            _round_to_float32(sign * exact + margin),
        )
        high = max(high, np.nextafter(low, _INFINITY))
        for raw_value, value in probes.items():
            probe = _round_to_float32(sign * raw_value)
            if is_left(value):
                low, high = max(low, probe), max(high, np.nextafter(probe, _INFINITY))
            else:
                low, high = min(low, np.nextafter(probe, -_INFINITY)), min(high, probe)
        return sorted((float(sign * low), float(sign * high)))

    def _build_threshold_test(
        self, term: Term, bounds: list[float], is_low_left: bool, is_missing_left: bool
    ) -> Test:
        split, do_low_pass = RankedFeature(term.column, np.array(bounds, np.float32)).build_split(
            0, is_missing_left == is_low_left, self._low_bit_count
        )
        return Test((split,), do_low_pass == is_low_left)

    def _convert_lookup(
        self, term: Term, is_value_left: Callable[[float], bool], is_missing_left: bool
    ) -> Test:
        def is_left(value: float) -> bool:
            return is_missing_left if is_missing(value) else is_value_left(value)

        table, is_default_left = term.table or {}, is_left(term.intercept)
        exceptions = [code for code, value in table.items() if is_left(value) != is_default_left]
        if len(exceptions) > 1:
            known_codes = list_codes(self._source.columns, self._source.rows, term.column)
            codes = sorted({*known_codes, *table})
            sides = np.array([is_left(table.get(code, term.intercept)) for code in codes])
            if len(changes := np.flatnonzero(sides[1:] != sides[:-1])) == 1:
                bounds = [float(code) for code in codes[changes[0] : changes[0] + 2]]
                return self._build_threshold_test(term, bounds, sides[0], is_left(term.missing))
        indicators = (RankedFeature(term.column, np.arange(2), code) for code in exceptions)
        splits = [indicator.build_split(0, True, 0)[0] for indicator in indicators]
        if is_left(term.missing) != is_default_left:
            splits.append(_build_missing_split(term))
        return Test(tuple(splits), not is_default_left)


def _round_to_float32(value: float) -> np.float32:
    return np.float32(min(max(value, -_FLOAT32_MAX / 2), _FLOAT32_MAX / 2))


def _build_missing_split(term: Term) -> Split:
    return Split(term.column, Rule.BEYOND_OR_MISSING, int(_INFINITY.view(np.int32)))
