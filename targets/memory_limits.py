"""The memory that a board leaves for a model, after the firmware's overhead."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from geotiny.errors import GeotinyError
from geotiny.model import IntegerModel, Label
from geotiny.model.footprint import Footprint, estimate_footprint
from geotiny.model.stages.confidence_limit import get_max_table_bytes
from geotiny.targets.boards import Board

# Stack bytes used by the Arduino core's loop task and by the console's calls.
_STACK_OVERHEAD = 1_024
# A bound on the code of a stage that the console links through NAME_scores, outside the budget.
_SCORING_CODE_BYTES = 1_000
_COMMAND_FLASH_BYTES, _COMMAND_RAM_BYTES = 1_500, 100  # of the console of a model with a learner


@dataclass(frozen=True)
class MemoryLimits:
    """Bytes available to a model, or None where the limit is unknown.

    `ram` bounds static state plus stack. `stack` bounds the stack alone.
    """

    flash: int | None
    ram: int | None
    stack: int | None


def estimate_firmware_overhead(
    columns: Sized, labels: Sequence[Label], board: Board, has_learner: bool = False
) -> Footprint:
    """Return the bytes used by the Arduino core, the console, the labels and one row's buffers."""
    class_count = len(labels)
    label_bytes = max((len(str(label).encode()) for label in labels), default=0) + 8
    return Footprint(
        board.firmware_flash + (class_count + 2) * label_bytes + _COMMAND_FLASH_BYTES * has_learner,
        board.firmware_ram
        + 4 * len(columns)
        + 6 * class_count
        + label_bytes
        + _COMMAND_RAM_BYTES * has_learner,
    )


def get_memory_limits(
    columns: Sized, labels: Sequence[Label], board: Board, has_learner: bool = False
) -> MemoryLimits:
    overhead = estimate_firmware_overhead(columns, labels, board, has_learner)
    scoring_bytes = _SCORING_CODE_BYTES + get_max_table_bytes(len(columns)) if labels else 0
    return MemoryLimits(
        board.flash and board.flash - overhead.flash - scoring_bytes,
        board.ram and board.ram - overhead.ram,
        board.stack and board.stack - _STACK_OVERHEAD,
    )


def estimate_scoring_flash(model: IntegerModel) -> int:
    """Return the bytes of the stages that only the scoring functions link."""
    return sum(
        _SCORING_CODE_BYTES + sum(table.nbytes for table in stage.build_tables().values())
        for stage in model.stages
        if not stage.is_in_budget
    )


def require_fit(model: IntegerModel, board: Board) -> None:
    """Raise GeotinyError if `model` and the firmware exceed the board's flash, RAM or stack."""
    size = estimate_footprint(model, board.core)
    overhead = estimate_firmware_overhead(model.columns, model.classes, board, bool(model.learner))
    # The firmware allocates a window's state statically, so it counts as RAM but not as stack.
    for memory, model_bytes, budget in (
        ("flash", size.flash, model.summary.flash_budget),
        ("RAM", size.ram, model.summary.ram_budget),
    ):
        if budget is not None and model_bytes > budget:
            raise GeotinyError(
                f"On {board.name} this model may take {model_bytes:,} bytes of {memory}, over its "
                f"budget of {budget:,}. Train again with `--target {board.name}`."
            )
    for memory, model_bytes, overhead_bytes, limit in (
        ("flash", size.flash, overhead.flash + estimate_scoring_flash(model), board.flash),
        ("RAM", size.ram, overhead.ram, board.ram),
        ("stack", size.ram - size.state, _STACK_OVERHEAD, board.stack),
    ):
        if limit is not None and model_bytes + overhead_bytes > limit:
            remedy = (
                f"Train again with `--target {board.name}`, which limits the model to "
                f"{limit - overhead_bytes:,} bytes"
                if limit > overhead_bytes
                else "Train on fewer columns"
            )
            raise GeotinyError(
                f"This model needs {model_bytes + overhead_bytes:,} bytes of {memory} "
                f"({model_bytes:,} itself and {overhead_bytes:,} for the firmware), and "
                f"{board.name} has {limit:,}. {remedy}, or choose a larger board from "
                "`geotiny targets`."
            )
