"""Fit the costs of operations on emulated cores, and write geotiny/model/instruction_costs/.

`python -m benchmarks.instruction_model rows` covers the stages that read a row. Refit that first.
Any other GROUP is a module of size_samples/, and fits only the operations of its first stage.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import singledispatch
from importlib import import_module
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from msgspec.structs import replace
from scipy.optimize import linprog, nnls

from benchmarks.common import print_table
from benchmarks.size_model import read_costs, truncate_source, write_costs
from benchmarks.size_samples.classification import StageSampler, build_columns
from geotiny.codegen.c import generate_c_sources
from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.fixed_point import UINT8_MAX, ExponentialScale
from geotiny.model.footprint import take_inventory
from geotiny.model.instructions import count_operations
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.base import Stage
from geotiny.model.stages.centroids import Centroids
from geotiny.model.stages.decision import Decision
from geotiny.model.stages.decision_tree import DecisionTree
from geotiny.model.stages.forest import Forest
from geotiny.model.stages.gate import UNDECIDED, Gate
from geotiny.model.stages.image import Image
from geotiny.model.stages.kernel import Kernel
from geotiny.model.stages.precise_kernel import PreciseKernel
from geotiny.model.stages.prototypes import Prototypes
from geotiny.model.stages.radial_basis import RadialBasis
from geotiny.model.stages.rejection import Rejection
from geotiny.model.tasks.classification import Classification
from geotiny.model.test_vectors import EXTREME_VALUES, generate_test_inputs, generate_test_stream
from geotiny.targets.emulation import CORES, simulate
from geotiny.targets.emulation.building import compile_sources
from geotiny.targets.emulation.measurement import measure_entry

COSTS_DIRECTORY = Path(__file__).parent.parent / "geotiny/model/instruction_costs"
SECTION = "instructions"
ROW_GROUPS = (
    *["classification", "forest"] * 5,
    *["regression", "anomaly"] * 2,
    *["precise_kernel", "operating_point", "sentinel_mask"],
)
MAX_TABLE_BYTES = 12_000
MARGIN = 1.1


@singledispatch
def defeat_early_exit(stage: Stage) -> Stage:
    """A stage of the same shape that takes its slowest path on most rows."""
    return stage


def _repeat_first_row(points: np.ndarray) -> np.ndarray:
    return np.repeat(points[:1], len(points), axis=0)


@defeat_early_exit.register
def _equalise_prototypes(stage: Prototypes) -> Stage:
    return replace(
        stage, vectors=replace(stage.vectors, points=_repeat_first_row(stage.vectors.points))
    )


@defeat_early_exit.register
def _equalise_centroids(stage: Centroids) -> Stage:
    return replace(stage, points=0 * stage.points, radius=np.ones_like(stage.radius))


@defeat_early_exit.register
def _widen_kernel(stage: Kernel) -> Stage:
    vectors = stage.vectors
    centred = replace(
        vectors, points=np.full_like(vectors.points, (1 << min(vectors.bits, 15)) // 2)
    )
    return replace(stage, vectors=centred, scale=ExponentialScale(1025, 11))


@defeat_early_exit.register
def _widen_precise_kernel(stage: PreciseKernel) -> Stage:
    return replace(stage, distance_shift=8 * (stage.vectors.metric == "gaussian"))


@defeat_early_exit.register
def _widen_radial_basis(stage: RadialBasis) -> Stage:
    return replace(stage, inverse_width=stage.inverse_width.clip(1, 300), width_shift=15)


@defeat_early_exit.register
def _open_boxes(stage: Rejection) -> Stage:
    corners = np.zeros_like(stage.corners.points)
    corners[1::2, :-1] = (1 << min(stage.corners.bits, 15)) - 1
    corners[::2, -1] = 1  # only the last bound fails
    return replace(stage, corners=replace(stage.corners, points=corners))


@defeat_early_exit.register
def _open_gate(stage: Gate) -> Stage:
    """Only the second leaf decides, so that the compiler keeps the tree."""
    return replace(stage, leaf_class=np.where(np.arange(stage.leaf_class.size) == 1, 0, UNDECIDED))


@defeat_early_exit.register
def _shorten_audio(stage: Audio) -> Stage:
    """A short test clip then holds a word or a window that ends with a frame."""
    if stage.words:
        return replace(stage, words=replace(stage.words, radius=stage.words.radius // 8), gate=None)
    return replace(stage, steady=replace(stage.pooling, frame_count=2))


def isolate_first_stage(model: IntegerModel) -> IntegerModel:
    """One split replaces the later stages, so that their bound hides none of the first's cost."""
    stage = model.stages[0]
    if isinstance(stage, Image):
        stage = replace(stage, outputs_activations=False, quantiser=None)
    forest = Forest(*np.zeros((3, 1), int), np.array([0, -1, -2]))
    tree = DecisionTree(forest, 2, np.arange(2), np.ones(2, int))
    task = Classification(("a", "b"), ExponentialScale.from_rate(1))
    return IntegerModel(model.columns, task, (stage, tree))


