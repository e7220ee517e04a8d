"""The emulated cores as test parameters, each skipped where its tools are missing."""

import os
import random

import pytest
from toolchains import requires

_ARM_TOOLS = ("arm-none-eabi-gcc",)
_AVR_TOOLS = ("avr-gcc", "/usr/include/simavr")
_LX106_TOOLS = ("xtensa-lx106-elf-gcc", "qemu-system-xtensa")
REQUIRED_TOOLS = {
    "host": ("cc",),
    "cortex-m0": _ARM_TOOLS,
    "cortex-m3": _ARM_TOOLS,
    "cortex-m4": _ARM_TOOLS,
    "rv32imc": ("riscv64-unknown-elf-gcc",),
    "avr": _AVR_TOOLS,
    "avr-mega": _AVR_TOOLS,
    "xtensa-lx6": ("clang-22", "llc-22", *_LX106_TOOLS),
    "xtensa-lx106": _LX106_TOOLS,
}
_CORE_FAMILIES = (
    ("cortex-m0",),
    ("avr", "avr-mega"),
    ("xtensa-lx6", "xtensa-lx106"),
    ("cortex-m3", "cortex-m4", "rv32imc", "host"),
)
WARNING_FLAGS = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
STRICT_FLAGS = ["-std=c99", *WARNING_FLAGS]


def get_core_params(*cores):
    return [pytest.param(core, marks=requires(*REQUIRED_TOOLS[core])) for core in cores]


def sample_cores(key):
    """One core of each family, fixed by `key`; or all cores, if TEST_ALL_CORES is set."""
    if os.environ.get("TEST_ALL_CORES"):
        return ALL_CORES
    rng = random.Random(key)
    return get_core_params(*map(rng.choice, _CORE_FAMILIES))


ALL_CORES = get_core_params(*REQUIRED_TOOLS)
EMBEDDED_CORES = ALL_CORES[1:]
