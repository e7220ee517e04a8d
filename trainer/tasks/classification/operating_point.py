"""The threshold at which a classifier raises an alarm, which is any prediction but normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel, Label
from geotiny.model.fixed_point import SCORE_LIMIT
from geotiny.model.stages.operating_point import OperatingPoint
from geotiny.model.tasks.base import format_names
from geotiny.model.tasks.classification import Classification

DEFAULT_FALSE_ALARM_RATE = 0.01
_RATE_FACTORS = (0.5, 0.7, 1, 1.4, 2)  # recall is averaged over these, which is less noisy


@dataclass(frozen=True)
class AlarmTarget:
    """The fraction of the rows of `normal_class` that may raise an alarm.

    A margin is the logit by which the best other class leads the normal class.
    """

    normal_class: int
    false_alarm_rate: float

    @classmethod
    def from_options(
        cls, normal: Label | None, rate: float | None, classes: tuple[Label, ...]
    ) -> Self | None:
        if normal is None and rate is None:
            return None
        if normal not in classes:
            raise GeotinyError(
                f"`false_alarm_rate` needs `normal` to be one of {format_names(classes)}; "
                f"got {normal!r}."
            )
        rate = DEFAULT_FALSE_ALARM_RATE if rate is None else rate
        if not (isinstance(rate, float | np.floating) and 0 < rate < 1):
            raise GeotinyError(f"`false_alarm_rate` must be above 0 and below 1; got {rate!r}.")
        return cls(classes.index(normal), float(rate))

    def fit_threshold(self, margins: np.ndarray, y: np.ndarray, factor: float = 1) -> float:
        """The margin that new normal rows exceed at `factor` times the rate."""
        normal_margins = margins[y == self.normal_class]
        if not len(normal_margins):
            return 0.0
        level = max(0.0, 1 - factor * self.false_alarm_rate)
        return float(np.quantile(normal_margins, level, method="weibull"))

    def compute_recall(self, margins: np.ndarray, y: np.ndarray) -> tuple[float, int]:
        """The recall around the target rate, and the number of rows that it is measured on."""
        abnormal = margins[y != self.normal_class]
        thresholds = [self.fit_threshold(margins, y, factor) for factor in _RATE_FACTORS]
        recall = np.mean(abnormal[:, None] > thresholds) if len(abnormal) else 0
        return float(recall), len(abnormal)

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        return self._append_stage(model, SCORE_LIMIT)

    def insert(self, model: IntegerModel, threshold: float) -> IntegerModel:
        assert isinstance(model.task, Classification)
        offset = np.clip(
            np.ceil(threshold / model.task.logit_scale.rate), -SCORE_LIMIT, SCORE_LIMIT
        )
        # Of equal scores the first class wins, and a margin at the threshold must be no alarm.
        return self._append_stage(model, min(SCORE_LIMIT, int(offset) + (self.normal_class > 0)))

    def _append_stage(self, model: IntegerModel, offset: int) -> IntegerModel:
        stage = OperatingPoint(len(model.classes), self.normal_class, offset)
        budgeted_stages = [stage for stage in model.stages if stage.is_in_budget]
        model = model.insert_stage(stage, after=budgeted_stages[-1])
        return replace(model, task=replace(model.task, normal_class=self.normal_class))

    def format_notes(self, y: np.ndarray) -> list[str]:
        normal_row_count = int(np.sum(y == self.normal_class))
        if normal_row_count * self.false_alarm_rate >= 1:
            return []
        return [
            f"{normal_row_count:,} normal rows support a false-alarm rate of about "
            f"{1 / (normal_row_count + 1):.2g}, not {self.false_alarm_rate:g}."
        ]
