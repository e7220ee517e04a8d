"""A foreign model as the smallest integer model that agrees with it."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from sklearn.utils.validation import check_is_fitted

from geotiny.errors import GeotinyError
from geotiny.model import Column, IntegerModel, Summary
from geotiny.model.inference import run_inference
from geotiny.trainer.columns.ranges import fit_column_ranges
from geotiny.trainer.estimators.base import HeadsEstimator
from geotiny.trainer.importing import rows
from geotiny.trainer.importing.composition import prepend_features
from geotiny.trainer.importing.features import UnsupportedError
from geotiny.trainer.importing.forest import SizeError, generate_forest_models
from geotiny.trainer.importing.heads import generate_heads_models, has_heads
from geotiny.trainer.importing.lightgbm import wrap_booster
from geotiny.trainer.importing.source import Source
from geotiny.trainer.importing.trees import has_trees
from geotiny.trainer.quantise.lowering import generate_models
from geotiny.trainer.training_set import TrainingSet

MIN_AGREEMENT = 0.995
VALUE_TOLERANCE = 0.01  # in standard deviations of the original's predictions
# A smaller model is chosen only with a margin, so that the minimum also holds on new rows.
_SUFFICIENT_AGREEMENT = 0.9985
_GENERATED_ROW_COUNT = 3_000
_TEACHER_ADVICE = "To approximate it instead, fit a geotiny estimator with `teacher=`."


@dataclass(frozen=True)
class _Reference:
    """Rows as the device takes them, and the original's predictions."""

    rows: np.ndarray
    predictions: np.ndarray

    @classmethod
    def from_rows(cls, original: Any, X: Any, columns: tuple[Column, ...]) -> Self:
        return cls(rows.encode_rows(X, columns), np.asarray(original.predict(X)))

    def compute_agreement(self, model: IntegerModel) -> float:
        result, expected = run_inference(model, self.rows), self.predictions
        if model.task.name == "anomaly":
            return float(np.mean(result.predictions == (expected == -1)))
        actual = model.task.decode_predictions(result).reshape(expected.shape)
        is_equal = actual == expected
        if model.task.name == "regression":
            tolerance = VALUE_TOLERANCE * expected.std(axis=0) + 2.0**-22 * np.abs(expected)
            is_equal = np.abs(actual - expected) <= tolerance
        return float(is_equal.reshape(len(expected), -1).all(axis=1).mean())


def import_model(original: Any, X: Any) -> IntegerModel:
    """Raises GeotinyError if `original` is not supported, or no integer model agrees on `X`."""
    name, original = type(original).__name__, wrap_booster(original)
    if not hasattr(original, "predict") or not hasattr(original, "fit"):
        raise GeotinyError(
            f"A {name} cannot be exported: it is not an estimator. {_TEACHER_ADVICE}"
        )
    if X is None:
        raise GeotinyError(
            f"A {name} cannot be exported without `X`. Pass rows like those that it was fitted "
            "to: they calibrate the quantisation and check the result."
        )
    X = rows.convert_to_table(X)
    try:
        with warnings.catch_warnings():
            # Transformers are probed with bare arrays and unknown categories.
            warnings.simplefilter("ignore", UserWarning)
            _require_matching_columns(original, X)
            return _select_model(original, X, Source.from_model(original, X))
    except UnsupportedError as error:
        raise GeotinyError(f"This {name} cannot be exported: {error}. {_TEACHER_ADVICE}") from None


def _require_matching_columns(original: Any, X: Any) -> None:
    try:
        check_is_fitted(original)
        original.predict(X[:1])
    except ValueError as error:
        raise GeotinyError(f"The estimator cannot predict from `X`: {error}") from error


def _generate_candidates(source: Source) -> Iterator[IntegerModel]:
    estimator = source.estimator
    if isinstance(getattr(estimator, "model_", None), IntegerModel):
        yield from prepend_features(estimator.model_, source)
    elif isinstance(estimator, HeadsEstimator):
        for model, _ in generate_models(estimator):
            yield from prepend_features(model, source)
    elif has_trees(estimator):
        yield from generate_forest_models(source)
    elif has_heads(estimator):
        yield from generate_heads_models(source)
    else:
        raise UnsupportedError(f"{type(estimator).__name__} is not supported")


def _select_model(original: Any, X: Any, source: Source) -> IntegerModel:
    """Generated rows stand in for new ones, on which a forest's votes are much closer."""
    rng, candidates = np.random.default_rng(0), _generate_candidates(source)
    first_models = list(islice(candidates, 1))  # an unsupported model is refused before it is run
    generated = rows.generate_similar_rows(X, rng.integers(len(X), size=_GENERATED_ROW_COUNT), rng)
    references = [_Reference.from_rows(original, x, source.columns) for x in (X, generated)]
    attempts = []
    with suppress(SizeError):
        for model in chain(first_models, candidates):
            attempts.append(([item.compute_agreement(model) for item in references], model))
            if min(attempts[-1][0]) >= _SUFFICIENT_AGREEMENT:
                break
    if not attempts:
        raise UnsupportedError("its steps cannot be merged into the last estimator's integer model")
    agreements, model = max(attempts, key=lambda pair: (pair[0][0] >= MIN_AGREEMENT, min(pair[0])))
    if agreements[0] < MIN_AGREEMENT:
        raise UnsupportedError(
            f"its integer model agrees with it on {_format_fraction(agreements[0])} of the "
            f"{len(X):,} rows of `X`, and {MIN_AGREEMENT:.1%} is required"
        )
    return replace(model, summary=_build_summary(model, source, len(X), agreements))


def _format_fraction(fraction: float) -> str:
    return f"{np.floor(fraction * 10_000 + 1e-6) / 100:.2f}%"


def _build_summary(
    model: IntegerModel, source: Source, row_count: int, agreements: list[float]
) -> Summary:
    name = type(source.estimator).__name__
    note = (
        f"Imported from {name}. It agrees with the original on {_format_fraction(agreements[0])} "
        f"of {row_count:,} calibration rows, and on {_format_fraction(agreements[1])} of "
        f"{_GENERATED_ROW_COUNT:,} rows generated near them."
    )
    terms = (term for feature in source.features for term in feature)
    categorical = {term.column for term in terms if term.table is not None}
    categorical |= {index for index, column in enumerate(source.columns) if column.categories}
    sample = TrainingSet(
        source.rows, np.zeros(len(source.rows)), source.columns, categorical=tuple(categorical)
    )
    ranges = () if model.task.name == "anomaly" else fit_column_ranges(sample)
    return Summary(name, notes=(note,), column_ranges=ranges, version=version("geotiny"))
