"""The device's learning on the host."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model.blocks import in_blocks
from geotiny.model.inference import run_stages
from geotiny.model.integer import IntegerModel
from geotiny.model.result import InferenceResult
from geotiny.model.stages.base import Batch
from geotiny.model.stages.learner import Learner
from geotiny.model.stream import Stream


@dataclass(frozen=True)
class Embeddings:
    """What `NAME_embed` writes for each row or window.

    Attributes
    ----------
    sample_indices : the row of each or, with a front end, its last sample
    """

    scores: np.ndarray
    coordinates: np.ndarray
    sample_indices: np.ndarray

    def __len__(self) -> int:
        return len(self.sample_indices)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.scores[rows], self.coordinates[rows], self.sample_indices[rows])

    @property
    def batch(self) -> Batch:
        return Batch(self.coordinates, activations=self.coordinates, scores=self.scores)


def get_learner(model: IntegerModel) -> Learner:
    if not model.learner:
        raise GeotinyError("This model cannot learn. Train it again with `learnable`.")
    return model.learner


def embed_rows(model: IntegerModel, X: np.ndarray, *, is_integer: bool = False) -> Embeddings:
    """X holds raw rows or, with a front end, rows of its features."""
    learner = get_learner(model)
    scores = np.empty((len(X), learner.frozen_score_count), np.int32)
    coordinates = np.empty((len(X), learner.coordinate_count), np.int16)

    def run_block(block: slice) -> None:
        batch = run_stages(model.frozen_stages, X[block], is_integer=is_integer)
        scores[block] = batch.scores
        if learner.coordinate_count:
            coordinates[block] = batch.activations

    in_blocks(run_block, len(X), max(port.width for port in model.infer_ports()[1:]))
    return Embeddings(scores, coordinates, np.arange(len(X)))


def embed_stream(model: IntegerModel, stream: Stream) -> Embeddings:
    if not model.front_end:
        return embed_rows(model, stream.samples)
    batch = run_stages(model.sample_stages, stream.samples)
    stream = replace(stream, samples=batch.raw)
    blocks = model.front_end.extract_features(stream, is_integer=batch.is_integer)
    indices, features = map(np.concatenate, zip(*blocks, strict=True))
    return replace(embed_rows(model, features, is_integer=True), sample_indices=indices)


def predict_stream(model: IntegerModel, state: np.ndarray, stream: Stream) -> InferenceResult:
    """What `NAME_learner_scores` or `NAME_learner_push_scores` gives for a learner in `state`."""
    embeddings = embed_stream(model, stream)
    predictions, scores = get_learner(model).predict(state, embeddings.batch)
    result = InferenceResult(predictions, scores, embeddings.sample_indices)
    if not model.smoothing:
        return result
    smoothing = structs.replace(model.smoothing, score_count=model.smoothed_score_count)
    return result.smooth(smoothing, stream.is_restart.cumsum()[result.sample_indices])
