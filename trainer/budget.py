"""Limits on a model's flash, RAM and instructions."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel
from geotiny.model.footprint import Footprint, estimate_footprint
from geotiny.model.instructions import (
    estimate_front_end_instructions,
    estimate_instructions,
    get_cost_unit,
)
from geotiny.model.stages.base import Stage
from geotiny.model.summary import DEFAULT_CORE


class BudgetError(GeotinyError):
    """No model fits the budget."""


class ReservedStage(Protocol):
    """A stage that the search does not fit, but whose bytes it must leave free."""

    def insert_placeholder(self, model: IntegerModel) -> IntegerModel:
        """The model with a stage that is no smaller than the final one will be."""


class _Limit(NamedTuple):
    unit: str
    option: str
    maximum: int
    used: int


@dataclass(frozen=True)
class Budget:
    """Linked bytes that must suffice on each of `cores`. None is no limit.

    `ram` bounds the state plus the stack, and `stack` the stack alone. `instructions` bounds the
    slowest call on the first core, for which sizes are also reported. With `is_portable`, export
    refuses any board on which the budget does not hold.
    """

    flash: int | None = None
    ram: int | None = None
    stack: int | None = None
    cores: tuple[str, ...] = (DEFAULT_CORE,)
    reserved: tuple[ReservedStage, ...] = ()
    is_portable: bool = False
    notes: tuple[str, ...] = ()
    instructions: int | None = None

    def reserve(self, *stages: ReservedStage) -> Self:
        return replace(self, reserved=(*self.reserved, *stages))

    def measure(self, model: IntegerModel, *cores: str) -> Footprint:
        """The model's largest size with the reserved stages, by default on any of the cores."""
        model = self._insert_placeholders(model)
        size = estimate_footprint(model, *cores or self.cores)
        if self.instructions is None:
            return size
        return replace(size, instructions=estimate_instructions(model, self.cores[0]))

    def measure_largest(self, models: Iterable[IntegerModel]) -> Footprint:
        """The limits that admit each of `models`."""
        sizes = [astuple(self.measure(model)) for model in models]
        return Footprint(*np.max(sizes, axis=0).tolist())

    def count_instructions(self, model: IntegerModel, *, is_in_range: bool = False) -> int:
        model = self._insert_placeholders(model)
        return estimate_instructions(model, self.cores[0], is_in_range=is_in_range)

    def _insert_placeholders(self, model: IntegerModel) -> IntegerModel:
        for stage in self.reserved:
            model = stage.insert_placeholder(model)
        return model

    def _list_limits(self, size: Footprint) -> list[_Limit]:
        unit = get_cost_unit(self.cores[0])
        limits = (
            ("bytes of flash", "flash", self.flash, size.flash),
            ("bytes of RAM", "ram", self.ram, size.ram),
            ("bytes of stack", "", self.stack, size.ram - size.state),
            (unit, "max_instructions", self.instructions, size.instructions),
        )
        return [
            _Limit(unit, option, maximum, used)
            for unit, option, maximum, used in limits
            if maximum is not None
        ]

    def admits(self, size: Footprint) -> bool:
        return all(limit.used <= limit.maximum for limit in self._list_limits(size))

    def admits_front_end(self, stage: Stage, size: Footprint) -> bool:
        """`size` includes a model's bytes. A fifth of the instructions is left for that model."""
        if self.instructions is None:
            return self.admits(size)
        count = estimate_front_end_instructions(stage, self.cores[0])
        return self.admits(replace(size, instructions=count * 5 // 4))

    def admits_model(self, model: IntegerModel) -> bool:
        return self.admits(self.measure(model))

    def compute_headroom(self, model: IntegerModel) -> float:
        """The smallest ratio of a limit to what the model uses."""
        limits = self._list_limits(self.measure(model))
        return min((limit.maximum / max(limit.used, 1) for limit in limits), default=np.inf)

    def build_error(self, smallest: Footprint) -> BudgetError:
        """The error for a budget that not even the smallest model fits."""
        shortfalls = [
            f"{maximum:,} {unit}: the smallest needs {f'`{option}={used}`' if option else 'more'}"
            for unit, option, maximum, used in self._list_limits(smallest)
            if maximum < used
        ]
        cores = ", ".join(self.cores)
        return BudgetError(f"On {cores}, no model fits in {'; nor in '.join(shortfalls)}.")


def find_max_count(low: int, high: int, is_admitted: Callable[[int], bool]) -> int:
    """The largest admitted count in low..high, or low - 1. Every smaller one must be admitted."""
    if is_admitted(high):
        return high
    return low - 1 + bisect_left(range(low, high), True, key=lambda count: not is_admitted(count))


def parse_size(size: int | str | None) -> int | None:
    """Bytes, from a number or from text such as 2KB, 1.5k, 900B or none. 1KB is 1,024 bytes."""
    text = str(size).strip().lower()
    if text == "none":
        return None
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([km])i?)?b?", text)
    if not match:
        raise GeotinyError(f"{size!r} is not a size. Write it like 2KB, 900 or none.")
    return int(float(match[1]) * {None: 1, "k": 2**10, "m": 2**20}[match[2]])
