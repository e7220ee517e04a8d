"""The exported C of regression models: its entry points, console and unit test."""

import re
import subprocess

import numpy as np
import pytest
from agreement import convert_to_readings, generate_stress_stream, run_under_sanitizers
from fake_boards import build_console, simulate_serial_device
from msgspec.structs import replace
from random_models import generate_model, stages

from geotiny import export
from geotiny.model.inference import run_inference
from geotiny.model.stages.radial_basis import RadialBasis
from geotiny.model.stages.value_output import ValueOutput
from geotiny.model.test_vectors import generate_test_inputs
from geotiny.targets.verify import verify_board

FIXED_POINT_DRIVER = """
#include <stdio.h>
#include "m.h"
int main(void) {
    float row[M_NUM_FEATURES];
    int32_t is_restart, readings[M_NUM_FEATURES], value;
    while (fread(&is_restart, sizeof is_restart, 1, stdin) && fread(row, sizeof row, 1, stdin)
           && fread(readings, sizeof readings, 1, stdin)) {
#ifdef M_PENDING
        static m_state state;
        if (is_restart) m_reset(&state);
        if (m_push_value_int(&state, readings, &value) != M_READY) continue;
#else
        value = m_predict_value_int(readings);
#endif
        printf("%ld %d\\n", (long)value, M_VALUE_EXPONENT);
    }
}
"""


@pytest.mark.parametrize("kind", ["radial_value", "window_radial_value"])
def test_fixed_point_value_times_its_scale_is_the_float(kind, tmp_path):
    model = generate_model(kind, seed=3)
    stream = generate_stress_stream(model, 30)
    fixed, exponents = np.array(run_under_sanitizers(model, FIXED_POINT_DRIVER, stream, tmp_path)).T
    result = run_inference(model, convert_to_readings(stream), is_integer=True)
    assert np.ldexp(fixed, exponents).tolist() == model.task.decode_predictions(result).tolist()


@pytest.mark.parametrize("kind", ["linear_value", "radial_values", "window_kernel_values"])
def test_exported_unit_test_passes_without_warnings(kind, tmp_path):
    directory = export(generate_model(kind), "arduino", path=tmp_path / "library")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-DMODEL_TEST"]
    command = ["cc", *flags, "-Isrc", *directory.rglob("*.c"), "-o", "test"]
    subprocess.run(command, cwd=directory, check=True)
    assert re.fullmatch(
        rb"model: (\d+) of \1 vectors passed\n", subprocess.check_output(directory / "test")
    )


def test_console_prints_six_significant_digits(tmp_path):
    fixed = np.array([0, 1, -3, 12_345_678, 2**24 - 1, 1, 9_999_999, 1_234_567, 999_999, 105, 100])
    exponent = np.array([0, 0, -1, -17, 104, -149, 0, -40, 0, -20, 0])
    ones = np.ones(len(fixed), int)
    model = generate_model("linear_value", feature_count=1)
    heads = stages.generate_dense(np.random.default_rng(0), 8, len(fixed), np.zeros(1, int), 2**20)
    model = replace(
        model,
        task=replace(model.task, targets=tuple(map(str, range(len(fixed))))),
        stages=(model.stages[0], heads, ValueOutput(ones, ones, ones, fixed, fixed, exponent)),
    )
    output = subprocess.check_output(build_console(model, tmp_path), input=b"1\n").decode()
    expected = [f"{value:.6g}" for value in np.ldexp(fixed, exponent)]
    assert output.splitlines()[-1].split()[:-3] == expected


def test_verify_accepts_a_single_value(tmp_path):
    model = generate_model("radial_value")
    program = build_console(model, tmp_path)
    with simulate_serial_device(lambda device: device.relay_program(program)) as port:
        assert not verify_board(model, generate_test_inputs(model, 10), port).mismatched_indices


@pytest.mark.parametrize(
    ("stage_type", "changes", "message"),
    [
        (ValueOutput, {"exponent": np.array([105])}, "exponent must be in -149..104; got 105"),
        (ValueOutput, {"minimum": np.array([2**24 - 1]), "maximum": np.array([0])}, "at most max"),
        (RadialBasis, {"shift": 0}, "the output bound of RadialBasis must be in"),
    ],
)
def test_stages_check_their_ranges(stage_type, changes, message):
    with pytest.raises(ValueError, match=message):
        stages.replace_stage(generate_model("radial_value", seed=1), stage_type, **changes)
