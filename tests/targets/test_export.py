import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from platformio.package.manifest.parser import ManifestParserFactory
from platformio.project.config import ProjectConfig
from random_models import generate_model
from toolchains import requires

from geotiny import export
from geotiny.errors import GeotinyError
from geotiny.model.footprint import estimate_footprint
from geotiny.model.window_features import FeatureType
from geotiny.targets.boards import load_boards
from geotiny.targets.exporters import export_model
from geotiny.targets.memory_limits import estimate_firmware_overhead

KERNEL_MODEL, LINEAR_MODEL = generate_model("gaussian8"), generate_model("linear8")


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_files(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def run_unit_test(directory, name="model"):
    """Build and run the exported unit test with the command in its header comment."""
    text = next(directory.rglob(f"{name}_test.c")).read_text()
    build_command, run_command = re.search(r"(cc .*) && (.*)", text).groups()
    subprocess.run(shlex.split(build_command), cwd=directory, check=True)
    return subprocess.run(run_command, cwd=directory, capture_output=True, text=True)


@pytest.mark.parametrize("board", load_boards().values(), ids=load_boards())
def test_board_project_is_valid_for_platformio(board):
    project = export(KERNEL_MODEL, board.name)
    assert project == Path(f"model-{board.name}")
    config = ProjectConfig(str(project / "platformio.ini"))
    config.validate()

    options = config.items(env=board.name, as_dict=True)
    assert not config.warnings
    assert (options["platform"], options.get("board", "")) == (board.platform, board.board)
    assert {"src/main.cpp", "lib/model/model.h"} <= set(read_files(project))


def test_arduino_library_has_manifest_and_example_sketch():
    library = export(KERNEL_MODEL, "arduino", "wave")
    manifest = ManifestParserFactory.new_from_file(str(library / "library.properties")).as_dict()
    assert (manifest["name"], manifest["headers"]) == ("wave", ["wave.h"])
    assert manifest["homepage"].startswith("https://")
    assert (library / "examples" / "wave_serial" / "wave_serial.ino").is_file()


@pytest.mark.parametrize("target", ["c", "uno", "arduino", "esp-idf"])
def test_export_is_reproducible_and_its_unit_test_passes(target):
    directory = export(KERNEL_MODEL, target)
    assert read_files(directory) == read_files(export(KERNEL_MODEL, target, path="nested/copy"))
    process = run_unit_test(directory)
    assert (process.returncode, process.stdout) == (0, "model: 64 of 64 vectors passed\n")


@pytest.mark.parametrize("kind", ["gaussian8", "words"])
def test_single_file_export_is_two_files_that_pass_unit_test(kind):
    model = generate_model(kind)
    directory = export(model, "c", single_file=True)
    assert set(read_files(directory)) == {"model.c", "model.h"}
    shutil.copy(export(model, "c", path="full") / "model_test.c", directory)
    assert run_unit_test(directory).returncode == 0


def test_single_file_replaces_runtime_headers_of_earlier_export():
    export(KERNEL_MODEL, "c")
    directory = export(LINEAR_MODEL, "c", single_file=True)
    assert set(read_files(directory)) == {"model.c", "model.h", ".geotiny.json"}
    library = export(LINEAR_MODEL, "host", single_file=True) / "lib" / "model"
    assert not list(library.glob("gt_*"))
    subprocess.run(["cc", "-fsyntax-only", *library.glob("*.c")], check=True)


@pytest.mark.parametrize("name", ["clock", "UART"])
def test_name_of_core_header_is_rejected_only_where_it_conflicts(name):
    with pytest.raises(GeotinyError, match=f"would shadow {name.lower()}.h.* {name}_model"):
        export(LINEAR_MODEL, "bluepill", name)
    assert not read_files(".") and export(LINEAR_MODEL, "uno", name).is_dir()
    assert "will not build for ststm32" in export_model(LINEAR_MODEL, "arduino", name).warnings[0]


def test_unit_test_detects_modified_constant():
    source = export(LINEAR_MODEL, "c") / "model.c"
    changed, count = re.subn(r"(model_heads\[.*\s+)(0x\w\w)", r"\1\2 ^ 64", source.read_text())
    assert count == 1
    source.write_text(changed)
    process = run_unit_test(source.parent)
    assert process.returncode == 1 and "FAILED" in process.stdout


def test_two_models_in_one_directory_link_with_user_code():
    export(KERNEL_MODEL, "c", "first", "flat")
    directory = export(LINEAR_MODEL, "c", "second", "flat")
    assert all(path.is_file() for path in directory.iterdir())
    (directory / "app.c").write_text(
        '#include "first.h"\n#include "second.h"\n'
        "int main(void) { float x[99] = {0}; return first_predict(x) + second_predict(x) > 99; }"
    )
    subprocess.run(["cc", *directory.glob("*.c"), "-o", "app"], check=True)
    subprocess.run(["./app"], check=True)


def test_reexport_equals_fresh_export():
    assert "lib/model/gt_kernel.h" in read_files(export(KERNEL_MODEL, "uno", path="project"))
    reexported = read_files(export(LINEAR_MODEL, "mega", path="project"))
    assert reexported == read_files(export(LINEAR_MODEL, "mega", path="fresh"))
    assert "lib/model/gt_kernel.h" not in reexported


def test_unchanged_files_are_not_rewritten():
    header = export(KERNEL_MODEL, "c") / "model.h"
    before = header.stat().st_ino
    export(KERNEL_MODEL, "c")
    assert header.stat().st_ino == before


@pytest.mark.parametrize("keep_manifest", [True, False])
def test_user_edits_are_preserved(keep_manifest):
    project = export(KERNEL_MODEL, "uno")
    user_files = {
        "src/main.cpp": b"// edited \xff",
        "platformio.ini": b"; edited",
        "lib/model/a.c": b"int a;",
    }
    for file, content in user_files.items():
        (project / file).write_bytes(content)
    if not keep_manifest:
        (project / ".geotiny.json").unlink()
    for _ in range(2):
        kept_paths = export_model(LINEAR_MODEL, "uno", "model", None).kept_paths
        assert set(kept_paths) == {project / "src/main.cpp", project / "platformio.ini"}
    assert user_files.items() <= read_files(project).items()
    assert (
        read_files(project)["lib/model/model.c"] == read_files(export(LINEAR_MODEL, "c"))["model.c"]
    )


def test_main_is_recreated_only_if_no_other_source_exists():
    sources = export(KERNEL_MODEL, "uno") / "src"
    renamed = (sources / "main.cpp").rename(sources / "app.cpp")
    export(KERNEL_MODEL, "uno")
    assert list(sources.iterdir()) == [renamed]
    renamed.unlink()
    export(KERNEL_MODEL, "uno")
    assert list(sources.iterdir()) == [sources / "main.cpp"]


def test_line_ending_conversion_is_not_an_edit():
    config_path = export(KERNEL_MODEL, "uno", path="project") / "platformio.ini"
    config_path.write_bytes(config_path.read_bytes().replace(b"\n", b"\r\n"))
    export(KERNEL_MODEL, "mega", path="project")
    assert "megaatmega2560" in config_path.read_text()


def test_second_model_leaves_first_unchanged():
    before = read_files(export(KERNEL_MODEL, "uno", "first", "project"))
    second = export_model(LINEAR_MODEL, "uno", "second", "project")
    del before[".geotiny.json"]
    assert second.primary_name == "first" and before.items() <= read_files("project").items()
    assert run_unit_test(second.path, "second").returncode == 0


def test_header_shared_with_another_model_is_kept():
    export(KERNEL_MODEL, "c", "first", "flat")
    export(KERNEL_MODEL, "c", "second", "flat")
    assert "gt_kernel.h" in read_files(export(LINEAR_MODEL, "c", "first", "flat"))
    assert "gt_kernel.h" not in read_files(export(LINEAR_MODEL, "c", "second", "flat"))


@pytest.mark.parametrize(
    ("target", "name", "message"),
    [
        ("c", "user", "user.c was not written by geotiny"),
        ("uno", "model", "export in the format 'c', not 'platformio'"),
        ("c", "MODEL", "conflicts with"),
        ("c", "model_test", "conflicts with"),
        ("c", "../up", "cannot be a name"),
    ],
)
def test_conflicting_export_writes_nothing(target, name, message):
    directory = export(KERNEL_MODEL, "c")
    (directory / "user.c").write_text("/* calls geotiny */")
    before = read_files(".")
    with pytest.raises(GeotinyError, match=message):
        export(LINEAR_MODEL, target, name, directory)
    assert read_files(".") == before


def test_invalid_manifest_and_invalid_output_path_are_reported():
    (export(KERNEL_MODEL, "c") / ".geotiny.json").write_text("<<<<<<< ours")
    with pytest.raises(GeotinyError, match=r"\.geotiny\.json is invalid"):
        export(KERNEL_MODEL, "c")
    with pytest.raises(GeotinyError, match="Choose another output path"):
        export(KERNEL_MODEL, "c", path="model-c/model.h")


@pytest.mark.parametrize(
    ("target", "memory", "model"),
    [
        (
            "uno",
            "flash",
            generate_model("prototypes8", feature_count=20, projection_width=100, vector_count=270),
        ),
        ("uno", "ram", generate_model("linear16", feature_count=300)),
    ],
)
def test_firmware_overhead_counts_towards_board_limits(target, memory, model):
    board = load_boards()[target]
    model_bytes, limit = (
        getattr(estimate_footprint(model, board.core), memory),
        getattr(board, memory),
    )
    overhead_bytes = getattr(
        estimate_firmware_overhead(model.columns, model.classes, board), memory
    )
    assert model_bytes < limit
    remedy = f"--target {target}.* {limit - overhead_bytes:,} bytes"
    with pytest.raises(
        GeotinyError, match=f"needs {model_bytes + overhead_bytes:,} .* has {limit:,}.*{remedy}"
    ):
        export(model, target)
    assert not read_files(".")
    assert export(model, "mega").is_dir()


def test_model_exceeding_fixed_stack_is_rejected():
    with pytest.raises(GeotinyError, match=r"bytes of stack .* has 4,096"):
        export(generate_model("linear16", feature_count=2_000), "esp8266")


@pytest.mark.parametrize(("target", "min_state_bytes"), [("esp8266", 4_096), ("esp32", 8_192)])
def test_window_state_does_not_count_towards_stack(target, min_state_bytes):
    model = generate_model("overlapping", length=1_024, feature_types=(FeatureType.MEAN,))
    assert 2 * model.front_end.length * len(model.front_end.axes) > min_state_bytes
    assert export(model, "bluepill").is_dir() and export(model, target).is_dir()
    with pytest.raises(GeotinyError, match="bytes of RAM"):
        export(model, "mega")


@requires("cmake", "make", "cc")
def test_esp_idf_component_overrides_project_optimisation():
    export(LINEAR_MODEL, "esp-idf", path="component")
    # ESP-IDF adds the project's options to the directory before it creates the library.
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\n"
        "project(application C)\n"
        "macro(idf_component_register)\n"
        "  add_compile_options(-Og)\n"
        "  set(COMPONENT_LIB component)\n"
        "  add_library(component src/model.c)\n"
        "endmacro()\n"
        "add_subdirectory(component)\n"
    )
    subprocess.run(["cmake", "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"], check=True)
    [entry] = json.loads(Path("build/compile_commands.json").read_text())
    assert re.findall(r" (-O\w)", entry["command"]) == ["-Og", "-Os"]
