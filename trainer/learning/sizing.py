"""The share of a budget that a learner takes."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from geotiny.model.footprint import price_terms
from geotiny.model.stages.learner import CHECKSUM_BYTES, Learner
from geotiny.trainer.budget import Budget

LearnerType = TypeVar("LearnerType", bound=Learner)

_DEFAULT_LEARNER_BYTES = 512  # an Uno's EEPROM holds two copies
_MAX_RAM_FRACTION = 0.4
_MIN_OTHER_RAM_BYTES = 420  # the bound on a small model's stack
_MAX_STATE_FLASH_FRACTION = 1 / 8
_STACK_BYTES = 150  # approximate


def get_state_allowance(budget: Budget, preferred_bytes: int = 0) -> int:
    """The bytes that a learner's state should stay within, without its checksum."""
    size = max(_DEFAULT_LEARNER_BYTES, preferred_bytes)
    if budget.ram is not None:
        size = min(size, int(_MAX_RAM_FRACTION * budget.ram), budget.ram - _MIN_OTHER_RAM_BYTES)
    return max(size // 4 * 4 - CHECKSUM_BYTES, 0)


def reserve_initial_state(learner: LearnerType, budget: Budget) -> LearnerType:
    """The learner with the table that `adapt` adds, unless that would crowd a small budget."""
    if budget.flash and learner.state_size > _MAX_STATE_FLASH_FRACTION * budget.flash:
        return learner
    return learner.replace_state(np.zeros(learner.state_size))


def subtract_learner(budget: Budget, tag: str, state_bytes: int) -> Budget:
    """Approximately what a learner leaves for a front end and the frozen stages."""
    flash, ram = budget.flash, budget.ram
    if flash is not None:
        flash -= state_bytes * (state_bytes <= _MAX_STATE_FLASH_FRACTION * flash)
        flash = max(1, flash - max(price_terms({tag: 1}, core).flash for core in budget.cores))
    if ram is not None:
        ram = max(1, ram - state_bytes - _STACK_BYTES)
    return replace(budget, flash=flash, ram=ram)
