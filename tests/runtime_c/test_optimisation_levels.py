"""Exported C is bit-exact, compact and free of library calls at every optimisation level."""

from pathlib import Path

import numpy as np
import pytest
from cores import ALL_CORES, REQUIRED_TOOLS, STRICT_FLAGS, get_core_params
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace
from random_models import generate_model
from random_models.stages import replace_stage
from toolchains import requires

from geotiny.codegen.c import generate_c_sources
from geotiny.model import file
from geotiny.model.stages.projection import Projection
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets.emulation import simulate
from geotiny.targets.emulation.building import compile_sources

SAVED_MODEL_DIRECTORY = Path(__file__).parents[1] / "model" / "saved"
MAX_EXTRA_FLASH_BYTES = 8192
MAX_EXTRA_STACK_BYTES = 512
MAX_EXTRA_CLANG_STACK_BYTES = 768  # clang cannot optimise single functions in a -O0 build


def load_saved_model(name):
    return file.load(SAVED_MODEL_DIRECTORY / f"{name}.geotiny")


def simulate_exactly(model, core, level):
    """Return the simulation at `level`, after asserting that it equals the host's results."""
    inputs = generate_test_stream(model, 2) if model.front_end else generate_test_inputs(model, 8)
    result = simulate(model, inputs, core, flags=[level])
    assert result.rows > 0
    assert result.mismatches == 0
    return result


def find_memory_calls(model, core, level):
    """Return the undefined mem* symbols of the whole export, which must have no warnings."""
    with compile_sources(generate_c_sources(model, "model"), core, [level, *STRICT_FLAGS]) as build:
        [object_path] = build.directory.glob("model*.o")
        with object_path.open("rb") as stream:
            symbols = ELFFile(stream).get_section_by_name(".symtab").iter_symbols()
            names = [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
    return [name for name in names if "mem" in name]


def make_bias_only_model(kind, bias, **shape):
    """Return a model whose projection has zero weights, the maximum shift and a constant bias."""
    model = generate_model(kind, 1, projection_width=40, **shape)
    layer = model.get_stage(Projection).layer
    layer = replace(
        layer,
        weights=np.zeros_like(layer.weights),
        gain=np.ones_like(layer.gain),
        shift=30,
        bias=np.full_like(layer.bias, bias),
    )
    return replace_stage(model, Projection, layer=layer)


@pytest.mark.parametrize("core", ALL_CORES)
def test_unoptimised_build_is_exact_and_within_the_overhead_limits(core):
    # Every window feature type, a trigger, companding, a projection, top-k and dense heads.
    model = generate_model("triggered", classifier="cro16")
    optimised, unoptimised = (simulate_exactly(model, core, level) for level in ("-Os", "-O0"))
    if optimised.flash_bytes is not None:
        assert unoptimised.flash_bytes - optimised.flash_bytes <= MAX_EXTRA_FLASH_BYTES
    extra_stack_bytes = unoptimised.ram_bytes - optimised.ram_bytes
    limit = (
        MAX_EXTRA_CLANG_STACK_BYTES if "clang" in unoptimised.compiler else MAX_EXTRA_STACK_BYTES
    )
    assert extra_stack_bytes <= limit


@pytest.mark.parametrize("core", get_core_params("avr-mega"))
def test_unoptimised_stack_does_not_overwrite_the_window_state(core):
    assert simulate_exactly(generate_model("overlapping"), core, "-O0").ram_bytes < 1024


@pytest.mark.parametrize(
    ("core", "name", "level"),
    [
        pytest.param(core, name, level, marks=requires(*REQUIRED_TOOLS[core]))
        for core, name, level in [
            ("host", "multilabel", "-O2"),
            ("cortex-m0", "prototypes", "-Og"),
            ("cortex-m3", "window", "-O2"),
            ("cortex-m4", "cro", "-Og"),
            ("rv32imc", "linear_pairs_categories", "-Og"),
            ("avr-mega", "cro", "-O2"),
            ("xtensa-lx6", "linear_threshold_rejection", "-Og"),
            ("xtensa-lx106", "kernel", "-O2"),
        ]
    ],
)
def test_saved_model_is_exact(core, name, level):
    simulate_exactly(load_saved_model(name), core, level)


@pytest.mark.parametrize("core", get_core_params("avr"))
def test_debug_optimised_build_is_exact_and_compact(core):
    # -Os links about 1,800 bytes, and forced inlining without constant propagation about 13,000.
    assert simulate_exactly(load_saved_model("kernel"), core, "-Og").flash_bytes < 3000


@pytest.mark.parametrize("level", ["-O0", "-Og", "-Os", "-O2"])
@pytest.mark.parametrize("core", get_core_params("rv32imc"))
def test_bias_only_projection_has_no_memory_calls(core, level):
    assert find_memory_calls(make_bias_only_model("low_rank", -5), core, level) == []


@pytest.mark.parametrize("core", get_core_params("rv32imc"))
def test_bias_only_projection_is_exact(core):
    simulate_exactly(make_bias_only_model("low_rank", -5), core, "-Os")
    simulate_exactly(make_bias_only_model("cro16", 0, feature_count=1), core, "-Os")


@pytest.mark.parametrize("core", ALL_CORES)
def test_unoptimised_build_has_no_memory_calls(core):
    model = generate_model("overlapping", classifier="gaussian8")
    assert find_memory_calls(model, core, "-O0") == []
