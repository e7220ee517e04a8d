"""The commands that export, build, flash and verify a model, and record from a board."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from geotiny.cli.options import DEFAULT_MODEL, Data, Json, ModelFile, Recording, read_data
from geotiny.cli.output import print_json, print_result, print_warning, progress, table
from geotiny.errors import GeotinyError
from geotiny.targets import DEFAULT_BAUD_RATE

PortOption = Annotated[
    str | None, typer.Option("--port", "-p", metavar="PORT", help="[default: the only USB port]")
]
BaudOption = Annotated[
    int, typer.Option(metavar="N", min=1, help="The baud rate of the serial port.")
]
RowsOption = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Stop after this many rows.")
]
ProjectArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[PROJECT]", help="The project directory. [default: the only one]"),
]


def export(
    target: Annotated[
        str,
        typer.Option("--target", "-t", metavar="T", help="A board or format: `geotiny targets`."),
    ],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The prefix of the C files and names.")
    ] = "model",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PATH", help="[default: NAME-TARGET]")
    ] = None,
    single_file: Annotated[
        bool, typer.Option("--single-file", help="Put the runtime inside NAME.c.")
    ] = False,
    model_file: ModelFile = DEFAULT_MODEL,
    as_json: Json = False,
) -> None:
    """Write the model as a PlatformIO project, a library or an ONNX file."""
    from geotiny.model.file import load
    from geotiny.targets.exporters import export_model

    result = export_model(load(model_file), target, name, output, single_file)
    for warning in result.warnings:
        print_warning(warning)
    for path in result.kept_paths:
        print_warning(f"Kept your {path}.")
    if result.board and result.primary_name != name:
        print_warning(
            f'The firmware still runs {result.primary_name}. To call {name}, #include "{name}.h".'
        )
    if as_json:
        print_json({"path": str(result.path), "kept": list(map(str, result.kept_paths))})
        return
    print_result(f"Wrote {result.path}")
    if result.board:
        command = "build" if result.board.core == "host" else "flash"
        print_result(f"Next: geotiny {command} {shlex.quote(str(result.path))}")


def targets(as_json: Json = False) -> None:
    """List the boards and formats."""
    from geotiny.targets.boards import load_boards
    from geotiny.targets.exporters import FORMATS

    formats = {name: exporter.description for name, exporter in FORMATS.items()}
    if as_json:
        print_json({"boards": list(map(asdict, load_boards().values())), "formats": formats})
        return
    rows = [
        (
            board.name,
            board.title,
            board.core,
            *(f"{size:,}" if size else "" for size in (board.flash, board.ram)),
        )
        for board in load_boards().values()
    ]
    print_result(table([("Board", "", "Core", "Flash", "RAM"), *rows], left=3))
    print_result()
    print_result(table([("Format", ""), *formats.items()], left=2))
    print_result("\nSpecify other PlatformIO boards as PLATFORM:BOARD, such as atmelavr:leonardo.")


def build(project: ProjectArgument = None) -> None:
    """Compile an exported project with PlatformIO."""
    from geotiny.targets import projects

    project_directory = _find_project(project)
    projects.build_project(project_directory, print_warning)
    print_result(f"Built {project_directory}")


def flash(project: ProjectArgument = None, port: PortOption = None) -> None:
    """Compile an exported project and upload it to the board."""
    from geotiny.targets import projects

    project_directory = _find_project(project)
    projects.flash_project(project_directory, port, print_warning)
    print_result(f"Flashed {project_directory}")
    print_result(f"Next: geotiny verify DATA{f' --port {shlex.quote(port)}' if port else ''}")


def _find_project(project: Path | None) -> Path:
    from geotiny.targets import projects

    project_directory = projects.find_project(project)
    if projects.is_export_stale(project_directory, DEFAULT_MODEL):
        print_warning(
            f"{project_directory} does not contain {DEFAULT_MODEL}. Run `geotiny export` again."
        )
    return project_directory


def verify(
    data: Data,
    port: PortOption = None,
    rows: RowsOption = None,
    baud: BaudOption = DEFAULT_BAUD_RATE,
    model_file: ModelFile = DEFAULT_MODEL,
    recording: Recording = None,
    as_json: Json = False,
) -> None:
    """Check that a board runs this model, and gives the same prediction and scores for each row."""
    from geotiny.model.file import load
    from geotiny.model.inference import build_stream
    from geotiny.targets.verify import verify_board

    model = load(model_file)
    dataset = read_data(data, model, recording)
    if dataset.clips:
        X = dataset.clips.build_stream()[:rows]
    else:
        X = build_stream(model, dataset.features, dataset.recordings)[:rows]
    with progress("Waiting for the board") as set_status:
        result = verify_board(
            model, X, port, baud, lambda row_count: set_status(f"Row {row_count:,} of {len(X):,}")
        )
    mismatch_count = len(result.mismatched_indices)
    learning = {"updates": result.update_count, "mismatches": result.learning_mismatch_count}
    if as_json:
        print_json(
            {
                "port": result.port_name,
                "rows": result.row_count,
                "mismatches": mismatch_count,
                "median_microseconds": result.median_microseconds,
            }
            | ({"learning": learning} if model.learner else {})
        )
    else:
        print_result(f"The board on {result.port_name} runs this model.")
        print_result(
            f"{result.row_count - mismatch_count:,} of {result.row_count:,} rows agree "
            "in the prediction and every score."
        )
        print_result(
            f"The median row took {result.median_microseconds:,.0f} microseconds on the board."
        )
        if model.learner:
            print_result(
                f"The learner was compared after each of {result.update_count:,} updates, with "
                f"{result.learning_mismatch_count:,} mismatches, and has its earlier state again."
            )
    if result.learning_mismatch_count and not mismatch_count:
        raise GeotinyError("The board's learner differs from the host's. Export and flash again.")
    if mismatch_count:
        raise GeotinyError(
            f"The board disagrees on {mismatch_count:,} row(s), "
            f"from row {result.mismatched_indices[0] + 1:,}. "
            "Export and flash again, in case a generated file was edited, and check that the "
            "firmware leaves the model enough RAM."
        )


def record(
    label: Annotated[str, typer.Option("--label", "-l", metavar="L", help="The rows' class.")],
    port: PortOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIRECTORY", help="For LABEL.N.csv.")
    ] = Path("recordings"),
    rows: RowsOption = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", min=0, help="Stop after this many seconds.")
    ] = None,
    baud: BaudOption = DEFAULT_BAUD_RATE,
    as_json: Json = False,
) -> None:
    """Capture the rows that a board prints, until Ctrl-C, into a file that train reads."""
    from geotiny.targets.capture import Capture
    from geotiny.targets.record import record_readings
    from geotiny.trainer.data import parse_line

    capture = Capture(output, label, parse_line, rows)

    def format_counts() -> str:
        gestures = f" in {capture.gesture_count:,} gestures" if capture.gesture_count else ""
        return f"{capture.row_count:,} rows{gestures}"

    with progress("Opening the port") as set_status:
        record_readings(
            capture, port, baud, seconds, lambda: set_status(f"{format_counts()}. Ctrl-C stops.")
        )
    if capture.skipped_line_count:
        print_warning(
            f"Skipped {capture.skipped_line_count:,} line(s) that did not match the columns."
        )
    if as_json:
        print_json(
            {
                "path": str(capture.path),
                "rows": capture.row_count,
                "gestures": capture.gesture_count,
            }
        )
    else:
        print_result(f"Wrote {format_counts()} to {capture.path}")
        print_result(
            f"Next: record the other labels, then geotiny train {shlex.quote(str(output))}"
        )
