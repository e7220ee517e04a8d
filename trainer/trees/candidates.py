"""One tree, and boosted trees, as candidates of the search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision, Rule
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import MAX_UNROLLED_SPLIT_COUNT, ForestStage
from geotiny.model.tasks.classification import Classification, Multilabel
from geotiny.trainer.budget import Budget
from geotiny.trainer.estimators.scaling import fit_target_scaling
from geotiny.trainer.quantise.values import TargetScaling
from geotiny.trainer.search.candidates import Job
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.ensemble import Ensemble
from geotiny.trainer.trees.features import RankedRows
from geotiny.trainer.trees.growth import TreeGrower
from geotiny.trainer.trees.losses import Loss
from geotiny.trainer.trees.nodes import build_forest, count_splits, list_leaves
from geotiny.trainer.trees.single import GrownTree

_MAX_TREE_ROW_COUNT = 100_000
_MAX_TREE_LEAF_COUNT = 2_000
_SCORES_PER_LOGIT = 2
_IMPURITY_WEIGHT = 0.15  # beside the errors, so that pruning keeps large gains in confidence

_MAX_BOOSTED_CELL_COUNT = 60_000  # rows times heads
_MIN_BOOSTED_ROW_COUNT = 10_000
_WORD_COUNT = 256  # distinct splits and leaves that one byte can name
_SPLIT_NODE_BYTES = 4.4  # its three words, and its share of the tables
_GATE_SHARE = 0.25  # of the bytes, which stay free for a gate
_NODES_PER_DISTINCT_SPLIT = 3
_STEP_INSTRUCTIONS = 200  # approximate, for one tree
_LEARNING_RATE = 0.25
_REGULARISER = 2.5


def select_form(
    build_model: Callable[[Stage], IntegerModel], stage: ForestStage, budget: Budget
) -> IntegerModel | None:
    """The model with the unrolled stage if that is within the budget, else with tables, or None."""
    forms = (True, False) if stage.forest.split_node_count <= MAX_UNROLLED_SPLIT_COUNT else (False,)
    stages = (replace(stage, forest=replace(stage.forest, is_unrolled=form)) for form in forms)
    return next(filter(budget.admits_model, map(build_model, stages)), None)


def _build_classifier(data: TrainingSet, factor: float, *stages: Stage) -> IntegerModel:
    task = Multilabel if data.is_multilabel else Classification
    return IntegerModel(
        data.columns, task(data.classes, ExponentialScale.from_rate(1 / factor)), stages
    )


@dataclass(frozen=True)
class TreeCandidate:
    """A classification tree. A split must correct `min_gain` rows, or more if bytes are short."""

    min_gain: float
    max_leaf_count: int = _MAX_TREE_LEAF_COUNT
    method = "tree"

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        return partial(self.fit, data, budget)

    def fit(self, data: TrainingSet, budget: Budget) -> IntegerModel | None:
        data = data.select_rows(data.draw_shuffled_indices(_MAX_TREE_ROW_COUNT))
        tree = GrownTree.from_data(data, min(self.max_leaf_count, (budget.flash or 2**30) // 2 + 2))
        weights, class_count = tree.class_weights, len(data.classes)
        totals, correct = weights.sum(axis=1), weights.max(axis=1)
        impurity = totals - np.square(weights).sum(axis=1) / totals
        odds = (correct + 0.5) / (totals - correct + 0.5) * (class_count - 1)
        scores = np.rint(_SCORES_PER_LOGIT * np.log(odds)).clip(1)
        min_gain = self.min_gain
        while True:
            is_split = tree.prune(totals - correct + _IMPURITY_WEIGHT * impurity, min_gain)
            root = tree.build_node(is_split, weights.argmax(axis=1), scores)
            if min_gain > self.min_gain and not root.children:
                return None  # the budget holds only a constant
            forest, leaves = build_forest([root], lambda leaf: (leaf.output, int(leaf.value)))
            build_model = partial(_build_classifier, data, _SCORES_PER_LOGIT)
            model = select_form(build_model, DecisionTree(forest, class_count, *leaves), budget)
            if model:
                return model
            min_gain = 1.25 * max(min_gain, 0.5)


@dataclass(frozen=True)
class BoostedCandidate:
    """At most `split_count` splits, in trees of `leaf_count` leaves or, by default, one a head."""

    split_count: int
    leaf_count: int = 0

    @property
    def method(self) -> str:
        return "boosted-trees" if self.leaf_count else "tree"

    def build_job(self, data: TrainingSet, budget: Budget, *, is_final: bool = False) -> Job:
        return partial(self.fit, data, budget)

    def count_affordable_splits(self, data: TrainingSet, budget: Budget) -> int:
        """An estimate, which `fit` corrects by pruning."""
        count = self.split_count
        if budget.flash is not None:
            spare_bytes = budget.flash - budget.measure(_build_constant_model(data)).flash
            gate_share = _GATE_SHARE * (data.class_indices is not None)
            count = min(count, int(spare_bytes * (1 - gate_share) / _SPLIT_NODE_BYTES))
        if budget.instructions is not None and self.leaf_count:
            count = min(count, self.leaf_count * budget.instructions // _STEP_INSTRUCTIONS)
        return max(count, 1)

    def fit(self, data: TrainingSet, budget: Budget) -> IntegerModel | None:
        """Grow more splits than fit, then prune, refit and quantise."""
        row_count = max(_MIN_BOOSTED_ROW_COUNT, _MAX_BOOSTED_CELL_COUNT // (len(data.classes) or 2))
        data = data.select_rows(data.draw_shuffled_indices(row_count))
        ensemble, build_model = _start_ensemble(data)
        loss, split_count = ensemble.loss, self.count_affordable_splits(data, budget)
        head_count = len(ensemble.bias)
        value_count = int(np.clip(split_count / 8, 12, 32)) + 4 * head_count
        distinct_count = split_count // (_NODES_PER_DISTINCT_SPLIT if self.leaf_count else 1) + 16
        if value_count < _WORD_COUNT / 2:
            distinct_count = min(distinct_count, _WORD_COUNT - value_count)
        grower = TreeGrower(
            RankedRows.from_data(data, loss.targets), loss.weights[:, 0], distinct_count
        )
        grown_count = split_count * (2 if data.classes else 3)
        if self.leaf_count:
            ensemble.grow(grower, grown_count, self.leaf_count, _LEARNING_RATE)
        else:
            ensemble.grow(grower, grown_count, grown_count // head_count + 2, 1, head_count)
        while True:
            while (count := count_splits(ensemble.roots)) > split_count:
                ensemble.refit(list_leaves(ensemble.roots))
                ensemble.prune(min(count - split_count, count // 5 + 1))
            ensemble.quantise(value_count)
            stage, factor = ensemble.build_stage()
            model = build_model(factor, stage)
            if (headroom := budget.compute_headroom(model)) >= 1 or count <= 1:
                return model if headroom >= 1 else None
            split_count = max(1, int(count * min(0.98, headroom)))


def _start_ensemble(data: TrainingSet) -> tuple[Ensemble, Callable[[float, Stage], IntegerModel]]:
    """An ensemble without trees, and the function from its factor and stage to the task's model."""
    if data.classes:
        loss = Loss.from_targets(data)
        is_binary = loss.targets.shape[1] == 1
        rule: Rule = "labels" if data.is_multilabel else "threshold" if is_binary else "argmax"
        decision = Decision.from_rule(rule, len(data.classes))

        def build_model(factor: float, stage: Stage) -> IntegerModel:
            return _build_classifier(data, factor, stage, decision)
    else:
        scaling = TargetScaling.from_range(*fit_target_scaling(data.y), data.y)
        loss = Loss.from_targets(data, scaling.standardise(data.y))

        def build_model(factor: float, stage: Stage) -> IntegerModel:
            return scaling.build_model(data.columns, [stage], factor)

    return Ensemble(loss, _REGULARISER, loss.compute_bias(), []), build_model


def _build_constant_model(data: TrainingSet) -> IntegerModel:
    ensemble, build_model = _start_ensemble(data)
    stage, factor = ensemble.build_stage()
    return build_model(factor, stage)
