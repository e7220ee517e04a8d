"""The instruction sets, and how to compile for each."""

from dataclasses import dataclass
from typing import Literal

from geotiny.errors import GeotinyError
from geotiny.targets.emulation.tools import Tool

CostUnit = Literal["cycles", "instructions"]

HOST_COMPILER = Tool(("cc", "gcc", "clang"), "a C compiler (Debian: gcc)")
_ARM_COMPILER = Tool(
    ("arm-none-eabi-gcc",),
    "Debian's gcc-arm-none-eabi and libnewlib-arm-none-eabi",
    "toolchain-gccarmnoneeabi",
)
_RISCV_COMPILER = Tool(
    ("riscv64-unknown-elf-gcc", "riscv32-unknown-elf-gcc", "riscv32-esp-elf-gcc"),
    "Debian's gcc-riscv64-unknown-elf",
    "espressif/toolchain-riscv32-esp",
)
_AVR_COMPILER = Tool(("avr-gcc",), "Debian's gcc-avr and avr-libc", "toolchain-atmelavr")
LX106_COMPILER = Tool(("xtensa-lx106-elf-gcc",), "Debian's gcc-xtensa-lx106", "toolchain-xtensa")
_LX6_COMPILER = Tool(
    ("xtensa-esp32-elf-gcc", "clang-22"),
    "Debian's clang-22, llvm-22 and gcc-xtensa-lx106",
    "espressif/toolchain-xtensa-esp32",
)
# These compilers may lack a C library. Built-in functions stay enabled, as in a firmware build.
_FREESTANDING_FLAGS = ("-ffreestanding", "-fbuiltin")
_NEWLIB = ("-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", "-lm")
_LIBGCC = ("-nostdlib", "-lgcc")


@dataclass(frozen=True)
class Core:
    """`flash` and `ram` are the bytes of the chip that the core models, or of the emulator."""

    name: str
    emulator: Literal["host", "unicorn", "simavr", "qemu"]
    cpu: str  # the emulator's CPU model name
    compiler: Tool
    flags: tuple[str, ...]
    libraries: tuple[str, ...]
    flash: int = 16 * 2**20
    ram: int = 2**20

    @property
    def unit(self) -> CostUnit | None:
        if self.emulator == "host":
            return None
        return "cycles" if self.emulator == "simavr" else "instructions"


def _define_cortex_core(variant: int) -> Core:
    flags = (f"-mcpu=cortex-m{variant}", "-mthumb")
    return Core(
        f"cortex-m{variant}", "unicorn", f"ARM_CORTEX_M{variant}", _ARM_COMPILER, flags, _NEWLIB
    )


def _define_avr_core(name: str, chip: str, flash: int, ram: int) -> Core:
    return Core(name, "simavr", chip, _AVR_COMPILER, (f"-mmcu={chip}",), ("-lm",), flash, ram)


_RV32_FLAGS = ("-march=rv32imc", "-mabi=ilp32", *_FREESTANDING_FLAGS)
# clang's driver does not know the ESP32's options. Its SDK declares this one in a header.
_LX6_FLAGS = ("-D__XCHAL_HAVE_MAC16=1", *_FREESTANDING_FLAGS)
CORES = {
    core.name: core
    for core in (
        Core("host", "host", "", HOST_COMPILER, (), ("-lm",), flash=2**31),
        *map(_define_cortex_core, (0, 3, 4)),
        Core("rv32imc", "unicorn", "RISCV32_SIFIVE_E31", _RISCV_COMPILER, _RV32_FLAGS, _LIBGCC),
        _define_avr_core("avr", "atmega328p", 32 * 2**10, 2 * 2**10),
        _define_avr_core("avr-mega", "atmega2560", 256 * 2**10, 8 * 2**10),
        # QEMU has no ESP32. Its de212 lacks only the high multiplies and the FPU.
        Core("xtensa-lx6", "qemu", "de212", _LX6_COMPILER, _LX6_FLAGS, _LIBGCC),
        Core(
            "xtensa-lx106",
            "qemu",
            "lx106",
            LX106_COMPILER,
            ("-DESP8266", *_FREESTANDING_FLAGS),
            _LIBGCC,
        ),
    )
}


def get_core(name: str) -> Core:
    if name not in CORES:
        raise GeotinyError(f"core must be one of {', '.join(CORES)}; got {name!r}.")
    return CORES[name]
