"""Raw samples in time order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geotiny.model.fixed_point import MISSING_READING


@dataclass(frozen=True)
class Stream:
    """Samples of one or more recordings.

    Attributes
    ----------
    samples : float rows, or int32 readings
    is_restart : whether the device's state is reset before each sample
    source_rows : the row of the user's data that each sample represents
    recordings : numbers the samples that smoothing spans, if some restarts are not to reset it
    """

    samples: np.ndarray
    is_restart: np.ndarray
    source_rows: np.ndarray
    recordings: np.ndarray | None = None

    @classmethod
    def from_rows(cls, X: np.ndarray, *keys: np.ndarray | None, padding_rows: int = 0) -> Self:
        """A recording starts wherever a key changes, and ends with `padding_rows` missing rows."""
        is_restart, source_rows = mark_run_starts(len(X), *keys), np.arange(len(X))
        if not padding_rows or not len(X):
            return cls(X, is_restart, source_rows)
        ends = np.repeat(np.append(np.flatnonzero(is_restart)[1:], len(X)), padding_rows)
        missing = MISSING_READING if X.dtype == np.int32 else np.float32(np.nan)
        return cls(
            np.insert(X.astype(np.result_type(X, missing), copy=False), ends, missing, axis=0),
            np.insert(is_restart, ends, False),
            np.insert(source_rows, ends, ends - 1),
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.samples[rows], self.is_restart[rows], self.source_rows[rows])


def mark_run_starts(row_count: int, *keys: np.ndarray | None) -> np.ndarray:
    """True for the first row, and for each row in which a key differs from the previous row."""
    is_start = np.arange(row_count) == 0
    for key in keys:
        if key is not None and row_count > 1:
            is_start[1:] |= (key[1:] != key[:-1]).reshape(row_count - 1, -1).any(axis=1)
    return is_start
