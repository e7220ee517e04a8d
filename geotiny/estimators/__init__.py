"""The estimators that `geotiny train` runs: one a task, each giving an integer model."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geotiny.estimators.base import SearchEstimator

# task: (module, class). They are imported on first use, because scikit-learn loads slowly.
_ESTIMATORS = {
    "classification": ("classifier", "GeotinyClassifier"),
    "regression": ("regressor", "GeotinyRegressor"),
    "anomaly": ("detector", "GeotinyDetector"),
}


def get_estimator_type(task: str) -> "type[SearchEstimator]":
    module, class_name = _ESTIMATORS[task]
    return getattr(import_module(f"{__name__}.{module}"), class_name)


def load(path: str | PathLike[str] = "model.geotiny") -> "SearchEstimator":
    """A fitted estimator from a model file. It matches a data frame's columns by name."""
    from geotiny.model import file

    model = file.load(path)
    return get_estimator_type(model.task.name).from_model(model)
