import numpy as np

from geotiny.trainer.estimators.sampling import sample_stratified_indices


def test_stratified_sample_keeps_proportions_and_rare_classes():
    y = np.repeat([0, 1, 2], [9_000, 999, 1])
    indices = sample_stratified_indices(y, 500, seed=0)
    assert np.bincount(y[indices]).tolist() == [450, 49, 1]
    assert len(set(indices)) == len(indices)
