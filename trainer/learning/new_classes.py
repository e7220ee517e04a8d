"""How far a new class may reach, by rehearsal: a class is left out of a fit, and then taught."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs

from geotiny.model import IntegerModel
from geotiny.model.inference import run_stages
from geotiny.model.stages.base import Batch
from geotiny.model.stages.class_learner import UNIT_DISTANCE_GAIN, ClassLearner
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.trainer.learning.embedding import EmbeddingData
from geotiny.trainer.learning.prototypes import fit_prototypes
from geotiny.trainer.splitting.folds import split_validation_folds
from geotiny.trainer.training_set import TrainingSet

_TAUGHT_ROW_COUNT = 10
_TOLERATED_LOSS = 0.012  # of the other classes' accuracy
# Few known classes may all be further apart than a new one is, so their floor is higher.
_MIN_GAIN, _MIN_GAIN_PER_CLASS, _MAX_GAIN = 0.3, 1.3, 2.0
_MAX_REHEARSAL_COUNT, _DRAW_COUNT = 12, 6
_TEST_ROW_COUNT = 1_500
_MAX_STEP_COUNT = 100


@dataclass(frozen=True)
class Rehearsal:
    """The least factor on a new class's distance that costs the others `_TOLERATED_LOSS`, and the
    new class's mean recall with it."""

    gain: float
    recall: float


def rehearse_new_classes(
    model: IntegerModel, learner: ClassLearner, data: TrainingSet
) -> Rehearsal:
    """Only the model's input quantiser and sizes are read, so it may be a placeholder."""
    quantiser, layer = model.input_quantiser, model.get_stage(Projection).layer
    learner = structs.replace(learner, new_class_gain=UNIT_DISTANCE_GAIN)
    folds = split_validation_folds(data, _TEST_ROW_COUNT)
    samples = [EmbeddingData.from_training_set(fold.training, quantiser) for fold in folds]
    rng, old_ratios = np.random.default_rng(data.seed), [np.ones(1)]
    new_ratios: list[np.ndarray] = []
    for index, new_class in enumerate(rng.permutation(np.unique(data.y))[:_MAX_REHEARSAL_COUNT]):
        sample, test = samples[index % len(folds)], folds[index % len(folds)].test
        is_new = sample.y == new_class
        if is_new.all() or not is_new.any():
            continue
        known = sample.select_rows(~is_new)
        projection = known.fit_projection(np.arange(quantiser.width), learner.width, layer.bits)
        head, _ = fit_prototypes(
            projection.project(known.activations),
            known.y,
            known.row_weights,
            model.get_stage(Prototypes).class_sizes,
            data.seed,
            _MAX_STEP_COUNT,
        )
        test = test.select_rows(test.draw_shuffled_indices(_TEST_ROW_COUNT))
        frozen = run_stages([quantiser, projection, head], test.X)
        new_rows, is_old = projection.project(sample.activations[is_new]), test.y != new_class
        for _ in range(_DRAW_COUNT):
            taught = rng.permutation(new_rows)[:_TAUGHT_ROW_COUNT]
            ratios, predictions = _compare_distances(learner, int(new_class), taught, frozen)
            old_ratios.append((ratios * (predictions == test.y))[is_old])
            new_ratios += [] if is_old.all() else [ratios[~is_old]]
    min_gain = _MIN_GAIN + _MIN_GAIN_PER_CLASS / len(data.classes)
    gain = np.quantile(np.concatenate(old_ratios), 1 - _TOLERATED_LOSS).clip(min_gain, _MAX_GAIN)
    recall = np.mean([np.mean(ratios > gain) for ratios in new_ratios] or 0)
    return Rehearsal(float(gain), float(recall))


def _compare_distances(
    learner: ClassLearner, new_class: int, taught: np.ndarray, frozen: Batch
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the factor below which the new class wins, and the best other class."""
    state = learner.create_state()
    learner.clear_class(state, new_class, is_forgotten=True)
    learner.learn(state, Batch(taught, activations=taught), np.full(len(taught), new_class))
    distances = -learner.predict(state, frozen)[1].astype(float)
    new_distances = distances[:, new_class] + 1
    distances[:, new_class] = np.inf
    return distances.min(axis=1) / new_distances, distances.argmin(axis=1)
