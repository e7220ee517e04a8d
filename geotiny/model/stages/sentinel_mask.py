"""Fill values, such as -9999, as missing values."""

from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, MISSING_READING
from geotiny.model.stages.base import Batch, Memory, Port, Stage
from geotiny.model.tables import Table
from geotiny.runtime._host import ffi, lib

_INT32_RANGE = (-(2**31), 2**31 - 1)


class SentinelMask(Stage, frozen=True, tag="sentinel_mask"):
    """Copies the user's row, with a missing value wherever a column equals its sentinel.

    Attributes
    ----------
    column_count : the width of the row
    bits : for each of `column`, the sentinel's float32 encoding as an int32
    """

    column_count: int
    column: np.ndarray
    bits: np.ndarray

    def __post_init__(self) -> None:
        shape = (self.column.size,)
        require_range("SentinelMask.column_count", self.column_count, 1, INT16_MAX)
        require_range("the number of sentinels", self.column.size, 1, self.column_count)
        require_array("SentinelMask.column", self.column, shape, 0, self.column_count - 1)
        require_array("SentinelMask.bits", self.bits, shape, *_INT32_RANGE)
        require((np.diff(self.column) > 0).all(), "SentinelMask.column must ascend")
        is_valid = np.isfinite(self.values) & (self.values != 0)
        require(
            is_valid.all(), f"a sentinel must be finite and not 0; got {self.values[~is_valid]}"
        )

    @classmethod
    def from_sentinels(cls, sentinels: Mapping[int, float], column_count: int) -> Self:
        columns = sorted(sentinels)
        values = np.array([sentinels[column] for column in columns], np.float32)
        return cls(column_count, np.array(columns), values.view(np.int32).astype(np.int64))

    @property
    def values(self) -> np.ndarray:
        return self.bits.astype(np.int32).view(np.float32)

    @property
    def readings(self) -> np.ndarray:
        """The sentinels of integer readings. INT32_MAX is the reading that rounds to 2**31."""
        values = self.values.astype(np.float64)
        is_reading = (values % 1 == 0) & (np.abs(values) <= 2**31)
        return np.where(is_reading, values.clip(*_INT32_RANGE), MISSING_READING).astype(np.int64)

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code

    def get_sentinels(self) -> dict[int, float]:
        return dict(zip(self.column.tolist(), self.values.tolist(), strict=True))

    def infer_output(self, port: Port) -> Port:
        require_equal("the stage before sentinel_mask", port.producer, "")
        self.require_input(port, "raw", self.column_count)
        return port

    def build_tables(self) -> dict[str, Table]:
        return {"sentinels": Table.build(column=self.column, bits=self.bits, reading=self.readings)}

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        options = {
            "sentinel_mask": True,
            "sentinel_mask.columns>1": self.column.size > 1,
            "sentinel_mask.values>1": bool(np.ptp(self.bits.astype(np.int64))),
        }
        return Counter(name for name in options if options[name])

    def count_operations(self, port: Port) -> Counter[str]:
        return Counter(steps=self.column_count + 2 * self.column.size)

    def get_memory(self) -> Memory:
        return Memory(4 * self.column_count)

    def run(self, batch: Batch) -> None:
        binding.require_width(batch.raw, self.column_count)
        with np.errstate(over="ignore"):
            raw = np.ascontiguousarray(batch.raw, np.int32 if batch.is_integer else np.float32)
        batch.raw = np.empty_like(raw)
        sentinels = binding.build_records(self.column, self.bits, self.readings)
        source, destination = ffi.from_buffer(raw), ffi.from_buffer(batch.raw)
        lib.host_mask_sentinels(sentinels, not batch.is_integer, source, *raw.shape, destination)
