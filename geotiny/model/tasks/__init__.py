"""What a model predicts, one task a module. A tagged `Task` or `Metrics` here is registered."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from geotiny.model.registry import discover_subclasses
from geotiny.model.tasks.base import Metrics, Task

TASKS = discover_subclasses(__name__, Task)

if TYPE_CHECKING:
    AnyTask = Task
    AnyMetrics = Metrics
else:
    AnyTask = reduce(or_, TASKS.values())  # msgspec decodes a union by its tags
    AnyMetrics = reduce(or_, discover_subclasses(__name__, Metrics).values())
