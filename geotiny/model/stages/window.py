"""The window front end: a stream of samples in, one row of signal features a window out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from geotiny import limits
from geotiny.model import binding
from geotiny.model.axes import SAMPLE_LIMIT, Axes
from geotiny.model.checks import require, require_array, require_equal, require_range
from geotiny.model.fixed_point import INT16_MAX, Component
from geotiny.model.log_mel import compute_cosines
from geotiny.model.schema import Column
from geotiny.model.stages.base import FrontEnd, Memory, Port, format_count
from geotiny.model.stream import Stream
from geotiny.model.tables import Table
from geotiny.model.window_features import (
    BASIC_FEATURE_TYPES,
    EXTRA_PARAMETER_COUNT,
    FEATURE_SPECIFICATIONS,
    FRAME_LENGTHS,
    PAIRED_FEATURE_TYPES,
    VECTOR_FEATURE_TYPES,
    VECTOR_SIZE,
    FeatureType,
    WindowShape,
)
from geotiny.runtime._host import ffi, lib

_BLOCK_CELL_COUNT = 2**20
_CENTRED_TYPES = {*BASIC_FEATURE_TYPES} - {FeatureType.MEAN, FeatureType.OCTAVE}
_RANGE_TYPES = (FeatureType.MEAN, FeatureType.SPREAD, FeatureType.CONVOLUTION)
_CONVOLUTION_FIELDS = (
    *("axis", "start_index", "sample_count"),
    *("paired_axis", "lag_1", "lag_2", "lag_3", "threshold"),
)


class Trigger(Component, frozen=True):
    """A window starts at the first row whose samples' magnitudes sum to at least `level`."""

    axes: Axes
    level: int

    def __post_init__(self) -> None:
        require_range("the number of trigger axes", len(self.axes), 1, limits.MAX_AXIS_COUNT)
        require_range("Trigger.level", self.level, 1, len(self.axes) * SAMPLE_LIMIT)

    def format_condition(self, columns: Sequence[Column]) -> str:
        """The condition in the data's units. Training gives all the axes one exponent."""
        origins = np.ldexp(self.axes.offset, -self.axes.exponent)
        terms = (
            f"|{columns[column].name}{f' {-origin:+.3g}' * bool(origin)}|"
            for column, origin in zip(self.axes.column, origins, strict=True)
        )
        return f"{' + '.join(terms)} >= {np.ldexp(self.level, -self.axes.exponent[0]):.3g}"


