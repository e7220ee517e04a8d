"""Finding unlabelled anomalies among the training rows.

A heavy tail is normal, and must raise the threshold. Only a group of rows that a gap separates from
the rest is taken for anomalies.
"""

import numpy as np

from geotiny.trainer.estimators.heads import compute_distances
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.tasks.anomaly.embedding import fit_deviation_scaling
from geotiny.trainer.training_set import TrainingSet

_MAX_FRACTION = 0.06
_MIN_GROUP_SIZE = 6
_MIN_GAP_ROW_COUNT = 4
_MIN_GAP_OCTAVES = 0.25
_MIN_DENSITY_RATIO = 3  # of the group to the gap; a power-law tail has 0.4
_REFERENCE_ROW_COUNT = 400
_BLOCK_ROW_COUNT = 8_192


def select_inliers(data: TrainingSet) -> TrainingSet:
    """`y` marks the rows that `find_isolated_rows` found."""
    return data.select_rows(data.y == 0) if data.y.any() else data


def find_isolated_rows(data: TrainingSet) -> np.ndarray:
    """Whether each row is in a separated group, by its distance to more rows than a group has."""
    scaling = fit_deviation_scaling(data)
    reference = scaling.transform(data.X[sample_row_indices(len(data), _REFERENCE_ROW_COUNT)])
    rank = int(1.5 * _MAX_FRACTION * len(reference))
    distances = np.empty(len(data))
    for start in range(0, len(data), _BLOCK_ROW_COUNT):
        block = slice(start, start + _BLOCK_ROW_COUNT)
        block_distances = compute_distances(scaling.transform(data.X[block]), reference)
        distances[block] = np.partition(block_distances, rank, axis=1)[:, rank]
    return find_separated_scores(np.log2(distances + 1) / 2)


def find_separated_scores(octaves: np.ndarray) -> np.ndarray:
    """Whether each logarithmic distance lies above a gap, beyond which the density rises again."""
    ordered = -np.sort(-octaves)
    sizes = np.arange(_MIN_GROUP_SIZE, int(_MAX_FRACTION * len(octaves)) + 1)
    gap_counts = np.maximum(sizes // 5, _MIN_GAP_ROW_COUNT)
    gaps = ordered[sizes - 1] - ordered[sizes - 1 + gap_counts]
    group_densities = sizes / 2 / (ordered[sizes // 4] - ordered[3 * sizes // 4] + 0.01)
    is_separated = group_densities * gaps / gap_counts >= _MIN_DENSITY_RATIO
    is_separated &= gaps >= _MIN_GAP_OCTAVES
    if not is_separated.any():
        return np.zeros(len(octaves), bool)
    index = np.flatnonzero(is_separated)[-1]
    return octaves > ordered[sizes[index] - 1] - gaps[index] / 2
