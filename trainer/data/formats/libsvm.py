"""The sparse LIBSVM (SVMlight) format: `label index:value index:value ...`."""

import io
import re
from dataclasses import replace

import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.containers import Source
from geotiny.trainer.data.part import Part, build_part, require_size
from geotiny.trainer.data.text.decoration import decode_text

_LINE = re.compile(r"[-+]?\d[\d.,;eE+-]*(?:\s+qid:\d+)?((?:\s+\d+:[-+\d.eE]+)*)\s*(?:#.*)?")
_SNIFFED_LINE_COUNT = 10


def is_libsvm(source: Source, head: str) -> bool:
    if source.extension in ("libsvm", "svm"):
        return True
    lines = head.split("\n", _SNIFFED_LINE_COUNT)[:_SNIFFED_LINE_COUNT]
    if len(lines) < _SNIFFED_LINE_COUNT:
        lines[-1] = lines[-1].rpartition(" ")[0]  # `head` may end inside a pair
    matches = [_LINE.fullmatch(line.strip()) for line in lines if line.strip()[:1] not in "#"]
    return all(matches) and any(match and match[1].count(":") > 1 for match in matches)


def read_libsvm(source: Source) -> Part:
    from sklearn.datasets import load_svmlight_file

    stream = io.BytesIO(decode_text(source.read_bytes()).encode())
    try:
        matrix, labels = load_svmlight_file(stream, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise GeotinyError(
            f"{source.name} is not valid LIBSVM data with one label a line ({error}). "
            "Correct the file."
        ) from None
    # Columns are named by their index, so files agree whether or not each one uses index 0.
    first_index = 0 if (matrix.indices == 0).any() else 1
    names = [f"feature_{index}" for index in range(first_index, min(matrix.shape[1], 10**6))]
    limits.require_at_most(
        matrix.shape[1] - first_index,
        limits.MAX_FEATURE_COUNT,
        f"features in {source.name}",
        "Use fewer features.",
    )
    require_size(*matrix.shape)
    frame = pl.DataFrame(matrix[:, first_index:].toarray(), names, orient="row")
    return replace(build_part(source, frame.hstack([pl.Series("label", labels)])), is_sparse=True)
