"""Results go to stdout; progress and warnings go to stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_PARAMETER = re.compile(r"`(?!geotiny`)([a-z_]+)(?:=([^`\s]+))?`")


def escape_control_characters(text: object) -> str:
    """Return `text` with the control characters that a terminal would interpret escaped."""
    return "".join(
        character if character.isprintable() or character == "\n" else repr(character)[1:-1]
        for character in str(text)
    )


def print_result(text: str = "") -> None:
    print(escape_control_characters(text))


def print_warning(text: str) -> None:
    print(escape_control_characters(text), file=sys.stderr)


def translate_parameters(message: str) -> str:
    """The library writes a parameter as `name` or `name=value`; here it is an option."""
    return _PARAMETER.sub(
        lambda match: f"--{match[1].replace('_', '-')} {match[2] or ''}".rstrip(), message
    )


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Format `rows` with the first `left` columns left-aligned and the others right-aligned."""
    cells = [[escape_control_characters(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


@contextmanager
def progress(initial_text: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner if stderr is a terminal. Yields a function that sets its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(initial_text)) as status:
        yield lambda text: status.update(Text(escape_control_characters(text)))
