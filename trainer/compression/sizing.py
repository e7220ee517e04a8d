"""The numbers of features and vectors with which a student fits in a budget."""

from dataclasses import replace

import numpy as np

from geotiny.model import IntegerModel
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, Bits, ExponentialScale
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision, Rule
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.tasks.classification import Classification, Multilabel
from geotiny.model.vectors import Vectors
from geotiny.trainer.budget import Budget, find_max_count
from geotiny.trainer.compression.distillation_data import DistillationData
from geotiny.trainer.compression.student_config import StudentConfig
from geotiny.trainer.training_set import TrainingSet

_PLACEHOLDER_SCALE = ExponentialScale(12345, 1)


def count_heads(data: TrainingSet) -> int:
    return 1 if len(data.classes) == 2 and not data.is_multilabel else len(data.classes)


def assemble_model(
    data: TrainingSet,
    quantiser: InputQuantiser,
    projection: Dense | None,
    head: Dense | Kernel | Prototypes,
    logit_scale: ExponentialScale,
) -> IntegerModel:
    stages: list[Stage] = [quantiser]
    stages += [head] if projection is None else [Projection(projection, UINT8_MAX), head]
    if not isinstance(head, Prototypes):
        rule: Rule = "threshold" if count_heads(data) == 1 else "argmax"
        rule = "labels" if data.is_multilabel else rule
        stages.append(Decision.from_rule(rule, len(data.classes)))
    task_type = Multilabel if data.is_multilabel else Classification
    return IntegerModel(data.columns, task_type(data.classes, logit_scale), tuple(stages))


def select_student_features(
    distillation_data: DistillationData, config: StudentConfig
) -> np.ndarray:
    return np.sort(distillation_data.get_ranking(config.is_axis_aligned)[: config.feature_count])


def get_min_vector_count(data: TrainingSet, config: StudentConfig) -> int:
    return {"nearest": len(data.classes), "kernel": 1, "linear": 0}[config.head]


def build_placeholder_model(
    data: TrainingSet, distillation_data: DistillationData, config: StudentConfig
) -> IntegerModel:
    """Return an untrained model that is no smaller than any trained model of `config`."""
    quantiser = distillation_data.quantiser.select_features(
        select_student_features(distillation_data, config)
    )
    width, head_count = config.width or quantiser.width, count_heads(data)
    projection = (
        _build_placeholder_layer(config.weight_bits, config.width, quantiser.width, 201)
        if config.width
        else None
    )
    head: Dense | Kernel | Prototypes
    if config.head == "linear":
        head = _build_placeholder_layer(config.weight_bits, head_count, width, 1)
    else:
        vectors = Vectors(config.vector_bits, np.zeros((config.vector_count, width), np.int16))
        if config.head == "kernel":
            coefficients = np.zeros((config.vector_count, head_count), np.int16)
            bias = np.linspace(4_000_001, -4_000_001, head_count).astype(int)  # a three-byte field
            head = Kernel(vectors, _PLACEHOLDER_SCALE, coefficients, 7, bias)
        else:
            head = Prototypes(
                vectors, allocate_class_vectors(distillation_data, config.vector_count)
            )
    return assemble_model(data, quantiser, projection, head, _PLACEHOLDER_SCALE)


def _build_placeholder_layer(bits: Bits, output_count: int, input_count: int, gain: int) -> Dense:
    weights = np.zeros((output_count, input_count), np.int16)
    return Dense(bits, weights, np.full(output_count, gain), 7, np.arange(output_count) - INT16_MAX)


def allocate_class_vectors(distillation_data: DistillationData, vector_count: int) -> np.ndarray:
    """Allocate one vector per class, and the rest by the square roots of the class sizes."""
    class_weights = np.sqrt(distillation_data.targets[:20_000].sum(axis=0, dtype=np.float64))
    edges = np.rint(
        np.cumsum(class_weights) / class_weights.sum() * (vector_count - len(class_weights))
    )
    return 1 + np.diff(edges, prepend=0).astype(np.int64)


def fit_to_budget(
    data: TrainingSet, distillation_data: DistillationData, config: StudentConfig, budget: Budget
) -> StudentConfig | None:
    """Return `config` with exact feature and vector counts, or None if it exceeds `budget`."""
    min_count = get_min_vector_count(data, config)

    def build_model(feature_count: int, vector_count: int = min_count) -> IntegerModel:
        return build_placeholder_model(
            data,
            distillation_data,
            replace(config, feature_count=feature_count, vector_count=vector_count),
        )

    feature_count, feature_budget = (
        min(config.feature_count, distillation_data.quantiser.width),
        budget,
    )
    if (
        budget.flash is not None
        and min_count
        and not budget.admits_model(build_model(feature_count, max(config.vector_count, min_count)))
    ):
        min_flash = budget.measure(build_model(1)).flash
        feature_budget = replace(
            budget, flash=min_flash + int(config.projection_fraction * (budget.flash - min_flash))
        )
    feature_count = find_max_count(
        1, feature_count, lambda count: feature_budget.admits_model(build_model(count))
    )
    if not feature_count or not budget.admits_model(build_model(feature_count)):
        return None
    max_count = max(min_count, config.vector_count) if min_count else 0
    return replace(
        config,
        feature_count=feature_count,
        vector_count=find_max_count(
            min_count,
            max_count,
            lambda count: budget.admits_model(build_model(feature_count, count)),
        ),
    )
