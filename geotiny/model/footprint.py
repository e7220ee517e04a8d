"""The size model: a model's flash and RAM, without a cross-compiler.

Tables and arrays are counted exactly. Code and the rest of the stack are bounded by a cost for each
term that the stages count. `python -m benchmarks.size_model` fits those costs to real compilers.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from geotiny.errors import GeotinyError
from geotiny.model.integer import IntegerModel
from geotiny.model.summary import DEFAULT_CORE
from geotiny.model.tables import Table, count_blocks

_BLOCK_FLASH_BYTES, _BLOCK_STACK_BYTES = 12, 4  # a block's address and alignment
_STACK_THRESHOLDS = (48, 112, 480, 1000)  # larger frames need longer addressing modes


@dataclass(frozen=True)
class Footprint:
    """Upper bounds on the bytes that the budgeted entry point takes at -Os, with all that it links.

    `ram` includes the stack and `state`, the part that persists between calls. `instructions`
    is 0 unless a budget limits it.
    """

    flash: int
    ram: int
    state: int = 0
    instructions: int = 0


@dataclass(frozen=True)
class Inventory:
    """The exactly counted bytes of a model, and the cost terms that bound the rest."""

    exact: Footprint
    terms: Counter[str]

    def estimate_footprint(self, *cores: str) -> Footprint:
        """The largest flash, and the largest RAM, on any of the cores."""
        code = [price_terms(self.terms, core) for core in cores]
        return Footprint(
            self.exact.flash + max(size.flash for size in code),
            self.exact.ram + max(size.ram for size in code),
            self.exact.state,
        )


def estimate_footprint(model: IntegerModel, *cores: str) -> Footprint:
    return take_inventory(model).estimate_footprint(*cores or [DEFAULT_CORE])


def take_inventory(model: IntegerModel) -> Inventory:
    stages = [pair for pair in model.get_stages_with_inputs() if pair[0].is_in_budget]
    tables: list[Table] = []
    terms: Counter[str] = Counter()
    for stage, port in stages:
        stage_tables = stage.build_tables()
        tables += stage_tables.values()
        terms += stage.count_cost_terms(port, stage_tables)
    block_count = count_blocks(tables)
    is_compact = not block_count and all(stage.has_compact_code for stage, _ in stages)
    form = "compact" if is_compact else "general"
    has_activations = any(port.kind == "activations" for _, port in stages)
    terms[f"base.{form if has_activations else 'unquantised'}"] = 1

    # The front end's arrays are in a stack frame of their own.
    frame_bytes = sum(stage.get_memory().stack for stage in model.row_stages)
    frame_bytes += _BLOCK_STACK_BYTES * block_count
    terms.update(f"stack>{size}" for size in _STACK_THRESHOLDS if frame_bytes > size)
    front_end_bytes = model.front_end.get_memory().stack if model.front_end else 0
    front_end_bytes += sum(stage.get_memory().stack for stage in model.sample_stages)
    front_end_bytes += model.smoothing.get_memory().stack if model.smoothing else 0
    state_bytes = sum(stage.get_memory().state for stage in model.stages)
    if model.smoothing:
        state_bytes += 4 * (model.smoothed_score_count - model.smoothing.score_count)
    table_bytes = sum(table.nbytes + table.nbytes % 2 for table in tables)
    flash = table_bytes + _BLOCK_FLASH_BYTES * block_count
    ram = frame_bytes + front_end_bytes + state_bytes
    return Inventory(Footprint(flash, ram, state_bytes), terms)


def price_terms(terms: Mapping[str, int], core: str) -> Footprint:
    flash, ram = (
        math.ceil(sum(costs[name] * count for name, count in terms.items()))
        for costs in _get_costs(core)
    )
    return Footprint(flash, ram)


def get_core_names() -> list[str]:
    return list(_load_costs())


def _get_costs(core: str) -> list[dict[str, float]]:
    costs = _load_costs()
    if core not in costs:
        raise GeotinyError(f"core must be one of {', '.join(costs)}; got {core!r}.")
    return costs[core]


@cache
def _load_costs() -> dict[str, list[dict[str, float]]]:
    """For each core, each term's bytes of flash and of RAM. A file prices one group of terms."""
    costs: dict[str, list[dict[str, float]]] = {}
    for path in files("geotiny.model").joinpath("costs").iterdir():
        group = json.loads(path.read_text())
        for index, core in enumerate(group["cores"]):
            for memory, prices in zip(
                ("flash", "ram"), costs.setdefault(core, [{}, {}]), strict=True
            ):
                prices.update({term: row[index] for term, row in group[memory].items()})
    return costs
