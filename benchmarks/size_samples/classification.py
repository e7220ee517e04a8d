"""Classifiers with every shape and field type of table. Only their shapes are meaningful."""

from typing import Any

import numpy as np

from geotiny.model import Column, IntegerModel
from geotiny.model.fixed_point import INT16_MAX, UINT8_MAX, UNIT_GAIN, ExponentialScale
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.rejection import Rejection
from geotiny.model.tasks.classification import Classification, Multilabel
from geotiny.model.vectors import Vectors


class StageSampler:
    """Draws random stages. Two seeds in five are compact: they have only what distillation uses."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.is_compact = seed % 5 < 2

    def draw_choice(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def draw_flag(self, probability: float) -> bool:
        return self.rng.random() < probability

    def draw_general_flag(self, probability: float) -> bool:
        """Always false for a compact model."""
        return self.draw_flag(probability) and not self.is_compact

    def draw_size(self, minimum: int, maximum: int) -> int:
        """Log-uniform."""
        return int(np.exp(self.rng.uniform(np.log(minimum), np.log(maximum + 1))))

    def draw_field(self, count: int, minimum: int, maximum: int) -> np.ndarray:
        """Values that are all equal, or that need a random byte width and signedness."""
        bound = self.draw_choice(100, 100, 250, 20_000, 20_000, 2**22, 2**30)
        minimum, maximum = max(minimum, -bound * self.draw_flag(0.7)), min(maximum, bound)
        value_count = self.draw_choice(1, *[count] * 3)
        return np.resize(self.rng.integers(minimum, maximum + 1, value_count), count)

    def draw_input_quantiser(self, column_count: int, activation_max: int) -> InputQuantiser:
        column = np.arange(column_count)
        if self.draw_flag(0.5):
            selected_count = self.draw_size(column_count // 4 + 1, column_count)
            column = np.sort(self.rng.choice(column_count, selected_count, replace=False))
        count = len(column) * (not self.draw_general_flag(0.03))
        indicator_count = self.draw_size(1, 200) * self.draw_general_flag(0.25) or 3 * (not count)
        return InputQuantiser(
            activation_max,
            column[:count],
            self.draw_field(count, -98, 100),
            self.draw_field(count, 1 - 2**30, 2**30 - 1) * self.draw_flag(0.9),
            self.draw_field(count, 1, 256) if self.draw_flag(0.3) else np.full(count, UNIT_GAIN),
            self.draw_field(count, 0, activation_max) * self.draw_flag(0.5),
            self.draw_field(count, 0, activation_max),
            self.draw_field(indicator_count, 0, column_count - 1),
            self.draw_field(indicator_count, -1, 2**20),
            self.draw_field(indicator_count, 0, activation_max),
        )

    def draw_bits(self, activation_max: int) -> Any:
        return 16 if activation_max == INT16_MAX else self.draw_choice(4, 8)

    def draw_dense(
        self, bits: Any, input_count: int, output_count: int, max_bias: int = 2**29
    ) -> Dense:
        gain = self.draw_field(output_count, 1, 1 if bits == 16 else INT16_MAX)
        bias = self.draw_field(output_count, -max_bias, max_bias)
        weights = np.zeros((output_count, input_count), int)
        weights[:, 0] = self.rng.integers(-2, 3, output_count)
        # With a larger shift the bias alone fixes the result, and the compiler removes the weights.
        shift_limit = min(24, 31 - int(np.abs(bias).max()).bit_length())
        return Dense(bits, weights, gain, int(self.rng.integers(0, shift_limit)), bias)

    def draw_vectors(self, bits: Any, count: int, width: int, metric: Any = "gaussian") -> Vectors:
        return Vectors(bits, self.rng.integers(0, 16, (count, width)), metric)

    def draw_kernel(self, vectors: Vectors, scale: ExponentialScale, output_count: int) -> Kernel:
        coefficients = self.rng.integers(-9, 9, (vectors.count, output_count))
        shift, bias = self.draw_size(1, 24), self.draw_field(output_count, -(2**28), 2**28)
        return Kernel(vectors, scale, coefficients, shift, bias)

    def draw_classifier(self, column_count: int | None = None) -> IntegerModel:
        scorer_types = (Dense, Dense, Dense, Kernel, Kernel, Prototypes)
        scorer_type = Prototypes if self.is_compact else self.draw_choice(*scorer_types)
        is_16_bit = self.draw_general_flag(0.3) and scorer_type is not Prototypes
        activation_max = INT16_MAX if is_16_bit else UINT8_MAX
        # Large models have unrolled loops, and tables that are split into blocks.
        is_large = self.draw_general_flag(0.35)
        column_range = (150, 800) if is_large else (1, self.draw_choice(40, 300, 900))
        column_count = column_count or self.draw_size(*column_range)
        class_count = self.draw_size(8 if is_large else 2, 30)
        quantiser = self.draw_input_quantiser(column_count, activation_max)
        stages: list[Stage] = [quantiser]
        width, can_reject = quantiser.width, self.draw_general_flag(0.2)
        if can_reject:
            corners = self.draw_vectors(16 if is_16_bit else 8, 2 * self.draw_size(1, 40), width)
            stages.append(Rejection(corners))
        if self.draw_flag(0.8 if scorer_type is Prototypes else 0.35):
            output_count = self.draw_size(
                1 if self.draw_flag(0.2) else 4, 400 if self.draw_general_flag(0.3) else 40
            )
            layer = self.draw_dense(self.draw_bits(activation_max), width, output_count)
            top_k = self.draw_size(1, output_count) * (scorer_type is Dense and self.draw_flag(0.7))
            activation_max, width = UINT8_MAX if top_k else activation_max, output_count
            stages.append(Projection(layer, activation_max, top_k))

        rules = ["threshold", "argmax", "pairs", "argmax" if can_reject else "labels"]
        rule = self.draw_choice(*rules, *["tournament"] * (scorer_type is Dense))
        rule = "argmax" if scorer_type is Prototypes else rule
        class_count = 2 if rule == "threshold" else class_count
        negative_class, positive_class = np.triu_indices(class_count * (rule == "pairs"), 1)
        scale = ExponentialScale.from_rate(1 / self.draw_size(1, 10**8))
        vote_bound = self.draw_size(1, 2**24)
        vote_range = (-vote_bound, vote_bound * self.draw_flag(0.5))
        decision = Decision(rule, class_count, positive_class, negative_class, *vote_range)
        bits = self.draw_bits(activation_max)
        vector_count = class_count + self.draw_size(*((100, 400) if is_large else (1, 1000)))
        metric = "laplacian" if self.draw_general_flag(0.3) else "gaussian"
        if scorer_type is Dense:
            # The heads of a tournament are not clamped before they are summed.
            max_bias = 2**29 // (class_count if rule == "tournament" else 1)
            stages += [self.draw_dense(bits, width, decision.head_count, max_bias), decision]
        elif scorer_type is Kernel:
            vectors = self.draw_vectors(bits, vector_count, width, metric)
            stages += [self.draw_kernel(vectors, scale, decision.head_count), decision]
        else:
            uniform = np.full(class_count, 1 / class_count)
            sizes = 1 + self.rng.multinomial(vector_count - class_count, uniform)
            sizes = np.full(class_count, sizes[0]) if self.draw_flag(0.2) else sizes
            stages.append(Prototypes(self.draw_vectors(bits, sizes.sum(), width, metric), sizes))
        task_type = Multilabel if rule == "labels" else Classification
        task = task_type(tuple(range(class_count)), scale)
        return IntegerModel(build_columns(column_count), task, tuple(stages))


def build_columns(column_count: int) -> tuple[Column, ...]:
    return tuple(Column(f"x{index}") for index in range(column_count))


def generate_model(seed: int) -> IntegerModel:
    return StageSampler(seed).draw_classifier()
