"""The window front end for little RAM: each sample updates the features, and is not stored."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from geotiny.model import binding
from geotiny.model.checks import require_equal, require_range
from geotiny.model.stages.base import Memory, Port
from geotiny.model.stages.window import Window
from geotiny.model.window_features import BAND_COUNT, INCREMENTAL_FEATURE_TYPES, FeatureType
from geotiny.runtime._host import lib

MAX_SLOT_COUNT = 16
MAX_FILTER_SHIFT = 8
_LEVEL_COUNT = BAND_COUNT + 1


class IncrementalWindow(Window, frozen=True, tag="incremental_window"):
    """Features of the bands of a cascade of low-pass filters, which restarts with each window.

    A missing value repeats the previous sample, or is 0 in a window's first row.

    Attributes
    ----------
    filter_shifts : each filter adds (input - output) / 2**shift, rounded half up, to its output
    """

    supported_types: ClassVar[Sequence[FeatureType]] = INCREMENTAL_FEATURE_TYPES

    filter_shifts: tuple[int, int, int] = (1, 2, 4)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_equal("IncrementalWindow.frame_length", self.frame_length, 0)
        require_range("the number of overlapping windows", self.slot_count, 1, MAX_SLOT_COUNT)
        for shift in self.filter_shifts:
            require_range("IncrementalWindow.filter_shifts", shift, 1, MAX_FILTER_SHIFT)

    @property
    def slot_count(self) -> int:
        """The largest number of windows in progress."""
        return -(-self.length // self.stride)

    @property
    def level_count(self) -> int:
        return _LEVEL_COUNT * len(self.axes)

    @property
    def packed_filter_shifts(self) -> int:
        return sum(shift << 4 * index for index, shift in enumerate(self.filter_shifts))

    def get_feature_fields(self) -> dict[str, dict[str, np.ndarray]]:
        _, band, paired_band, *_ = self.extra_parameter_rows.T.astype(int)
        is_band = self.feature_type != FeatureType.MEAN
        is_paired = self.feature_type == FeatureType.BAND_AGREEMENT
        paired_level = _LEVEL_COUNT * self.other_axis.astype(int) + paired_band
        fields = {
            "type": np.searchsorted(INCREMENTAL_FEATURE_TYPES, self.feature_type),
            "start_index": self.first_parameter,
            "sample_count": self.second_parameter,
            "level": _LEVEL_COUNT * self.axis.astype(int) + band * is_band,
            "paired_level": paired_level * is_paired,
            "axis_count": self.axis_counts,
        }
        return {"window_features": fields}

    def _get_code_options(self) -> dict[str, bool]:
        has_segments = bool((self.second_parameter < self.length).any())
        return super()._get_code_options() | {"samples>255": False, "segments": has_segments}

    def count_operations(self, port: Port) -> Counter[str]:
        """Each slot updates its features, and one completes them."""
        slot_counts = {
            "axes": len(self.axes) + len(self.trigger_axes),
            "features": self.width,
            "vectors": int(np.sum(self.axis_counts > 1)),
        }
        terms = {f"{self.tag}.{name}": self.slot_count * x for name, x in slot_counts.items()}
        logarithmic_types = (FeatureType.BAND_SPREAD, FeatureType.BAND_PEAK)
        terms[f"{self.tag}.logarithms"] = int(np.isin(self.feature_type, logarithmic_types).sum())
        return Counter(terms)

    def get_memory(self) -> Memory:
        return Memory(state=4 + self.slot_count * (4 * self.width + 2 * self.level_count))

    def format_architecture(self, port: Port) -> str:
        return f"incremental {super().format_architecture(port)}"

    def _bind_host_routine(self) -> Callable[..., int]:
        fields = self.get_feature_fields()["window_features"]
        features = binding.build_struct(
            records=binding.build_records(*fields.values()),
            filter_shifts=self.packed_filter_shifts,
            slot_count=self.slot_count,
        )
        return partial(
            lib.host_push_incrementally,
            self._build_segmentation_struct(),
            features,
            binding.get_pointer(np.zeros(2 + self.slot_count * self.level_count), np.int16),
            binding.get_pointer(np.zeros(self.slot_count * self.width)),
        )
