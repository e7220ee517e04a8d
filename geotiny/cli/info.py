"""The commands that describe a model: info and report."""

from pathlib import Path
from typing import Annotated

import typer

from geotiny.cli.options import DEFAULT_MODEL, Json, ModelFile, Recording, read_data
from geotiny.cli.output import print_json, print_result
from geotiny.cli.predict import compute_metrics
from geotiny.errors import GeotinyError


def info(model_file: ModelFile = DEFAULT_MODEL, as_json: Json = False) -> None:
    """Show a model's columns, classes, held-out score and size."""
    from geotiny.cli.describe import build_info_json, format_info
    from geotiny.model import file

    model = file.load(model_file)
    if as_json:
        print_json(build_info_json(model))
    else:
        print_result(format_info(model))


def report(
    data: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[DATA]...", help="Labelled data to score. Default: the held-out rows."
        ),
    ] = None,
    model_file: ModelFile = DEFAULT_MODEL,
    recording: Recording = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page.")
    ] = Path("report.html"),
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML page about a model."""
    from geotiny.cli.provenance import describe_paths
    from geotiny.files import write_files
    from geotiny.model import file
    from geotiny.report.page import render_page

    if output.suffix.lower() not in (".html", ".htm") and output.exists():
        raise GeotinyError(f"{output} exists and is not a web page. Choose another -o.")
    model = file.load(model_file)
    metrics = model.summary.assessment
    if data:
        metrics = compute_metrics(model, read_data(data, model, recording, need_labels=True))
    write_files({output: render_page(model, model_file.stem, metrics, describe_paths(data or ()))})
    if as_json:
        print_json({"path": str(output)})
    else:
        print_result(f"Wrote {output}")
