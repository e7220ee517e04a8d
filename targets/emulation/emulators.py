"""Running a harness: natively, or in unicorn, simavr or QEMU."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import numpy as np

from geotiny.errors import GeotinyError
from geotiny.targets.emulation.building import SOURCE_DIRECTORY, read_flash_image, read_symbols
from geotiny.targets.emulation.cores import HOST_COMPILER, Core
from geotiny.targets.emulation.tools import Tool, run_command

BUFFER_BYTES = 8 * 2**20  # the input limit and the output limit of one run; see memory.ld
_QEMU = Tool(("qemu-system-xtensa",), "QEMU (Debian: qemu-system-misc)")


def run_harness(core: Core, program: Path, input_data: bytes, timeout_seconds: float) -> bytes:
    """Run `program` on `input_data` and return its output."""
    if core.emulator == "unicorn":
        return _run_unicorn(core, program, input_data, timeout_seconds)
    command_builders: dict[str, Callable[[Core, Path], list[object]]] = {
        "host": lambda *_: [program],
        "simavr": _prepare_simavr_command,
        "qemu": _prepare_qemu_command,
    }
    directory = program.parent
    (directory / "rows").write_bytes(input_data)
    (directory / "results").write_bytes(b"")
    run_command(command_builders[core.emulator](core, program), directory, timeout_seconds)
    return (directory / "results").read_bytes()


def _prepare_simavr_command(core: Core, program: Path) -> list[object]:
    driver = program.with_name("simavr_driver")
    if not driver.exists():
        command = [
            HOST_COMPILER.find_executable(),
            SOURCE_DIRECTORY / "simavr_driver.c",
            "-lsimavr",
            "-o",
            driver,
        ]
        try:
            run_command(command, program.parent)
        except GeotinyError as error:
            raise GeotinyError(
                "The simavr library is not installed. Install Debian's libsimavr-dev and "
                "libelf-dev."
            ) from error
    program.with_name("image").write_bytes(read_flash_image(program))
    return [driver, core.cpu]


def _prepare_qemu_command(core: Core, program: Path) -> list[object]:
    return [
        _QEMU.find_executable(),
        *("-M", "sim", "-cpu", core.cpu, "-nodefaults", "-display", "none", "-semihosting"),
        *("-icount", "shift=7,sleep=off"),  # the cycle counter then follows the instructions
        *("-device", f"loader,file={program.name},cpu-num=0"),
        *(
            "-device",
            f"loader,file=rows,addr={read_symbols(program)['harness_input']},force-raw=on",
        ),
    ]


def _run_unicorn(core: Core, program: Path, input_data: bytes, timeout_seconds: float) -> bytes:
    import unicorn
    from unicorn import arm_const, riscv_const
    from unicorn.unicorn_py3.unicorn import uclib

    from geotiny.targets.emulation._counter import ffi, lib

    image, addresses = read_flash_image(program), read_symbols(program)
    halfwords = np.frombuffer(image, "<u2", len(image) // 2)
    if core.cpu.startswith("ARM"):
        # UC_MODE_MCLASS would let an M0 run the M4's instructions and load unaligned words.
        engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        engine.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_{core.cpu}"))
        stack_register, link_register, program_counter, result_register = (
            getattr(arm_const, f"UC_ARM_REG_{name}") for name in ("SP", "LR", "PC", "R0")
        )
        is_32_bit = halfwords >= 0xE800
    else:
        engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        engine.ctl_set_cpu_model(getattr(riscv_const, f"UC_CPU_{core.cpu}"))
        stack_register, link_register, program_counter, result_register = (
            getattr(riscv_const, f"UC_RISCV_REG_{name}") for name in ("SP", "RA", "PC", "A0")
        )
        is_32_bit = halfwords & 3 == 3

    instruction_lengths = ffi.from_buffer("uint8_t[]", is_32_bit.astype(np.uint8) + 1)
    counter = ffi.new("counter *", [instruction_lengths, 0])
    # The binding accepts only Python hooks, so register the native hook through the C API.
    hook, state = (
        ctypes.c_void_p(int(ffi.cast("uintptr_t", pointer)))
        for pointer in (ffi.addressof(lib, "count_block"), counter)
    )
    address_range = ctypes.c_uint64(0), ctypes.c_uint64(2 * len(halfwords) - 1)
    handle = ctypes.byref(ctypes.c_size_t())
    uclib.uc_hook_add(engine._uch, handle, unicorn.UC_HOOK_BLOCK, hook, state, *address_range)

    engine.mem_map(0, addresses["harness_clock"])
    engine.mmio_map(
        addresses["harness_clock"], 4096, lambda *_: counter.instructions, None, None, None
    )
    engine.mem_write(0, image)
    engine.mem_write(addresses["harness_input"], input_data)
    exit_address = addresses["harness_clock"] - 4
    engine.reg_write(stack_register, addresses["stack_top"])
    engine.reg_write(link_register, exit_address | addresses["_start"] & 1)
    try:
        engine.emu_start(addresses["_start"], exit_address, timeout=int(timeout_seconds * 1e6))
    except unicorn.UcError as error:
        raise GeotinyError(f"The program crashed on {core.name}: {error}.") from None
    if engine.reg_read(program_counter) != exit_address:
        raise GeotinyError(f"The program timed out after {timeout_seconds:.0f} seconds.")
    return bytes(engine.mem_read(addresses["harness_output"], engine.reg_read(result_register)))
