"""The instruction model: the cost of a prediction, without a cross-compiler.

Each stage counts its operations, and `python -m benchmarks.instruction_model` fits their costs to
emulated cores. The unit is the instruction or, on AVR, the cycle.
"""

import json
import math
from collections import Counter
from functools import cache
from importlib.resources import files

from geotiny.model.integer import IntegerModel
from geotiny.model.stages.base import OUT_OF_RANGE, Port, Stage
from geotiny.model.summary import DEFAULT_CORE

_CALL_STEP_COUNT = 2


def count_operations(model: IntegerModel, is_in_range: bool = False) -> Counter[str]:
    terms = Counter(steps=_CALL_STEP_COUNT)
    for stage, port in model.get_stages_with_inputs():
        for term, count in stage.count_operations(port).items() if stage.is_in_budget else ():
            if not (is_in_range and term.endswith(OUT_OF_RANGE)):
                terms[term.removesuffix(OUT_OF_RANGE)] += count
        if model.learner:
            terms += stage.count_scoring_operations()
    return +terms


def estimate_instructions(model: IntegerModel, core: str, *, is_in_range: bool = False) -> int:
    """An upper bound for one call of the budgeted entry point at -Os.

    With `is_in_range`, it holds only for inputs within the range of the training data.
    """
    return _price_operations(count_operations(model, is_in_range), core)


def estimate_front_end_instructions(stage: Stage, core: str) -> int:
    """The part of that bound that a window, audio or image stage takes."""
    return _price_operations(stage.count_operations(Port("raw", 0)), core)


def _price_operations(terms: Counter[str], core: str) -> int:
    costs = _load_costs()[_get_costed_core(core)]
    return math.ceil(sum(costs[term.removesuffix(OUT_OF_RANGE)] * terms[term] for term in terms))


def format_cost(model: IntegerModel) -> str:
    core, call = _get_costed_core(model.summary.core), "push" if model.front_end else "prediction"
    return (
        f"at most {estimate_instructions(model, core):,} {get_cost_unit(core)} a {call} on {core}"
    )


def _get_costed_core(core: str) -> str:
    """The host's instructions are not counted, so the default core represents it."""
    return core if core in _load_costs() else DEFAULT_CORE


def get_cost_unit(core: str) -> str:
    return "cycles" if core.startswith("avr") else "instructions"


@cache
def _load_costs() -> dict[str, dict[str, float]]:
    costs: dict[str, dict[str, float]] = {}
    for path in files("geotiny.model").joinpath("instruction_costs").iterdir():
        group = json.loads(path.read_text())
        for index, core in enumerate(group["cores"]):
            prices = {term: row[index] for term, row in group["instructions"].items()}
            costs.setdefault(core, {}).update(prices)
    return costs
