"""The train command."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from geotiny.cli.method_options import build_method
from geotiny.cli.options import (
    DEFAULT_MODEL,
    Axes,
    Data,
    Group,
    Ignore,
    ImageSize,
    Json,
    Label,
    LabelPattern,
    Normal,
    Recording,
    TaskName,
    make_option,
)
from geotiny.cli.output import print_json, print_result, progress
from geotiny.errors import GeotinyError
from geotiny.estimators import get_estimator_type
from geotiny.files import require_writable
from geotiny.trainer.search.methods import METHODS, SEARCH_METHODS

if TYPE_CHECKING:
    from geotiny.estimators.base import SearchEstimator


def train(
    context: typer.Context,
    data: Data,
    label: Label = None,
    ignore: Ignore = None,
    group: Group = None,
    label_pattern: LabelPattern = None,
    axes: Axes = None,
    image: ImageSize = None,
    task: TaskName = None,
    normal: Normal = None,
    method: Annotated[
        str,
        make_option("--method", "M", f"{', '.join([*SEARCH_METHODS, *METHODS])}. Default: auto."),
    ] = "auto",
    flash: Annotated[
        str,
        make_option(
            "--flash",
            "SIZE",
            "The most linked bytes, such as 2KB. Default: 16KB with auto and trees, else none.",
        ),
    ] = "auto",
    ram: Annotated[
        str | None, make_option("--ram", "SIZE", "The most RAM, stack included.")
    ] = None,
    max_instructions: Annotated[
        int | None,
        make_option(
            "--max-instructions", "N", "The most instructions of one prediction; on AVR, cycles."
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            "-t",
            metavar="T",
            help="The board that the sizes are for. Default: the budgets hold on every board.",
            show_default=False,
        ),
    ] = None,
    window: Annotated[
        int | None,
        make_option(
            "--window",
            "N",
            "Classify windows of N rows by their signal features. Default: "
            "a gesture's length, or a length that clearly beats single rows. 0 is single rows.",
        ),
    ] = None,
    stride: Annotated[
        int | None,
        make_option(
            "--stride", "N", "The rows from one window to the next. Default: half a window."
        ),
    ] = None,
    smooth: Annotated[
        bool,
        typer.Option(
            "--smooth", help="Hold a window's prediction until the scores clearly change."
        ),
    ] = False,
    learnable: Annotated[
        bool, typer.Option("--learnable", help="Let the model go on learning on the device.")
    ] = False,
    extra_classes: Annotated[
        int | None,
        make_option("--extra-classes", "N", "Reserve capacity for N new classes on the device."),
    ] = None,
    recording: Recording = None,
    input_scale: Annotated[
        str | None,
        make_option(
            "--input-scale",
            "X",
            "The value of one ADC count in the data's units, such as 1/16384, or a list with one a "
            "feature. The C functions for integer readings then take counts.",
        ),
    ] = None,
    reject: Annotated[
        float | None,
        make_option(
            "--reject",
            "RATE",
            "Predict (none) for unfamiliar input, and for this fraction of the rest, such as 0.05.",
        ),
    ] = None,
    false_alarm_rate: Annotated[
        float | None,
        make_option(
            "--false-alarm-rate",
            "R",
            "The fraction of normal rows that may raise an alarm. Default for anomaly: 0.01.",
        ),
    ] = None,
    class_weight: Annotated[
        str | None,
        make_option(
            "--class-weight",
            "W",
            "balanced counts classes alike, none counts rows alike. Default: auto.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None, make_option("--set", "NAME=VALUE", "A parameter of the named method.")
    ] = None,
    region: Annotated[
        list[str] | None,
        make_option("--region", "BOX", "A LUSI predicate, such as bmi=30:,glucose=140:200."),
    ] = None,
    mirror: Annotated[
        str | None,
        make_option(
            "--mirror", "HxW", "A LUSI predicate: images of this size are mirror symmetric."
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The random seed.")
    ] = 0,
    jobs: Annotated[int, make_option("--jobs", "N", "How many cores to use. Default: all.")] = -1,
    dask: Annotated[
        str | None,
        make_option("--dask", "ADDRESS", "Distribute the work over this Dask scheduler's cluster."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to save the model.")
    ] = DEFAULT_MODEL,
    as_json: Json = False,
) -> None:
    """Fit a model to the data, and save it as an integer model."""
    from geotiny.trainer.data import read_training

    require_model_file(output)
    require_writable(output)
    with progress("Reading") as show_progress:
        dataset = read_training(
            data,
            label=label or (),
            ignore=ignore or (),
            group=group,
            recording=recording,
            label_pattern=label_pattern,
            axes=axes,
            image=image,
            task=task,
            normal=normal,
        )
        from geotiny.cli.describe import build_info_json, format_info
        from geotiny.cli.provenance import add_provenance

        estimator = get_estimator_type(dataset.task)().set_params(
            method=build_method(method.lower(), dataset.task, settings or [], region or [], mirror),
            flash=flash,
            ram=ram,
            max_instructions=max_instructions,
            target=target,
            window=window,
            stride=stride,
            input_scale=_parse_input_scale(input_scale),
            learnable=learnable,
            assess=True,
            n_jobs=jobs or -1,
            random_state=seed,
        )
        _set_task_options(
            estimator,
            dataset.task,
            class_weight=class_weight,
            reject=reject,
            extra_classes=extra_classes,
            smooth=smooth or None,
            normal=dataset.normal_label,
            false_alarm_rate=false_alarm_rate,
        )
        with _connect_to_cluster(dask):
            estimator.fit(dataset, dataset.labels, progress=show_progress)
    estimator.model_ = add_provenance(estimator.model_, context, data)
    estimator.save(output)
    if as_json:
        print_json({**build_info_json(estimator.model_), "path": str(output)})
        return
    print_result(format_info(estimator.model_))
    model_option = "" if output == DEFAULT_MODEL else f" -m {shlex.quote(str(output))}"
    print_result(f"Saved     {output}")
    print_result(f"Next      geotiny export --target {target or 'esp32'}{model_option}")


def _parse_input_scale(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        fractions = [item.partition("/") for item in text.split(",")]
        scales = [float(top) / float(bottom if slash else 1) for top, slash, bottom in fractions]
    except (ValueError, ZeroDivisionError):
        raise GeotinyError(
            "--input-scale takes a number such as 0.001 or 9.81/4096, or several with commas "
            f"between them; got {text!r}."
        ) from None
    return scales if scales[1:] else scales[0]


def _set_task_options(estimator: "SearchEstimator", task: str, **options: Any) -> None:
    """Set the options that were given, each of which only some tasks have."""
    for name, value in options.items():
        if value is not None and name not in estimator.get_params():
            raise GeotinyError(f"`{name}` does not apply to the task {task}.")
        if value is not None:
            estimator.set_params(
                **{name: None if (name, value) == ("class_weight", "none") else value}
            )


def require_model_file(path: Path) -> None:
    """Only an earlier model may be overwritten, so that a mistyped path destroys no data."""
    from geotiny.model import file

    if path.suffix != ".geotiny" and path.is_file() and path.stat().st_size:
        try:
            file.load(path)
        except GeotinyError:
            raise GeotinyError(f"{path} exists and is not a model. Choose another -o.") from None


@contextmanager
def _connect_to_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise GeotinyError("--dask needs Dask. Install geotiny with its [dask] extra.") from None
    except (OSError, ValueError) as error:
        raise GeotinyError(f"No Dask scheduler answers at {address}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield
