"""Fit one group of cost terms to the real compilers, and write geotiny/model/costs/GROUP.json.

Run `python -m benchmarks.size_model GROUP` from the root, with every cross-compiler installed,
after any change to the runtime or the templates. The models come from size_samples/GROUP.py. Terms
that another group's file prices stay fixed, so refit `classification` first. After a change to one
routine, `--terms` refits only its terms, so that the groups fitted on the others remain valid.
"""

import argparse
import json
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linprog

from benchmarks import size_samples
from benchmarks.common import print_table
from geotiny.codegen.c import generate_c_sources
from geotiny.errors import GeotinyError
from geotiny.model.footprint import take_inventory
from geotiny.model.summary import DEFAULT_CORE
from geotiny.targets.emulation import CORES
from geotiny.targets.emulation.building import (
    Build,
    compile_sources,
    read_section_sizes,
    read_symbols,
)
from geotiny.targets.emulation.learning import list_budgeted_symbols

COSTS_DIRECTORY = Path(__file__).parent.parent / "geotiny/model/costs"
MEMORIES = ("flash", "ram")
COMPACT_TERM = "base.compact"
FOLD_COUNT = 5
MIN_REPEAT_COUNT = 8
BATCH_SIZE = 25
MAX_CODE_BYTES = 3000  # a model is measured on a core only if its tables leave this much flash
AVR_RESERVE_BYTES = 128  # avr-gcc's code size for rare shapes varies more than the sample shows
# On AVR, a string in the translation unit links the routine that copies it to RAM.
STRING_SOURCE = 'const char *get_label(void) { return "label"; }'
# Stack that the compiler does not report: its own routines, assembly, register windows, red zone.
UNREPORTED_STACK_BYTES = {"simavr": 16, "qemu": 32, "host": 136, "unicorn": 8}

Costs = dict[str, dict[str, dict[str, float]]]  # bytes by core, memory and term


@dataclass
class Sample:
    """A model's cost terms, and its measured bytes beyond the exact count, by core and memory."""

    terms: Counter[str]
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)


def truncate_source(source: str, entry: str, extra_function_count: int) -> str:
    """Remove the functions after `entry`, except `extra_function_count`, to save compile time."""
    definition = re.search(rf"^\w.*\b{entry}\(", source, re.MULTILINE)
    if not definition:
        raise ValueError(f"the export does not define {entry}")
    functions = source[definition.start() :].split("\n}\n")
    kept_functions = functions[: 1 + extra_function_count]
    terminator = "\n}\n" * (len(kept_functions) < len(functions))
    return source[: definition.start()] + "\n}\n".join(kept_functions) + terminator


def measure_entry_sizes(build: Build, name: str, *entries: str) -> tuple[int, int]:
    """Return the flash of `entries`, and their RAM with the frame of each function they link."""
    program = build.link_entry(*entries)
    sizes = read_section_sizes(program)
    symbols = {symbol.partition(".")[0] for symbol in read_symbols(program)}  # without .isra.0
    frames = {
        symbol: build.get_frame_size(rf"{symbol}(?:\.[\w.]+)?")
        for symbol in symbols
        if symbol.startswith((f"{name}_", "gt_"))
    }
    # One entry runs at a time. The last of a learner's takes no learner, so it may hold a copy.
    entry_frames = [frames.pop(entry, 0) for entry in entries]
    frame_bytes = max(entry_frames[:-1] or entry_frames) + sum(frames.values())
    return sizes.flash, sizes.static_ram + frame_bytes + UNREPORTED_STACK_BYTES[build.core.emulator]


