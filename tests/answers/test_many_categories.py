import numpy as np
import pytest

import geotiny


def make_rooms(category_count):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(category_count), 6))
    X = np.column_stack([rng.normal(size=len(codes)), codes])
    return X, rng.integers(2, size=category_count)[codes]


@pytest.mark.parametrize("category_count", [60, 300])
def test_every_category_gets_a_feature(category_count):
    X, y = make_rooms(category_count)
    classifier = geotiny.GeotinyClassifier("lda", categorical=[1], n_jobs=1).fit(X, y)
    assert classifier.score(X, y) == 1
    assert not any("Pooled" in note for note in classifier.model_.summary.notes)


def test_a_note_counts_the_pooled_categories():
    X, y = make_rooms(10)
    X[:3, 1] = [100, 101, 102]
    classifier = geotiny.GeotinyClassifier("lda", categorical=[1], n_jobs=1).fit(X, y)
    assert any("3 in 'x1'" in note for note in classifier.model_.summary.notes)
