"""Builds the C core. setup.py runs this from the project's root."""

import sys
from pathlib import Path

from cffi import FFI

CORE_DIRECTORY = Path("trainer/methods/cda/core")

# Fused multiply-adds would make the model depend on the processor.
COMPILER_FLAGS = [] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-math-errno"]

ffi = FFI()
ffi.cdef((CORE_DIRECTORY / "cda.h").read_text())
ffi.set_source(
    "geotiny.trainer.methods.cda._core",
    '#include <stdint.h>\n#include "cda.h"',
    sources=[path.as_posix() for path in sorted(CORE_DIRECTORY.glob("*.c"))],
    depends=[path.as_posix() for path in sorted(CORE_DIRECTORY.glob("*.h"))],
    include_dirs=[CORE_DIRECTORY.as_posix()],
    extra_compile_args=COMPILER_FLAGS,
)
