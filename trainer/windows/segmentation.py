"""Recordings as a table of windows or of single rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from msgspec import structs

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Column
from geotiny.model.stages.window import Window
from geotiny.model.stream import Stream, mark_run_starts
from geotiny.trainer.front_end import TrainingTable
from geotiny.trainer.splitting.autocorrelation import Autocorrelation, measure_autocorrelation
from geotiny.trainer.splitting.grouping import RowSources, group_rows
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.candidates import build_candidate_window, fit_axes
from geotiny.trainer.windows.convolutions import append_convolutions
from geotiny.trainer.windows.front_end import WindowTrainer
from geotiny.trainer.windows.gestures import (
    MIN_CAPTURE_COUNT,
    find_capture_length,
    find_uneven_length,
    fit_trigger,
)
from geotiny.trainer.windows.incremental import build_incremental_window
from geotiny.trainer.windows.length_selection import select_window_length
from geotiny.trainer.windows.spectrum import append_spectrum
from geotiny.trainer.windows.unsupervised import build_unsupervised_window

_MAX_CELL_COUNT = 20_000_000  # of the table
_MAX_SAMPLES_READ = 4e9  # by all of its features
_MAX_PROBE_WINDOW_COUNT = 3_000
_CONVOLUTION_COUNT, _ALIGNED_CONVOLUTION_COUNT = 400, 1_500
_MIN_SMOOTH_LENGTH = 4  # of the autocorrelation
_SINGLE_ROWS_NOTE = "To predict from single rows instead, use `window=0`."
_PADDING_DIVISOR = 16  # a gesture may be short by this fraction of its length


@dataclass(frozen=True, eq=False)
class RecordingSet:
    """The user's rows in file order.

    Attributes
    ----------
    gesture_length : set if each recording is known to be a gesture
    origin_name : what the groups of `samples` are
    has_clock : whether the files give a sample rate
    is_uneven : whether `gesture_length` is the longest of many lengths
    """

    samples: TrainingSet
    recordings: np.ndarray | None = None
    gesture_length: int | None = None
    origin_name: str | None = None
    has_clock: bool = False
    is_uneven: bool = False

    def build_table(
        self, length: int | None, stride: int | None, *, may_select_length: bool = False
    ) -> TrainingTable:
        """Windows of `length` samples, or single rows if it is 0.

        By default, gestures get windows of their own length. With `may_select_length`, so does any
        time series for which windows are clearly better.
        """
        _require_window_sizes(length, stride)
        needs_window = length or (length is None and self._may_be_gestures())
        table = self._build_window_table(length, stride) if needs_window else None
        if stride and not table:
            raise GeotinyError("`stride` is the step between windows. Set `window` too.")
        if table:
            return table
        rows = self._build_row_table()
        return (length is None and may_select_length and self._select_window_table(rows)) or rows

    @cached_property
    def _autocorrelation(self) -> Autocorrelation:
        return measure_autocorrelation(self.samples)

    @cached_property
    def _run_starts(self) -> np.ndarray:
        """Where a recording, a group or a label changes."""
        data = self.samples
        labels = data.y if data.classes else None
        return np.flatnonzero(mark_run_starts(len(data), self.recordings, data.groups, labels))

    @cached_property
    def _distinct_recordings(self) -> np.ndarray | None:
        recordings = self.recordings
        return None if recordings is None or (recordings == recordings[0]).all() else recordings

    def _build_row_table(self) -> TrainingTable:
        data = self.samples
        sources = RowSources(
            self.origin_name,
            self._distinct_recordings,
            time_index=np.arange(len(data)) if self._autocorrelation.length else None,
            correlation_length=self._autocorrelation.length,
        )
        grouping = group_rows(data, sources)
        return TrainingTable(
            grouping.data, data.columns, len(data), None, grouping.protocol, grouping.notes
        )

    def _select_window_table(self, rows: TrainingTable) -> TrainingTable | None:
        data = self.samples
        recordings = self._distinct_recordings
        has_takes = recordings is not None and len(np.unique(recordings)) > len(data.classes)
        is_recorded = self.has_clock or has_takes
        is_series = self._autocorrelation.length or is_recorded
        if not (data.classes and data.is_supervised and is_series and self._has_signals()):
            return None
        selection = select_window_length(
            rows,
            _number_runs(self._run_starts, len(data)),
            partial(self._cut_windows, self._run_starts, is_probe=True),
            is_oscillating=self._autocorrelation.is_oscillating,
            is_smooth=is_recorded and self._autocorrelation.length >= _MIN_SMOOTH_LENGTH,
        )
        if selection is None:
            return None
        length, note = selection
        table = self._cut_windows(self._run_starts, length)
        assert isinstance(table.front_end, WindowTrainer)
        window = structs.replace(table.front_end.window, is_auto_selected=True)
        return replace(
            table,
            front_end=replace(table.front_end, window=window),
            notes=(note, *table.notes, _SINGLE_ROWS_NOTE),
            is_auto_selected=True,
        )

    def _build_window_table(self, length: int | None, stride: int | None) -> TrainingTable | None:
        data, starts = self.samples, self._run_starts
        source, notes = self, []
        capture_length = None if self.gesture_length else find_capture_length(data.X, starts)
        if capture_length and (length or 0) <= capture_length:
            starts = np.arange(0, len(data), capture_length)
            captures = _number_runs(starts, len(data))
            source = replace(self, recordings=captures, gesture_length=capture_length)
            notes.append(f"Found {len(starts):,} gestures of {capture_length} rows, back to back.")
        elif stride in (None, length) and (longest := self._find_uneven_length(length)):
            source = replace(self, gesture_length=longest, is_uneven=True)
        if not (window_length := length or source.gesture_length):
            return None
        _require_signals(data)
        table = source._cut_windows(starts, window_length, stride)
        return replace(table, notes=(*notes, *table.notes, *[_SINGLE_ROWS_NOTE] * (not length)))

    def _find_uneven_length(self, requested: int | None) -> int | None:
        """A capture is a whole recording, with one label or target."""
        data, recordings = self.samples, self._distinct_recordings
        if self.gesture_length or recordings is None:
            return None
        is_start = mark_run_starts(len(data), recordings)
        if (mark_run_starts(len(data), data.y, data.groups) & ~is_start).any():
            return None
        return find_uneven_length(data, self._run_starts, requested)

    def _cut_windows(
        self, starts: np.ndarray, length: int, stride: int | None = None, *, is_probe: bool = False
    ) -> TrainingTable:
        """A window lies within a run of one label, but a whole recording stays on one side.

        A table that `is_probe` has fewer windows, and only the basic features.
        """
        data = self.samples
        is_gesture = length == self.gesture_length
        window = _fit_window(data, starts, length, stride, is_gesture=is_gesture, is_probe=is_probe)
        lengths = np.diff(starts, append=len(data))
        if self.is_uneven:  # a new capture may be shorter than any so far
            shortest = int(np.clip(np.quantile(lengths, 0.05), 2, length))
            window = structs.replace(window, max_padding_rows=length - shortest * 2 // 3)
        incremental = None if is_probe else build_incremental_window(window)
        runs = _number_runs(starts, len(data))
        windows, last_rows = _extract_windows(
            [window, incremental] if incremental else [window],
            data,
            runs,
            _MAX_PROBE_WINDOW_COUNT if is_probe else np.inf,
        )
        recordings = self._distinct_recordings
        sources = RowSources(
            self.origin_name,
            None if recordings is None else recordings[last_rows],
            "gestures" if window.max_padding_rows else "recordings",
            # Windows of different runs share no sample, so their times are further apart.
            time_index=last_rows + runs[last_rows] * length,
            correlation_length=self._autocorrelation.length,
            overlap=length - 1,
        )
        grouping = group_rows(windows, sources)
        notes = [
            f"Cut {len(windows):,} windows of {length:,} rows, with {window.width:,} candidate "
            "features.",
            *_format_length_notes(window, lengths, is_uneven=self.is_uneven),
            *([_format_trigger_note(window, data.columns)] if window.max_padding_rows else []),
            *grouping.notes,
        ]
        front_end = WindowTrainer(window, data.columns, incremental)
        return TrainingTable(
            grouping.data, data.columns, len(data), front_end, grouping.protocol, tuple(notes)
        )

    def _has_signals(self) -> bool:
        return not self.samples.categorical and len(self.samples.columns) <= limits.MAX_AXIS_COUNT

    def _may_be_gestures(self) -> bool:
        is_short = (self.gesture_length or 0) <= limits.MAX_WINDOW_LENGTH
        return self.recordings is not None and is_short and self._has_signals()


def _number_runs(starts: np.ndarray, row_count: int) -> np.ndarray:
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=row_count))


def _fit_window(
    data: TrainingSet,
    starts: np.ndarray,
    length: int,
    stride: int | None,
    *,
    is_gesture: bool,
    is_probe: bool,
) -> Window:
    """Recordings that are each one window long are gestures too, if a trigger explains them."""
    padding_rows, lengths = max(1, length // _PADDING_DIVISOR), np.diff(starts, append=len(data))
    is_aligned = is_gesture or abs(np.median(lengths) - length) <= padding_rows
    is_aligned = bool(is_aligned and stride in (None, length))
    stride = stride or length // 2
    if data.is_supervised:
        window = build_candidate_window(fit_axes(data.X), length, stride, is_aligned=is_aligned)
        if not is_probe:
            examples = starts if is_aligned else np.arange(0, max(1, len(data) - length), length)
            count = _ALIGNED_CONVOLUTION_COUNT if is_aligned else _CONVOLUTION_COUNT
            window = append_convolutions(
                window, data.X, examples, count, data.seed, is_aligned=is_aligned
            )
            window = append_spectrum(window)
    else:
        window = build_unsupervised_window(data, starts if is_aligned else None, length, stride)
    if not is_aligned or (len(starts) < MIN_CAPTURE_COUNT and not is_gesture):
        return window
    trigger = fit_trigger(data.X, starts, length)
    if trigger or is_gesture:
        return structs.replace(
            window, stride=length, trigger=trigger, max_padding_rows=padding_rows
        )
    return window


def _require_window_sizes(length: int | None, stride: int | None) -> None:
    maximum = limits.MAX_WINDOW_LENGTH
    for name, size, minimum in (("window", length or None, 2), ("stride", stride, 1)):
        is_valid = isinstance(size, int | np.integer) and minimum <= size <= maximum
        if size is not None and not is_valid:
            raise GeotinyError(
                f"`{name}` must be a number of rows from {minimum} to {maximum:,}; got {size!r}."
            )


def _require_signals(data: TrainingSet) -> None:
    limits.require_at_most(
        len(data.columns), limits.MAX_AXIS_COUNT, "columns in a window", "List some in `ignore`."
    )
    if data.categorical:
        name = data.columns[data.categorical[0]].name
        raise GeotinyError(
            f"A window needs signals, and the column {name!r} holds categories. Leave it out with "
            "`ignore`, or name it as `group` or `recording`."
        )


def _extract_windows(
    stages: list[Window], data: TrainingSet, runs: np.ndarray, max_count: float
) -> tuple[TrainingSet, np.ndarray]:
    """The features and last row of every window or, of very many, of evenly spaced ones.

    The stages differ only in their features, which are concatenated.
    """
    lengths, window = np.bincount(runs), stages[0]
    max_cell_count = min(_MAX_CELL_COUNT, _MAX_SAMPLES_READ / window.length)
    max_window_count = min(max_count, max_cell_count / sum(stage.width for stage in stages))
    min_stride = lengths[lengths >= window.length].sum() / max_window_count
    stride = int(np.clip(min_stride, window.stride, limits.MAX_WINDOW_LENGTH))
    stream = Stream.from_rows(data.X, runs, padding_rows=window.max_padding_rows)
    if window.trigger and window.max_padding_rows:
        _pad_with_rest(stream, data.X, runs)
    features = []
    for stage in stages:
        untriggered = structs.replace(stage, stride=stride, trigger=None)
        indices, blocks = zip(*untriggered.extract_features(stream), strict=True)
        features.append(np.concatenate(blocks))
    last_rows = stream.source_rows[np.concatenate(indices)]
    windows = data.select_rows(last_rows)
    for stratum in np.setdiff1d(data.strata, windows.strata):
        owner = "" if data.class_indices is None else f"of {data.classes[stratum]!r} "
        raise GeotinyError(
            f"No recording {owner}fills a window of {window.length:,} rows: the longest stretch "
            f"with one label has {lengths[runs[data.strata == stratum]].max():,}. Use a smaller "
            "`window`, or longer recordings. If each line is a whole signal, give `axes`."
        )
    names = (name for stage in stages for name in stage.format_feature_names(data.columns))
    X = np.hstack(features, dtype=np.float32)
    return replace(windows, X=X, columns=tuple(map(Column, names))), last_rows


def _pad_with_rest(stream: Stream, X: np.ndarray, runs: np.ndarray) -> None:
    """Replace the padding of every other capture by repetitions of its last rows.

    After a trigger the board reads a sensor at rest, which is noisy where padding is constant.
    """
    rows = stream.source_rows
    repeat_counts = np.arange(len(rows)) - np.searchsorted(rows, rows)
    padded = np.flatnonzero(repeat_counts * (runs[rows] % 2))
    periods = np.bincount(runs)[runs[rows[padded]]] // _PADDING_DIVISOR + 1
    stream.samples[padded] = X[rows[padded] - repeat_counts[padded] % periods]


def _format_length_notes(window: Window, lengths: np.ndarray, *, is_uneven: bool) -> Iterator[str]:
    if is_uneven:
        yield (
            f"The captures have {lengths.min():,} to {lengths.max():,} rows, and each is one "
            "window. A shorter one is completed with missing values, which repeat its last row."
        )
    if unused_count := np.sum(lengths + window.max_padding_rows < window.length):
        yield f"Left out {unused_count:,} stretch(es) of one label too short to fill a window."


def _format_trigger_note(window: Window, columns: tuple[Column, ...]) -> str:
    if window.trigger:
        condition = window.trigger.format_condition(columns)
        return f"A gesture begins when {condition}, as the captures did."
    return (
        "The captures do not begin with motion and end at rest, so there is no trigger. On the "
        "board, reset the state when a gesture begins, and push NaN if it ends before the answer."
    )
