"""The integer model in exact Python integers, written from its specification and not from the C.

Each stage has a module named by its tag, which defines `apply_stage(stage, record)`.
"""

from dataclasses import dataclass, field
from importlib import import_module

from oracle.arithmetic import PENDING, REJECTED


@dataclass
class Record:
    """The values of one row. A stage reads its input fields and assigns its output fields.

    Attributes
    ----------
    raw : Python floats, or integer readings
    state : values that persist between the samples of a recording, by stage tag
    is_pending : set by a front end to skip the remaining stages
    """

    raw: list
    state: dict = field(default_factory=dict)
    activations: list[int] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    scores: list[int] = field(default_factory=list)
    prediction: int = 0
    is_rejected: bool = False
    is_pending: bool = False


def predict_row(model, row, state=None):
    """Return the prediction and the scores for a list of Python floats or ints."""
    record = Record(row, {} if state is None else state)
    for stage in model.stages:
        import_module(f"{__name__}.{stage.tag}").apply_stage(stage, record)
        if record.is_pending:
            return PENDING, []
    return REJECTED if record.is_rejected else record.prediction, record.scores


def predict_stream(model, stream):
    """Return the prediction and the scores for each sample, including the pending ones."""
    state, results = {}, []
    for row, is_restart in zip(stream.samples.tolist(), stream.is_restart, strict=True):
        if is_restart:
            state = {}
        results.append(predict_row(model, row, state))
    return results
