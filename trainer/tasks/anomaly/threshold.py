"""The threshold, from the scores of held-out blocks of normal rows."""

from dataclasses import replace

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.model.stages.base import Batch
from geotiny.model.stages.centroids import CODES_PER_OCTAVE, Centroids
from geotiny.trainer.estimators.sampling import sample_row_indices
from geotiny.trainer.splitting.folds import FOLD_COUNT
from geotiny.trainer.tasks.anomaly.candidates import DetectorCandidate
from geotiny.trainer.tasks.anomaly.screening import find_separated_scores
from geotiny.trainer.training_set import TrainingSet

# Several blocks a fold, so that no fold holds out the whole of an operating mode.
_BLOCK_COUNT = 5 * FOLD_COUNT
# A few windows already span a long time. In shorter blocks, one warm-up cannot set the threshold.
_WINDOWS_PER_BLOCK, _MAX_BLOCK_COUNT = 12, 100
_MIN_GROUP_COUNT = 2 * FOLD_COUNT
_GAP_FRACTION = 0.02
_MIN_ALARM_COUNT = 5  # held-out rows above the threshold that put the rate within a factor of two
_SUFFICIENT_ALARM_COUNT = 300
_RATE_TOLERANCE = 1.7


def has_few_groups(data: TrainingSet) -> bool:
    """Whether each group may be an operating mode of its own, which no other group explains."""
    return data.groups is not None and len(np.unique(data.groups)) < _MIN_GROUP_COUNT


def cut_groups_into_stretches(data: TrainingSet) -> TrainingSet:
    """Align the groups in time, so that a fold holds out the same fraction of each."""
    assert data.groups is not None
    _, groups, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    times = np.zeros(len(data), np.int64)
    for group, size in enumerate(sizes):
        times[groups == group] = np.arange(size) * sizes.max() // size
    gap = int(_GAP_FRACTION * sizes.max()) + 1
    return replace(data, groups=times * _BLOCK_COUNT // sizes.max(), time_index=times, gap=gap)


def count_independent_rows(data: TrainingSet) -> int:
    if data.time_index is None or not data.gap:
        return len(data)
    # Extreme scores decorrelate in about half of the time that the values take.
    return int(min(len(data), 2 * (np.ptp(data.time_index) + 1) / data.gap))


def get_supported_rate(row_count: int) -> float:
    """The lowest false-alarm rate that this many independent normal rows can set."""
    return _MIN_ALARM_COUNT / max(row_count, _MIN_ALARM_COUNT)


def _assign_time_blocks(data: TrainingSet, block_count: int) -> np.ndarray:
    """Contiguous blocks of rows, which split no recording."""
    if data.time_index is not None:
        positions = np.unique(data.time_index, return_inverse=True)[1]
    elif data.groups is not None:
        _, first_rows, row_groups = np.unique(data.groups, return_index=True, return_inverse=True)
        positions = first_rows.argsort().argsort()[row_groups]
    else:
        positions = np.arange(len(data))
    return np.unique(positions * block_count // (positions.max() + 1), return_inverse=True)[1]


def fit_threshold(
    model: IntegerModel,
    candidate: DetectorCandidate,
    data: TrainingSet,
    false_alarm_rate: float,
    *,
    has_window: bool,
) -> int:
    """The conformal quantile of each fold's scores, from stages refitted to the other folds."""
    rows = sample_row_indices(len(data), int(max(_SUFFICIENT_ALARM_COUNT / false_alarm_rate, 6e3)))
    block_count = _BLOCK_COUNT
    if has_window:
        block_count = int(np.clip(len(data) // _WINDOWS_PER_BLOCK, block_count, _MAX_BLOCK_COUNT))
    folds = _assign_time_blocks(data, block_count)[rows] % FOLD_COUNT
    x, count = model.input_quantiser.quantise(data.X[rows]), model.get_stage(Centroids).count
    scores = np.empty(len(x), np.int64)
    for fold in np.unique(folds):
        batch = Batch(x, activations=x[folds == fold])
        for stage in candidate.fit_stages(x[folds != fold], count, data.seed):
            stage.run(batch)
        scores[folds == fold] = batch.scores[:, 0]
    scores = np.sort(scores[~find_separated_scores(scores / CODES_PER_OCTAVE)])
    level, lowest_level = (
        scores[min(int(np.ceil((len(scores) + 1) * (1 - rate))), len(scores)) - 1]
        for rate in (false_alarm_rate, _RATE_TOLERANCE * false_alarm_rate)
    )
    # scikit-learn expects some training row to be an outlier, although fitted rows score lower.
    highest_fitted = run_inference(model, data.X[rows]).scores[:, 0].max()
    return int(highest_fitted - 1 if lowest_level < highest_fitted <= level else level)