class Window(FrontEnd, frozen=True, tag="window"):
    """Every `stride` samples, the features of the last `length`, as integer readings.

    A missing value repeats the previous sample, or is 0 in an empty window.

    Attributes
    ----------
    feature_type, axis, first_parameter, second_parameter : one entry a feature; see `FeatureType`
    max_padding_rows : how many samples short of `length` a recorded gesture may be
    is_auto_selected : whether the search chose a window for data that could be read as single rows
    axis_count : how many axes from `axis` each feature combines, or None if each reads one
    extra_parameters : one row a feature, or None if all are 0
    frame_length : the samples in each transform of a spectrum, or 0
    """

    supported_types: ClassVar[Sequence[FeatureType]] = (
        *BASIC_FEATURE_TYPES,
        FeatureType.CONVOLUTION,
        FeatureType.SPECTRUM,
    )

    length: int
    stride: int
    axes: Axes
    feature_type: np.ndarray
    axis: np.ndarray
    first_parameter: np.ndarray
    second_parameter: np.ndarray
    trigger: Trigger | None = None
    max_padding_rows: int = 0
    is_auto_selected: bool = False
    axis_count: np.ndarray | None = None
    extra_parameters: np.ndarray | None = None
    frame_length: int = 0

    def __post_init__(self) -> None:
        shape, max_length = (self.width,), limits.MAX_WINDOW_LENGTH
        require_range("Window.length", self.length, 2, max_length)
        require_range("Window.stride", self.stride, 1, max_length)
        if self.trigger:
            require_equal("the stride of a triggered window", self.stride, self.length)
        require_range("Window.max_padding_rows", self.max_padding_rows, 0, self.length - 1)
        require_range("the number of window axes", len(self.axes), 1, limits.MAX_AXIS_COUNT)
        require_range("Window.width", self.width, 1, limits.MAX_FEATURE_COUNT)
        require_array("Window.feature_type", self.feature_type, shape, 0, len(FeatureType) - 1)
        require_array("Window.axis", self.axis, shape, 0, len(self.axes) - 1)
        require_array("Window.first_parameter", self.first_parameter, shape, 0, max_length)
        require_array("Window.second_parameter", self.second_parameter, shape, 0, self.length)
        require_array("Window.axis_count", self.axis_counts, shape, 1, VECTOR_SIZE)
        last_axis = self.axis + self.axis_counts - 1
        require_array("Window.axis + axis_count - 1", last_axis, shape, 0, len(self.axes) - 1)
        scalar_counts = self.axis_counts[~np.isin(self.feature_type, VECTOR_FEATURE_TYPES)]
        require_equal("the axis_count of a scalar feature", scalar_counts.max(initial=1), 1)
        self._require_valid_parameters()

    def _require_valid_parameters(self) -> None:
        extra, extra_shape = self.extra_parameter_rows, (self.width, EXTRA_PARAMETER_COUNT)
        require_array("Window.extra_parameters", extra, extra_shape, -INT16_MAX, INT16_MAX)
        require_array("Window's paired axes", extra[:, 0], (self.width,), 0, len(self.axes) - 1)
        require_range("Window's smallest lag or band", int(extra[:, :-1].min()), 0, INT16_MAX)
        is_valid_frame = (
            self.frame_length in (0, *FRAME_LENGTHS) and self.frame_length <= self.length
        )
        require(
            is_valid_frame,
            f"Window.frame_length must be 0 or in {FRAME_LENGTHS}, and at most "
            f"length={self.length}; got {self.frame_length}",
        )
        is_buffered = self.feature_type <= FeatureType.SPECTRUM
        table_indices = np.maximum(self.feature_type * is_buffered, FeatureType.CONVOLUTION - 1)
        require(
            (np.diff(table_indices) >= 0).all(),
            "CONVOLUTION and then SPECTRUM features must follow the other types",
        )
        shape = WindowShape(self.length, [""] * len(self.axes), self.frame_length)
        parameters = np.vstack([self.first_parameter, self.second_parameter, extra.T]).astype(int)
        for feature_type in self.feature_types:
            if feature_type not in self.supported_types:
                raise ValueError(f"{self.tag} has no {feature_type.name} features")
            specification = FEATURE_SPECIFICATIONS[feature_type]
            is_valid = specification.is_valid(shape, *parameters)
            for index in np.flatnonzero(~is_valid & (self.feature_type == feature_type)):
                values = parameters[: 2 if self.extra_parameters is None else None, index].tolist()
                raise ValueError(
                    f"a {feature_type.name} feature requires {specification.constraint}; got "
                    f"{values} with length={self.length}"
                )

    @property
    def width(self) -> int:
        return self.feature_type.size

    @property
    def padding_rows(self) -> int:
        return self.max_padding_rows

    @property
    def has_compact_code(self) -> bool:
        return True  # its own terms bound its code, whatever follows it

    @property
    def trigger_axes(self) -> Axes:
        return self.trigger.axes if self.trigger else self.axes.select_axes(slice(0))

    @property
    def source_columns(self) -> np.ndarray:
        return np.union1d(self.axes.column, self.trigger_axes.column)

    @property
    def feature_types(self) -> list[FeatureType]:
        return [FeatureType(value) for value in np.unique(self.feature_type).tolist()]

    @property
    def axis_counts(self) -> np.ndarray:
        return np.ones_like(self.axis) if self.axis_count is None else self.axis_count

    @property
    def extra_parameter_rows(self) -> np.ndarray:
        if self.extra_parameters is None:
            return np.zeros((self.width, EXTRA_PARAMETER_COUNT), np.int64)
        return self.extra_parameters

    @property
    def other_axis(self) -> np.ndarray:
        """The second axis that each feature reads, or its first if it reads only one."""
        is_correlation = self.feature_type == FeatureType.CORRELATION
        other_axis = np.where(is_correlation, self.first_parameter, self.axis)
        is_paired = np.isin(self.feature_type, PAIRED_FEATURE_TYPES)
        return np.where(is_paired, self.extra_parameter_rows[:, 0], other_axis)

    @property
    def mean_shift(self) -> int:
        return self.length.bit_length() - 1

    @property
    def mean_factor(self) -> int:
        """Rounded down, so that a mean's magnitude exceeds its samples' by at most 1."""
        return (1 << 15 + self.mean_shift) // self.length

    @property
    def frame_count(self) -> int:
        """The fewest evenly spaced frames that cover the window."""
        return -(-self.length // self.frame_length) if self.frame_length else 0

    @property
    def hop_length(self) -> int:
        return (self.length - self.frame_length) // max(1, self.frame_count - 1)

    def append_features(self, feature_type: FeatureType, features: np.ndarray) -> Self:
        """A row of `features` is an axis, the two parameters, and any extra parameters."""
        padding = 3 + EXTRA_PARAMETER_COUNT - features.shape[1]
        axis, first, second, *extra = np.pad(features, ((0, 0), (0, padding))).T
        return replace(
            self,
            feature_type=np.append(self.feature_type, np.full(len(axis), feature_type)),
            axis=np.append(self.axis, axis),
            first_parameter=np.append(self.first_parameter, first),
            second_parameter=np.append(self.second_parameter, second),
            extra_parameters=np.vstack([self.extra_parameter_rows, np.column_stack(extra)]),
        )

    def select_features(self, features: np.ndarray) -> Self:
        """The stage with only these features, and only the axes that they read."""
        axis, other_axis = self.axis[features], self.other_axis[features]
        counts = self.axis_counts[features]
        vector_axes = axis + np.minimum(np.arange(VECTOR_SIZE)[:, None], counts - 1)
        used_axes = np.union1d(vector_axes, other_axis)
        types, extra = self.feature_type[features], self.extra_parameter_rows[features].astype(int)
        other_axis = np.searchsorted(used_axes, other_axis)
        extra[:, 0] = other_axis * np.isin(types, PAIRED_FEATURE_TYPES)
        return replace(
            self,
            axes=self.axes.select_axes(used_axes),
            feature_type=types,
            axis=np.searchsorted(used_axes, axis),
            first_parameter=np.where(
                types == FeatureType.CORRELATION, other_axis, self.first_parameter[features]
            ),
            second_parameter=self.second_parameter[features],
            axis_count=counts if counts.max() > 1 else None,
            extra_parameters=extra if extra.any() else None,
            frame_length=self.frame_length * (FeatureType.SPECTRUM in types.tolist()),
        )

    def infer_output(self, port: Port) -> Port:
        require_equal("the stage before a window", port.producer, "")
        require_range("Window.axes.column", int(self.source_columns.max()), 0, port.width - 1)
        return Port("raw", self.width, producer=self.tag)

    def get_feature_fields(self) -> dict[str, dict[str, np.ndarray]]:
        """The fields of each table of features, in the order of the runtime's struct."""
        names = ("feature_type", "axis", "first_parameter", "second_parameter")
        basic = {name: getattr(self, name) for name in names} | {"axis_count": self.axis_counts}
        convolutions = dict(
            zip(
                _CONVOLUTION_FIELDS,
                (
                    self.axis,
                    self.first_parameter,
                    self.second_parameter,
                    *self.extra_parameter_rows.T,
                ),
                strict=True,
            )
        )
        bin_digits = f"0{self.frame_length.bit_length() - 2}b"
        is_band = self.feature_type == FeatureType.SPECTRUM
        previous_bins = (self.first_parameter[is_band] - 1).tolist()
        reversed_bins = [int(format(value, bin_digits)[::-1], 2) for value in previous_bins]
        is_basic = self.feature_type < FeatureType.CONVOLUTION
        is_convolution = self.feature_type == FeatureType.CONVOLUTION
        return {
            "window_features": {name: x[is_basic] for name, x in basic.items()},
            "convolutions": {name: x[is_convolution] for name, x in convolutions.items()},
            "spectrum": {
                "axis": self.axis[is_band],
                "reversed_bin": np.array(reversed_bins, int),
                "bin_count": self.second_parameter[is_band],
            },
            "cosines": {
                "cosine": compute_cosines(self.frame_length)[: is_band.any() * self.length]
            },
        }

    def build_tables(self) -> dict[str, Table]:
        return {
            "axes": self.axes.build_table(),
            "trigger": self.trigger_axes.build_table(),
            **{name: Table.build(None, **x) for name, x in self.get_feature_fields().items()},
        }

    def count_cost_terms(self, port: Port, tables: dict[str, Table]) -> Counter[str]:
        return self.count_code_terms()

    def count_code_terms(self) -> Counter[str]:
        return Counter(
            [self.tag, *(f"{self.tag}.{name}" for name, x in self._get_code_options().items() if x)]
        )

    def _get_code_options(self) -> dict[str, bool]:
        types = set(self.feature_types)
        return {
            **{feature_type.name.lower(): True for feature_type in types},
            "centred": bool(types & _CENTRED_TYPES),
            "convolution+basic": FeatureType.CONVOLUTION in types
            and min(types) in BASIC_FEATURE_TYPES,
            "types>1": len(types) > 1,
            "features>1": self.width > 1,
            "axes>1": len(self.axes) > 1,
            "exponents>1": bool(np.ptp(self.axes.exponent)),
            "samples>255": self.length * len(self.axes) > 255,
            "overlap": self.stride < self.length,
            "gap": self.stride > self.length,
            "trigger": self.trigger is not None,
            "vectors": self.axis_count is not None,
        }

    def count_operations(self, port: Port) -> Counter[str]:
        axis_count = len(self.axes)
        input_count = axis_count + len(self.trigger_axes)
        moved_row_count = max(0, self.length - self.stride)
        summed_row_count = self.length * self._get_code_options()["centred"]
        terms = Counter(steps=(moved_row_count + summed_row_count) * axis_count + 4 * input_count)
        terms["input.values"] = input_count
        terms["window.features"] = int(self.axis_counts.sum())
        has_range = np.isin(self.feature_type, _RANGE_TYPES)
        sample_counts = np.where(has_range, self.second_parameter, self.length).astype(int)
        for feature_type in {*self.feature_types} - {FeatureType.SPECTRUM}:
            count = sample_counts @ (self.axis_counts * (self.feature_type == feature_type))
            is_sum = feature_type == FeatureType.MEAN
            terms["steps" if is_sum else f"window.{feature_type.name.lower()}"] += int(count)
        segment_lengths = self.second_parameter[self.feature_type == FeatureType.TONE]
        terms["window.tone"] += int(np.sum(self.length // segment_lengths.astype(int)))
        terms["window.convolutions"] = int(np.sum(self.feature_type == FeatureType.CONVOLUTION))
        return terms + self._count_spectrum_operations()

    def _count_spectrum_operations(self) -> Counter[str]:
        """Adjacent bands of one axis share a transform, which is the audio stage's."""
        is_band, length = self.feature_type == FeatureType.SPECTRUM, self.frame_length
        transform_count = int(np.count_nonzero(np.diff(self.axis[is_band].astype(int), prepend=-1)))
        frame_terms = {
            "audio.transform": transform_count * length * (length.bit_length() - 1),
            "steps": int(np.sum(4 * self.second_parameter[is_band].astype(int) + 10)),
        }
        return Counter({term: self.frame_count * count for term, count in frame_terms.items()})

    def get_memory(self) -> Memory:
        axis_count = len(self.axes)
        return Memory(
            stack=2 * axis_count + 4 * self.width + 2 * self.frame_length,
            state=2 + 2 * self.length * axis_count,
        )

    def format_architecture(self, port: Port) -> str:
        schedule = "on motion" if self.trigger else f"every {self.stride:,}"
        return f"window of {self.length:,} {schedule}, {format_count(self.width, 'signal feature')}"

    def format_input_requirement(self) -> str:
        return f"a window of {self.length:,} rows" + " after the trigger" * bool(self.trigger)

    def format_feature_names(self, columns: Sequence[Column]) -> list[str]:
        names = [columns[column].name for column in self.axes.column]
        shape = WindowShape(self.length, names, self.frame_length)
        fields = (self.feature_type, self.axis, self.axis_counts)
        parameters = (self.first_parameter, self.second_parameter, self.extra_parameter_rows)
        return [
            FEATURE_SPECIFICATIONS[feature_type].format_name(
                shape, "+".join(names[axis : axis + axis_count]), *values
            )
            for feature_type, axis, axis_count, *values in np.c_[(*fields, *parameters)].tolist()
        ]

    def extract_features(
        self, stream: Stream, *, is_integer: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        push_samples = self._bind_host_routine()
        column_count = max(stream.samples.shape[-1], self.source_columns.max() + 1)
        min_interval = min(self.stride, self.length)
        step = min(
            _BLOCK_CELL_COUNT // self.width * min_interval, _BLOCK_CELL_COUNT // column_count
        )
        for start in range(0, max(len(stream), 1), step):
            block = stream[start : start + step]
            binding.require_width(block.samples, column_count)
            with np.errstate(over="ignore"):
                X = np.ascontiguousarray(block.samples, np.int32 if is_integer else np.float32)
            capacity = len(X) // min_interval + 1
            ends = np.empty(capacity, np.int32)
            features = np.empty((capacity, self.width), np.int32)
            count = push_samples(
                not is_integer,
                *X.shape,
                ffi.from_buffer(X),
                binding.get_pointer(block.is_restart, np.uint8),
                binding.get_pointer(ends),
                binding.get_pointer(features),
            )
            yield start + ends[:count].astype(np.intp), features[:count]

    def _bind_host_routine(self) -> Callable[..., int]:
        """The routine that pushes a block of samples, bound to this stage and to a reset state."""
        fields = self.get_feature_fields()
        features = binding.build_struct(
            basic=binding.build_records(*fields["window_features"].values()),
            convolutions=binding.build_records(*fields["convolutions"].values()),
            spectrum=binding.build_records(*fields["spectrum"].values()),
            cosines=binding.build_records(*fields["cosines"].values()),
            frame_bits=self.frame_length.bit_length() - bool(self.frame_length),
            frame_count=self.frame_count,
            hop_length=self.hop_length,
            type_mask=sum(1 << value for value in {*self.feature_types} & {*BASIC_FEATURE_TYPES}),
            mean_shift=self.mean_shift,
            mean_factor=self.mean_factor,
        )
        state = binding.get_pointer(np.zeros((self.length + 1) * len(self.axes) + 1), np.int16)
        return partial(lib.host_push_samples, self._build_segmentation_struct(), features, state)

    def _build_segmentation_struct(self) -> list[dict[str, Any]]:
        return binding.build_struct(
            length=self.length,
            stride=self.stride,
            axes=self.axes.build_records(),
            trigger=self.trigger_axes.build_records(),
            level=self.trigger.level if self.trigger else 0,
        )
