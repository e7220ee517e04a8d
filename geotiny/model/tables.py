"""The layout of constants in flash, shared by the generated C and the size model.

Each loop of the runtime iterates over one table of records. A record holds a matrix row, scalar
fields, or both in that order.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

MAX_ARRAY_BYTES = 32766  # the limit on AVR
_MIN_UNROLLED_BYTES = {4: 2048, 8: 1024}  # by bits per weight
_MIN_UNROLLED_COLUMN_COUNT = 16


@dataclass(frozen=True)
class Field:
    """One integer a record, in the fewest bytes; a constant field takes none."""

    values: np.ndarray
    size: int
    is_signed: bool

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        low, high = (int(values.min()), int(values.max())) if values.size else (0, 0)
        bit_count = max(~low, high).bit_length() + (low < 0)
        return cls(values, 0 if low == high else (bit_count + 7) // 8 or 1, low < 0)

    @property
    def constant_value(self) -> int:
        return int(self.values[0]) if self.values.size else 0


@dataclass(frozen=True)
class Matrix:
    """Rows of 4-, 8- or 16-bit entries, stored with `zero_point` added."""

    values: np.ndarray
    bits: int
    zero_point: int = 0

    @property
    def column_count(self) -> int:
        return self.values.shape[1]

    @property
    def row_bytes(self) -> int:
        return (self.column_count * self.bits + 7) // 8

    @property
    def needs_padding(self) -> bool:
        """Whether a row ends in half a byte, so that its input needs a trailing 0."""
        return self.bits == 4 and self.column_count % 2 == 1

    @property
    def is_unrolled(self) -> bool:
        """Whether these weights are numerous enough to justify an unrolled loop's bytes."""
        return (
            self.bits in _MIN_UNROLLED_BYTES
            and self.column_count >= _MIN_UNROLLED_COLUMN_COUNT
            and len(self.values) * self.row_bytes >= _MIN_UNROLLED_BYTES[self.bits]
        )

    def pack_rows(self, rows: slice) -> np.ndarray:
        """The bytes of these rows."""
        if self.bits == 16:
            return np.ascontiguousarray(self.values[rows], "<i2").view(np.uint8)
        values = self.values[rows].astype(np.int16) + self.zero_point
        if self.bits == 4:
            values = np.pad(values, ((0, 0), (0, self.column_count % 2)))
            values = values[:, ::2] << 4 | values[:, 1::2]
        return values.astype(np.uint8)


@dataclass(frozen=True)
class Table:
    count: int
    fields: dict[str, Field]
    matrix: Matrix | None = None

    @classmethod
    def build(cls, matrix: Matrix | None = None, **fields: np.ndarray) -> Self:
        count = len(matrix.values if matrix else next(iter(fields.values())))
        return cls(count, {name: Field.from_values(x) for name, x in fields.items()}, matrix)

    @cached_property
    def field_offsets(self) -> dict[str, int]:
        """The byte offset of each stored field. Fields that can be aligned come first."""
        offsets, offset = {}, 0
        for size in (4, 2, 3, 1):
            for name, field in self.fields.items():
                if field.size == size:
                    offsets[name], offset = offset, offset + size
        return offsets

    @cached_property
    def padding(self) -> int:
        """Bytes that keep the next record's 16-bit entries aligned."""
        field_bytes = sum(field.size for field in self.fields.values())
        return field_bytes % 2 if self.matrix and self.matrix.bits == 16 else 0

    @cached_property
    def stride(self) -> int:
        return self._row_bytes + sum(field.size for field in self.fields.values()) + self.padding

    @property
    def _row_bytes(self) -> int:
        return self.matrix.row_bytes if self.matrix else 0

    def is_aligned(self, name: str) -> bool:
        """Whether the field can be read with one multi-byte load."""
        size = self.fields[name].size
        if size not in (2, 4):
            return False
        return not self.stride % size and not (self._row_bytes + self.field_offsets[name]) % size

    @property
    def needs_alignment(self) -> bool:
        is_16_bit = self.matrix is not None and self.matrix.bits == 16
        return is_16_bit or any(map(self.is_aligned, self.fields))

    @property
    def nbytes(self) -> int:
        return self.count * self.stride

    @property
    def block_bits(self) -> int | None:
        """A table too large for one array is split into blocks of 2**block_bits records."""
        if self.nbytes <= MAX_ARRAY_BYTES:
            return None
        return max(1, MAX_ARRAY_BYTES // self.stride).bit_length() - 1

    @property
    def blocks(self) -> list[range]:
        step = self.count if self.block_bits is None else 1 << self.block_bits
        starts = range(0, self.count, step) if self.nbytes else ()
        return [range(start, min(start + step, self.count)) for start in starts]

    def count_cost_terms(
        self, name: str, group: str = "other", neutral_values: Mapping[str, int] | None = None
    ) -> Counter[str]:
        """The cost terms of the code that reads this table.

        Field terms are shared within `group`. A constant field at its entry in `neutral_values`
        (by default, a bias of 0) costs nothing, because the compiler removes its code.
        """
        if not self.count:
            return Counter()
        terms = Counter(
            {
                name: 1,
                "table.aligned": self.needs_alignment,
                "table.count>127": self.count > 127,
                "table.stride>120": self.stride > 120,
                "table.blocked": self.block_bits is not None,
                "table.blocks": count_blocks([self]),
            }
        )
        if self.matrix:
            terms[f"{name}.{self.matrix.bits}"] = 1
            terms["table.padded_input"] = self.matrix.needs_padding
        for key, field in self.fields.items():
            constant = field.constant_value
            if field.size:
                terms[f"{group}.fields"] += 1
                terms[f"{group}.signed"] += field.is_signed
                terms[f"{group}.unaligned_bytes"] += 0 if self.is_aligned(key) else field.size - 1
            elif constant != (neutral_values or {"bias": 0}).get(key):
                terms[f"{group}.constants"] += 1
                terms[f"{group}.constant_bytes"] += max(0, abs(constant).bit_length() - 1) // 8
                terms[f"{group}.signed"] += constant < 0
        return terms


def count_blocks(tables: Iterable[Table]) -> int:
    """The number of block addresses that the split tables need."""
    return sum(len(table.blocks) for table in tables if table.block_bits is not None)
