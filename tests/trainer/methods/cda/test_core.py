import subprocess
from pathlib import Path

import pytest
from toolchains import requires

from geotiny.trainer.methods import cda

CORE_DIRECTORY = Path(cda.__file__).parent / "core"
WARNING_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZER_FLAGS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


def compile_and_run(output_directory, compiler, *flags):
    program = output_directory / "fit_generated"
    sources = [Path(__file__).with_name("fit_generated.c"), *CORE_DIRECTORY.glob("*.c")]
    options = [
        *WARNING_FLAGS,
        "-ffp-contract=off",
        "-fno-math-errno",
        f"-I{CORE_DIRECTORY}",
        *flags,
    ]
    subprocess.run([compiler, *options, *sources, "-lm", "-o", program], check=True)
    return subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def vectorised_output(tmp_path_factory):
    output = compile_and_run(tmp_path_factory.mktemp("core"), "gcc", "-O3")
    assert max(int(line.split()[0]) for line in output.splitlines()) == 20
    assert "nan" not in output
    return output


@requires("gcc")
def test_baseline_passes_sanitizers_and_is_bit_identical(tmp_path, vectorised_output):
    assert (
        compile_and_run(tmp_path, "gcc", "-O1", "-DCDA_BASELINE_ONLY", *SANITIZER_FLAGS)
        == vectorised_output
    )


@requires("gcc", "clang-22")
def test_clang_build_is_bit_identical(tmp_path, vectorised_output):
    assert compile_and_run(tmp_path, "clang-22", "-O3") == vectorised_output
