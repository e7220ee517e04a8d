"""Ways to fit an integer model to any rows, so that validation and the final fit share them."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from sklearn.base import clone

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.trainer.budget import Budget
from geotiny.trainer.data import Dataset
from geotiny.trainer.estimators.base import HeadsClassifier, HeadsEstimator
from geotiny.trainer.quantise.lowering import lower_estimator
from geotiny.trainer.training_set import TrainingSet

EstimatorType = TypeVar("EstimatorType", bound=HeadsEstimator)

# One fit, picklable for a worker. It returns None if the model is over budget.
Job = Callable[[], IntegerModel | None]
# The unfitted estimator for some rows. Validation repeats whatever it learns from them.
EstimatorFactory = Callable[[TrainingSet], HeadsEstimator]


class Candidate(Protocol):
    @property
    def method(self) -> str:
        """The name that the summary shows."""

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        """`is_final` asks for the full training effort, rather than a trial's."""


def make_constant_factory(estimator: EstimatorType) -> Callable[[TrainingSet], EstimatorType]:
    return lambda _: estimator


def fit_estimator(estimator: EstimatorType, data: TrainingSet) -> EstimatorType:
    return clone(estimator).fit(Dataset(data.columns, data.X), data.y, data.sample_weights)


@dataclass(frozen=True, eq=False)
class QuantisedCandidate:
    """A method that is fitted and quantised, but not compressed.

    With `is_optional`, a method that refuses the data gives no model instead of an error.
    """

    method: str
    make_estimator: EstimatorFactory
    is_optional: bool = False

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        return partial(_fit_quantised, self.make_estimator(data), data, budget, self.is_optional)


def _fit_quantised(
    estimator: HeadsEstimator, data: TrainingSet, budget: Budget, is_optional: bool
) -> IntegerModel | None:
    try:
        return lower_within_budget(fit_estimator(estimator, data), budget)
    except GeotinyError:
        if is_optional:
            return None
        raise


def normalise_logits(estimator: EstimatorType) -> EstimatorType:
    """A classifier whose mean margin is one logit, so that the folds' calibration transfers to it.

    Its own temperature, which is fitted to training rows, varies widely from fit to fit.
    """
    estimator = copy(estimator)
    if isinstance(estimator, HeadsClassifier):
        estimator.inverse_temperature_ = 1 / estimator.mean_margin_
    return estimator


def lower_within_budget(estimator: HeadsEstimator, budget: Budget) -> IntegerModel | None:
    model = lower_estimator(normalise_logits(estimator), budget.admits_model)
    return model if budget.admits_model(model) else None
