"""What the device's inner loops cost on each core, and how fast the host classifies a batch.

The models and rows are generated, so this needs no data sets: `python -m benchmarks.loops`.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import print_table, time_call
from geotiny.codegen.c import generate_c_sources
from geotiny.model import Column, IntegerModel
from geotiny.model.fixed_point import UINT8_MAX, UNIT_GAIN, Bits, ExponentialScale
from geotiny.model.inference import run_inference
from geotiny.model.stages.base import Stage
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.dense import Dense
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.projection import Projection
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.tasks.classification import Classification
from geotiny.model.vectors import Vectors
from geotiny.targets.emulation import CORES, Measurement, measure_function

EMBEDDED_CORES = [name for name in CORES if name != "host"]
RNG = np.random.default_rng(0)


def generate_dense(bits: Bits, input_count: int, output_count: int) -> Dense:
    """Return a layer that maps normal inputs to about 128 +- 50."""
    weight_bound = 1 << bits - 1
    weights = RNG.integers(-weight_bound, weight_bound, (output_count, input_count))
    gain = RNG.integers(100, 200, output_count)
    shift = round(np.log2(150 * weights.std() * np.sqrt(input_count) * 32 / 50))
    return Dense(bits, weights, gain, shift, 128 - (128 * weights.sum(axis=1) * gain >> shift))


def generate_vectors(bits: Bits, count: int, width: int) -> Vectors:
    return Vectors(bits, RNG.normal(128, 40, (count, width)).clip(0, 255).astype(int) >> 8 - bits)


def generate_prototypes(bits: Bits, count: int, width: int, class_count: int) -> Prototypes:
    class_sizes = np.bincount(np.arange(count) % class_count)
    return Prototypes(generate_vectors(bits, count, width), class_sizes)


def build_model(
    scorer: Dense | Kernel | Prototypes, projection: Dense | None = None, knee: int = 0
) -> IntegerModel:
    """Return a classifier for standard normal columns."""
    first_stage = projection or scorer
    width = first_stage.input_count if isinstance(first_stage, Dense) else first_stage.vectors.width
    column, no_indicators = np.arange(width), np.zeros((3, 0), int)
    gain, knees, fill = (np.full(width, value) for value in (UNIT_GAIN, knee, 128))
    exponent, offset = column % 2 + 5, column % 3
    stages: list[Stage] = [
        InputQuantiser(UINT8_MAX, column, exponent, offset, gain, knees, fill, *no_indicators)
    ]
    stages += [Projection(projection, UINT8_MAX), scorer] if projection else [scorer]
    if isinstance(scorer, Prototypes):
        class_count = scorer.class_sizes.size
    else:
        class_count = max(2, scorer.output_count)
        rule: Any = "threshold" if scorer.output_count == 1 else "argmax"
        stages.append(Decision.from_rule(rule, class_count))
    task = Classification(tuple(range(class_count)), ExponentialScale.from_rate(0.01))
    return IntegerModel(tuple(Column(f"x{index}") for index in column), task, tuple(stages))


def measure_model(model: IntegerModel, core: str, X: np.ndarray | None = None) -> Measurement:
    if X is None:
        X = np.random.default_rng(0).normal(size=(20, len(model.columns)))
    measurement = measure_function(generate_c_sources(model, "m"), "m_predict", X, core)
    assert (measurement.return_values == run_inference(model, X).predictions).all()
    return measurement


def measure_product_cost(bits: Bits, column_count: int, row_count: int) -> list[str]:
    """The cost of doubling a layer's rows, which includes their gain, bias and comparison."""
    small, large = (
        build_model(generate_dense(bits, column_count, count))
        for count in (row_count, 2 * row_count)
    )
    extra_costs = (
        measure_model(large, core).costs.mean() - measure_model(small, core).costs.mean()
        for core in EMBEDDED_CORES
    )
    return [
        f"{bits}-bit, {column_count} columns",
        *(f"{cost / row_count / column_count:.2f}" for cost in extra_costs),
    ]


def measure_whole_models() -> Iterator[list[str]]:
    models = {
        "16 > 14 > 170 vectors, 4-bit": build_model(
            generate_prototypes(4, 170, 14, 26), generate_dense(4, 16, 14)
        ),
        "the same with a knee": build_model(
            generate_prototypes(4, 170, 14, 26), generate_dense(4, 16, 14), knee=32
        ),
        "36 > 8 > 75 vectors, 8-bit": build_model(
            generate_prototypes(8, 75, 8, 6), generate_dense(8, 36, 8)
        ),
        "36 > one linear head": build_model(generate_dense(8, 36, 1)),
    }
    for name, model in models.items():
        table_bytes = sum(
            table.nbytes for stage in model.stages for table in stage.build_tables().values()
        )
        measurements = [measure_model(model, core) for core in EMBEDDED_CORES]
        yield [
            name,
            *(
                f"{(result.flash_bytes or 0) - table_bytes:,} / {result.mean_cost:,.0f}"
                for result in measurements
            ),
        ]


