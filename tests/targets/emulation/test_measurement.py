"""The emulators' costs, sizes and error messages."""

import numpy as np
import pytest
from cores import ALL_CORES, EMBEDDED_CORES, get_core_params
from random_models import generate_model

from geotiny.errors import GeotinyError
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets.emulation import CORES, measure_function, measurement, simulate, simulation

ROWS = np.array([[0.0, 1.0], [1.0, 4.0], [0.0, 9.0]])
# Uses 300 bytes of stack, and 50 additional instructions if the first value is not 0.
REFERENCE_SOURCE = r"""
int f(const float *row) {
    volatile char buffer[300];
    __asm__ volatile("" : : "r"(buffer));
    buffer[0] = ((const char *)row)[3];
    if (buffer[0]) __asm__ volatile(TEN TEN TEN TEN TEN);
    return buffer[0];
}
""".replace("TEN", '"nop\\n" ' * 10)


@pytest.mark.parametrize("core", ALL_CORES)
def test_costs_and_sizes_of_reference_function(core):
    result = measure_function({"f.c": REFERENCE_SOURCE}, "f", ROWS, core)
    assert result.return_values.tolist() == [0, 0x3F, 0]
    assert 50 < result.flash_bytes < 300 and 290 <= result.ram_bytes < 400
    if core == "host":
        assert result.mean_cost is None
    else:
        assert result.costs[1] - result.costs[2] == pytest.approx(50, abs=2)


@pytest.mark.parametrize("core", get_core_params("cortex-m0", "avr"))
def test_sources_may_use_floats_and_libm(core):
    source = "#include <math.h>\nint f(const float *row) { return expf(row[0]) * sqrtf(row[1]); }"
    result = measure_function({"f.c": source}, "f", ROWS, core)
    assert result.return_values.tolist() == [1, 5, 3] and result.flash_bytes > 500


@pytest.mark.parametrize("core", get_core_params("host", "cortex-m0", "avr", "xtensa-lx106"))
def test_infinite_loop_times_out(core, monkeypatch):
    monkeypatch.setattr(measurement, "_BASE_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(GeotinyError, match="timed out"):
        measure_function({"f.c": "int f(const float *row) { for (;;); }"}, "f", ROWS, core)


@pytest.mark.parametrize("core", get_core_params("cortex-m0"))
def test_cortex_m0_rejects_cortex_m4_instruction(core):
    smlad = 'int f(const float *row) { __asm__(".inst.w 0xFB200000"); return 0; }'
    with pytest.raises(GeotinyError, match="crashed"):
        measure_function({"f.c": smlad}, "f", ROWS, core)


@pytest.mark.parametrize("core", get_core_params("avr"))
@pytest.mark.parametrize(
    ("shape", "message"),
    [({"vector_count": 1500, "feature_count": 30}, "flash"), ({"feature_count": 400}, "RAM")],
)
def test_model_exceeding_chip_memory_is_rejected(core, shape, message):
    model = generate_model("gaussian8", **shape)
    with pytest.raises(GeotinyError, match=rf"needs [\d,]+ bytes of {message}.*limit on avr is"):
        simulate(model, generate_test_inputs(model, 2), core)


@pytest.mark.parametrize("core", [chip.values[0] for chip in EMBEDDED_CORES])
def test_missing_compiler_error_names_package(core, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLATFORMIO_PACKAGES_DIR", str(tmp_path))
    with pytest.raises(GeotinyError, match=r"is not installed\. Install Debian's"):
        measure_function({}, "f", ROWS, core)


def test_platformio_compilers_are_found(monkeypatch, tmp_path):
    compiler = tmp_path / "toolchain-atmelavr" / "bin" / "avr-gcc"
    compiler.parent.mkdir(parents=True)
    compiler.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLATFORMIO_PACKAGES_DIR", str(tmp_path))
    assert CORES["avr"].compiler.find_executable() == compiler


def test_score_difference_is_a_mismatch(monkeypatch):
    model, run_inference = generate_model("linear8"), simulation.inference.run_inference

    def run_with_score_error(*arguments):
        result = run_inference(*arguments)
        result.scores[[7, 9], -1] += 1
        return result

    monkeypatch.setattr(simulation.inference, "run_inference", run_with_score_error)
    result = simulate(model, generate_test_inputs(model, 12))
    assert (result.rows, result.mismatches, result.first_mismatch) == (12, 2, 7)


@pytest.mark.parametrize("core", get_core_params("host", "cortex-m0"))
def test_row_order_is_preserved_across_batches(core, monkeypatch):
    monkeypatch.setattr(measurement, "BUFFER_BYTES", 1024)
    model = generate_model("linear8", feature_count=20)
    result = simulate(model, generate_test_inputs(model, 30), core)
    assert (result.rows, result.mismatches) == (30, 0)


def test_invalid_arguments_are_reported():
    model = generate_model("linear8", feature_count=3)
    with pytest.raises(GeotinyError, match=r"shape \(n, 3\); got \(3, 2\)"):
        simulate(model, ROWS)
    with pytest.raises(GeotinyError, match=r"core must be one of .* got 'z80'"):
        simulate(model, generate_test_inputs(model, 1), "z80")


@pytest.mark.parametrize("core", ALL_CORES)
@pytest.mark.parametrize(("optimisation", "expected"), [("-O0", 0), ("-O2", 1), ("-Os", 2)])
def test_optimisation_level_reaches_compiler(core, optimisation, expected):
    source = (
        "int f(const float *row) {\n"
        "#if defined(__OPTIMIZE_SIZE__)\n return 2;\n"
        "#elif defined(__OPTIMIZE__)\n return 1;\n"
        "#endif\n return 0;\n}"
    )
    result = measure_function({"f.c": source}, "f", ROWS, core, optimisation=optimisation)
    assert result.return_values.tolist() == [expected] * len(ROWS)


def test_unknown_optimisation_level_is_rejected():
    with pytest.raises(GeotinyError, match=r"optimisation must be one of .* got 'fast'"):
        measure_function({}, "f", ROWS, "host", optimisation="fast")
