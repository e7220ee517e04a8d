"""Learnable classifiers, detectors and regression models, behind every front end."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import anomaly, audio, image, regression, window
from benchmarks.size_samples.classification import StageSampler, build_columns
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import UINT8_MAX, ExponentialScale
from geotiny.model.stages.anomaly_learner import AnomalyLearner
from geotiny.model.stages.centroids import Centroids
from geotiny.model.stages.class_learner import MAX_SLOT_COUNT, ClassLearner
from geotiny.model.stages.image import Image
from geotiny.model.stages.learner import Learner
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.value_learner import MAX_RIDGE, ValueLearner
from geotiny.model.stages.value_output import ValueOutput
from geotiny.model.tasks.classification import Classification
from geotiny.targets.emulation import CORES

BATCH_SIZE = 1  # models in one unit would share the routines that are not inlined
# The frozen stages' terms are fitted without their scores, and clang's inlining varies most.
FLASH_RESERVE_BYTES = dict.fromkeys(CORES, 200) | {"xtensa-lx6": 500}


def _draw_classifier(sampler: StageSampler, seed: int) -> tuple[IntegerModel, Learner]:
    front_end = sampler.draw_choice(None, None, None, None, window, window, audio, image)
    source = front_end and front_end.generate_model(seed)
    first_stages = source.stages[:1] if source else ()
    if source and isinstance(first_stages[0], Image):
        first_stages = (replace(first_stages[0], quantiser=None, outputs_activations=False),)
    column_count = source.infer_ports()[1].width if source else sampler.draw_size(1, 200)
    quantiser = sampler.draw_input_quantiser(column_count, UINT8_MAX)
    width = min(quantiser.width, sampler.draw_choice(4, 8, 12, 16, 16, 24))
    layer = sampler.draw_dense(sampler.draw_choice(4, 8), quantiser.width, width)
    class_count = sampler.draw_size(2, 40)
    class_sizes = sampler.draw_field(class_count, 1, 12)
    head = Prototypes(sampler.draw_vectors(8, int(class_sizes.sum()), width), class_sizes)
    head = replace(head, vectors=replace(head.vectors, metric="gaussian"))
    capacity = class_count + sampler.draw_choice(0, 2)
    learner = ClassLearner(
        width=width,
        slot_count=min(max(500 // (width + 2), 2 * capacity), MAX_SLOT_COUNT),
        factory_class_count=class_count,
        class_count=class_count,
        class_capacity=capacity,
        known_class_gain=51,
        new_class_gain=sampler.draw_size(32, 96),
    )
    task = Classification(tuple(range(class_count)), ExponentialScale(12345, 1))
    stages = (*first_stages, quantiser, Projection(layer, UINT8_MAX), head)
    return IntegerModel(
        source.columns if source else build_columns(column_count), task, stages
    ), learner


def _draw_detector(sampler: StageSampler, seed: int) -> tuple[IntegerModel, Learner]:
    model = anomaly.generate_model(seed)
    centroids = model.get_stage(Centroids)
    width = centroids.width
    return model, AnomalyLearner(
        weights=np.full(width, 16),
        centroid_count=int(np.clip(250 // (width + 2), 2, 16)),
        threshold=centroids.threshold,
        initial_level=sampler.draw_size(500, 5_000),
        margin=sampler.draw_size(10, 2_000),
        input_indices=np.arange(width)[::-1] if sampler.draw_flag(0.3) else None,
    )


def _draw_regressor(sampler: StageSampler, seed: int) -> tuple[IntegerModel, Learner]:
    model = regression.generate_model(seed)
    output = model.get_stage(ValueOutput)
    shift, ridge = (sampler.draw_field(output.width, 1, limit) for limit in (10, MAX_RIDGE))
    return model, ValueLearner(exponent=output.exponent, shift=shift, ridge=ridge)


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    draw = (_draw_classifier, _draw_detector, _draw_regressor)[seed % 3]
    model, learner = draw(sampler, seed)
    if sampler.draw_flag(0.5):
        learner = learner.replace_state(np.zeros(learner.state_size))
    return model.insert_stage(learner, after=model.stages[-1])
