from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from random_models import generate_model
from random_models.stages import replace_stage
from synthetic_data import make_multilabel_data, make_rings

import geotiny
from geotiny.model import Column, inference
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.kernel import Kernel
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.trainer.budget import Budget
from geotiny.trainer.compression.distillation_data import (
    augment_with_forest_targets,
    prepare_distillation_data,
)
from geotiny.trainer.compression.forward_selection import select_forward
from geotiny.trainer.compression.ordering import order_dimensions
from geotiny.trainer.compression.pruning import prune_estimator
from geotiny.trainer.compression.sizing import fit_to_budget
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.compression.training import train_student
from geotiny.trainer.compression.unused_inputs import remove_unused_inputs
from geotiny.trainer.training_set import TrainingSet


def build_training_set(X, y):
    classes = tuple(range(y.shape[1] if y.ndim == 2 else y.max() + 1))
    columns = tuple(Column(f"x{index}") for index in range(X.shape[1]))
    return TrainingSet(X, y, columns, classes=classes, class_weights=np.ones(len(classes)))


def fit_student(data, config, budget=None):
    is_direct = not config.width and config.head != "linear"
    prepared = prepare_distillation_data(
        data, None, one_hot=config.one_hot, compand=config.compand, is_direct=is_direct
    )
    prepared = augment_with_forest_targets(prepared, 0) if config.uses_forest else prepared
    sized_config = fit_to_budget(data, prepared, config, budget or Budget())
    return train_student(data, prepared, sized_config, 600)


@pytest.mark.parametrize(
    "config",
    [
        StudentConfig("nearest", 4, 40, noise=0.05),
        StudentConfig(
            "nearest",
            4,
            40,
            weight_bits=8,
            vector_bits=8,
            is_axis_aligned=True,
            sparsity=0.04,
            noise=0.05,
        ),
        StudentConfig("nearest", 0, 40, feature_count=2, is_axis_aligned=True, noise=0.05),
        StudentConfig("kernel", 4, 24, uses_forest=True, noise=0.05),
        StudentConfig(
            "kernel", 0, 24, feature_count=2, is_axis_aligned=True, vector_bits=8, noise=0.05
        ),
    ],
)
def test_each_student_config_learns_rings_as_an_integer_model(config):
    X, y = make_rings(1200)
    model = fit_student(build_training_set(X[:800], y[:800]), config)
    assert np.mean(inference.run_inference(model, X[800:]).predictions == y[800:]) > 0.95


@pytest.mark.parametrize(
    "config",
    [StudentConfig("linear", 0), StudentConfig("linear", 4), StudentConfig("kernel", 4, 16)],
)
def test_multilabel_students(config):
    X, y = make_multilabel_data(900)
    model = fit_student(build_training_set(X[:600], y[:600]), config)
    assert (
        np.mean(model.task.decode_predictions(inference.run_inference(model, X[600:])) == y[600:])
        > 0.93
    )


def test_compander_resolves_heavy_tailed_column():
    rng = np.random.default_rng(0)
    decades = rng.uniform(-3, 3, (1500, 1))
    data = build_training_set((10**decades).astype(np.float32), (decades[:, 0] > 2).astype(int))
    config = StudentConfig("linear", 0, weight_bits=8, noise=0.02)
    assert fit_student(data, config).input_quantiser.knee.all()
    assert not fit_student(data, replace(config, compand=False)).input_quantiser.knee.any()
    assert (
        np.mean(inference.run_inference(fit_student(data, config), data.X).predictions == data.y)
        > 0.97
    )


def test_vectors_fill_the_budget():
    budget = Budget(1200)
    model = fit_student(
        build_training_set(*make_rings(900)), StudentConfig("nearest", 4, 5000), budget
    )
    assert 1180 < budget.measure(model).flash <= 1200


def test_kernel_student_is_within_the_budget_that_sized_it():
    budget = Budget(1900, cores=("avr",))
    config = StudentConfig("kernel", 0, 5000, vector_bits=8)
    assert budget.admits_model(fit_student(build_training_set(*make_rings(200)), config, budget))


def test_pruning_preserves_predictions_with_fewer_vectors():
    X, y = make_rings(900, feature_count=2)
    estimator = geotiny.LSSVM().fit(X[:400], y[:400])
    model = prune_estimator(estimator, Budget())
    assert len(model.get_stage(Kernel).vectors.points) < 100
    assert (
        np.mean(inference.run_inference(model, X[400:]).predictions == estimator.predict(X[400:]))
        > 0.99
    )
    assert prune_estimator(estimator, Budget(100)) is None


def test_forward_selection_skips_redundant_column():
    columns = np.random.default_rng(0).normal(size=(200, 4))
    columns[:, 1] = 0.9 * columns[:, 0] + 0.1 * columns[:, 1]
    target = columns @ [[3.0], [0], [0], [1]]
    assert select_forward(columns.T @ columns, columns.T @ target, 2).tolist() == [0, 3]


def test_ordered_dimensions_keep_the_scores_and_start_with_the_widest():
    model = generate_model("prototypes8")
    rows = generate_test_inputs(model, 200)
    *earlier_stages, projection, head = model.stages
    activations = model.input_quantiser.quantise(rows)
    layer, head = order_dimensions(projection.layer, head, activations)
    stages = (*earlier_stages, structs.replace(projection, layer=layer), head)
    scores = [inference.run_stages(each, rows).scores for each in (model.stages, stages)]
    assert np.array_equal(*scores)
    hidden = stages[-2].project(activations).astype(int)
    mean_terms = np.mean((hidden[:, None] - head.vectors.activations) ** 2, axis=(0, 1))
    assert (np.diff(mean_terms) <= 1e-6).all()


@pytest.mark.parametrize(("unused_count", "expected_width"), [(0, 200), (1, 200), (150, 50)])
def test_unused_inputs_are_removed_if_that_saves_flash(unused_count, expected_width):
    model = generate_model("linear4", feature_count=200, class_count=3)
    weights = model.get_stage(Dense).weights.copy()
    weights[:, 20 : 20 + unused_count] = 0
    model = replace_stage(model, Dense, weights=weights)
    reduced, rows = remove_unused_inputs(model), generate_test_inputs(model, 50)
    assert reduced.input_quantiser.width == expected_width
    scores = [inference.run_inference(each, rows).scores for each in (model, reduced)]
    assert np.array_equal(*scores)