def generate_unrolled_model(seed: int) -> IntegerModel:
    """Linear heads that have an unrolled loop and fit an Uno, which the size samples rarely are."""
    sampler = StageSampler(seed)
    columns, class_count = build_columns(sampler.draw_size(80, 130)), sampler.draw_size(55, 80)
    quantiser = sampler.draw_input_quantiser(len(columns), UINT8_MAX)
    heads = sampler.draw_dense(4 << seed % 2, quantiser.width, class_count)
    task = Classification(tuple(range(class_count)), ExponentialScale.from_rate(1))
    return IntegerModel(
        columns, task, (quantiser, heads, Decision.from_rule("argmax", class_count))
    )


def generate_models(group: str, model_count: int) -> list[IntegerModel]:
    groups = ROW_GROUPS if group == "rows" else (group,)
    modules = [import_module(f"benchmarks.size_samples.{name}") for name in groups]
    models: Iterator[IntegerModel] = (
        modules[seed % len(modules)].generate_model(seed) for seed in count()
    )
    if group == "rows":
        row_models = (model for model in models if not model.front_end)
        models = chain(map(generate_unrolled_model, range(model_count // 10)), row_models)
    else:
        models = map(isolate_first_stage, models)
    suitable = (
        replace(model, stages=tuple(map(defeat_early_exit, model.stages)))
        for model in models
        if take_inventory(model).exact.flash <= MAX_TABLE_BYTES
    )
    return list(islice(suitable, model_count))


def measure_worst_cost(model: IntegerModel, core: str) -> float:
    """NaN if the model exceeds the core's memory."""
    try:
        if model.front_end:
            return simulate(model, generate_test_stream(model, 4), core).worst_cost or np.nan
        entry, sources = model.task.get_budgeted_entry(False), generate_c_sources(model, "model")
        sources["model.c"] = truncate_source(sources["model.c"], f"model_{entry.name}", 0)
        constant_rows = np.outer([*EXTREME_VALUES[:3], 0, 1e-3, -3], np.ones(len(model.columns)))
        rows = np.vstack([generate_test_inputs(model, 6), constant_rows])
        with compile_sources(sources, core) as build:
            signature = (entry.return_type, entry.output_count, entry.output_type)
            return measure_entry(build, f"model_{entry.name}", rows, *signature).costs.max()
    except GeotinyError:
        return np.nan


def fit_costs(counts: np.ndarray, remainders: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The relatively tightest bound in which no operation costs less than by least squares."""
    counts, remainders = counts / totals[:, None], remainders / totals
    bounds = [(cost, None) for cost in nnls(counts, remainders, maxiter=10_000)[0]]
    costs = linprog(counts.sum(axis=0) + 1e-9, -counts, -remainders, bounds=bounds).x
    return np.round(MARGIN * costs + 0.005, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group")
    parser.add_argument("--models", type=int, default=150)
    parser.add_argument("--jobs", type=int, default=-1)
    cores = [name for name, core in CORES.items() if core.unit]
    parser.add_argument("--cores", nargs="+", choices=cores, default=cores)
    options = parser.parse_args()

    path, paths = COSTS_DIRECTORY / f"{options.group}.json", [*COSTS_DIRECTORY.glob("*.json")]
    other_paths = [other for other in paths if other != path and options.group != "rows"]
    fixed_costs, costs = read_costs(other_paths), read_costs([path] if path in paths else [])
    models, rows = generate_models(options.group, options.models), []
    operations: list[Counter[str]] = list(map(count_operations, models))
    for core in options.cores:
        prices = fixed_costs.get(core, {}).get(SECTION, {})
        terms = sorted({term for counts in operations for term in counts} - prices.keys())
        totals = np.array(
            Parallel(options.jobs)(delayed(measure_worst_cost)(m, core) for m in models)
        )
        counts = np.array([[counter[term] for term in terms] for counter in operations], float)
        fixed = np.array([sum(prices.get(t, 0) * n for t, n in c.items()) for c in operations])
        counts, fixed, totals = (values[totals > 0] for values in (counts, fixed, totals))
        fitted = fit_costs(counts, totals - fixed / MARGIN, totals)
        costs[core] = {SECTION: dict(zip(terms, fitted.tolist(), strict=True))}
        ratios = (counts @ fitted + fixed) / totals
        rows.append([core, len(totals), f"{np.median(ratios):.2f}", f"{ratios.max():.2f}"])
    write_costs(path, terms, costs)
    print_table(["Core", "Models", "Bound / measured, median", "Largest"], rows)


if __name__ == "__main__":
    main()
