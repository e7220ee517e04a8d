"""The adapt command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from geotiny.cli.options import (
    DEFAULT_MODEL,
    Axes,
    Data,
    Json,
    LabelPattern,
    ModelFile,
    Recording,
    make_option,
    read_data,
)
from geotiny.cli.output import print_json, print_result, print_warning
from geotiny.cli.train import require_model_file
from geotiny.files import require_writable


def adapt(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to save the result.")
    ],
    model_file: ModelFile = DEFAULT_MODEL,
    from_scratch: Annotated[
        bool,
        typer.Option(
            "--from-scratch", help="First forget the data's classes, or a detector's normal state."
        ),
    ] = False,
    sensitivity: Annotated[
        int | None,
        make_option(
            "--sensitivity", "N", "Add N to a detector's scores. 512 alarms at half the distance."
        ),
    ] = None,
    recording: Recording = None,
    axes: Axes = None,
    label_pattern: LabelPattern = None,
    as_json: Json = False,
) -> None:
    """Teach a learnable model with the device's own code, and save the result."""
    from geotiny.cli.describe import build_info_json
    from geotiny.model import adaptation, file, learning

    require_model_file(output)
    require_writable(output)
    model = file.load(model_file)
    learning.get_learner(model)
    adapted = model if sensitivity is None else adaptation.set_sensitivity(model, sensitivity)
    need_labels = model.task.name != "anomaly"
    dataset = read_data(
        data, model, recording, need_labels=need_labels, axes=axes, label_pattern=label_pattern
    )
    adapted, update_count = adaptation.adapt_model(
        adapted,
        dataset.clips or dataset.features,
        dataset.labels,
        dataset.recordings,
        from_scratch=from_scratch,
    )
    file.save(adapted, output)
    if as_json:
        print_json({**build_info_json(adapted), "updates": update_count, "path": str(output)})
        return
    noun = "windows" if model.front_end else "rows"
    print_result(f"Learned   {update_count:,} {noun}")
    for index in range(len(model.classes), len(adapted.classes)):
        print_result(f"New class {adapted.classes[index]}, with index {index}")
    for note in adapted.summary.notes[1:]:
        print_warning(note)
    print_result(f"Saved     {output}")
    print_result(f"Next      geotiny evaluate NEW_DATA -m {shlex.quote(str(output))}")
