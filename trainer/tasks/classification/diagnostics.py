"""The report's plot of a classifier: how its training rows lie relative to its last layer."""

from functools import singledispatch

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.inference import run_stages
from geotiny.model.stages.base import Batch, Stage
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.precise_kernel import PreciseKernel
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.summary import Diagnostics, HeadHistogram, ScatterPlot
from geotiny.model.tasks.classification import Classification
from geotiny.trainer.compression.discriminants import compute_covariances, compute_discriminants
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.tasks.importance import compute_importances

_MAX_ROW_COUNT = 500
_BIN_COUNT = 40
_MAX_VECTOR_COUNT = 300
_MAX_ACTIVATION_COUNT = 400

Plot = HeadHistogram | ScatterPlot | None


def compute_diagnostics(model: IntegerModel, X: np.ndarray, y: np.ndarray) -> Diagnostics:
    assert isinstance(model.task, Classification)
    rows = sample_row_indices(len(y), _MAX_ROW_COUNT)
    batch = run_stages(model.stages, X[rows])
    plots = (_build_plot(stage, model, batch, y[rows]) for stage in model.stages)
    importances = compute_importances(model, X[rows], model.task.compute_probabilities)
    return Diagnostics(next(filter(None, plots), None), importances)


@singledispatch
def _build_plot(stage: Stage, model: IntegerModel, batch: Batch, y: np.ndarray) -> Plot:
    return None


@_build_plot.register
def _plot_dense(stage: Dense, model: IntegerModel, batch: Batch, y: np.ndarray) -> Plot:
    """The head that separates the two classes that are most often confused."""
    heads, classes = batch.heads.astype(np.float64), model.classes
    if y.ndim == 2:
        label = int(((heads > 0) != y).sum(axis=0).argmax())
        names = (f"not {classes[label]}", str(classes[label]))
        values, masks = heads[:, label], (y[:, label] == 0, y[:, label] == 1)
    else:
        confusion = np.zeros((len(classes),) * 2)
        np.add.at(confusion, (y, batch.predictions), 1)
        pairs = np.triu_indices(len(classes), 1)
        pair = (confusion + confusion.T)[pairs].argmax()
        negative, positive = (indices[pair] for indices in pairs)
        # One-against-one heads are in the order of `pairs`, and a single head is the only pair.
        is_argmax = model.get_stage(Decision).rule == "argmax"
        values = heads[:, positive] - heads[:, negative] if is_argmax else heads[:, pair]
        names = (str(classes[negative]), str(classes[positive]))
        masks = (y == negative, y == positive)
    limit = np.quantile(np.append(np.abs(values[masks[0] | masks[1]]), 1), 0.98) + 1
    negative_counts, positive_counts = (
        np.histogram(values[mask].clip(-limit, limit), _BIN_COUNT, (-limit, limit))[0].tolist()
        for mask in masks
    )
    return HeadHistogram(*names, tuple(negative_counts), tuple(positive_counts))


@_build_plot.register
def _plot_kernel(
    stage: Kernel | PreciseKernel, model: IntegerModel, batch: Batch, y: np.ndarray
) -> Plot:
    vector_classes = np.full(stage.vectors.count, -1)
    return _plot_vectors(model, batch.activations, y, stage.vectors.activations, vector_classes)


@_build_plot.register
def _plot_prototypes(stage: Prototypes, model: IntegerModel, batch: Batch, y: np.ndarray) -> Plot:
    vector_classes = np.repeat(np.arange(len(model.classes)), stage.class_sizes)
    return _plot_vectors(model, batch.activations, y, stage.vectors.activations, vector_classes)


def _plot_vectors(
    model: IntegerModel, z: np.ndarray, y: np.ndarray, vectors: np.ndarray, classes: np.ndarray
) -> ScatterPlot:
    """The rows `z` and the vectors, on the two leading discriminant directions."""
    row_classes = y.argmax(axis=1) if y.ndim == 2 else y
    kept = np.argsort(-z.var(axis=0), kind="stable")[:_MAX_ACTIVATION_COUNT]
    shown = sample_row_indices(len(vectors), _MAX_VECTOR_COUNT)
    centre, scale = z[:, kept].mean(axis=0), z[:, kept].std() + 1
    standardised = (np.vstack([z, vectors[shown]])[:, kept] - centre) / scale
    one_hot = np.eye(len(model.classes))[row_classes]
    directions = compute_discriminants(*compute_covariances(standardised[: len(z)], one_hot), 2)
    positions = standardised @ np.resize(directions, (2, len(kept))).T
    low, high = np.quantile(positions, [0.005, 0.995], axis=0)
    positions = np.rint(((positions - low) / (high - low + 1e-9)).clip(0, 1) * 1000).astype(int)
    points = np.column_stack([positions, np.append(row_classes, classes[shown])]).tolist()
    return ScatterPlot(tuple(map(tuple, points[: len(z)])), tuple(map(tuple, points[len(z) :])))
