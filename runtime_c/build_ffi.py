"""Build the host binding from every C file in `host/`; `host/common.h` gives the conventions."""

import re
import sys
from pathlib import Path

from cffi import FFI

RUNTIME_DIRECTORY = Path(__file__).parent
_BEGIN_MARKER = "/* BEGIN CFFI DECLARATIONS */"
_END_MARKER = "/* END CFFI DECLARATIONS */"


def read_declarations(path: Path) -> str:
    """Return the C declarations between the two marker comments of `path`."""
    pattern = f"{re.escape(_BEGIN_MARKER)}(.*?){re.escape(_END_MARKER)}"
    sections = re.findall(pattern, path.read_text(encoding="utf-8"), re.DOTALL)
    if len(sections) != 1:
        raise ValueError(
            f"{path} has {len(sections)} sections between {_BEGIN_MARKER} and {_END_MARKER}; "
            "expected 1"
        )
    return sections[0]


def get_project_paths(paths: list[Path]) -> list[str]:
    """Return `paths` relative to setup.py, as setuptools requires."""
    return [f"runtime_c/{path.relative_to(RUNTIME_DIRECTORY).as_posix()}" for path in paths]


stage_sources = sorted(RUNTIME_DIRECTORY.glob("host/*.c"))
declarations = "".join(
    map(read_declarations, [RUNTIME_DIRECTORY / "host" / "common.h", *stage_sources])
)

ffi = FFI()
ffi.cdef(declarations)
ffi.set_source(
    "geotiny.runtime._host",
    f"#include <stddef.h>\n#include <stdint.h>\n{declarations}",
    sources=get_project_paths(stage_sources),
    include_dirs=[str(RUNTIME_DIRECTORY)],
    depends=get_project_paths(sorted(RUNTIME_DIRECTORY.rglob("*.h"))),
    extra_compile_args=["/O2"] if sys.platform == "win32" else ["-O3"],
)
