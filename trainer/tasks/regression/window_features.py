"""Selection of the signal features that predict a window's targets."""

import numpy as np

from geotiny.model.stages.window import Window
from geotiny.trainer.budget import Budget
from geotiny.trainer.tasks.regression.problem import Preprocessing, Problem
from geotiny.trainer.tasks.regression.relevance import rank_features
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.sizing import ModelAllowance

_MAX_FEATURE_COUNT = 24
_RANKED_FEATURE_COUNT = 64
_MIN_WINDOWS_PER_FEATURE = 8
_REGRESSOR_ALLOWANCE = ModelAllowance(flash=600, stack=120, flash_per_feature=20)


def select_window_features(table: TrainingSet, window: Window, budget: Budget) -> np.ndarray:
    """Ascending indices of the best-ranked features that fit the budget together."""
    problem = Problem.from_data(table, Preprocessing(compand=True))
    max_count = np.clip(len(table) // _MIN_WINDOWS_PER_FEATURE, 2, _MAX_FEATURE_COUNT)
    first, *others = rank_features(problem.features, problem.targets, _RANKED_FEATURE_COUNT)
    selected = [first]
    for feature in others:
        candidate = window.select_features(np.sort([*selected, feature]))
        if len(selected) < max_count and _REGRESSOR_ALLOWANCE.is_within_budget(candidate, budget):
            selected.append(feature)
    return np.sort(selected)
