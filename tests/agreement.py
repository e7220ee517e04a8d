"""Inputs and checks for comparing the implementations of a model."""

import subprocess

import numpy as np
import onnx
import onnxruntime
from cores import STRICT_FLAGS

from geotiny.codegen.c import generate_c_sources
from geotiny.codegen.onnx import generate_onnx
from geotiny.model.fixed_point import MISSING_READING
from geotiny.model.footprint import estimate_footprint
from geotiny.model.inference import run_inference
from geotiny.model.instructions import estimate_instructions
from geotiny.model.stream import Stream
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets.emulation import simulate

_SANITIZER_FLAGS = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def generate_stress_stream(model, row_count=24, seed=0):
    """Return in-range and extreme values. Single rows end with five rows of random bits; for a
    front end, there is one recording for every three of `row_count`."""
    if model.front_end:
        return generate_test_stream(model, row_count // 3, seed)
    rows = generate_test_inputs(model, row_count, seed)
    random_bits = np.random.default_rng(seed).integers(0, 2**32, rows[-5:].shape, np.uint32)
    rows[-5:] = random_bits.view(np.float32)
    return Stream.from_rows(rows)


def convert_to_readings(stream):
    """Return `stream` with saturated int32 samples."""
    with np.errstate(invalid="ignore"):
        values = np.nan_to_num(stream.samples.astype(float), nan=MISSING_READING)
    readings = values.clip(-(2**31), 2**31 - 1).astype(np.int32)
    return Stream(readings, stream.is_restart, stream.source_rows)


def run_under_sanitizers(model, driver_source, stream, build_directory):
    """Compile the model, named `m`, with a driver, and return the integers of each output line.

    For each sample, stdin holds an int32 restart flag, the float row and the int32 readings.
    """
    for name, source in {**generate_c_sources(model, "m"), "driver.c": driver_source}.items():
        (build_directory / name).write_text(source)
    command = ["cc", *_SANITIZER_FLAGS, "m.c", "driver.c", "-o", "m"]
    subprocess.run(command, cwd=build_directory, check=True)
    fields = [stream.is_restart, stream.samples.view(np.int32), convert_to_readings(stream).samples]
    stdin = np.column_stack(fields).astype(np.int32).tobytes()
    stdout = subprocess.check_output(build_directory / "m", input=stdin)
    return [list(map(int, line.split())) for line in stdout.splitlines()]


def run_onnx(model, rows):
    """Return the outputs of the exported graph, which must use only standard operators."""
    content = generate_onnx(model, "model")
    onnx.checker.check_model(content, full_check=True)
    assert {node.domain for node in onnx.load_from_string(content).graph.node} == {""}
    return onnxruntime.InferenceSession(content).run(None, {"features": rows})


def assert_core_matches_host(model, core, inputs=None):
    """Also assert that the estimates bound flash, RAM and instructions. Return the result."""
    inputs = generate_stress_stream(model) if inputs is None else inputs
    result, estimate = simulate(model, inputs, core, STRICT_FLAGS), estimate_footprint(model, core)
    row_count = len(run_inference(model, inputs).predictions) if model.front_end else len(inputs)
    assert result.rows == row_count > 0, f"{result.rows} predictions; expected {row_count}"
    assert result.mismatches == 0, result
    assert (result.flash_bytes or 0) <= estimate.flash, (result, estimate)
    assert result.ram_bytes <= estimate.ram, (result, estimate)
    assert (result.worst_cost or 0) <= estimate_instructions(model, core), (
        f"{result.worst_cost} exceeds the instruction bound; see Stage.count_operations"
    )
    return result
