"""Which rows depend on each other, and so must stay on one side of every split."""

from dataclasses import dataclass, replace

import numpy as np

from geotiny.model.stream import mark_run_starts
from geotiny.trainer.splitting.duplicates import find_copies, merge_copies, normalise_weights
from geotiny.trainer.training_set import TrainingSet

_BLOCK_COUNT = 40  # of data whose label runs are short
_STRETCH_COUNT = 20  # of a class that lies in one run or recording
_MAX_RUN_FRACTION = 0.6  # of its class; a longer run is cut into stretches
_MAX_GAP_FRACTION = 0.04  # of a class's rows


@dataclass(frozen=True)
class Grouping:
    """`protocol` completes "N held-out rows", and `notes` tell the user what was inferred."""

    data: TrainingSet
    protocol: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class RowSources:
    """Where a table's rows come from.

    Attributes
    ----------
    origin_name : what the table's own groups are, if it has any
    recordings : the recording of each row, if there are several
    recording_noun : what to call them
    time_index : the position of each row, if the rows are in time order
    correlation_length, overlap : how far dependence reaches, and how far rows share samples
    """

    origin_name: str | None = None
    recordings: np.ndarray | None = None
    recording_noun: str = "recordings"
    time_index: np.ndarray | None = None
    correlation_length: int = 0
    overlap: int = 0


def group_rows(data: TrainingSet, sources: RowSources) -> Grouping:
    """Group by origin, else by recording, else by time, and keep copies together."""
    copies = find_copies(data) if data.is_supervised else None  # a detector learns their density
    if data.groups is not None or sources.recordings is not None:
        grouping = _group_by_source(data, sources)
    elif sources.time_index is not None:
        grouping = _group_by_time(data, sources)
    elif copies is not None:
        count = len(data) - len(np.unique(copies))
        note = f"{count:,} of the rows repeat another. Equal rows count as one, with their weight."
        return Grouping(normalise_weights(merge_copies(data, copies)), notes=(note,))
    else:
        return Grouping(normalise_weights(data))
    return replace(grouping, data=replace(grouping.data, copy_ids=copies))


def _group_by_source(data: TrainingSet, sources: RowSources) -> Grouping:
    has_origins = data.groups is not None
    keys = data.groups if data.groups is not None else sources.recordings
    assert keys is not None
    groups = np.unique(keys, return_inverse=True)[1]
    noun = "groups" if has_origins else sources.recording_noun
    strata = np.unique(data.strata)
    confined = [stratum for stratum in strata if not np.ptp(groups[data.strata == stratum])]
    # A score on unseen origins is the more useful one, even if it omits some classes.
    if not confined or (has_origins and len(confined) < len(strata)):
        name = f" by {sources.origin_name}" if has_origins and sources.origin_name else ""
        protocol = f" of unseen {noun}; {groups.max() + 1:,} {noun}{name}"
        return Grouping(replace(data, groups=groups), protocol)
    subject = "The data has" if len(strata) == 1 else "Each class has"
    if len(confined) < len(strata):
        subject = f"Each of {', '.join(str(data.classes[stratum]) for stratum in confined)} has"
    note = (
        f"{subject} only one {noun[:-1]}, and is scored on held-out stretches of it. "
        f"A new {noun[:-1]} may score lower."
    )
    protocol = f" of unseen {noun} or stretches" if len(confined) < len(strata) else " in stretches"
    return Grouping(_cut_stretches(data, groups, confined, sources), protocol, (note,))


def _group_by_time(data: TrainingSet, sources: RowSources) -> Grouping:
    is_start = mark_run_starts(len(data), data.y if data.classes else None)
    runs = np.cumsum(is_start) - 1
    lengths, run_strata = np.bincount(runs), data.strata[is_start]
    class_sizes = np.bincount(data.strata)[run_strata]
    confined = np.unique(run_strata[lengths > _MAX_RUN_FRACTION * class_sizes]).tolist()
    # Short runs that start in the same block of time form one group.
    blocks = np.flatnonzero(is_start) * _BLOCK_COUNT // len(data)
    groups = (blocks if len(lengths) > 2 * _BLOCK_COUNT else np.arange(len(lengths)))[runs]
    note = "Neighbouring rows are alike, as in time order, so the splits are stretches with a gap."
    return Grouping(_cut_stretches(data, groups, confined, sources), " in stretches", (note,))


def _cut_stretches(
    data: TrainingSet, groups: np.ndarray, strata: list[int], sources: RowSources
) -> TrainingSet:
    """Regroup these strata into contiguous stretches, and ask for contiguous folds with a gap."""
    groups = groups.copy()
    for stratum in strata:
        rows = np.flatnonzero(data.strata == stratum)
        groups[rows] = groups.max() + 1 + np.arange(len(rows)) * _STRETCH_COUNT // len(rows)
    time_index = np.arange(len(data)) if sources.time_index is None else sources.time_index
    max_gap = _MAX_GAP_FRACTION * np.ptp(time_index) / len(np.unique(data.strata))
    gap = sources.overlap + int(min(sources.correlation_length, max_gap))
    return replace(data, groups=groups, time_index=time_index, gap=gap)
