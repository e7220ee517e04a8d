"""The export compiles without a warning as C++11, and with clang. The emulated cores' tests
compile it as C99 with each GCC."""

import subprocess

import pytest
from cores import REQUIRED_TOOLS, WARNING_FLAGS
from random_models import generate_model
from toolchains import requires

from geotiny.codegen.c import generate_c_sources
from geotiny.targets.emulation import CORES

MODEL_SHAPES = {
    "prototypes4": {},
    "cro": {"feature_count": 71, "projection_width": 16},
    "laplacian16": {},
}
COMPILERS = [
    *(
        [REQUIRED_TOOLS[name][0], *core.flags]
        for name, core in CORES.items()
        if name != "xtensa-lx6"
    ),
    ["clang-22"],
    *(
        ["clang-22", f"--target={architecture}-none-eabi", "-ffreestanding"]
        for architecture in ("thumbv6m", "thumbv7em")
    ),
]


@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(command, marks=requires(command[0]), id=" ".join(command[:2]))
        for command in COMPILERS
    ],
)
def test_export_compiles_without_warnings(compiler, tmp_path):
    for kind, shape in MODEL_SHAPES.items():
        for name, source in generate_c_sources(generate_model(kind, 1, **shape), kind).items():
            (tmp_path / name).write_text(source)
    (tmp_path / "all.c").write_text("".join(f'#include "{kind}.c"\n' for kind in MODEL_SHAPES))
    languages = [["-xc++", "-std=c++11"], ["-std=c99"]][: 2 if "clang" in compiler[0] else 1]
    for language in languages:
        command = [*compiler, *language, *WARNING_FLAGS, "-Os", "-c", "all.c"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
