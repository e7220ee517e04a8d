"""Clips of sound as a `Dataset`, with labels and speakers from their paths."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model.clips import PCM_COLUMN, Clips, convert_to_pcm
from geotiny.trainer.data import path_labels
from geotiny.trainer.data.dataset import ANOMALY, CLASSIFICATION, ColumnRole, Dataset
from geotiny.trainer.data.formats.sound import FILE_RATES_HZ, MAX_RATE_HZ
from geotiny.trainer.data.label_selection import LabelRequest, resolve_normal_label, select_labels
from geotiny.trainer.data.labels import Labels, drop_unlabelled_rows
from geotiny.trainer.data.messages import Omission, quote_text, summarise_omissions
from geotiny.trainer.data.origins import can_hold_out
from geotiny.trainer.data.recordings import NO_GROUP, read_groups
from geotiny.trainer.data.table import DIRECTORY, FILE, Table
from geotiny.trainer.data.values import renumber_codes

_LABEL_SPEAKER_TAKE = r"^([^_]+)_([^_]+)_\d+$"
_SPEAKER = re.compile(r"([^_]+)_nohash_|^[^_]+_([^_]+)_\d+$|^([^\W\d_]+)_\d+$")
_MIN_SPEAKER_COUNT = 3


def make_clips(clips: Sequence[np.ndarray], sample_rate_hz: int) -> Dataset:
    """Clips of sound as the `X` of an estimator, which then takes or gives one label a clip.

    Parameters
    ----------
    clips : arrays of mono samples, of any lengths: 16-bit integer counts, or floats from -1 to 1
    sample_rate_hz : their rate, from 1,000 to 768,000

    Examples
    --------
    >>> GeotinyClassifier(flash="6KB").fit(make_clips(clips, 8000), words)  # doctest: +SKIP
    """
    if sample_rate_hz not in FILE_RATES_HZ:
        raise GeotinyError(
            f"sample_rate_hz must be an integer from {FILE_RATES_HZ[0]:,} to "
            f"{FILE_RATES_HZ[-1]:,}; got {sample_rate_hz!r}."
        )
    arrays, rate_hz = list(map(np.asarray, clips)), int(sample_rate_hz)
    if not arrays:
        raise GeotinyError("clips must hold at least one array; got none.")
    seconds = sum(array.size for array in arrays) // rate_hz
    limits.require_at_most(seconds, limits.MAX_AUDIO_SECONDS, "seconds", "Use fewer clips.")
    new_rate_hz, samples = min(rate_hz, MAX_RATE_HZ), []
    for index, array in enumerate(arrays):
        if array.ndim != 1 or not array.size or array.dtype.kind not in "if":
            raise GeotinyError(
                f"clips[{index}] must be a one-dimensional array of signed samples; got shape "
                f"{array.shape} and dtype {array.dtype}."
            )
        counts = array.astype(np.float32) * (2**15 if array.dtype.kind == "f" else 1)
        if not np.abs(counts).max() <= 2**16:
            raise GeotinyError(
                f"clips[{index}] must hold 16-bit integers, or floats from -1 to 1; got the "
                f"magnitude {np.abs(array).max()}."
            )
        samples.append(convert_to_pcm(counts, rate_hz, new_rate_hz))
    return _wrap_clips(Clips(tuple(samples), new_rate_hz))


def build_training_clips(table: Table, request: LabelRequest, group: str | None) -> Dataset:
    """`group` is FILE, DIRECTORY, NO_GROUP, a regular expression, or None to look for speakers."""
    labels = _select_labels(table, request)
    if labels:
        table, labels = drop_unlabelled_rows(table, labels)
    table, labels = _drop_silent_clips(table, labels)
    groups, group_name = _find_groups(table, labels, group)
    return replace(
        build_clip_dataset(table, labels, request.task or CLASSIFICATION),
        groups=groups,
        group_name=group_name,
        normal_label=resolve_normal_label(labels, request.normal)
        if labels and request.normal
        else None,
    )


def build_clip_dataset(table: Table, labels: Labels | None, task: str) -> Dataset:
    assert table.clips is not None
    return replace(
        _wrap_clips(table.clips.select_clips(table.part_indices)),
        label_columns=labels.column_names if labels else (),
        labels=labels.values if labels else None,
        notes=(
            *summarise_omissions(table.omissions),
            *table.notes,
            *(labels.notes if labels else ()),
        ),
        task=task,
    )


def _wrap_clips(clips: Clips) -> Dataset:
    seconds = clips.lengths.sum() / clips.rate_hz
    return Dataset(
        (PCM_COLUMN,),
        np.arange(len(clips.samples), dtype=np.float32)[:, None],
        sample_rate_hz=clips.rate_hz,
        column_roles=(ColumnRole(PCM_COLUMN.name, "feature", f"{seconds:,.1f} seconds of sound"),),
        clips=clips,
    )


def _select_labels(table: Table, request: LabelRequest) -> Labels | None:
    """Directories are the classes wherever they differ, because file names often hold speakers."""
    if not all(map(table.is_path_option, request.names)) or len(request.names) > 1:
        raise GeotinyError(f"For sound, --label must be {FILE} or {DIRECTORY}, given once.")
    if request.names or request.pattern is not None:
        return select_labels(table, request, ())
    if request.task == ANOMALY and request.normal is None:
        return None
    directories = set(path_labels.find_directory_labels(table.parts))
    stems = {re.sub(r"\d", "", name) for name in directories}
    is_by_directory = len(directories) > 1 and (
        len(stems) > 1 or stems == {""} or path_labels.choose_label_source(table.parts) != FILE
    )
    if is_by_directory and table.parts[0].label is None:
        request, origin = replace(request, names=[DIRECTORY]), "directory names"
    elif table.parts[0].label is None and _are_labels_before_speakers(table):
        request, origin = replace(request, pattern=_LABEL_SPEAKER_TAKE), "file names' first parts"
    else:
        request, origin = replace(request, names=[FILE]), "file names"
        path_labels.find_file_labels(table.parts)  # raises if they are ambiguous
    labels = select_labels(table, request, ())
    return labels and replace(labels, notes=(f"Took the labels from the {origin}.", *labels.notes))


def _are_labels_before_speakers(table: Table) -> bool:
    """Whether each name is LABEL_SPEAKER_TAKE, and most speakers have most labels."""
    matches = [re.match(_LABEL_SPEAKER_TAKE, part.path.name) for part in table.parts]
    pairs = {match.groups() for match in matches if match}
    label_count, speaker_count = (len({pair[index] for pair in pairs}) for index in (0, 1))
    return all(matches) and label_count > 1 and len(pairs) >= 0.8 * label_count * speaker_count


def _drop_silent_clips(table: Table, labels: Labels | None) -> tuple[Table, Labels | None]:
    """A class that is mostly digital silence is taken to mean it, and is kept."""
    assert table.clips is not None
    clips = table.clips.select_clips(table.part_indices)
    is_silent = np.array([clip.min() == clip.max() for clip in clips.samples])
    if is_silent.all():
        raise GeotinyError(f"Every clip is silent: {table.title}. Check the microphone.")
    codes = labels.codes if labels else np.zeros(len(is_silent), int)
    silent_fractions = np.bincount(codes, is_silent) / np.bincount(codes).clip(1)
    is_kept = ~is_silent | ((silent_fractions[codes] > 0.5) & (codes.max() > 0))
    omissions = [Omission("silent clip(s)", clips.names[i]) for i in np.flatnonzero(~is_kept)]
    notes = [
        f"{clips.names[index]} is silent, like most of its class, so it is kept."
        for index in np.flatnonzero(is_silent & is_kept)[:1]
    ]
    rows = np.flatnonzero(is_kept)
    table = replace(table, omissions=(*table.omissions, *omissions), notes=(*table.notes, *notes))
    return table.take_rows(rows), labels and labels.take_rows(rows)


def _find_groups(
    table: Table, labels: Labels | None, group: str | None
) -> tuple[np.ndarray | None, str | None]:
    """The groups, and what they are."""
    parts = [table.parts[index] for index in table.part_indices]
    if group == NO_GROUP:
        return None, None
    if group and table.is_path_option(group):
        return read_groups(table, group), "files" if group == FILE else "directories"
    if group:
        keys = path_labels.match_label_pattern(parts, group, "--group")
        return renumber_codes(np.array(keys)), f"the pattern {quote_text(group)}"
    matches = [_SPEAKER.search(part.path.name) for part in parts]
    speakers = [match[match.lastindex or 0] if match else "" for match in matches]
    # A clip without a speaker, such as one of noise, is a group of its own.
    keys = [speaker or part.name for speaker, part in zip(speakers, parts, strict=True)]
    candidates = [(keys, "speakers in the file names")]
    if len(set(speakers) - {""}) < _MIN_SPEAKER_COUNT:
        candidates = []
    is_by_directory = labels and labels.column_names == (DIRECTORY,)
    if origins := path_labels.find_origin_directories(
        parts, DIRECTORY if is_by_directory else None
    ):
        candidates.insert(0, (origins, "top-level directories"))
    for keys, name in candidates:
        groups = renumber_codes(np.array(keys))
        if can_hold_out(groups, labels.class_codes if labels else None):
            return groups, name
    return None, None
