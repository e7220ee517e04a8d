"""The user's size options as budgets."""

from collections import Counter
from numbers import Integral

from geotiny.errors import GeotinyError
from geotiny.model.footprint import price_terms
from geotiny.model.summary import DEFAULT_CORE
from geotiny.targets.boards import find_board, load_boards
from geotiny.targets.memory_limits import get_memory_limits
from geotiny.trainer.budget import Budget
from geotiny.trainer.front_end import TrainingTable

# The cost terms of a typical small model, to judge whether a budget is of any use on a core.
_TYPICAL_ROW_TERMS = Counter(
    {"base.compact": 1, "numeric_inputs": 1, "numeric_inputs.fields": 2, "other.fields": 1}
    | {"projection": 1, "projection.4": 1, "projection.fields": 1, "support_vectors": 1}
)
_MAX_CODE_FRACTION = 0.75


def build_budgets(
    flash: int | None,
    ram: int | None,
    instructions: int | None,
    target: str | None,
    table: TrainingTable,
    has_learner: bool = False,
) -> list[Budget]:
    """The budgets to try in turn, until a model fits one.

    With a target, the budget also leaves the memory that the board's firmware needs. Without one it
    holds on every board, except on those whose code alone would take nearly all of it.
    """
    if instructions is not None and not (isinstance(instructions, Integral) and instructions > 0):
        raise GeotinyError(f"`max_instructions` must be a positive integer; got {instructions!r}.")
    if target is not None:
        board = find_board(target)
        limits = get_memory_limits(table.raw_columns, table.data.classes, board, has_learner)
        if limits.ram is not None and limits.ram <= 0:
            raise GeotinyError(
                f"A row of {len(table.raw_columns):,} floats leaves no RAM in the firmware for "
                f"{board.name}. Use fewer columns, a smaller `image`, or a larger `target`."
            )
        flash, ram = _get_minimum(flash, limits.flash), _get_minimum(ram, limits.ram)
        return [Budget(flash, ram, limits.stack, (board.core,), instructions=instructions)]
    front_end = table.front_end
    terms = _TYPICAL_ROW_TERMS + (front_end.count_typical_terms() if front_end else Counter())
    terms += Counter(class_learner=has_learner)  # the other learners are of a similar size
    all_cores = sorted({board.core for board in load_boards().values() if board.flash})
    code_bytes = {core: price_terms(terms, core).flash for core in all_cores}
    useful_limit = _MAX_CODE_FRACTION * flash if flash else max(code_bytes.values())
    # The 8-bit cores need about three times the code of the Cortex-M0, and the others under twice.
    code_limits = (useful_limit, min(useful_limit, 2 * code_bytes[DEFAULT_CORE]), 0)
    core_sets = dict.fromkeys(
        tuple(dict.fromkeys([DEFAULT_CORE, *(c for c in all_cores if code_bytes[c] <= limit)]))
        for limit in code_limits
    )
    return [
        Budget(
            flash,
            ram,
            cores=cores,
            is_portable=True,
            notes=_format_notes(cores),
            instructions=instructions,
        )
        for cores in core_sets
    ]


def _format_notes(cores: tuple[str, ...]) -> tuple[str, ...]:
    boards = load_boards().values()
    names = ", ".join(board.name for board in boards if board.flash and board.core not in cores)
    if not names:
        return ()
    return (f"The budget is too small to hold on {names}. For one of those, set `target`.",)


def _get_minimum(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
