"""Augmented rows are fitted with their source, and never scored."""

import numpy as np
import pytest

from geotiny.model import Column
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet

_ROWS = np.arange(60)


def _build_augmented_set(groups):
    """Each row holds its index, and its augmented copy that index plus 0.5."""
    X = _ROWS[:, None].astype(float)
    data = TrainingSet(X, _ROWS % 2, (Column("index"),), groups, classes=("even", "odd"))
    return data.append_augmented(X[::-1] + 0.5, _ROWS[::-1])


@pytest.mark.parametrize("groups", [None, _ROWS // 6])
def test_augmented_rows_follow_their_source(groups):
    folds = split_validation_folds(_build_augmented_set(groups), len(_ROWS))
    assert sorted(np.concatenate([fold.test.X[:, 0] for fold in folds])) == list(_ROWS)
    for fold in folds:
        sources = np.setdiff1d(_ROWS, fold.test.X)
        assert sorted(fold.training.X[:, 0]) == sorted([*sources, *sources + 0.5])
        assert (fold.training.y == fold.training.X[:, 0].astype(int) % 2).all()


def test_block_folds_leak_no_augmented_row():
    for fold in split_validation_folds(_build_augmented_set(_ROWS * 0), len(_ROWS)):
        assert not np.isin(fold.training.X.astype(int), fold.test.X).any()
