"""Permutation importance."""

from collections.abc import Callable

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.model.summary import FeatureImportance
from geotiny.trainer.estimators.sampling import sample_row_indices

_MAX_BYTES_READ = 3e8  # of the model's tables, over all permutations
_MAX_IMPORTANCE_COUNT = 20


def compute_importances(
    model: IntegerModel, X: np.ndarray, decode_scores: Callable[[np.ndarray], np.ndarray]
) -> tuple[FeatureImportance, ...]:
    """The mean of the largest change in `decode_scores` when a column is permuted.

    For a very large model, adjacent columns are permuted together.
    """
    used_columns = model.feature_columns
    tables = [table for stage in model.stages for table in stage.build_tables().values()]
    max_row_count = _MAX_BYTES_READ / (sum(table.nbytes for table in tables) + 40 * X.shape[1])
    X = X[sample_row_indices(len(X), int(np.clip(max_row_count / len(used_columns), 30, 200)))]
    group_count = int(np.clip(max_row_count / len(X), 1, len(used_columns)))
    order = np.random.default_rng(0).permutation(len(X))
    baseline = decode_scores(run_inference(model, X).scores)
    importances = []
    for columns in np.array_split(used_columns, group_count):
        permuted = X.copy()
        permuted[:, columns] = X[np.ix_(order, columns)]
        change = np.abs(decode_scores(run_inference(model, permuted).scores) - baseline)
        name = " to ".join(model.columns[index].name for index in np.unique(columns[[0, -1]]))
        importances.append(FeatureImportance(name, round(float(change.max(axis=1).mean()), 4)))
    importances.sort(key=lambda importance: -importance.change)
    return tuple(importances[:_MAX_IMPORTANCE_COUNT])
