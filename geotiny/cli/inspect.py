"""The inspect command."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from geotiny.cli import options
from geotiny.cli.output import print_json, print_result

if TYPE_CHECKING:
    import numpy as np

    from geotiny.trainer.data import Dataset

_MAX_LISTED_FEATURE_COUNT = 24
_MAX_LISTED_CLASS_COUNT = 30


def inspect(
    data: options.Data,
    label: options.Label = None,
    ignore: options.Ignore = None,
    group: options.Group = None,
    recording: options.Recording = None,
    label_pattern: options.LabelPattern = None,
    axes: options.Axes = None,
    image: options.ImageSize = None,
    task: options.TaskName = None,
    normal: options.Normal = None,
    as_json: options.Json = False,
) -> None:
    """Show what train would read, infer and leave out."""
    from geotiny.trainer.data import read_training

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
    summary = build_summary(dataset)
    if as_json:
        print_json(summary)
    else:
        print_result(format_summary(summary))


def build_summary(dataset: "Dataset") -> dict[str, Any]:
    import numpy as np

    columns = {role.name: asdict(role) for role in dataset.column_roles}
    missing_counts = np.isnan(dataset.features).sum(axis=0).tolist()
    for column, missing_count in zip(dataset.columns, missing_counts, strict=True):
        columns[column.name]["missing"] = missing_count
    class_counts: dict[Any, int] = {}
    targets = []
    if (labels := dataset.labels) is not None:
        by_name = list(zip(dataset.label_columns, labels.reshape(len(labels), -1).T, strict=True))
        if dataset.task == "regression":
            targets = [
                {"name": n, "min": v.min().item(), "max": v.max().item()} for n, v in by_name
            ]
        elif labels.ndim > 1:
            class_counts = {name: int(flags.sum()) for name, flags in by_name}
        else:
            classes, counts = np.unique(labels, return_counts=True)
            class_counts = dict(zip(classes.tolist(), counts.tolist(), strict=True))
    return {
        "task": dataset.task,
        "rows": len(dataset.features),
        "features": [column.name for column in dataset.columns],
        "columns": list(columns.values()),
        "label_columns": list(dataset.label_columns),
        "classes": list(class_counts),
        "class_rows": list(class_counts.values()),
        "normal": dataset.normal_label,
        "targets": targets,
        "recordings": _count_codes(dataset.recordings),
        "gesture_length": dataset.gesture_length,
        "groups": _count_codes(dataset.groups),
        "group_name": dataset.group_name,
        "sample_rate_hz": dataset.sample_rate_hz,
        "image": dataset.image_shape,
        "notes": list(dataset.notes),
    }


def format_summary(summary: dict[str, Any]) -> str:
    lines = [("Task", summary["task"]), ("Rows", f"{summary['rows']:,}")]
    lines.append(("Features", f"{len(summary['features']):,}"))
    if summary["image"]:
        lines.append(("Image", "{} high, {} wide".format(*summary["image"])))
    if classes := summary["classes"]:
        counts = [f"{name} ({n:,})" for name, n in zip(classes, summary["class_rows"], strict=True)]
        listed = ", ".join(counts[:_MAX_LISTED_CLASS_COUNT])
        remainder = len(counts) - _MAX_LISTED_CLASS_COUNT
        lines.append(
            ("Classes", f"{len(counts)}: {listed}" + f" and {remainder} more" * (remainder > 0))
        )
    if summary["normal"] is not None:
        lines.append(("Normal", str(summary["normal"])))
    lines += [("Target", "{name}, from {min:g} to {max:g}".format(**t)) for t in summary["targets"]]
    if summary["recordings"]:
        length = f", of {summary['gesture_length']:,} rows" if summary["gesture_length"] else ""
        lines.append(("Recordings", f"{summary['recordings']:,}{length}"))
    if summary["groups"]:
        lines.append(("Groups", f"{summary['groups']:,}, by {summary['group_name']}"))
    rate = summary["sample_rate_hz"]
    lines.append(("Sample rate", f"{rate:.4g} Hz" if rate else "unknown"))
    sections = [
        "\n".join(f"{heading:<13}{text}" for heading, text in lines),
        _format_columns(summary["columns"]),
        "\n".join(summary["notes"]),
    ]
    return "\n\n".join(filter(None, sections))


def _count_codes(codes: "np.ndarray | None") -> int | None:
    return None if codes is None else int(codes.max()) + 1


def _format_columns(columns: list[dict[str, Any]]) -> str:
    """List every column that is not a feature, and the first features."""
    rows, feature_count = [("Column", "Role")], 0
    for column in columns:
        feature_count += column["role"] == "feature"
        if column["role"] != "feature" or feature_count <= _MAX_LISTED_FEATURE_COUNT:
            missing = f", {column['missing']:,} missing" if column.get("missing") else ""
            detail = f": {column['detail']}{missing}" if column["detail"] else ""
            rows.append((column["name"], column["role"] + detail))
    if feature_count > _MAX_LISTED_FEATURE_COUNT:
        rows.append(("...", f"{feature_count - _MAX_LISTED_FEATURE_COUNT:,} more features"))
    width = max(11, *(len(name) for name, _ in rows))
    return "\n".join(f"{name:<{width}}  {role}" for name, role in rows)