def measure_samples(
    group: str, seeds: range, cores: list[str], prefixes: tuple[str, ...] = ("",)
) -> list[Sample]:
    """The models that have a term with one of `prefixes` are compiled, as one translation unit."""
    module = import_module(f"{size_samples.__name__}.{group}")
    headers, sources, entries, inventories = {}, {}, {}, {}
    for seed in seeds:
        name, model = f"m{seed}", module.generate_model(seed)
        default_entry = model.task.get_budgeted_entry(bool(model.front_end)).name
        entries[name] = [f"{name}_{default_entry}{getattr(module, 'ENTRY_SUFFIX', '')}"]
        inventories[name] = take_inventory(model)
        if not any(term.startswith(prefixes) for term in inventories[name].terms):
            continue
        headers |= generate_c_sources(model, name)
        # With a second entry point, the code that they share is not inlined, as in a whole export.
        extra_count = int(bool(model.front_end))
        sources[name] = headers.pop(f"{name}.c")
        if model.learner:
            entries[name] = list_budgeted_symbols(model, name)
        else:
            sources[name] = truncate_source(sources[name], entries[name][0], extra_count)
    samples = {name: Sample(inventory.terms) for name, inventory in inventories.items()}
    for core in cores if sources else ():
        max_table_bytes = CORES[core].flash - MAX_CODE_BYTES
        names = [name for name in sources if inventories[name].exact.flash < max_table_bytes]
        unit = "\n".join([STRING_SOURCE, *(sources[name] for name in names)])
        with compile_sources(headers | {"models.c": unit}, core) as build:
            for name in names:
                try:
                    flash, ram = measure_entry_sizes(build, name, *entries[name])
                except GeotinyError as error:
                    print(f"Skipping {name} on {core}: {error}", file=sys.stderr)
                    continue
                exact = inventories[name].exact
                array_bytes = exact.ram - exact.state  # the caller allocates the state
                samples[name].sizes[core] = {
                    "flash": flash
                    - exact.flash
                    + getattr(module, "FLASH_RESERVE_BYTES", {}).get(core, 0),
                    "ram": ram - array_bytes,
                }
    return list(samples.values())


def select_base_terms(terms: list[str], counts: np.ndarray) -> dict[int, np.ndarray]:
    """Partition the samples among the most frequent terms, which carry the safety margins.

    Returns a sample mask by term index. The `base.*` terms take precedence.
    """
    is_present, is_unassigned, masks = counts > 0, np.ones(len(counts), bool), {}
    priorities = [
        (
            not term.startswith("base."),
            counts[:, index].max() > 1,
            -is_present[:, index].sum(),
            index,
        )
        for index, term in enumerate(terms)
    ]
    for *_, index in sorted(priorities):
        if (mask := is_unassigned & is_present[:, index]).any():
            masks[index] = mask
            is_unassigned = is_unassigned & ~mask
    return masks


