"""The C sources that the export formats share: the model, its console and its unit test."""

from importlib.resources import files
from pathlib import PurePosixPath

import numpy as np

from geotiny.codegen.c import build_context, generate_c_sources, get_environment
from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.model.inference import run_inference
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.window import Window
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets import DEFAULT_BAUD_RATE
from geotiny.targets.exporters.export_directory import ExportFiles
from geotiny.targets.protocol import PROTOCOL_VERSION

_CANDIDATE_ROW_COUNT = 256
_TEST_VALUE_BUDGET = 8_192


def render_sources(
    model: IntegerModel,
    name: str,
    source_directory: str = ".",
    test_directory: str = ".",
    *,
    include_console: bool = False,
    scaffolds: dict[str, str] | None = None,
) -> ExportFiles:
    """Return the model's sources and unit test, at paths relative to the export directory."""
    sources = generate_c_sources(model, name) | (
        _render_console(model, name) if include_console else {}
    )
    paths = {file: str(PurePosixPath(source_directory, file)) for file in sources}
    test_path = str(PurePosixPath(test_directory, f"{name}_test.c"))
    command = (
        f"cc -D{name.upper()}_TEST -I{source_directory} {paths[f'{name}.c']} {test_path} "
        f"-o {name}_test"
    )
    generated = {paths[file]: text for file, text in sources.items()}
    generated[test_path] = _render_unit_test(model, name, command)
    return ExportFiles(paths[f"{name}.h"], generated, scaffolds or {})


def render_template(template_name: str, name: str = "", **context: object) -> str:
    template = get_environment("geotiny.targets").get_template(f"{template_name}.j2")
    return template.render(
        context,
        name=name,
        NAME=name.upper(),
        baud_rate=DEFAULT_BAUD_RATE,
        protocol_version=PROTOCOL_VERSION,
    )


def _render_console(model: IntegerModel, name: str) -> dict[str, str]:
    context = build_context(model, name)
    sources = {
        f"{name}_console.{suffix}": render_template(f"console.{suffix}", **context)
        for suffix in "hc"
    }
    for header in ("gt_row.h", "gt_decimal.h", *["gt_command.h"] * bool(model.learner)):
        sources[header] = (files("geotiny.targets") / "firmware" / header).read_text("utf-8")
    return sources


def _render_unit_test(model: IntegerModel, name: str, command: str) -> str:
    rows = _generate_test_samples(model) if model.front_end else _generate_test_rows(model)
    expected = run_inference(model, rows)
    return render_template(
        "test.c",
        name,
        command=command,
        fingerprint=compute_fingerprint(model),
        is_streaming=bool(model.front_end),
        entry=model.task.get_budgeted_entry(bool(model.front_end)),
        rows=rows.view(np.uint32),
        predictions=expected.predictions,
        scores=expected.scores,
        sample_indices=expected.sample_indices,
        probabilities=model.task.compute_q15_probabilities(expected.scores),
    )


def _generate_test_rows(model: IntegerModel) -> np.ndarray:
    """Return synthetic rows, starting with one for each distinct prediction."""
    rows = generate_test_inputs(model, _CANDIDATE_ROW_COUNT)
    _, first_indices = np.unique(run_inference(model, rows).predictions, return_index=True)
    order = np.argsort(~np.isin(np.arange(_CANDIDATE_ROW_COUNT), first_indices), kind="stable")
    return rows[order[: np.clip(_TEST_VALUE_BUDGET // rows.shape[1], 8, 64)]]


def _generate_test_samples(model: IntegerModel) -> np.ndarray:
    """Return one synthetic stream whose last sample completes a window."""
    window = model.find_stage(Window) or model.get_stage(Audio)
    values_per_window = window.length * len(model.columns)
    window_count = int(np.clip(_TEST_VALUE_BUDGET // values_per_window, 4, 16))
    samples = generate_test_stream(model, window_count).samples
    return samples[: run_inference(model, samples).sample_indices[:64][-1] + 1]
