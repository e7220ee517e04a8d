"""The task-specific settings that the least-squares methods (LUSI and LUGSI) share."""

from geotiny.trainer.estimators.base import HeadsClassifier, HeadsRegressor
from geotiny.trainer.methods.selection import CLASSIFICATION_SPACE, REGRESSION_SPACE

PROBABILITY_CLAMP = (-0.5, 0.5)  # one-vs-one decoding sums probabilities clipped to [0, 1]


class LeastSquaresClassifier(HeadsClassifier):
    """A classifier whose heads estimate a conditional probability."""

    _search_space = CLASSIFICATION_SPACE
    _vote_clamp = PROBABILITY_CLAMP


class LeastSquaresRegressor(HeadsRegressor):
    """A regressor whose heads estimate a conditional expectation."""

    _search_space = REGRESSION_SPACE