def fit_upper_bound(counts: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the non-negative costs that bound every size with the least weighted sum."""
    return linprog(weights @ counts + 1e-3, -counts, -sizes).x


def fit_costs(
    terms: list[str], counts: np.ndarray, sizes: np.ndarray, weights: np.ndarray, min_margin: int
) -> np.ndarray:
    """Each base term is raised by `min_margin` plus the largest held-out underestimate.

    Where a repeated term dominates a model, such as an unrolled split, that term is raised instead.
    """
    folds, underestimates = np.arange(len(sizes)) // 5 % FOLD_COUNT, np.zeros(len(sizes))
    for fold in np.unique(folds):
        is_training = folds != fold
        costs = fit_upper_bound(counts[is_training], sizes[is_training], weights[is_training])
        has_unseen_term = counts[:, ~counts[is_training].any(axis=0)].any(axis=1)
        underestimates[~is_training] = ((sizes - counts @ costs) * ~has_unseen_term)[~is_training]
    costs = fit_upper_bound(counts, sizes, weights)
    dominant = (counts * costs).argmax(axis=1)
    dominant_counts = counts[np.arange(len(counts)), dominant]
    is_repeated = dominant_counts >= MIN_REPEAT_COUNT
    margins = np.zeros(len(costs))
    np.maximum.at(
        margins, dominant[is_repeated], (underestimates / dominant_counts.clip(1))[is_repeated]
    )
    costs, underestimates = costs + margins, underestimates * ~is_repeated
    for index, mask in select_base_terms(terms, counts).items():
        costs[index] += min_margin + underestimates[mask].max(initial=0)
    return np.abs(np.ceil(costs * 2 - 1e-6)) / 2  # abs removes -0.0


def fit_core(
    core: str, samples: list[Sample], terms: list[str], fixed_costs: dict[str, dict[str, float]]
) -> tuple[dict[str, dict[str, float]], list[object]]:
    """Return the costs of `terms` by memory, and the core's row of the printed table."""
    samples = [sample for sample in samples if core in sample.sizes]
    counts = np.array([[sample.terms[term] for term in terms] for sample in samples], float)
    is_compact = np.array([COMPACT_TERM in sample.terms for sample in samples])
    is_fitted = counts.any(axis=1)
    costs_by_memory, row = {}, [core, len(samples)]
    for memory in MEMORIES:
        prices = fixed_costs.get(memory, {})
        sizes = np.array(
            [
                sample.sizes[core][memory]
                - sum(prices.get(term, 0) * count for term, count in sample.terms.items())
                for sample in samples
            ]
        )
        has_reserve = memory == "flash" and CORES[core].emulator == "simavr"
        reserves = AVR_RESERVE_BYTES * has_reserve * ~is_compact
        weights, min_margin = 1 + 20 * is_compact, 4 if core == DEFAULT_CORE else 12
        costs = fit_costs(
            terms, counts[is_fitted], (sizes + reserves)[is_fitted], weights[is_fitted], min_margin
        )
        costs_by_memory[memory] = dict(zip(terms, costs.tolist(), strict=True))
        excess = counts @ costs - sizes
        if excess.min() < 0:
            print(f"The fixed terms underestimate {memory} on {core}.", file=sys.stderr)
        row += [
            f"{values.mean():.0f} ({values.max():.0f})" if values.size else "-"
            for values in (excess[is_compact], excess[~is_compact])
        ]
    return costs_by_memory, row


def read_costs(paths: list[Path]) -> Costs:
    costs: Costs = {}
    for path in paths:
        document = json.loads(path.read_text())
        for index, core in enumerate(document["cores"]):
            for memory in document.keys() - {"cores"}:
                prices = {term: row[index] for term, row in document[memory].items()}
                costs.setdefault(core, {}).setdefault(memory, {}).update(prices)
    return costs


def write_costs(path: Path, terms: list[str], costs: Costs) -> None:
    """One line a term, with one cost a core."""
    cores = [core for core in CORES if core in costs]
    sections = [f'"cores": {json.dumps(cores)}']
    for memory in sorted(costs[cores[0]]):
        lines = ",\n".join(
            f"  {json.dumps(term)}: {json.dumps([costs[core][memory][term] for core in cores])}"
            for term in terms
        )
        sections.append(f'"{memory}": {{\n{lines}\n}}')
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = [module.name for module in iter_modules(size_samples.__path__)]
    parser.add_argument("group", choices=groups)
    parser.add_argument("--models", type=int, default=500, help="the Cortex-M0 gets 60%% more")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--cores", nargs="+", choices=CORES, default=[*CORES], help="the others keep their costs"
    )
    parser.add_argument(
        "--terms", nargs="+", default=[""], metavar="PREFIX", help="the others keep their costs"
    )
    parser.add_argument("--output", type=Path, help="default: the group's file in the package")
    options = parser.parse_args()
    if options.models < 10:
        parser.error(f"--models must be at least 10; got {options.models}")

    seeds = range(options.models)
    extra_seeds = range(options.models, options.models * 8 // 5 * (DEFAULT_CORE in options.cores))
    module = import_module(f"{size_samples.__name__}.{options.group}")
    batch_size = getattr(module, "BATCH_SIZE", BATCH_SIZE)
    batches = Parallel(options.jobs)(
        delayed(measure_samples)(
            options.group, seed_range[start : start + batch_size], cores, tuple(options.terms)
        )
        for seed_range, cores in ((seeds, options.cores), (extra_seeds, [DEFAULT_CORE]))
        for start in range(0, len(seed_range), batch_size)
    )
    samples = [sample for batch in batches for sample in batch]

    group_path, paths = COSTS_DIRECTORY / f"{options.group}.json", [*COSTS_DIRECTORY.glob("*.json")]
    fixed_costs = read_costs([path for path in paths if path != group_path])
    fixed_terms = {term for prices in fixed_costs.values() for term in prices["flash"]}
    terms = sorted({term for sample in samples for term in +sample.terms} - fixed_terms)
    if not terms:
        sys.exit(f"Other groups already price every term of {options.group}.")
    refitted_terms = [term for term in terms if term.startswith(tuple(options.terms))]
    if not refitted_terms:
        parser.error(f"no term of {options.group} starts with --terms {' '.join(options.terms)}")
    costs, rows = read_costs([path for path in paths if path == group_path]), []
    for core in options.cores:
        current = {memory: costs.get(core, {}).get(memory, {}) for memory in MEMORIES}
        fixed = {
            memory: {term: cost for term, cost in prices.items() if term not in refitted_terms}
            | fixed_costs.get(core, {}).get(memory, {})
            for memory, prices in current.items()
        }
        fitted, row = fit_core(core, samples, refitted_terms, fixed)
        costs[core] = {memory: current[memory] | fitted[memory] for memory in MEMORIES}
        rows.append(row)
    if stale_cores := [core for core in costs if not costs[core]["flash"].keys() >= set(terms)]:
        sys.exit(f"There are new terms, so --cores must include {' '.join(stale_cores)}.")
    write_costs(options.output or group_path, terms, costs)
    headers = [f"Excess {name}, {code}" for name in MEMORIES for code in ("compact", "general")]
    print_table(["Core", "Models", *headers], rows)


if __name__ == "__main__":
    main()
