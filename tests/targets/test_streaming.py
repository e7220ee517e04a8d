"""Window models on each instruction set, in the firmware and in the exported unit test."""

import re
import subprocess

import pytest
from cores import ALL_CORES, REQUIRED_TOOLS, WARNING_FLAGS
from fake_boards import SANITIZER_FLAGS, build_console, simulate_serial_device
from random_models import generate_model
from random_models.window import generate_mixed_window_classifier
from toolchains import requires

from geotiny import GeotinyError, export
from geotiny.model import inference
from geotiny.model.footprint import estimate_footprint
from geotiny.model.test_vectors import generate_test_stream
from geotiny.targets.emulation import measurement, simulate
from geotiny.targets.verify import verify_board


@pytest.mark.parametrize("core", ALL_CORES)
def test_streams_match_host_within_estimated_size(core):
    """The first model has every kind of feature. The size model was fitted to neither."""
    core_index = list(REQUIRED_TOOLS).index(core)
    all_features_model = generate_model(
        ("overlapping", "triggered")[core_index % 2], seed=core_index
    )
    for model in (all_features_model, generate_mixed_window_classifier(1000 + core_index)):
        result, estimated = (
            simulate(model, generate_test_stream(model, 10), core),
            estimate_footprint(model, core),
        )
        assert result.rows > 3 and result.mismatches == 0
        assert result.flash_bytes <= estimated.flash and result.ram_bytes <= estimated.ram


def test_long_stream_is_split_at_recording_boundaries(monkeypatch):
    model = generate_model("overlapping", length=20)
    stream = generate_test_stream(model, 8)
    monkeypatch.setattr(measurement, "BUFFER_BYTES", 4000)
    result = simulate(model, stream)
    assert (result.rows, result.mismatches) == (
        len(inference.run_inference(model, stream).predictions),
        0,
    )


def test_firmware_streams_hex_and_decimal_rows(tmp_path):
    model = generate_model("triggered", length=12)
    stream, program = generate_test_stream(model, 10), build_console(model, tmp_path)
    with simulate_serial_device(lambda device: device.relay_program(program)) as port:
        assert verify_board(model, stream, port).mismatched_indices == ()

    def inject_early_prediction(data):
        return data.replace(b" fffffffe ", b" 0 ", 1)

    with simulate_serial_device(
        lambda device: device.relay_program(program, transform_output=inject_early_prediction)
    ) as port:
        assert 0 in verify_board(model, stream, port).mismatched_indices
    with pytest.raises(GeotinyError, match="complete no window"):
        verify_board(model, stream[:11], "no port")

    text = "".join(",".join(map(str, row)) + "\r\n" for row in stream.samples)
    process = subprocess.run(program, input=text, capture_output=True, text=True, check=True)
    expected = model.task.decode_predictions(inference.run_inference(model, stream.samples))
    assert re.findall(r"^(class \d+|\(none\)) ", process.stdout, re.MULTILINE) == list(expected)


def test_exported_unit_test_detects_modified_arithmetic(tmp_path):
    directory = export(generate_model("triggered"), "c", path=tmp_path)

    def run_unit_test():
        command = ["cc", *SANITIZER_FLAGS, "-DMODEL_TEST", "model.c", "model_test.c", "-o", "test"]
        subprocess.run(command, cwd=directory, check=True)
        return subprocess.run(directory / "test", capture_output=True).returncode

    assert run_unit_test() == 0
    header = directory / "gt_window_features.h"
    header.write_text(header.read_text().replace("codes += 64", "codes += 63"))
    assert run_unit_test() == 1


COMPILERS = [
    "gcc",
    "clang-22",
    "avr-gcc -mmcu=atmega2560",
    "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb",
]


@pytest.mark.parametrize(
    "compiler",
    [pytest.param(compiler, marks=requires(compiler.split()[0])) for compiler in COMPILERS],
)
def test_window_sources_compile_without_warnings(compiler, tmp_path):
    flags = [*WARNING_FLAGS, "-Os", "-DMODEL_TEST"]
    for segmentation, language in (("triggered", "-std=c99"), ("overlapping", "-xc++ -std=c++11")):
        directory = export(generate_model(segmentation), "host", path=tmp_path / segmentation)
        sources = [*directory.glob("lib/model/*.c"), "test/model_test.c"]
        command = [*compiler.split(), *language.split(), *flags, "-Ilib/model", "-c", *sources]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")


def test_onnx_export_rejects_window_model(tmp_path):
    with pytest.raises(GeotinyError, match="for table models"):
        export(generate_model("sparse"), "onnx", path=tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
