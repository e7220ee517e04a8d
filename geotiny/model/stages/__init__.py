"""The stages of an integer model, one a module. A tagged `Stage` here is registered."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from geotiny.model.registry import discover_subclasses
from geotiny.model.stages.base import Stage

STAGES = discover_subclasses(__name__, Stage)

if TYPE_CHECKING:
    AnyStage = Stage
else:
    AnyStage = reduce(or_, STAGES.values())  # msgspec decodes a union by its tags
