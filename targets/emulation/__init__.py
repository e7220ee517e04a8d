"""Running exported C on each instruction set, without a board."""

from geotiny.targets.emulation.cores import CORES
from geotiny.targets.emulation.measurement import Measurement, measure_flash_bytes, measure_function
from geotiny.targets.emulation.simulation import SimulationResult, simulate

__all__ = [
    "CORES",
    "Measurement",
    "SimulationResult",
    "measure_flash_bytes",
    "measure_function",
    "simulate",
]
