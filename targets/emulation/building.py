"""Compiling and linking for a core, and reading the resulting ELF files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from geotiny.errors import GeotinyError
from geotiny.targets.emulation.cores import LX106_COMPILER, Core, get_core
from geotiny.targets.emulation.tools import Tool, run_command

DEFAULT_OPTIMISATION = "-Os"
OPTIMISATION_LEVELS = ("-O0", "-Og", "-O1", "-O2", "-O3", "-Os")
SOURCE_DIRECTORY = Path(__file__).parent
_LLC = Tool(("llc-22",), "Debian's llvm-22")
_ASSEMBLER = Tool(("llvm-mc-22",), "Debian's llvm-22")
_SECTION_FLAGS = ("-ffunction-sections", "-fdata-sections")
_HOST_FLAGS = ("-fno-asynchronous-unwind-tables", "-fno-stack-protector")


@dataclass(frozen=True)
class SectionSizes:
    flash: int
    static_ram: int  # .data and .bss


class Build:
    """Object files compiled from `sources` in `directory`, which can be linked in several ways."""

    def __init__(
        self,
        core: Core,
        directory: Path,
        sources: Mapping[str, str],
        flags: Sequence[str] = (),
        optimisation: str = DEFAULT_OPTIMISATION,
    ) -> None:
        if optimisation not in OPTIMISATION_LEVELS:
            raise GeotinyError(
                f"optimisation must be one of {', '.join(OPTIMISATION_LEVELS)}; "
                f"got {optimisation!r}."
            )
        self.core, self.directory, self.flags = core, directory, [optimisation, *flags]
        self.compiler = core.compiler.find_executable()
        self._uses_llvm = core.name == "xtensa-lx6" and self.compiler.name.startswith("clang")
        for name, text in sources.items():
            (directory / name).write_text(text, encoding="utf-8")
        translation_units = [name for name in sources if name.endswith((".c", ".cpp"))]
        self._objects = [self._compile_source(Path(name), self.flags) for name in translation_units]

    def _compile_source(self, source: Path, flags: Sequence[str]) -> str:
        object_file = f"{source.name}.o"
        command = [self.compiler, *self.core.flags, *_SECTION_FLAGS, *flags, source]
        if not self._uses_llvm:
            host_flags = _HOST_FLAGS * (self.core.emulator == "host")
            run_command(
                [*command, *host_flags, "-fstack-usage", "-c", "-o", object_file], self.directory
            )
            return object_file
        code = run_command(
            [*command, "--target=xtensa", "-S", "-emit-llvm", "-o", "-"], self.directory
        )
        _compile_for_esp32(code, self.directory / object_file)
        return object_file

    def _link_program(self, name: str, inputs: Iterable[object]) -> Path:
        linker = LX106_COMPILER.find_executable() if self._uses_llvm else self.compiler
        flags = [*self.core.flags, *self.flags]
        run_command(
            [linker, *flags, *inputs, *self._objects, *self.core.libraries, "-o", name],
            self.directory,
        )
        return self.directory / name

    def link_entry(self, entry: str, *other_entries: str) -> Path:
        """Link functions and their dependencies without start-up code, to measure their size."""
        options = ["-nostartfiles", f"-Wl,--gc-sections,-e,{entry},-u,{entry}"]
        options += [f"-Wl,-u,{other}" for other in other_entries]
        if self.core.emulator == "simavr":  # allow models larger than the chip to be measured
            options += [
                f"-Wl,--defsym=__{region}_REGION_LENGTH__=8M" for region in ("TEXT", "DATA")
            ]
            options += ["-Wl,--noinhibit-exec"]
        elif self.core.emulator == "host":
            options += ["-static", "-Wl,--build-id=none"]
        else:
            options += self._get_linker_script_flags()
        return self._link_program(f"{entry}.standalone", options)

    def link_harness(self, entry: str, defines: Mapping[str, object]) -> Path:
        """Link a program that calls `entry` on each input row."""
        flags = [f"-D{name}={value}" for name, value in {**defines, "ENTRY": entry}.items()]
        # The harness is always optimised, so that its own size and stack use are constant.
        inputs: list[object] = [
            self._compile_source(SOURCE_DIRECTORY / "harness.c", [DEFAULT_OPTIMISATION, *flags])
        ]
        if self.core.emulator != "host":
            inputs += ["-Wl,--gc-sections"]
        if self.core.emulator in ("unicorn", "qemu"):
            inputs += self._get_linker_script_flags()
        if self.core.emulator == "qemu":
            has_register_windows = self.core.cpu != "lx106"
            inputs += [f"-DWINDOWED={has_register_windows:d}", SOURCE_DIRECTORY / "xtensa_start.S"]
        return self._link_program(f"{entry}.elf", inputs)

    def _get_linker_script_flags(self) -> list[str]:
        origin = 0x60000000 if self.core.emulator == "qemu" else 0
        return [f"-Wl,--defsym=origin={origin}", f"-T{SOURCE_DIRECTORY / 'memory.ld'}"]

    def get_frame_size(self, function: str) -> int:
        """Return the bytes of the stack frame of `function`, or 0 if it is not reported."""
        reports = "".join(report.read_text() for report in self.directory.glob("*.su"))
        return max(map(int, re.findall(rf":{function}\t(\d+)", reports)), default=0)

    def get_compiler_version(self) -> str:
        return run_command([self.compiler, "--version"], self.directory).decode().splitlines()[0]


@contextmanager
def compile_sources(
    sources: Mapping[str, str],
    core: str,
    flags: Sequence[str] = (),
    optimisation: str = DEFAULT_OPTIMISATION,
) -> Iterator[Build]:
    """Compile `sources`, C or C++ text by file name, in a temporary directory."""
    with TemporaryDirectory(prefix="geotiny-") as directory:
        yield Build(get_core(core), Path(directory), sources, flags, optimisation)


def _compile_for_esp32(code: bytes, object_file: Path) -> None:
    """Compile LLVM IR with llc, which supports the ESP32 although clang's driver does not."""
    directory, cpu_flags = object_file.parent, ("-mcpu=esp32", "-mattr=-mul32high,-fp,-dfpaccel")
    code = re.sub(rb'"target-(cpu|features)"="[^"]*"', b"", code)
    code = re.sub(rb" (local_)?unnamed_addr", b"", code)  # keeps one section per table
    code = run_command(
        [_LLC.find_executable(), *cpu_flags, "-function-sections", "-data-sections"],
        directory,
        stdin=code,
    )
    # By default, llc emits a function's literals unaligned in the preceding function's section.
    literal_section = rb'.pushsection .literal\1,"ax"\n.p2align 2\n\1: .4byte \2\n.popsection'
    code = re.sub(
        rb"\.literal (\S+), (.*)", literal_section, code.replace(b".literal_position", b"")
    )
    assembler_command = [_ASSEMBLER.find_executable(), "-triple=xtensa", *cpu_flags]
    run_command([*assembler_command, "-filetype=obj", "-o", object_file], directory, stdin=code)
    # Emulate GCC's -fstack-usage report from each function's `entry` instruction.
    frames = re.findall(rb"^(\w+):.*\n(?:\s*[#.].*\n)*\s*entry\s+a1, (\d+)", code, re.MULTILINE)
    object_file.with_suffix(".su").write_bytes(b"".join(b":%s\t%s\n" % record for record in frames))


def read_section_sizes(program: Path) -> SectionSizes:
    with program.open("rb") as stream:
        sections = [
            section
            for section in ELFFile(stream).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOTE"
        ]
    return SectionSizes(
        sum(section["sh_size"] for section in sections if section["sh_type"] != "SHT_NOBITS"),
        sum(section["sh_size"] for section in sections if section["sh_flags"] & SH_FLAGS.SHF_WRITE),
    )


def read_symbols(program: Path) -> dict[str, int]:
    with program.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}


def read_flash_image(program: Path) -> bytes:
    """Return the loadable segments as one image that starts at address 0."""
    image = bytearray()
    with program.open("rb") as stream:
        for segment in ELFFile(stream).iter_segments("PT_LOAD"):
            if data := segment.data():
                start = segment["p_paddr"]
                image.extend(bytes(max(0, start - len(image))))
                image[start : start + len(data)] = data
    return bytes(image)
