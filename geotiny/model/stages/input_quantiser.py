"""Raw values to activations."""

from collections import Counter
from typing import Self

import numpy as np
from msgspec.structs import replace

from geotiny import limits
from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import (
    EXPONENT_RANGE,
    INT16_MAX,
    OFFSET_RANGE,
    UINT8_MAX,
    UNIT_GAIN,
    compute_ceilings,
)
from geotiny.model.stages.base import (
    OUT_OF_RANGE,
    Batch,
    Memory,
    Port,
    Stage,
    count_activation_bytes,
    format_count,
)
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

_NUMERIC_FIELDS = ("column", "exponent", "offset", "gain", "knee", "fill")
_INDICATOR_FIELDS = ("indicator_column", "indicator_value", "indicator_level")
_NEUTRAL_VALUES = {"step": 0, "offset": 0, "knee": 0, "gain": UNIT_GAIN}


class InputQuantiser(Stage, frozen=True, tag="input_quantiser"):
    """Activations in 0..activation_max: the numeric features first, then the indicators.

    A numeric feature is ``fill + compand((round(x * 2**exponent) - offset) * gain / 256)``,
    clamped, and `fill` when x is missing. Beyond ``2 * knee`` the compander gives each octave
    `knee` codes; a knee of 0 disables it. An indicator is `indicator_level` where ``round(x)``
    equals `indicator_value`, and 0 elsewhere.
    """

    activation_max: int
    column: np.ndarray
    exponent: np.ndarray
    offset: np.ndarray
    gain: np.ndarray
    knee: np.ndarray
    fill: np.ndarray
    indicator_column: np.ndarray
    indicator_value: np.ndarray
    indicator_level: np.ndarray

    def __post_init__(self) -> None:
        require_activation_max("InputQuantiser", self.activation_max)
        require_range("InputQuantiser.width", self.width, 1, limits.MAX_FEATURE_COUNT)
        activation_range = (0, self.activation_max)
        for name, value_range in {
            "column": (0, INT16_MAX),
            "exponent": EXPONENT_RANGE,
            "offset": OFFSET_RANGE,
            "gain": (1, UNIT_GAIN),
            "knee": activation_range,
            "fill": activation_range,
            "indicator_column": (0, INT16_MAX),
            "indicator_value": OFFSET_RANGE,
            "indicator_level": activation_range,
        }.items():
            count = (self.column if name in _NUMERIC_FIELDS else self.indicator_column).size
            require_array(f"InputQuantiser.{name}", getattr(self, name), (count,), *value_range)

    @property
    def width(self) -> int:
        return self.column.size + self.indicator_column.size

    @property
    def source_columns(self) -> np.ndarray:
        """The column that each feature reads."""
        return np.concatenate([self.column, self.indicator_column])

    @property
    def is_in_order(self) -> bool:
        """Whether numeric feature i reads column i."""
        return bool((self.column == np.arange(self.column.size)).all())

    @property
    def is_identity(self) -> bool:
        """Whether each activation equals its column, for integers in 0..255."""
        is_scaled = self.has_gain or self.exponent.any() or self.knee.any()
        return self.has_compact_code and not is_scaled and np.array_equal(self.offset, self.fill)

    @property
    def has_gain(self) -> bool:
        return bool((self.gain != UNIT_GAIN).any())

    @property
    def has_compact_code(self) -> bool:
        return self.activation_max == UINT8_MAX and not self.indicator_column.size

    def select_features(self, features: np.ndarray) -> Self:
        """The stage with only these features, whose indices must ascend."""
        count = self.column.size
        numeric, indicators = features[features < count], features[features >= count] - count
        return replace(
            self,
            **{name: getattr(self, name)[numeric] for name in _NUMERIC_FIELDS},
            **{name: getattr(self, name)[indicators] for name in _INDICATOR_FIELDS},
        )

    def remap_columns(self, new_index: np.ndarray) -> Self:
        return replace(
            self, column=new_index[self.column], indicator_column=new_index[self.indicator_column]
        )

    def infer_output(self, port: Port) -> Port:
        require_equal("the input kind of input_quantiser", port.kind, "raw")
        require_range("InputQuantiser.column", int(self.source_columns.max()), 0, port.width - 1)
        return Port("activations", self.width, self.activation_max, self.tag)

    def build_tables(self) -> dict[str, Table]:
        return {
            "numeric_inputs": Table.build(
                step=np.diff(self.column, prepend=0) * (not self.is_in_order),
                ceiling=compute_ceilings(self.exponent),
                offset=self.offset,
                gain=self.gain,
                knee=self._get_runtime_knees(),
                fill=self.fill,
            ),
            "indicators": Table.build(
                column=self.indicator_column, value=self.indicator_value, level=self.indicator_level
            ),
        }

    def _get_runtime_knees(self) -> np.ndarray:
        """If any feature is companded all are, and an unreachable knee replaces a 0."""
        return np.where(self.knee, self.knee, self.activation_max * self.knee.any())

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        name = "numeric_inputs"
        options = {
            "input_quantiser.selected": not self.is_in_order,
            "input_quantiser.gain": self.has_gain,
            "input_quantiser.compander": bool(self.knee.any()),
            "input_quantiser.16": self.activation_max != UINT8_MAX,
        }
        terms = tables[name].count_cost_terms(name, name, _NEUTRAL_VALUES) + Counter(options)
        if port.is_integer:  # the assembly loops read only floats
            for term in [term for term in terms if not term.startswith("table.")]:
                terms[f"readings.{term}"] = terms.pop(term)
        return terms + tables["indicators"].count_cost_terms("indicators")

    def count_operations(self, port: Port) -> Counter[str]:
        count, knees = self.column.size, self._get_runtime_knees()
        octave_counts = np.log2((2**22 if self.has_gain else 2**31) / knees[knees > 0])
        return Counter(
            {
                "input.values": self.width,
                "input.field_bytes": self.build_tables()["numeric_inputs"].nbytes,
                "input.gain": count * self.has_gain,
                "input.octaves": 2 * len(octave_counts),
                f"input.octaves{OUT_OF_RANGE}": int(octave_counts.sum()) - 2 * len(octave_counts),
                "steps": 2 * self.width * port.is_integer,
            }
        )

    def get_memory(self) -> Memory:
        return Memory(count_activation_bytes(self.width))

    def format_architecture(self, port: Port) -> str:
        return "" if port.producer else format_count(self.width, "input")

    def run(self, batch: Batch) -> None:
        batch.activations = self.quantise(batch.raw, is_integer=batch.is_integer)

    def quantise(self, X: np.ndarray, *, is_integer: bool = False) -> np.ndarray:
        """The row-major activations of float rows or, with `is_integer`, of int32 readings."""
        binding.require_width(X, max(X.shape[-1], int(self.source_columns.max()) + 1))
        raw_type, dtype = (lib.HOST_READING, "i4") if is_integer else (lib.HOST_FLOAT, "f4")
        if X.dtype == np.float64 and not is_integer:
            raw_type, dtype = lib.HOST_DOUBLE, "f8"
        with np.errstate(over="ignore"):
            raw = ffi.from_buffer(np.ascontiguousarray(X, dtype))
        activations = np.empty((len(X), self.width), np.int16)
        output = binding.get_output_pointer(activations.T)
        lib.host_quantise_inputs(self._build_struct(X.shape[1]), raw_type, raw, *X.shape, output)
        return activations

    def _build_struct(self, column_count: int) -> list[dict]:
        """The tables, repeated for as many rows as the host converts in one vectorised chunk."""
        rows_per_chunk = max(1, lib.HOST_CHUNK_SIZE // self.width)
        numeric = {
            "ceiling": compute_ceilings(self.exponent),
            "offset": self.offset,
            "gain": self.gain,
            "knee": self._get_runtime_knees(),
            "fill": self.fill,
        }
        # Indicators pass through the numeric loop with harmless constants, and are overwritten.
        repeated = np.full((len(numeric), rows_per_chunk, self.width), 255, np.int32)
        repeated[:, :, : self.column.size] = np.array(list(numeric.values()))[:, None]
        source = (np.arange(rows_per_chunk)[:, None] * column_count + self.source_columns).ravel()
        return binding.build_struct(
            activation_max=self.activation_max,
            has_gain=self.has_gain,
            has_knee=bool(self.knee.any()),
            is_in_order=np.array_equal(source, np.arange(source.size)),
            numeric_count=self.column.size,
            indicator_count=self.indicator_column.size,
            rows_per_chunk=rows_per_chunk,
            source=binding.get_pointer(source),
            column=binding.get_pointer(self.indicator_column),
            value=binding.get_pointer(self.indicator_value),
            level=binding.get_pointer(self.indicator_level),
            **dict(zip(numeric, map(binding.get_pointer, repeated), strict=True)),
        )


def require_activation_max(owner: str, activation_max: int) -> None:
    require(
        activation_max in (UINT8_MAX, INT16_MAX),
        f"{owner}.activation_max must be {UINT8_MAX} or {INT16_MAX}; got {activation_max}",
    )
