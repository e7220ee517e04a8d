"""A model and its summary, as text and as JSON."""

from typing import Any

from geotiny.cli.output import table, translate_parameters
from geotiny.model import IntegerModel
from geotiny.model.file import FORMAT_VERSION, compute_fingerprint
from geotiny.model.footprint import estimate_footprint
from geotiny.model.instructions import estimate_instructions, format_cost
from geotiny.model.stages.image import Image
from geotiny.model.stages.window import Window
from geotiny.model.tasks.base import Metrics, format_names

_MAX_CANDIDATE_COUNT = 7


def build_info_json(model: IntegerModel) -> dict[str, Any]:
    summary, size = model.summary, estimate_footprint(model, model.summary.core)
    metrics, window, front_end = summary.assessment, model.find_stage(Window), model.front_end
    return {
        "task": model.task.tag,
        "method": summary.method,
        "core": summary.core,
        "rows": summary.rows,
        "assessment": metrics and metrics.build_json(),
        "contenders": [
            {"name": entry.name, "flash_bytes": entry.flash_bytes, **entry.scores}
            | {"chosen": entry.chosen}
            for entry in summary.contenders
        ],
        "notes": list(map(translate_parameters, summary.notes)),
        **dict.fromkeys(model.task.metrics_type.formats),
        **(metrics.get_headline() if metrics else {}),
        "interval": metrics and metrics.interval,
        "structure": model.format_architecture(),
        "features": [column.name for column in model.columns],
        "categories": {c.name: c.categories for c in model.columns if c.categories},
        "window": window and window.length,
        "stride": window and window.stride,
        "image": image.shape if (image := model.find_stage(Image)) else None,
        "sample_rate_hz": model.sample_rate_hz,
        "signal_features": front_end.format_feature_names(model.columns) if front_end else [],
        "learner_bytes": model.learner and model.learner.get_memory().state,
        "label_columns": model.label_columns,
        "classes": model.classes,
        "flash_bytes": size.flash,
        "ram_bytes": size.ram,
        "max_instructions": estimate_instructions(model, summary.core),
        "fingerprint": f"{compute_fingerprint(model):08X}",
        "format_version": FORMAT_VERSION,
    }


def format_info(model: IntegerModel) -> str:
    summary, size = model.summary, estimate_footprint(model, model.summary.core)
    names = [column.name for column in model.columns]
    data_lines = [
        *[("Rows", f"{summary.rows:,}")] * bool(summary.rows),
        ("Features", f"{len(names):,}: {format_names(names)}"),
        model.task.format_targets(model.label_columns),
        *(("Note", translate_parameters(note)) for note in summary.notes),
    ]
    size_text = f"at most {size.flash:,} bytes of flash and {size.ram:,} of RAM on {summary.core}"
    model_lines = [
        ("Model", f"{summary.method}: {model.format_architecture()}"),
        ("Size", size_text),
        ("Cost", format_cost(model)),
    ]
    paragraphs = [
        _format_lines(data_lines),
        len(summary.contenders) > 1 and _format_candidates(model),
        summary.assessment and format_metrics(model, summary.assessment),
        _format_lines(model_lines),
    ]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def format_metrics(model: IntegerModel, metrics: Metrics) -> str:
    title, _, values = metrics.format_headline().partition(" ")
    lines = [(title[0].upper() + title[1:], f"{values} (integer model, {metrics.protocol})")]
    if interval := metrics.format_interval():
        lines.append(("Interval", interval))
    lines += metrics.format_details()
    rows = model.task.build_metrics_table(metrics)
    return _format_lines(lines) + (f"\n{table(rows)}" if rows else "")


def _format_lines(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{title:<9} {text}" for title, text in lines)


def _format_candidates(model: IntegerModel) -> str:
    candidates = model.summary.contenders
    formats = {name: model.task.metrics_type.formats[name] for name in candidates[0].scores}
    spacing = -(-len(candidates) // _MAX_CANDIDATE_COUNT)
    rows = [
        (
            "*" * candidate.chosen,
            candidate.name,
            f"{candidate.flash_bytes:,}",
            *(format(candidate.scores[name], formats[name].format_spec) for name in formats),
        )
        for index, candidate in enumerate(candidates)
        if candidate.chosen or index % spacing == 0
    ]
    titles = [metric.title for metric in formats.values()]
    heading = (
        f"{titles[0][0].upper()}{titles[0][1:]} against bytes, on the search's validation rows"
    )
    return f"{heading} (* is the choice):\n" + table([("", "model", "bytes", *titles), *rows], 2)
