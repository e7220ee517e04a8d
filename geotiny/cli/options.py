"""Arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from geotiny.model import IntegerModel
    from geotiny.trainer.data import Dataset

DEFAULT_MODEL = Path("model.geotiny")


def make_option(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=description, show_default=False)


Data = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Files, directories or archives of data.")
]
ModelFile = Annotated[Path, typer.Option("--model", "-m", metavar="FILE", help="The model file.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Label = Annotated[
    list[str] | None,
    make_option(
        "--label",
        "COL",
        "The label column, file or folder; repeat it for several labels. Default: label, target "
        "or class, else the file or directory names, else the last column.",
    ),
]
Ignore = Annotated[list[str] | None, make_option("--ignore", "COL", "A column to leave out.")]
Group = Annotated[
    str | None,
    make_option(
        "--group",
        "COL",
        "What must never straddle a validation split: a column, folder, file or none. Default: "
        "the data's origins, such as a person or batch column.",
    ),
]
Recording = Annotated[
    str | None, make_option("--recording", "COL", "The column that a window must never straddle.")
]
LabelPattern = Annotated[
    str | None,
    make_option(
        "--label-pattern",
        "REGEX",
        "Take each file's label from its name: the first group of REGEX.",
    ),
]
Axes = Annotated[
    int | None, make_option("--axes", "N", "Each line is one signal with N interleaved axes.")
]
ImageSize = Annotated[
    str | None,
    make_option(
        "--image",
        "HxW",
        "Each row is an image of this height and width, row by row. Image files are resized to it.",
    ),
]
TaskName = Annotated[
    str | None,
    make_option(
        "--task",
        "TASK",
        "classification, regression or anomaly. Default: inferred from the labels.",
    ),
]
Normal = Annotated[
    str | None,
    make_option("--normal", "LABEL", "The normal class. Any other is a fault."),
]


def read_data(
    paths: list[Path],
    model: "IntegerModel",
    recording: str | None,
    *,
    need_labels: bool = False,
    **options: Any,
) -> "Dataset":
    """Read rows in the model's column order, and print the notes.

    `options` are further keyword arguments of `read_for_model`.
    """
    from geotiny.cli.output import print_warning
    from geotiny.model.column_ranges import format_range_warnings
    from geotiny.model.stages.image import Image
    from geotiny.model.stages.sentinel_mask import SentinelMask
    from geotiny.trainer.data import read_for_model

    mask = model.find_stage(SentinelMask)
    dataset = read_for_model(
        paths,
        model.columns,
        model.label_columns,
        model.classes,
        need_labels=need_labels,
        recording=recording,
        task=model.task.name,
        sample_rate_hz=model.sample_rate_hz if model.front_end else None,
        sentinels=mask.get_sentinels() if mask else {},
        image=model.find_stage(Image),
        **options,
    )
    warnings = format_range_warnings(dataset.features, model.columns, model.summary.column_ranges)
    for note in (*dataset.notes, *warnings):
        print_warning(note)
    return dataset
