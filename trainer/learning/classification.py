"""The steps of a fit of a learnable classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.stages import class_learner
from geotiny.model.stages.class_learner import SLOT_HEADER_BYTES, UNIT_DISTANCE_GAIN, ClassLearner
from geotiny.model.stages.confidence_limit import ConfidenceLimit
from geotiny.trainer.budget import Budget, BudgetError, ReservedStage
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.learning import sizing
from geotiny.trainer.learning.candidates import EmbeddingCache, LearnableCandidate
from geotiny.trainer.learning.new_classes import rehearse_new_classes
from geotiny.trainer.search.cross_validation import CrossValidator, Trial
from geotiny.trainer.tasks.classification.trainer import ClassificationTrainer
from geotiny.trainer.training_set import TrainingSet

_NARROW_WIDTH, _WIDTH = 8, 16
_BYTES_PER_CLASS = 40  # of the state, where that is more than the default
_MIN_SLOTS_PER_CLASS, _MAX_SLOTS_PER_CLASS = 2, 16
_KNOWN_CLASS_GAIN = 0.8  # a taught row is newer evidence than the factory's
_MAX_CLASS_SIZE = 24  # factory prototypes
_MIN_FEATURE_FRACTION = 0.5  # with fewer, 4-bit weights are better than 8-bit ones
# A narrow embedding has more slots, so a wider one must win by this many standard errors.
_WIDTH_MARGIN = 1.0
# For small budgets: the width, and the fewest prototypes of a class.
_SMALL_SHAPES = ((16, 3), (12, 2), (8, 1), (4, 1))


@dataclass(frozen=True)
class _ReservedLearner:
    extra_class_count: int
    budget: Budget

    def get_slot_bytes(self, class_count: int) -> int:
        """The bytes for all of the slots."""
        capacity = class_count + self.extra_class_count
        return sizing.get_state_allowance(self.budget, _BYTES_PER_CLASS * capacity) - capacity

    def get_max_width(self, class_count: int) -> int:
        slot_count = _MIN_SLOTS_PER_CLASS * (class_count + self.extra_class_count)
        width = self.get_slot_bytes(class_count) // slot_count - SLOT_HEADER_BYTES
        return int(np.clip(width, _NARROW_WIDTH, class_learner.MAX_WIDTH))

    def build_stage(
        self, model: IntegerModel, new_class_gain: float = _KNOWN_CLASS_GAIN
    ) -> ClassLearner:
        width, class_count = model.find_last_activations().width, len(model.classes)
        capacity = class_count + self.extra_class_count
        slot_count = self.get_slot_bytes(class_count) // (SLOT_HEADER_BYTES + width)
        max_slot_count = min(_MAX_SLOTS_PER_CLASS * capacity, class_learner.MAX_SLOT_COUNT)
        return ClassLearner(
            width=width,
            slot_count=int(np.clip(slot_count, capacity + 1, max_slot_count)),
            factory_class_count=class_count,
            class_count=class_count,
            class_capacity=capacity,
            known_class_gain=round(_KNOWN_CLASS_GAIN * UNIT_DISTANCE_GAIN),
            new_class_gain=round(new_class_gain * UNIT_DISTANCE_GAIN),
        )

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        stage = sizing.reserve_initial_state(self.build_stage(model), self.budget)
        return model.insert_stage(stage, after=model.stages[-1])


@dataclass(frozen=True)
class LearnableClassificationTrainer(ClassificationTrainer):
    extra_class_count: int = 0

    accepts_any_candidate = False

    def prepare_table(self, data: TrainingSet) -> TrainingSet:
        if data.is_multilabel:
            raise GeotinyError("`learnable` needs one class a row, and this data is multilabel.")
        for option, value in ("reject", self.rejection_rate), ("normal", self.alarm_target):
            if value is not None:
                raise GeotinyError(
                    f"`{option}` is calibrated for a frozen model, so it does not combine with "
                    "`learnable`. Teach the unwanted input as a class instead."
                )
        if self.search_method != "auto":
            raise GeotinyError("A learnable classifier has its own method. Drop `method`.")
        extra_count, limit = self.extra_class_count, class_learner.MAX_CLASS_CAPACITY
        if not isinstance(extra_count, int | np.integer) or extra_count < 0:
            raise GeotinyError(
                f"`extra_classes` must be an integer of 0 or more; got {extra_count!r}."
            )
        if len(data.classes) + extra_count > limit:
            raise GeotinyError(
                f"A learnable model has at most {limit} classes; got {len(data.classes)} and "
                f"`extra_classes={extra_count}`."
            )
        return super().prepare_table(data)

    def get_front_end_budget(self, budget: Budget) -> Budget:
        return sizing.subtract_learner(budget, "class_learner", sizing.get_state_allowance(budget))

    def get_reserved_stages(self, data: TrainingSet, budget: Budget) -> Sequence[ReservedStage]:
        return [_ReservedLearner(int(self.extra_class_count), budget)]

    def search(
        self, data: TrainingSet, validator: CrossValidator, estimator: HeadsEstimator | None
    ) -> None:
        cache, budget, class_count = EmbeddingCache(), validator.budget, len(data.classes)
        prepared = cache.get_data(validator.folds[0].training)
        reserved = _ReservedLearner(int(self.extra_class_count), budget)
        max_width = min(reserved.get_max_width(class_count), prepared.quantiser.width)
        # A new class needs directions in which the known ones hardly differ.
        widths = (
            {_WIDTH, max_width} if self.extra_class_count else {_NARROW_WIDTH, _WIDTH, max_width}
        )
        candidates, placeholders = [], []
        for width in sorted({min(width, max_width) for width in widths}):
            candidate = LearnableCandidate(cache, width, 8, 3, _MAX_CLASS_SIZE)
            feature_count, count = candidate.find_sizes(data, prepared, budget)
            if feature_count >= max(width, _MIN_FEATURE_FRACTION * prepared.quantiser.width):
                candidates.append(candidate)
                placeholders.append(
                    candidate.build_placeholder(data, prepared, feature_count, count)
                )
        if budget.cores[1:] and not candidates:
            raise BudgetError("The budget is too small to hold on all of its cores.")
        if self.extra_class_count and len(candidates) > 1:
            validator.progress("Rehearsing new classes")
            rehearsals = [
                rehearse_new_classes(m, reserved.build_stage(m), data) for m in placeholders
            ]
            candidates = [candidates[int(np.argmax([item.recall for item in rehearsals]))]]
        validator.set_baselines(candidates[:1], _WIDTH_MARGIN)
        if validator.evaluate_candidates(candidates) and candidates[-1].width >= min(
            _WIDTH, max_width
        ):
            return
        small = [
            LearnableCandidate(cache, min(width, max_width), 4, class_size, _MAX_CLASS_SIZE)
            for width, class_size in _SMALL_SHAPES
        ]
        validator.set_baselines((), 0)
        validator.evaluate_candidates(list(dict.fromkeys(small)))
        if not validator.trials:
            smallest = small[-1].build_placeholder(data, prepared, 1, class_count)
            raise budget.build_error(budget.measure(smallest))

    def finalise_model(
        self, model: IntegerModel, trial: Trial, data: TrainingSet, budget: Budget
    ) -> IntegerModel:
        # No gate may skip the embedding, and what is taught may lie outside the training range.
        model = ClassificationTrainer(search_method=None).finalise_model(model, trial, data, budget)
        stages = [stage for stage in model.stages if not isinstance(stage, ConfidenceLimit)]
        model = structs.replace(model, stages=tuple(stages))
        reserved = _ReservedLearner(int(self.extra_class_count), budget)
        stage = reserved.build_stage(model)
        if self.extra_class_count:
            stage = reserved.build_stage(model, rehearse_new_classes(model, stage, data).gain)
        return model.insert_stage(stage, after=model.stages[-1])
