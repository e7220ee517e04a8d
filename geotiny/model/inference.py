"""The whole integer model on the host, with the results that the device gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model.blocks import in_blocks
from geotiny.model.clips import Clips, select_clip_answers
from geotiny.model.integer import IntegerModel
from geotiny.model.result import InferenceResult
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.base import REJECTED, Batch, Stage
from geotiny.model.stream import Stream, mark_run_starts


def build_stream(
    model: IntegerModel,
    X: np.ndarray,
    recordings: np.ndarray | None = None,
    labels: np.ndarray | None = None,
) -> Stream:
    """Rows as the model reads them. No window straddles a change of `recordings` or of `labels`.

    Smoothing continues across a change of `labels`, so that a score includes its delay.
    """
    padding_rows = model.front_end.padding_rows if model.front_end else 0
    stream = Stream.from_rows(X, recordings, labels, padding_rows=padding_rows)
    if not model.smoothing:
        return stream
    numbers = mark_run_starts(len(X), recordings).cumsum()
    return replace(stream, recordings=numbers[stream.source_rows])


def run_inference(
    model: IntegerModel, X: np.ndarray | Stream, *, is_integer: bool = False
) -> InferenceResult:
    """Predict from raw values: floats or, with `is_integer`, int32 readings.

    To a model with a front end, an array is one recording.
    """
    if not model.front_end:
        rows = X.samples if isinstance(X, Stream) else X
        return _run_rows(model, rows, np.arange(len(rows)), is_integer)
    stream = X if isinstance(X, Stream) else Stream.from_rows(X)
    batch = run_stages(model.sample_stages, stream.samples, is_integer=is_integer)
    stream = replace(stream, samples=batch.raw)
    blocks = model.front_end.extract_features(stream, is_integer=batch.is_integer)
    result = InferenceResult.concatenate(
        [_run_rows(model, features, indices, is_integer=True) for indices, features in blocks]
    )
    if not model.smoothing:
        return result
    recordings = stream.is_restart.cumsum() if stream.recordings is None else stream.recordings
    return result.smooth(model.smoothing, recordings[result.sample_indices])


def run_clips(
    model: IntegerModel, clips: Clips, *, max_window_count: float = np.inf
) -> tuple[Stream, InferenceResult]:
    """The clips' stream, and one answer for each clip of up to `max_window_count` windows.

    A longer clip keeps all of its answers.
    """
    if not (audio := model.find_stage(Audio)):
        raise GeotinyError("The data is sound, and the model was not trained on sound.")
    clips = clips.resample(audio.rate_hz)
    stream = clips.build_stream()
    ends, features = map(np.concatenate, zip(*audio.extract_features(stream), strict=True))
    result, owners = _run_rows(model, features, ends, is_integer=True), stream.source_rows[ends]
    result = result.smooth(model.smoothing, owners) if model.smoothing else result
    is_kept = (clips.lengths > max_window_count * audio.length)[owners]
    # Values are ranked as numbers, and not by their encodings.
    values = result.scores if model.classes else model.task.decode_predictions(result)
    values, priorities = values.reshape(len(owners), -1)[:, 0], audio.get_priorities(features)
    is_kept[select_clip_answers(owners, result.predictions, priorities, values)] = True
    return stream, result.select_rows(is_kept)


def run_stages(stages: Sequence[Stage], X: np.ndarray, *, is_integer: bool = False) -> Batch:
    batch = Batch(X, is_integer)
    for stage in stages:
        stage.run(batch)
    return batch


def _run_rows(
    model: IntegerModel, X: np.ndarray, sample_indices: np.ndarray, is_integer: bool
) -> InferenceResult:
    predictions = np.empty(len(X), np.int32)
    scores = np.empty((len(X), model.task.score_count), np.int32, order="F")

    def run_block(block: slice) -> None:
        batch = run_stages(model.row_stages, X[block], is_integer=is_integer)
        predictions[block], scores[block] = batch.predictions, batch.scores
        if batch.is_rejected is not None:
            predictions[block][batch.is_rejected] = REJECTED

    in_blocks(run_block, len(X), max(port.width for port in model.infer_ports()[1:]))
    return InferenceResult(predictions, scores, sample_indices, model.can_reject)
