"""The `geotiny` command. Each command imports what it needs when it runs, so help is instant."""

import io
import sys
from typing import Annotated

import typer

from geotiny.cli import adapt, boards, info, inspect, predict, train
from geotiny.cli.output import print_warning, translate_parameters
from geotiny.errors import GeotinyError

app = typer.Typer(
    name="geotiny",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"geotiny {version('geotiny')}")
        raise typer.Exit


@app.callback()
def geotiny(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn sensor readings into fixed-point C for a microcontroller.

    \b
        geotiny train data.csv
        geotiny export --target esp32
    """


for command in (
    inspect.inspect,
    train.train,
    adapt.adapt,
    predict.predict,
    predict.evaluate,
    info.info,
    info.report,
    boards.export,
    predict.simulate,
    boards.build,
    boards.flash,
    boards.verify,
    boards.record,
    boards.targets,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except GeotinyError as error:
        print_warning(f"Error: {translate_parameters(str(error))}")
        sys.exit(1)
    except MemoryError:
        print_warning(
            "Error: Out of memory. Use fewer rows or columns, or a linear method such as cda."
        )
        sys.exit(1)
    except OSError as error:
        print_warning(f"Error: {error}")
        sys.exit(1)
