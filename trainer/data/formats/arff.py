"""Weka's ARFF, dense or sparse."""

import re

import polars as pl

from geotiny.errors import GeotinyError
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.part import Part, build_part, validate_names
from geotiny.trainer.data.text.decoration import decode_text, strip_invisible

_RELATION = re.compile(r"^\s*@relation\s", re.I | re.M)
_DATE_TYPE = re.compile(r"""^(\s*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*$""", re.I | re.M)
_NUMERIC_TYPES = ("NUMERIC", "REAL", "INTEGER")


def is_arff(source: Source, head: str) -> bool:
    return source.extension == "arff" or ("@" in head and _RELATION.search(head) is not None)


def read_arff(source: Source) -> Part:
    import arff

    # The library has no date type, and splits a declaration only at a space.
    text = _DATE_TYPE.sub(r"\1string", strip_invisible(decode_text(source.read_bytes())))
    text = re.sub(r"(?m)^[ \t]*(@\w+)\t", r"\1 ", text)
    try:
        document = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError, OverflowError) as error:
        remedy = "Correct the file."
        if re.search(r"(?im)^\s*@attribute .* relational", text):
            remedy = "Relational attributes are not supported: use the data set's .ts file."
        raise GeotinyError(
            f"{source.name} is not valid ARFF ({_describe_error(error)}). {remedy}"
        ) from None
    names = validate_names([name for name, _ in document["attributes"]], source.name)
    schema = {
        name: pl.Float64 if kind in _NUMERIC_TYPES else pl.String
        for name, (_, kind) in zip(names, document["attributes"], strict=True)
    }
    return build_part(source, pl.DataFrame(document["data"], schema, orient="row", strict=False))


def _describe_error(error: Exception) -> str:
    """The library formats its messages with `%`, which fails if the quoted line holds one."""
    try:
        return str(error).rstrip(".")
    except (TypeError, ValueError):
        return f"{type(error).__name__} at line {getattr(error, 'line', '?')}"
