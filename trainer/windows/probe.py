"""Quick held-out errors, to compare representations of the same recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geotiny.model.intervals import compute_mean_margin
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.splitting.folds import split_folds
from geotiny.trainer.training_set import TrainingSet

_MAX_TRAINING_ROW_COUNT = 2_000
_TEST_ROW_COUNT = 1_000
_TREE_COUNT = 24
_RIDGE = 30


@dataclass(frozen=True)
class Probe:
    """The error rate or the standardised squared error, and the half-width of its 95% interval."""

    error: float
    margin: float


def run_probe(data: TrainingSet, *, is_linear: bool = False) -> Probe | None:
    """None if the data has no fold. A linear probe is cheap, so it tests on every row."""
    errors, groups = [], []
    for training, test in _generate_splits(data, len(data) if is_linear else _TEST_ROW_COUNT):
        forest_type = ExtraTreesClassifier if data.classes else ExtraTreesRegressor
        model = forest_type(_TREE_COUNT, max_features="sqrt", random_state=data.seed)
        if is_linear:
            model = make_pipeline(StandardScaler(), OneVsOneClassifier(RidgeClassifier(_RIDGE)))
        y = training.y.ravel() if training.y.size == len(training) else training.y
        residuals = model.fit(training.X, y).predict(test.X).reshape(test.y.shape) - test.y
        losses = residuals != 0 if data.classes else residuals**2 / (data.y.var(axis=0) + 1e-30)
        errors.append(losses.reshape(len(test), -1).mean(axis=1))
        groups += [] if test.groups is None else [test.groups]
    if not errors:
        return None
    values = np.concatenate(errors)
    margin = compute_mean_margin(values, np.concatenate(groups) if groups else None)
    return Probe(float(values.mean()), max(margin, 2 / len(values)))


def _generate_splits(
    data: TrainingSet, test_row_count: int
) -> Iterator[tuple[TrainingSet, TrainingSet]]:
    X = np.nan_to_num(data.X.astype(np.float32), posinf=0, neginf=0)
    for fold in split_folds(replace(data, X=X), test_row_count, data.seed):
        yield (
            fold.training.select_rows(fold.training.draw_shuffled_indices(_MAX_TRAINING_ROW_COUNT)),
            fold.test.select_rows(sample_row_indices(len(fold.test), _MAX_TRAINING_ROW_COUNT)),
        )
