"""Compressed classifiers as candidates of the search."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from geotiny.model import IntegerModel
from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.distillation_data import (
    DistillationData,
    augment_with_forest_targets,
    prepare_distillation_data,
)
from geotiny.trainer.compression.pruning import prune_estimator
from geotiny.trainer.compression.sizing import fit_to_budget
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.compression.training import count_steps, train_student
from geotiny.trainer.search.candidates import (
    EstimatorFactory,
    Job,
    fit_estimator,
    lower_within_budget,
    normalise_logits,
)
from geotiny.trainer.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class PrunedCandidate:
    """A kernel method on the fewest of its vectors that preserve its predictions, or that fit."""

    method: str
    make_estimator: EstimatorFactory

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        return partial(_fit_pruned, self.make_estimator(data), data, budget)


def _fit_pruned(estimator: Any, data: TrainingSet, budget: Budget) -> IntegerModel | None:
    return _prune_within_budget(fit_estimator(estimator, data), budget)


def _prune_within_budget(estimator: Any, budget: Budget) -> IntegerModel | None:
    return prune_estimator(normalise_logits(estimator), budget)


@dataclass(eq=False)
class DistillationCache:
    """What students share: an optional teacher, and the prepared data of each training set."""

    method: str
    make_teacher: EstimatorFactory | None = None
    _teachers: dict[TrainingSet, Any] = field(default_factory=dict)
    _prepared: dict[tuple, DistillationData] = field(default_factory=dict)

    def get_teacher(self, data: TrainingSet) -> Any:
        if self.make_teacher and data not in self._teachers:
            self._teachers[data] = fit_estimator(self.make_teacher(data), data)
        return self._teachers.get(data)

    def get_data(self, data: TrainingSet, config: StudentConfig) -> DistillationData:
        is_direct = not config.width and config.head != "linear"
        key = (data, config.one_hot, config.compand, is_direct, config.uses_forest)
        if key not in self._prepared and config.uses_forest:
            unaugmented = self.get_data(data, replace(config, uses_forest=False))
            self._prepared[key] = augment_with_forest_targets(unaugmented, data.seed)
        elif key not in self._prepared:
            self._prepared[key] = prepare_distillation_data(
                data,
                self.get_teacher(data),
                one_hot=config.one_hot,
                compand=config.compand,
                is_direct=is_direct,
            )
        return self._prepared[key]


@dataclass(frozen=True)
class TeacherCandidate:
    """The students' teacher itself, quantised, and with `is_pruned` on fewer vectors."""

    cache: DistillationCache
    is_pruned: bool

    @property
    def method(self) -> str:
        return self.cache.method

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        compress = _prune_within_budget if self.is_pruned else lower_within_budget
        return partial(compress, self.cache.get_teacher(data), budget)


@dataclass(frozen=True)
class DistilledCandidate:
    """A student of one configuration, sized for the budget."""

    cache: DistillationCache
    config: StudentConfig

    @property
    def method(self) -> str:
        return self.cache.method

    def size_config(self, data: TrainingSet, budget: Budget) -> StudentConfig | None:
        return fit_to_budget(data, self.cache.get_data(data, self.config), self.config, budget)

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        config = self.size_config(data, budget)
        if config is None:
            return lambda: None
        step_count = count_steps(config, len(data), is_final=is_final)
        schema = data.select_rows(slice(0))  # the worker needs only the prepared rows
        prepared = self.cache.get_data(data, config)
        return partial(_fit_student, schema, prepared, config, step_count, budget)


def _fit_student(
    schema: TrainingSet,
    prepared: DistillationData,
    config: StudentConfig,
    step_count: int,
    budget: Budget,
) -> IntegerModel | None:
    model = train_student(schema, prepared, config, step_count)
    return model if budget.admits_model(model) else None
