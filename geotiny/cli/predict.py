"""The commands that run a model on data: predict, evaluate and simulate."""

import math
import re
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from geotiny.cli.options import (
    DEFAULT_MODEL,
    Axes,
    Data,
    Json,
    LabelPattern,
    ModelFile,
    Recording,
    read_data,
)
from geotiny.cli.output import print_json, print_result, print_warning, progress
from geotiny.errors import GeotinyError

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from geotiny.model import IntegerModel
    from geotiny.model.result import InferenceResult
    from geotiny.model.stream import Stream
    from geotiny.model.tasks.base import Metrics
    from geotiny.trainer.data import Dataset

# Text that a spreadsheet would evaluate: a leading = or @, or a sign that starts no plain number.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?!(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$|$)")
_MAX_CLIP_WINDOW_COUNT = 3  # a longer clip is a stream, with a line for each answer


@dataclass(frozen=True)
class _Run:
    stream: "Stream"
    result: "InferenceResult"

    @property
    def source_rows(self) -> "np.ndarray":
        """The row of the data at which each prediction ends."""
        return self.stream.source_rows[self.result.sample_indices]


def _run_model(model: "IntegerModel", dataset: "Dataset", *, split_labels: bool = False) -> _Run:
    """With `split_labels`, no window straddles a change of class, and a clip gets one answer."""
    from geotiny.model import inference

    if dataset.clips:
        max_window_count = math.inf if split_labels else _MAX_CLIP_WINDOW_COUNT
        return _Run(*inference.run_clips(model, dataset.clips, max_window_count=max_window_count))
    labels = dataset.labels if split_labels and model.classes else None
    stream = inference.build_stream(model, dataset.features, dataset.recordings, labels)
    result = inference.run_inference(model, stream)
    if front_end := model.front_end:
        requirement = front_end.format_input_requirement()
        if not len(result.predictions):
            raise GeotinyError(f"No recording holds {requirement}. Give longer recordings.")
        recordings = stream.is_restart.cumsum()
        if count := recordings[-1] - len(set(recordings[result.sample_indices].tolist())):
            total = recordings[-1]
            print_warning(
                f"{count:,} of {total:,} recordings get no answer: they lack {requirement}."
            )
    return _Run(stream, result)


def _escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _join_input(input_rows: "pl.DataFrame", output: "pl.DataFrame") -> "pl.DataFrame":
    """The input's columns first. One that has an output column's name gets the prefix input_."""
    import polars as pl

    columns = []
    for column in input_rows:
        suspects = column.filter(column.str.contains(r"^[=@\t\r+-]"))
        suspects = suspects.filter(suspects.cast(pl.Float64, strict=False).is_null()).unique()
        name = _escape_formula(column.name)
        while name in output.columns or (name != column.name and name in input_rows.columns):
            name = f"input_{name}"
        columns.append(
            column.replace({text: _escape_formula(text) for text in suspects}).alias(name)
        )
    return pl.DataFrame([*columns, *output])


def predict(
    data: Data,
    model_file: ModelFile = DEFAULT_MODEL,
    recording: Recording = None,
    axes: Axes = None,
    with_input: Annotated[
        bool, typer.Option("--with-input", help="Print each input row beside its prediction.")
    ] = False,
) -> None:
    """Print the prediction for each row or window, as CSV."""
    import polars as pl

    from geotiny.model import file
    from geotiny.model.tasks.base import TextColumn

    model = file.load(model_file)
    dataset = read_data(data, model, recording, axes=axes, keep_input=with_input)
    run = _run_model(model, dataset)
    columns = model.task.build_prediction_columns(run.result)
    if clips := dataset.clips:
        starts = run.stream.is_restart.nonzero()[0][run.source_rows]
        columns.setdefault("file", TextColumn(run.source_rows, dict(enumerate(clips.names))))
        columns.setdefault("seconds", (run.result.sample_indices - starts) / clips.rate_hz)
    elif model.front_end:
        columns.setdefault("last_row", run.source_rows + 1)
    series = {}
    for name, column in columns.items():
        if isinstance(column, TextColumn):
            texts = {code: _escape_formula(text) for code, text in column.names.items()}
            values = pl.Series(column.codes).replace_strict(texts, return_dtype=pl.String)
        else:
            values = pl.Series(column)
        series[_escape_formula(name)] = values
    output = pl.DataFrame(series)
    if dataset.input_rows is not None:
        output = _join_input(dataset.input_rows[run.source_rows], output)
    if not with_input:  # image files always give their names
        output = output[[*series, *(name for name in output.columns if name not in series)]]
    sys.stdout.write(output.write_csv(float_precision=model.task.float_precision))


