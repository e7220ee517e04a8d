"""A method that the user fitted directly, as a complete integer model."""

from functools import singledispatch
from importlib.metadata import version

from msgspec.structs import replace

from geotiny.model import IntegerModel, Summary
from geotiny.model.summary import Diagnostics
from geotiny.model.tasks.regression import Regression
from geotiny.trainer.columns.ranges import fit_column_ranges
from geotiny.trainer.estimators.base import HeadsClassifier, HeadsEstimator, HeadsRegressor
from geotiny.trainer.estimators.validation import convert_to_dense, resolve_categorical_columns
from geotiny.trainer.importing.conversion import import_model
from geotiny.trainer.quantise.lowering import lower_estimator
from geotiny.trainer.quantise.values import format_target_names
from geotiny.trainer.search.methods import get_method_name
from geotiny.trainer.tasks.classification.confidence_limit import append_confidence_limit
from geotiny.trainer.tasks.classification.diagnostics import compute_diagnostics
from geotiny.trainer.tasks.regression.trainer import RegressionTrainer
from geotiny.trainer.training_set import TrainingSet


@singledispatch
def convert_estimator(estimator: object, X: object) -> IntegerModel:
    """`X` calibrates a foreign estimator. geotiny's own keep a sample of their training rows."""
    return import_model(estimator, X)


@convert_estimator.register
def _convert_classifier(estimator: HeadsClassifier, X: object) -> IntegerModel:
    model, sample = lower_estimator(estimator), _get_sample(estimator)
    diagnostics = compute_diagnostics(model, sample.X, sample.y)
    return _complete_model(append_confidence_limit(model, sample), estimator, sample, diagnostics)


@convert_estimator.register
def _convert_regressor(estimator: HeadsRegressor, X: object) -> IntegerModel:
    model, sample = lower_estimator(estimator), _get_sample(estimator)
    names = format_target_names(model.task.score_count, estimator.target_names_)
    label_columns = names if estimator.target_names_ else ()
    model = replace(model, task=Regression(names), label_columns=label_columns)
    diagnostics = RegressionTrainer(names).compute_diagnostics(model, sample)
    return _complete_model(model, estimator, sample, diagnostics)


def _get_sample(estimator: HeadsEstimator) -> TrainingSet:
    categorical = tuple(resolve_categorical_columns(estimator.columns_, estimator.categorical))
    X = convert_to_dense(estimator.X_sample_)
    return TrainingSet(X, estimator.y_sample_, estimator.columns_, categorical=categorical)


def _complete_model(
    model: IntegerModel, estimator: HeadsEstimator, sample: TrainingSet, diagnostics: Diagnostics
) -> IntegerModel:
    summary = Summary(
        get_method_name(estimator),
        diagnostics=diagnostics,
        column_ranges=fit_column_ranges(sample),
        version=version("geotiny"),
    )
    return replace(model, summary=summary)
