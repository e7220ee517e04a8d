"""Verifying that a board runs a given model, and that its output equals the host's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.model.inference import run_inference
from geotiny.model.learning import predict_stream
from geotiny.model.result import InferenceResult
from geotiny.model.stream import Stream
from geotiny.targets import DEFAULT_BAUD_RATE, protocol
from geotiny.targets.learning_exercise import build_exercise
from geotiny.targets.ports import SerialPort, open_port, select_port

_MAX_LEARNED_ROW_COUNT = 48  # more than fill the usual learner


@dataclass(frozen=True)
class VerificationResult:
    """`mismatched_indices` are the rows whose prediction or any score differs.

    For a window model, rows are samples, and only pushes that complete a window are timed.
    A learner is also updated `update_count` times, and its whole state is compared after each.
    """

    port_name: str
    row_count: int
    mismatched_indices: tuple[int, ...]
    median_microseconds: float
    update_count: int = 0
    learning_mismatch_count: int = 0


def verify_board(
    model: IntegerModel,
    X: np.ndarray | Stream,
    port_name: str | None = None,
    baud_rate: int = DEFAULT_BAUD_RATE,
    on_row: Callable[[int], None] = lambda row_count: None,
) -> VerificationResult:
    if not len(X):
        raise GeotinyError("The data has 0 rows; verification requires at least 1.")
    stream = X if isinstance(X, Stream) else Stream.from_rows(X)
    if learner := model.learner:  # the console also reports the scores of the extra classes
        expected = predict_stream(model, learner.create_state(), stream)
    else:
        expected = run_inference(model, stream)
    if not len(expected.predictions):
        raise GeotinyError(
            f"The {len(X):,} rows complete no window; verification requires at least 1. "
            "Send more rows."
        )
    with open_port(select_port(port_name), baud_rate) as port:
        handshake = protocol.perform_handshake(port)
        if handshake.fingerprint != compute_fingerprint(model):
            raise GeotinyError(
                f"The board runs a different model: {handshake.name!r} with fingerprint "
                f"{handshake.fingerprint:08x}, not {compute_fingerprint(model):08x}. "
                "Run `geotiny export` and `geotiny flash`, or specify the board's model file."
            )
        with _reset_learner(port) if model.learner else nullcontext():
            responses = _send_stream(port, model, stream, on_row)
            update_counts = _verify_learning(port, model, stream) if model.learner else (0, 0)
    durations = [responses[index].microseconds for index in expected.sample_indices]
    mismatched_indices = tuple(np.flatnonzero(_find_mismatches(expected, responses)).tolist())
    median = float(np.median(durations))
    return VerificationResult(port.name, len(X), mismatched_indices, median, *update_counts)


def _send_stream(
    port: SerialPort,
    model: IntegerModel,
    stream: Stream,
    on_row: Callable[[int], None] = lambda row_count: None,
) -> list[protocol.Response]:
    responses = []
    for row, starts_recording in zip(stream.samples, stream.is_restart, strict=True):
        if starts_recording and model.front_end:
            protocol.reset_stream(port)
        responses.append(protocol.classify_row(port, row))
        on_row(len(responses))
    return responses


def _find_mismatches(expected: InferenceResult, responses: list[protocol.Response]) -> np.ndarray:
    # 2**31 is outside int32, so a response with the wrong score count is a mismatch.
    score_count = expected.scores.shape[1]
    scores = [
        response.scores if len(response.scores) == score_count else (2**31,) * score_count
        for response in responses
    ]
    predictions = np.array([response.prediction for response in responses])
    return expected.find_mismatches(predictions, np.array(scores))


@contextmanager
def _reset_learner(port: SerialPort) -> Iterator[None]:
    """The learner is in the factory state inside the block, and regains its own state after it."""
    saved_bytes = protocol.dump_learner(port)
    protocol.run_command(port, "reset")
    try:
        yield
    finally:
        port.write(b"\n")  # ends any line that an interruption left
        if not protocol.load_learner(port, saved_bytes):
            raise GeotinyError(
                f"The learner on {port.name} could not be restored, and is in the factory state. "
                "Reset the board to load what it has stored."
            )


def _verify_learning(port: SerialPort, model: IntegerModel, stream: Stream) -> tuple[int, int]:
    """The numbers of updates and of mismatches: in the state after one, or in later predictions."""
    exercise, mismatch_count = build_exercise(model, stream, _MAX_LEARNED_ROW_COUNT), 0
    for step in exercise.steps:
        is_accepted = protocol.run_command(port, step.command, step.arguments)
        _send_stream(port, model, step.samples)
        mismatch_count += not is_accepted or protocol.dump_learner(port) != step.saved_bytes
    responses = _send_stream(port, model, exercise.stream)
    mismatch_count += int(_find_mismatches(exercise.expected, responses).sum())
    return len(exercise.steps), mismatch_count
