"""The integer model as C sources.

Each stage and each task has a template, named by its tag. `model.c.j2` and `model.h.j2` assemble
them, and describe the macros that they define.
"""

import re
import textwrap
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.environment import TemplateModule

from geotiny.codegen import text
from geotiny.model import IntegerModel
from geotiny.model.file import compute_fingerprint
from geotiny.model.stages.image import Image
from geotiny.model.tables import Table
from geotiny.model.tasks.classification import REJECTED_LABEL

_HEXADECIMAL_BYTES = np.array([f"0x{byte:02X}," for byte in range(256)], object)
_LINE_WIDTH = 96
_BYTES_PER_LINE = 16


def generate_c_sources(model: IntegerModel, name: str) -> dict[str, str]:
    """`NAME.h`, `NAME.c` and the runtime headers that they include, by file name."""
    environment, context = get_environment("geotiny.codegen"), build_context(model, name)
    sources = {
        f"{name}.{suffix}": environment.get_template(f"model.{suffix}.j2").render(context)
        for suffix in "hc"
    }
    return sources | _collect_runtime_headers(sources[f"{name}.c"])


def build_context(model: IntegerModel, name: str) -> dict[str, Any]:
    """The variables of every template that generates C for this model."""
    text.require_valid_name(name)
    labels = [*map(str, model.classes), *[REJECTED_LABEL] * model.can_reject]
    # The tables' order sets their alignment padding, so it affects the linked size of saved models.
    table_order = sorted(
        model.get_stages_with_inputs(),
        key=lambda pair: (pair[0] is model.front_end, pair[0].can_reject),
    )
    tables = [
        (key, table, port.producer)
        for stage, port in table_order
        for key, table in stage.build_tables().items()
    ]
    context: dict[str, Any] = {
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "prediction_type": model.task.prediction_type,
        "fingerprint": compute_fingerprint(model),
        "labels": labels,
        "label_size": max((len(label.encode()) for label in labels), default=0) + 1,
        "categories": [
            (f"{column.name}_{category}", code, category)
            for column in model.columns
            for code, category in enumerate(column.categories)
        ],
        "tables": {key: table for key, table, _ in tables},
        "padded_producers": {
            producer for _, table, producer in tables if table.matrix and table.matrix.needs_padding
        },
    }
    stages = [
        _load_macros(f"stages/{stage.tag}.c.j2", {**context, "stage": stage, "input": port})
        for stage, port in model.get_stages_with_inputs()
    ]
    sample_stage_count = len(model.sample_stages)
    context |= {
        "stages": stages,
        "sample_stages": stages[:sample_stage_count],
        "front_end": stages[sample_stage_count] if model.front_end else None,
        "image": stages[0] if model.find_stage(Image) else None,
        "row_stages": stages[model.stages.index(model.row_stages[0]) :][: len(model.frozen_stages)],
        "learner": stages[model.stages.index(model.learner)] if model.learner else None,
        "first_scoring_stage": stages[sum(port.kind == "raw" for port in model.infer_ports()[1:])],
    }
    return context | {"task": _load_macros(f"tasks/{model.task.tag}.j2", context)}


def _load_macros(template_name: str, context: dict[str, Any]) -> TemplateModule:
    return get_environment("geotiny.codegen").get_template(template_name).make_module(context)


@cache
def get_environment(package: str) -> Environment:
    """A package's templates, with the filters that escape users' text for C."""
    environment = Environment(
        loader=PackageLoader(package),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "string": text.format_string_literal,
        "comment": text.format_comment,
        "identifiers": text.format_identifiers,
        "initialiser": format_initialiser,
        "records": format_records,
    }
    return environment


def format_initialiser(values: np.ndarray, hexadecimal: bool = False) -> str:
    """The lines between an array's braces. Each matrix row starts a line."""
    format_value = "0x{:02X},".format if hexadecimal else "{},".format
    value_width = max(len(format_value(value)) for value in (values.min(), values.max())) + 1
    rows = [list(map(format_value, row)) for row in np.atleast_2d(values).tolist()]
    return _wrap_rows(rows, _LINE_WIDTH // value_width)


def format_records(table: Table, block: range) -> str:
    """The lines between the braces of one block of a table. Each record starts a line."""
    rows = slice(block.start, block.stop)
    records: list[list[str]] = [[] for _ in block]
    if table.matrix:
        records = _HEXADECIMAL_BYTES[table.matrix.pack_rows(rows)].tolist()
    for name in table.field_offsets:
        field = table.fields[name]
        pattern = f"GT_BYTES_{field.size}({{}})," if field.size > 1 or field.is_signed else "{},"
        for record, value in zip(records, field.values[rows].tolist(), strict=True):
            record.append(pattern.format(value))
    return _wrap_rows([record + ["0,"] * table.padding for record in records], _BYTES_PER_LINE)


def _wrap_rows(rows: list[list[str]], cells_per_line: int) -> str:
    lines = (
        " ".join(row[start : start + cells_per_line])
        for row in rows
        for start in range(0, len(row), cells_per_line)
    )
    return textwrap.indent("\n".join(lines), "    ")


def _collect_runtime_headers(source: str) -> dict[str, str]:
    headers: dict[str, str] = {}
    for header in re.findall(r'^#\s*include "(gt_\w+\.h)"', source, re.MULTILINE):
        content = files("geotiny.runtime").joinpath(header).read_text(encoding="utf-8")
        headers |= {header: content, **_collect_runtime_headers(content)}
    return headers
