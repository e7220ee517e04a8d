import numpy as np
from sklearn.datasets import make_circles

from geotiny.trainer.methods.lusi import LSSVM


def test_high_frequency_labels_select_narrow_kernel():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 1))
    y = np.sin(15 * X[:, 0]) > 0
    tuned, fixed = (LSSVM("rbf", gamma=gamma).fit(X, y) for gamma in ("auto", 1.0))
    assert tuned.score(X, y) > 0.9 > fixed.score(X, y)


def test_label_noise_selects_larger_regulariser():
    X, y = make_circles(150, noise=0.03, random_state=0)
    clean, noisy = (LSSVM(gamma=1.0).fit(X, labels) for labels in (y, np.sort(y)))
    assert noisy.regulariser_ > 30 * clean.regulariser_
