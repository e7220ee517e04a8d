"""Whether a window stage leaves enough of a budget for the model that follows it."""

from dataclasses import dataclass

from geotiny.model.footprint import Footprint, Inventory
from geotiny.model.stages.window import Window
from geotiny.trainer.budget import Budget

_ACTIVATION_BYTES = 2


@dataclass(frozen=True)
class ModelAllowance:
    """The approximate bytes of a small model of the window's features."""

    flash: int = 420
    stack: int = 100
    flash_per_feature: int = 6

    def is_within_budget(self, window: Window, budget: Budget) -> bool:
        memory = window.get_memory()
        table_bytes = sum(table.nbytes for table in window.build_tables().values())
        exact = Footprint(
            self.flash + table_bytes + self.flash_per_feature * window.width,
            memory.state + memory.stack + self.stack + _ACTIVATION_BYTES * window.width,
            memory.state,
        )
        inventory = Inventory(exact, window.count_code_terms())
        return budget.admits_front_end(window, inventory.estimate_footprint(*budget.cores))
