"""Saving, loading and exporting, for any fitted estimator."""

from os import PathLike
from pathlib import Path
from typing import Any

from geotiny.model import IntegerModel, file
from geotiny.targets.exporters import export_model


def integer_model(source: Any, X: Any = None) -> IntegerModel:
    """The integer model of a fitted estimator or pipeline, or of a grid search's best one.

    A pipeline, or an estimator of scikit-learn or LightGBM, needs `X`: rows like its training rows,
    which calibrate the quantisation and check that the predictions agree.
    """
    source = getattr(source, "best_estimator_", source)
    source = getattr(source, "model_", source)
    if isinstance(source, IntegerModel):
        return source
    from geotiny.trainer.tasks.conversion import convert_estimator

    return convert_estimator(source, X)


def save(source: Any, path: str | PathLike[str] = "model.geotiny", X: Any = None) -> None:
    """Write a model file, which every command reads."""
    file.save(integer_model(source, X), path)


def export(
    source: Any,
    target: str,
    name: str = "model",
    path: str | PathLike[str] | None = None,
    X: Any = None,
    *,
    single_file: bool = False,
) -> Path:
    """Write a project for a board, or a format from `geotiny targets`. Returns its path."""
    return export_model(integer_model(source, X), target, name, path, single_file).path
