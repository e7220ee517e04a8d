"""A cascade: a small tree, distilled from a classifier, that answers for it where they agree."""

from dataclasses import replace

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.model.instructions import estimate_instructions
from geotiny.model.stages.base import Batch, Stage
from geotiny.model.stages.gate import UNDECIDED, Gate
from geotiny.trainer.budget import Budget
from geotiny.trainer.quantise.lowering import generate_nearby_rows
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.candidates import select_form
from geotiny.trainer.trees.nodes import build_forest
from geotiny.trainer.trees.single import GrownTree

_MIN_ROW_COUNT = 600  # fewer do not show where new rows will lie
_MAX_ROW_COUNT = 20_000
_MAX_CELL_COUNT = 400_000
_MAX_LEAF_COUNT = 250
_MIN_SPARE_BYTES = 150
_STEP_INSTRUCTIONS = 15
# As multiples of the cost of running the classifier on one row:
_DISAGREEMENT_COST = 150
_LEAF_COST = 0.1 * _DISAGREEMENT_COST  # the disagreements that a leaf's rows happen not to show
_MAX_DISAGREEMENT = 0.002  # on validation rows
_MIN_SAVING = 0.25  # of the mean cost
_MIN_SPLIT_SAVING = 1e-3


def append_gate(model: IntegerModel, data: TrainingSet, budget: Budget) -> IntegerModel:
    """`model`, with a gate if that saves enough instructions and is within the budget."""
    if data.has_signal_features:  # most of a stream's work is in the pushes before the prediction
        return model
    cost = estimate_instructions(model, budget.cores[0], is_in_range=True)
    share = cost / budget.count_instructions(model, is_in_range=True)  # a front end always runs
    spare_bytes = (budget.flash or np.inf) - budget.measure(model).flash
    is_cheap = cost < 20 * _STEP_INSTRUCTIONS or share < 2 * _MIN_SAVING
    if len(data) < _MIN_ROW_COUNT or spare_bytes < _MIN_SPARE_BYTES or is_cheap:
        return model
    fold = split_validation_folds(data, 1)[0]
    tree = GrownTree.from_data(_label_rows(model, fold.training), _MAX_LEAF_COUNT)
    X = fold.test.X[fold.test.draw_shuffled_indices(_MAX_ROW_COUNT)]
    predictions = run_inference(model, X).predictions
    for strictness in (1, 3):
        if not (gated := _prune_gate(model, tree, budget, cost, strictness)):
            break
        classes = gated.get_stage(Gate).find_classes(Batch(X))
        is_decided = classes != UNDECIDED
        if share * is_decided.mean() < _MIN_SAVING:
            break
        if np.sum(is_decided & (classes != predictions)) <= 1 + _MAX_DISAGREEMENT * len(X):
            return gated
    return model


def _prune_gate(
    model: IntegerModel, tree: GrownTree, budget: Budget, cost: int, strictness: float
) -> IntegerModel | None:
    """`cost` is the instructions of `model`, and `strictness` scales that of a disagreement."""
    counts, totals = tree.class_weights, tree.class_weights.sum(axis=1)
    # A rare class loses as much of its recall to one disagreement as a common one does to many.
    weights = counts * np.maximum(1, counts[0].mean() / np.maximum(counts[0], 1))
    disagreements = weights.sum(axis=1) - weights.max(axis=1)
    decision_costs = strictness * (_DISAGREEMENT_COST * disagreements + _LEAF_COST)
    classes = np.where(decision_costs < totals, weights.argmax(axis=1), UNDECIDED)

    def build_model(gate: Stage) -> IntegerModel:
        return model.insert_stage(gate, after=model.stages[-1])

    split_cost = _MIN_SPLIT_SAVING * totals[0]
    while True:
        split_costs = split_cost + totals * _STEP_INSTRUCTIONS / cost
        is_split = tree.prune(np.minimum(decision_costs, totals), split_costs)
        if not (root := tree.build_node(is_split, classes, totals)).children:
            return None
        forest, (leaf_class,) = build_forest([root], lambda leaf: (leaf.output,))
        if gated := select_form(build_model, Gate(forest, leaf_class), budget):
            return gated
        split_cost *= 1.5


def _label_rows(model: IntegerModel, data: TrainingSet) -> TrainingSet:
    """Real rows, then generated ones, with the model's predictions.

    Columns that the model ignores are constant, so that the gate ignores them too.
    """
    used = model.feature_columns
    count = int(np.clip(_MAX_CELL_COUNT / len(used), 8 * _MIN_ROW_COUNT, _MAX_ROW_COUNT))
    real = data.X[data.draw_shuffled_indices(count // 2)].astype(np.float32)
    real[:, np.setdiff1d(np.arange(real.shape[1]), used)] = 0
    numeric, rng = np.setdiff1d(used, data.categorical), np.random.default_rng(data.seed)
    X = np.vstack([real, generate_nearby_rows(real, numeric, count - len(real), rng)])
    rows = TrainingSet(X, run_inference(model, X).predictions, data.columns, seed=data.seed)
    return replace(rows, categorical=data.categorical, classes=data.classes)
