"""Trees in training: what they learn, and that the device runs them within the budgets."""

import re

import numpy as np
import pytest
from agreement import assert_core_matches_host
from synthetic_data import make_multilabel_data, make_periodic_recordings, make_rings
from toolchains import requires

from geotiny import GeotinyClassifier, GeotinyError, GeotinyRegressor
from geotiny.model.footprint import estimate_footprint
from geotiny.model.inference import run_inference
from geotiny.model.instructions import estimate_instructions
from geotiny.model.stages.forest import ForestStage
from geotiny.targets.emulation import simulate
from geotiny.trainer.budget import Budget
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.trees.gate import append_gate

TREE_METHODS = ["tree", "boosted-trees"]
requires_arm = requires("arm-none-eabi-gcc")


def make_rule_data(row_count, seed=0):
    """Class 1 is beyond two thresholds, and class 2 is a missing value or one category."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5)) * [1e-6, 1e6, 1, 1, 1]
    X[:, 3] = rng.integers(0, 6, row_count)
    X[rng.random(row_count) < 0.15, 2] = np.nan
    y = np.where(np.isnan(X[:, 2]) | (X[:, 3] == 4), 2, (X[:, 0] > -3e-7) & (X[:, 1] < 2e5))
    return X.astype(np.float32), y


@requires_arm
@pytest.mark.parametrize("method", [*TREE_METHODS, "auto"])
def test_trees_learn_thresholds_missing_values_and_categories(method):
    X, y = make_rule_data(300)
    classifier = GeotinyClassifier(method, flash=900, target="pico", categorical=[3]).fit(X, y)
    X_test, y_test = make_rule_data(1000, seed=1)
    assert classifier.score(X_test, y_test) > 0.97
    assert classifier.predict_proba(X_test).max(axis=1).mean() > 0.9
    result = assert_core_matches_host(classifier.model_, "cortex-m0")
    assert result.flash_bytes <= 900
    assert method == "boosted-trees" or result.worst_cost < 60


@pytest.mark.parametrize("method", TREE_METHODS)
def test_regression_trees_fit_steps_in_several_targets(method):
    X = np.random.default_rng(0).uniform(-1, 1, (700, 3))
    y = np.column_stack([1e4 + 50 * (X[:, 0] > 0.2), -1e-3 * ((X[:, 1] > 0) & (X[:, 2] > 0))])
    regressor = GeotinyRegressor(method, flash=1024, target="pico").fit(X[:400], y[:400])
    assert regressor.model_.find_stage(ForestStage)
    assert regressor.score(X[400:], y[400:]) > 0.93


@pytest.mark.parametrize("method", TREE_METHODS)
def test_multilabel_trees(method):
    X, y = make_multilabel_data(400)
    classifier = GeotinyClassifier(method, flash=1500).fit(X[:200], y[:200])
    assert np.mean(classifier.predict(X[200:]) == y[200:]) > 0.9


@pytest.mark.parametrize("method", TREE_METHODS)
def test_trees_on_constant_columns_predict_the_commonest_class(method):
    X, y = np.ones((40, 2)), np.arange(40) % 4 > 0
    X[0, 0] = 2
    assert GeotinyClassifier(method, class_weight=None).fit(X, y).predict(X[1:]).all()


@requires_arm
def test_tree_on_windows_rejects_unfamiliar_signals():
    X, y, recordings = make_periodic_recordings()
    classifier = GeotinyClassifier("tree", window=32, reject=0.05, target="pico")
    model = classifier.fit(X, y, recordings=recordings).model_
    assert np.mean(run_inference(model, X).predictions == -1) < 0.3
    assert np.mean(run_inference(model, 30 * X).predictions == -1) > 0.9
    assert_core_matches_host(model, "cortex-m0")


@pytest.mark.parametrize(
    ("method", "option", "limit"),
    [("tree", "flash", 20), ("boosted-trees", "flash", 20), ("auto", "max_instructions", 5)],
)
def test_infeasible_budget_error_names_a_feasible_budget(method, option, limit):
    X, y = make_rule_data(60)
    with pytest.raises(GeotinyError, match="no model fits") as error:
        GeotinyClassifier(method, target="pico", **{option: limit}).fit(X, y)
    limit = int(re.search(rf"`{option}=(\d+)`", str(error.value))[1])
    assert GeotinyClassifier(method, target="pico", **{option: limit}).fit(X, y).model_


@requires_arm
def test_gate_saves_instructions_and_changes_few_predictions():
    X, y = make_rings(2400)
    ungated = GeotinyClassifier("lssvm", flash=1200, target="pico").fit(X[:150], y[:150]).model_
    data = TrainingSet(X[:1600], y[:1600], ungated.columns, classes=ungated.classes)
    model = append_gate(ungated, data, Budget(2048))
    assert estimate_footprint(model).flash <= 2048
    gated_result, result = (run_inference(m, X[1600:]) for m in (model, ungated))
    assert np.mean(gated_result.predictions != result.predictions) < 0.005
    assert np.array_equal(gated_result.scores.argmax(axis=1), gated_result.predictions)
    gated_cost, cost = (simulate(m, X[-100:], "cortex-m0").cost for m in (model, ungated))
    assert gated_cost < 0.7 * cost


def test_gate_is_dropped_if_it_disagrees_on_unseen_groups():
    """Each group is a sector of the rings, which the other sectors do not describe."""
    X, y = make_rings(1500)
    ungated = GeotinyClassifier("lssvm", target="pico").fit(X[:150], y[:150]).model_
    groups = np.digitize(np.arctan2(X[:, 1], X[:, 0]), [-1, 1])
    data = TrainingSet(X, y, ungated.columns, groups, classes=ungated.classes)
    gated = append_gate(ungated, data, Budget())
    X_test, _ = make_rings(2000, seed=1)
    predictions = [run_inference(model, X_test).predictions for model in (gated, ungated)]
    assert np.mean(predictions[0] != predictions[1]) < 0.005


@pytest.mark.parametrize(
    ("target", "core", "limit"),
    [
        pytest.param("pico", "cortex-m0", 400, marks=requires_arm),
        pytest.param("uno", "avr", 2500, marks=requires("avr-gcc", "simavr")),
    ],
)
def test_max_instructions_bounds_the_slowest_prediction(target, core, limit):
    X, y = make_rings(200)
    classifier = GeotinyClassifier(max_instructions=limit, target=target).fit(X, y)
    result = assert_core_matches_host(classifier.model_, core)
    assert result.worst_cost <= estimate_instructions(classifier.model_, core) <= limit
    assert classifier.score(*make_rings(300, seed=1)) > 0.75
