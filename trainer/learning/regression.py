"""The steps of a fit of a learnable regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import EXPONENT_RANGE
from geotiny.model.stages.value_learner import MAX_RIDGE, ValueLearner
from geotiny.model.stages.value_output import ValueOutput
from geotiny.model.tasks.regression import RegressionMetrics
from geotiny.trainer.budget import Budget, ReservedStage
from geotiny.trainer.learning import sizing
from geotiny.trainer.search.cross_validation import Trial
from geotiny.trainer.tasks.regression.trainer import RegressionTrainer
from geotiny.trainer.training_set import TrainingSet

_GAIN_DEVIATION = 0.3  # the prior: how far a sensor's gain is expected to be from 1
_DEVIATION_BITS = 15
_EXPONENT_RANGE = (-EXPONENT_RANGE[1], -EXPONENT_RANGE[0])


@dataclass(frozen=True)
class _ReservedLearner:
    budget: Budget

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        output = model.get_stage(ValueOutput)
        varying = np.arange(output.width) % 2
        stage = ValueLearner(exponent=varying, shift=varying, ridge=MAX_RIDGE - varying)
        return model.insert_stage(sizing.reserve_initial_state(stage, self.budget), after=output)


class LearnableRegressionTrainer(RegressionTrainer):
    def get_front_end_budget(self, budget: Budget) -> Budget:
        return sizing.subtract_learner(budget, "value_learner", 0)

    def get_reserved_stages(self, data: TrainingSet, budget: Budget) -> Sequence[ReservedStage]:
        return [_ReservedLearner(budget)]

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        model = super().finalise_model(model, trial, data, budget)
        output = model.get_stage(ValueOutput)
        if (output.exponent != output.exponent.clip(*_EXPONENT_RANGE)).any():
            raise GeotinyError(
                "`learnable` needs targets between about 1e-22 and 1e36 in size. Rescale them."
            )
        assert isinstance(trial.metrics, RegressionMetrics)
        shift = (np.frexp(output.maximum - output.minimum)[1] - _DEVIATION_BITS).clip(0).astype(int)
        errors = np.ldexp([t.rmse for t in trial.metrics.targets], -output.exponent - shift)
        ridge = np.rint(np.square(errors / _GAIN_DEVIATION)).clip(1, MAX_RIDGE).astype(np.int64)
        stage = ValueLearner(exponent=output.exponent, shift=shift, ridge=ridge)
        return model.insert_stage(stage, after=output)
