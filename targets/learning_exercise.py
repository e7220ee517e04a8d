"""A sequence of calls to a learner, with the host's state after each, for simulate and verify."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.model.learning import Embeddings, embed_stream, get_learner, predict_stream
from geotiny.model.result import InferenceResult
from geotiny.model.stages.anomaly_learner import AnomalyLearner
from geotiny.model.stages.learner import Learner, append_checksum
from geotiny.model.stream import Stream
from geotiny.model.tasks.regression import decode_values

Command = Literal["learn", "forget", "reset", "sensitivity"]

_SENSITIVITY = 100


@dataclass(frozen=True)
class Step:
    """One update of the learner.

    Attributes
    ----------
    arguments : a class index, a sensitivity, or a reference for each target
    samples : to learn; the last completes a row or window
    saved_bytes : what `NAME_learner_save` then gives
    """

    command: Command
    arguments: np.ndarray
    samples: Stream
    saved_bytes: bytes


@dataclass(frozen=True)
class Exercise:
    """After the steps, the learner predicts `stream`, and must give `expected`."""

    steps: list[Step]
    stream: Stream
    expected: InferenceResult


def build_exercise(model: IntegerModel, stream: Stream, max_row_count: int) -> Exercise:
    """Learn the first rows or windows with generated labels, which reach the extra classes too."""
    learner, fingerprint = get_learner(model), compute_fingerprint(model)
    embeddings = embed_stream(model, stream)[:max_row_count]
    ends = (embeddings.sample_indices + 1).tolist()
    state, targets = learner.create_state(), _generate_targets(learner, embeddings)
    steps: list[Step] = []

    def add_step(command: Command, arguments: object, samples: slice = slice(0)) -> None:
        saved_bytes = append_checksum(state, fingerprint)
        steps.append(Step(command, np.ravel(np.array(arguments)), stream[samples], saved_bytes))

    for index, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if learner.teachable_class_count and index in (2, 4):
            learner.clear_class(state, 0, is_forgotten=index == 4)
            add_step("forget" if index == 4 else "reset", 0)
        if isinstance(learner, AnomalyLearner) and index == 1:
            learner.set_sensitivity(state, _SENSITIVITY)
            add_step("sensitivity", _SENSITIVITY)
        learner.learn(state, embeddings[index : index + 1].batch, targets[index : index + 1])
        add_step("learn", targets[index], slice(start, end))
    stream = stream[: max(ends, default=0)]
    return Exercise(steps, stream, predict_stream(model, state, stream))


def _generate_targets(learner: Learner, embeddings: Embeddings) -> np.ndarray:
    rng = np.random.default_rng(0)
    if learner.teachable_class_count:
        return rng.integers(learner.teachable_class_count, size=len(embeddings))
    values = decode_values(embeddings.scores)
    return (values * rng.normal(0.8, 0.02, values.shape)).astype(np.float32)