def measure_tournaments() -> Iterator[list[str]]:
    """Each head is the bisector of two random class means, around which the rows are drawn."""
    rng = np.random.default_rng(0)
    for class_count in (3, 10, 26):
        means = rng.normal(0, 0.7, (class_count, 16))
        X = means[np.arange(78) % class_count] + rng.normal(0, 0.7, (78, 16))
        model = build_model(generate_dense(8, 16, class_count))
        quantiser = model.input_quantiser
        centres = quantiser.quantise(means).astype(int)
        first, second = (centres[classes] for classes in np.triu_indices(class_count, 1))
        weights = (second - first) // 2
        bias = -np.sum(weights * (first + second), axis=1) // 2
        heads = Dense(8, weights, np.ones_like(bias), 0, bias)
        tournament = Decision.from_rule("tournament", class_count)
        row = [str(class_count)]
        for core in ("cortex-m0", "avr"):
            for decision in (tournament.convert_to_pairs(), tournament):
                model = replace(model, stages=(quantiser, heads, decision))
                row.append(f"{measure_model(model, core, X).mean_cost:,.0f}")
        yield row


def time_fastest_call(function: Callable[[], Any]) -> float:
    time.sleep(0.5)  # BLAS threads spin on the other core for a while after their last job
    return min(time_call(function, time.perf_counter)[1] for _ in range(5))


def measure_host_speeds() -> Iterator[list[str]]:
    for column_count, class_count, row_count in (
        (16, 26, 200_000),
        (30, 2, 200_000),
        (256, 10, 20_000),
    ):
        X = RNG.normal(size=(row_count, column_count))
        X_train, y = X[:600], np.arange(600) % class_count
        svc = SVC().fit(X_train, y)
        count, head_count = len(svc.support_), 1 if class_count == 2 else class_count
        coefficients = RNG.integers(1, 9999, (count, head_count))
        rate = ExponentialScale.from_rate(1 / 2000 / column_count)
        kernel = Kernel(
            generate_vectors(8, count, column_count),
            rate,
            coefficients,
            10,
            np.zeros(head_count, int),
        )
        nearest = build_model(
            generate_prototypes(4, 170, 14, class_count),
            generate_dense(4, column_count, 14),
            knee=32,
        )
        linear = [LogisticRegression().fit(X_train, y), LinearSVC().fit(X_train, y)]
        for name, model, peers, batch in (
            ("linear", build_model(generate_dense(8, column_count, head_count)), linear, X),
            ("kernel", build_model(kernel), [svc], X[:1000]),
            ("prototypes", nearest, [MLPClassifier(max_iter=5).fit(X_train, y)], X),
        ):
            geotiny_seconds = time_fastest_call(partial(run_inference, model, batch))
            peer_seconds = min(time_fastest_call(partial(peer.predict, batch)) for peer in peers)
            times = (
                f"{seconds / len(batch) * 1e9:,.0f}" for seconds in (geotiny_seconds, peer_seconds)
            )
            yield [
                name,
                f"{column_count} x {class_count}",
                *times,
                f"{peer_seconds / geotiny_seconds:.1f}",
            ]


def main() -> None:
    warnings.simplefilter("ignore")  # the peers' fits need not converge
    layers: list[tuple[Bits, int, int]] = [(8, 256, 8), (8, 64, 16), (8, 32, 8), (4, 256, 16)]
    layers += [(4, 32, 8)]
    print_table(
        ["Cost of a product", *EMBEDDED_CORES], (measure_product_cost(*layer) for layer in layers)
    )
    print_table(["Code bytes / cost of a row", *EMBEDDED_CORES], measure_whole_models())
    columns = [
        f"{core}, {rule}" for core in ("cortex-m0", "avr") for rule in ("all heads", "search")
    ]
    print_table(["Classes", *columns], measure_tournaments())
    header = ["Host", "Columns x classes", "geotiny, ns a row", "scikit-learn", "Ratio"]
    print_table(header, measure_host_speeds())


if __name__ == "__main__":
    main()