def compute_metrics(model: "IntegerModel", dataset: "Dataset") -> "Metrics":
    """The model's scores on labelled data."""
    assert dataset.labels is not None
    run = _run_model(model, dataset, split_labels=True)
    noun = "clips" if dataset.clips else "windows" if model.front_end else "rows"
    protocol = f"{len(run.source_rows):,} {noun}"
    metrics = model.task.evaluate(dataset.labels[run.source_rows], run.result, protocol)
    for note in model.task.format_evaluation_notes(metrics):
        print_warning(note)
    return metrics


def evaluate(
    data: Data,
    model_file: ModelFile = DEFAULT_MODEL,
    recording: Recording = None,
    axes: Axes = None,
    label_pattern: LabelPattern = None,
    as_json: Json = False,
) -> None:
    """Score the integer model on labelled data."""
    from geotiny.cli.describe import format_metrics
    from geotiny.model import file

    model = file.load(model_file)
    dataset = read_data(
        data, model, recording, need_labels=True, axes=axes, label_pattern=label_pattern
    )
    metrics = compute_metrics(model, dataset)
    if as_json:
        print_json(metrics.build_json())
    else:
        print_result(format_metrics(model, metrics))


def simulate(
    data: Data,
    target: Annotated[
        str, typer.Option("--target", "-t", metavar="T", help="The board whose processor to run.")
    ] = "host",
    model_file: ModelFile = DEFAULT_MODEL,
    recording: Recording = None,
    axes: Axes = None,
    as_json: Json = False,
) -> None:
    """Compile the exported C, run it on every row, and compare it with the model."""
    from geotiny.model import file
    from geotiny.targets import emulation
    from geotiny.targets.boards import find_board

    model, board = file.load(model_file), find_board(target)
    stream = _run_model(model, read_data(data, model, recording, axes=axes)).stream
    unit = "window" if model.front_end else "row"
    with progress(f"Running on {board.core}"):
        result = emulation.simulate(model, stream, board.core)
    if as_json:
        print_json({"target": board.name, "core": board.core, **asdict(result)})
    else:
        print_result(f"Ran {result.rows:,} {unit}s on {board.core}, compiled by {result.compiler}.")
        print_result(f"Mismatches  {result.mismatches:,}")
        if result.flash_bytes is not None:
            print_result(f"Flash       {result.flash_bytes:,} bytes")
        print_result(f"RAM         {result.ram_bytes:,} bytes, stack included")
        if result.cost is not None:
            print_result(f"Time        {result.cost:,.0f} {result.unit} a {unit}")
        if result.cost is not None and model.front_end:
            print_result(f"            {result.worst_cost:,} {result.unit} for the slowest sample")
        if learning := result.learning:
            print_result(
                f"Learner     {learning.learner_bytes:,} bytes, compared after each of "
                f"{learning.updates:,} updates"
            )
        if learning and learning.update_cost:
            print_result(
                f"            at most {learning.update_cost:,} {result.unit} an update, and "
                f"{learning.prediction_cost:,} a prediction after them"
            )
    if result.mismatches and result.first_mismatch is None:
        print_warning("Error: The C's learner differs from the host's.")
        raise typer.Exit(1)
    if result.first_mismatch is not None:
        row = stream.source_rows[result.first_mismatch] + 1
        print_warning(f"Error: The C differs from the model, first on row {row}.")
        raise typer.Exit(1)
