import json
import re
import subprocess
from pathlib import Path

import pytest
from random_models import generate_model
from toolchains import requires

from geotiny import export

MODEL = generate_model("linear8")
pytestmark = requires("cmake", "make", "cc")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_project(source_directory, *definitions):
    """Return the command that compiled wave.c."""
    options = [f"-DCMAKE_{text}" for text in (*definitions, "EXPORT_COMPILE_COMMANDS=ON")]
    subprocess.run(["cmake", "-Werror=dev", "-B", "build", *options, source_directory], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
    entries = json.loads(Path("build/compile_commands.json").read_text())
    return next(entry["command"] for entry in entries if entry["file"].endswith("/wave.c"))


def write_application(*commands):
    export(MODEL, "cmake", "wave", "library")
    Path("main.c").write_text(
        '#include "wave.h"\nint main(void) { float x[99] = {0}; return wave_predict(x) > 99; }'
    )
    header = ("cmake_minimum_required(VERSION 3.13)", "project(application C)")
    Path("CMakeLists.txt").write_text("\n".join((*header, *commands, "")))


def test_standalone_build_runs_unit_test_of_each_model():
    export(MODEL, "cmake", "wave", "library")
    build_project(export(generate_model("cro"), "cmake", "second", "library", single_file=True))
    assert "0 tests failed out of 2" in subprocess.check_output("ctest", cwd="build", text=True)


@requires("arm-none-eabi-gcc")
def test_subdirectory_cross_compiles_with_toolchain_flags():
    """The Pico SDK and STM32CubeMX set the processor in CMAKE_C_FLAGS, from a toolchain file."""
    write_application(
        "add_subdirectory(library)",
        "add_executable(firmware main.c)",
        "target_link_libraries(firmware wave --specs=nosys.specs)",
    )
    command = build_project(
        ".",
        "SYSTEM_NAME=Generic",
        "C_COMPILER=arm-none-eabi-gcc",
        "C_FLAGS=-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -O0",
        "TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
    )
    assert "-mfloat-abi=hard" in command and re.findall(r" (-O\w)", command) == ["-O0", "-Os"]


def test_zephyr_module_links_without_changes_to_application():
    write_application(
        "add_library(zephyr_interface INTERFACE)",
        "target_compile_definitions(zephyr_interface INTERFACE FROM_ZEPHYR)",
        "add_executable(app main.c)",
        "macro(zephyr_library_named name)",
        '  add_library(${name} STATIC "")',
        "  target_link_libraries(${name} PUBLIC zephyr_interface)",
        "  set_property(GLOBAL APPEND PROPERTY ZEPHYR_LIBS ${name})",
        "endmacro()",
        "function(zephyr_include_directories path)",
        "  target_include_directories(zephyr_interface INTERFACE ${path})",
        "endfunction()",
        "set(ZEPHYR_CURRENT_MODULE_DIR library)",
        "add_subdirectory(library)",
        "get_property(libraries GLOBAL PROPERTY ZEPHYR_LIBS)",
        "target_link_libraries(app ${libraries})",
    )
    assert "-DFROM_ZEPHYR" in build_project(".")
    assert "\nbuild:\n  cmake: .\n" in Path("library/zephyr/module.yml").read_text()
    subprocess.run("build/app", check=True)
