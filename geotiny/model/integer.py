"""The integer model: named columns in, a sequence of stages, a task's output."""

import dataclasses
from typing import Self, TypeVar

import numpy as np
from msgspec.structs import replace

from geotiny.model.checks import require, require_range
from geotiny.model.fixed_point import Component
from geotiny.model.schema import Column, Label
from geotiny.model.stages import AnyStage
from geotiny.model.stages.base import FrontEnd, Port, Stage
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.learner import Learner
from geotiny.model.stages.smoothing import Smoothing
from geotiny.model.summary import Summary
from geotiny.model.tasks import AnyTask

StageType = TypeVar("StageType", bound=Stage)


class IntegerModel(Component, frozen=True):
    """Everything that the host and the device need to predict identically.

    Attributes
    ----------
    label_columns : the columns of the training data that held the targets
    sample_rate_hz : the rate of the training data, if known
    fingerprint_mask : preserves the fingerprint of a model from an earlier format version
    """

    columns: tuple[Column, ...]
    task: AnyTask
    stages: tuple[AnyStage, ...]
    label_columns: tuple[str, ...] = ()
    sample_rate_hz: float | None = None
    fingerprint_mask: int = 0
    summary: Summary = Summary()

    def __post_init__(self) -> None:
        tags = [stage.tag for stage in self.stages]
        require(len(set(tags)) == len(tags), f"each stage may occur once; got {tags}")
        require_range("fingerprint_mask", self.fingerprint_mask, 0, 2**32 - 1)
        rate = self.sample_rate_hz
        require(rate is None or 0 < rate < 1e12, f"sample_rate_hz must be positive; got {rate}")
        ports = self.infer_ports()
        self.task.require_output(ports[-1], self.can_reject)
        if self.smoothing:
            is_valid = bool(self.front_end) and self.smoothing is self.stages[-1]
            require(is_valid, f"smoothing must be last, and follow a front end; got {tags}")
        if learner := self.learner:
            is_valid = learner is self.row_stages[-1] and not self.can_reject
            require(is_valid, f"a learner must be last, without rejection; got {tags}")
            learner.require_activations(self.find_last_activations())
        row_width = 0
        for stage, port in zip(self.stages, ports, strict=False):
            if port.kind == "raw" or port.producer == "image":  # no later stage reads the pixels
                row_width = port.width * (port.kind == "raw")
            stage.require_row_width(row_width)

    def infer_ports(self) -> list[Port]:
        """The input of each stage, then the output of the last."""
        ports = [Port("raw", len(self.columns))]
        for stage in self.stages:
            port = stage.infer_output(ports[-1])
            is_integer = ports[-1].is_integer or (port.kind == "raw" and bool(port.producer))
            ports.append(dataclasses.replace(port, is_integer=is_integer))
        return ports

    def get_stages_with_inputs(self) -> list[tuple[Stage, Port]]:
        return list(zip(self.stages, self.infer_ports(), strict=False))

    def find_stage(self, stage_type: type[StageType]) -> StageType | None:
        return next((stage for stage in self.stages if isinstance(stage, stage_type)), None)

    def get_stage(self, stage_type: type[StageType]) -> StageType:
        if (stage := self.find_stage(stage_type)) is None:
            raise LookupError(f"The model has no {stage_type.__name__} stage.")
        return stage

    def insert_stage(self, stage: Stage, *, after: Stage) -> Self:
        index = self.stages.index(after) + 1
        return replace(self, stages=(*self.stages[:index], stage, *self.stages[index:]))

    @property
    def front_end(self) -> FrontEnd | None:
        return self.find_stage(FrontEnd)

    @property
    def sample_stages(self) -> tuple[Stage, ...]:
        """The stages before the front end, which transform each raw sample."""
        front_end = self.front_end
        return self.stages[: self.stages.index(front_end)] if front_end else ()

    @property
    def row_stages(self) -> tuple[Stage, ...]:
        """The stages after the front end, which compute one prediction from one row."""
        start = len(self.sample_stages) + 1 if self.front_end else 0
        return self.stages[start : -1 if self.smoothing else None]

    @property
    def frozen_stages(self) -> tuple[Stage, ...]:
        """The row stages without the learner."""
        return self.row_stages[: -1 if self.learner else None]

    @property
    def learner(self) -> Learner | None:
        return self.find_stage(Learner)

    def find_last_activations(self) -> Port:
        """The last port that holds activations, or else the first port."""
        ports = self.infer_ports()
        return next((port for port in ports[::-1] if port.kind == "activations"), ports[0])

    @property
    def smoothed_score_count(self) -> int:
        """The scores that a stream can smooth, a learner's extra classes included."""
        smoothing = self.get_stage(Smoothing)
        has_classes = self.learner and not smoothing.is_binary
        return self.get_stage(Learner).score_count if has_classes else smoothing.score_count

    @property
    def smoothing(self) -> Smoothing | None:
        return self.find_stage(Smoothing)

    @property
    def input_quantiser(self) -> InputQuantiser:
        return self.get_stage(InputQuantiser)

    @property
    def feature_columns(self) -> np.ndarray:
        """The ascending columns that are read of the last raw row: the user's, or a front end's."""
        stages = zip(self.stages, self.infer_ports()[1:], strict=True)
        return np.unique(np.hstack([s.source_columns for s, port in stages if port.kind != "raw"]))

    @property
    def can_reject(self) -> bool:
        return any(stage.can_reject for stage in self.stages)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.task.get_classes()

    def format_architecture(self) -> str:
        parts = (stage.format_architecture(port) for stage, port in self.get_stages_with_inputs())
        return ", ".join(filter(None, parts))
