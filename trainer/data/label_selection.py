"""Chooses where the training labels come from, and the task that they define."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.model import Label
from geotiny.trainer.data import path_labels
from geotiny.trainer.data.cells import NameIndex, casefold_text
from geotiny.trainer.data.column_names import is_label_alias, split_words
from geotiny.trainer.data.dataset import ANOMALY, CLASSIFICATION, REGRESSION
from geotiny.trainer.data.label_statistics import MAX_FEW_CLASS_COUNT, is_quantity
from geotiny.trainer.data.labels import (
    Labels,
    read_classes,
    read_flags,
    read_path_targets,
    read_targets,
)
from geotiny.trainer.data.messages import format_names, quote_text
from geotiny.trainer.data.table import DIRECTORY, FILE, Table
from geotiny.trainer.data.values import (
    factorise_column,
    is_date_column,
    is_numeric_column,
    parse_numbers,
    sample_column,
)

_LEADING_COLUMN_COUNT = 3
_ONE_CLASS_ADVICE = "To detect what differs from this data, give --task anomaly."


@dataclass(frozen=True)
class LabelRequest:
    """The user's options. `names` are resolved column names, or FILE or DIRECTORY."""

    names: Sequence[str]
    pattern: str | None
    task: str | None
    normal: str | None

    @property
    def needs_labels(self) -> bool:
        return self.task != ANOMALY or self.normal is not None


def select_labels(
    table: Table, request: LabelRequest, candidate_names: Sequence[str], default: str | None = None
) -> Labels | None:
    """`candidate_names` are the columns that no option has claimed. None means no labels.

    `default` is the source to use if the request names none.
    """
    names, notes = list(request.names), []
    if request.pattern is not None and not names:
        names = [FILE]
    if not names:
        source = default or _choose_source(table, request, candidate_names)
        if source is None:
            return None
        names = [source]
        if not table.is_path_option(source) and request.task != REGRESSION:
            names = [_find_class_name_column(table, source, candidate_names, request) or source]
        origin = f"column {quote_text(names[0])}"
        if table.is_path_option(source):
            origin = "file names" if source == FILE else "directory names"
        notes.append(f"Took the labels from the {origin}.")
    feature_names = [name for name in candidate_names if name not in names]
    if table.is_path_option(names[0]) or request.pattern is not None:
        labels = _read_path_labels(table, names[0], request, feature_names)
    else:
        labels = _read_column_labels(table, names, request.task, feature_names)
    if labels.class_codes is not None:
        _require_class_count(table, labels, request.task)
    return replace(labels, notes=(*notes, *labels.notes))


def resolve_normal_label(labels: Labels, normal: str) -> Label:
    """Return the class that `normal` names."""
    if labels.class_codes is None:
        raise GeotinyError("--normal needs one label column. Give --label once.")
    classes = np.unique(labels.values).tolist()
    index = NameIndex(list(map(str, classes))).find_index(normal)
    number = pl.Series([normal.strip()]).cast(pl.Float64, strict=False)[0]
    if index is None and number not in classes:
        raise GeotinyError(
            f"--normal {quote_text(normal)} is not a label in "
            f"{quote_text(labels.column_names[0])}. Give one of {format_names(classes, 20)}."
        )
    return classes[classes.index(number) if index is None else index]


def _choose_source(table: Table, request: LabelRequest, names: Sequence[str]) -> str | None:
    excluded = set(table.column_names).difference(names)
    if named := table.find_label_column(list(excluded)):
        return named
    if not request.needs_labels:
        return None
    if not names:
        raise GeotinyError(f"No column of {table.title} is left for the label. Ignore fewer.")
    last = table.frame[names[-1]]
    if request.task == REGRESSION:
        return last.name
    # Data sets without a header often put the class before the readings, as the UCR archive does.
    column = last
    if not table.has_header and len(names) > 2 and _is_continuous(last):
        leading = [table.frame[name] for name in names[:_LEADING_COLUMN_COUNT]]
        candidates = [*(c for c in leading if not is_numeric_column(c)), leading[0]]
        column = next(filter(could_be_classes, candidates), last)
    if len(table.parts) == 1:
        return FILE if table.parts[0].label else column.name
    if could_be_classes(column):
        if not is_numeric_column(column) or not path_labels.have_class_names(table.parts):
            return column.name
        is_change = np.diff(column.rle_id().to_numpy()) != 0
        if not is_change[np.diff(table.part_indices) == 0].any():
            return column.name
        raise GeotinyError(
            f"The labels could be the column {quote_text(column.name)} or the names of the files. "
            f"Choose with --label {quote_text(column.name)}, --label file or --label folder."
        )
    if source := path_labels.choose_label_source(table.parts):
        return source
    if path_labels.are_table_splits(table.parts) or not _is_continuous(
        last, is_integer_allowed=True
    ):
        return last.name
    # The last column of one class's recordings is a sensor axis, and not a target.
    raise GeotinyError(
        f"The {len(table.parts):,} files of {table.title} have no label column, and their names "
        f"give only one class. {_ONE_CLASS_ADVICE} Otherwise add another class, name a target "
        "column with --label, or take the labels from the names with --label-pattern REGEX."
    )


def could_be_classes(column: pl.Series) -> bool:
    """Whether a column holds a few words, or a few small integers that repeat."""
    if not is_numeric_column(column):
        return not is_date_column(column) and 1 < column.n_unique() <= min(
            limits.MAX_CLASS_COUNT, max(2, len(column) // 2)
        )
    values = parse_numbers(sample_column(column))[0].drop_nulls().unique().sort().to_numpy()
    if not 2 <= len(values) <= min(MAX_FEW_CLASS_COUNT, len(column) // 2):
        return False
    return bool(values[0] in (-1, 0, 1) and np.isin(np.diff(values), (1, 2)).all())


def _is_continuous(column: pl.Series, is_integer_allowed: bool = False) -> bool:
    numbers = parse_numbers(sample_column(column))[0].drop_nulls()
    is_varied = numbers.n_unique() > min(MAX_FEW_CLASS_COUNT, len(column) / 4)
    return is_varied and (is_integer_allowed or not (numbers % 1 == 0).all())


def _find_class_name_column(
    table: Table, label_name: str, names: Sequence[str], request: LabelRequest
) -> str | None:
    """Return a column such as `target_name` that gives one name to each class code."""
    aliases = [
        name
        for name in names
        if name != label_name
        and table.frame[name].dtype == pl.String
        and is_label_alias(name, label_name)
        and not split_words(name).startswith("file")
    ]
    for name in aliases:
        if is_numeric_column(table.frame[label_name]) and not is_numeric_column(table.frame[name]):
            pairs = table.frame.select(label_name, name).unique()
            is_bijection = all(column.n_unique() == pairs.height for column in pairs)
            texts = set(map(casefold_text, pairs[name].drop_nulls()))
            if is_bijection and (request.normal is None or casefold_text(request.normal) in texts):
                return name
    return None


def _read_path_labels(
    table: Table, source: str, request: LabelRequest, feature_names: Sequence[str]
) -> Labels:
    if request.pattern is not None:
        cells = path_labels.match_label_pattern(table.parts, request.pattern)
    elif source == DIRECTORY:
        cells = path_labels.find_directory_labels(table.parts)
    elif request.task == REGRESSION:
        cells = [part.label or part.path.name for part in table.parts]
    else:
        cells = path_labels.find_file_labels(table.parts, is_requested=bool(request.names))
    if request.task == REGRESSION:
        return read_path_targets(table, source, cells)
    return read_classes(table, source, cells, table.part_indices, feature_names)


def _read_column_labels(
    table: Table, names: Sequence[str], task: str | None, feature_names: Sequence[str]
) -> Labels:
    if task == REGRESSION:
        return read_targets(table, names)
    if task is None and split_words(names[0]) != "class":
        is_numeric = all(is_numeric_column(table.frame[name]) for name in names)
        if is_numeric and any(is_quantity(table, name, feature_names) for name in names):
            labels = read_targets(table, names)
            note = (
                f"The task is regression, because {format_names(names)} holds a quantity. If it "
                "holds classes, give --task classification; if it is a reading, give --label or "
                "--task anomaly."
            )
            return replace(labels, notes=(note, *labels.notes))
    if len(names) > 1:
        return read_flags(table, names)
    column = table.frame[names[0]]
    # Before spellings are merged, there may be several for each class.
    if sample_column(column).n_unique() > 4 * limits.MAX_CLASS_COUNT:
        raise _make_class_count_error(table, column.name)
    return read_classes(table, column.name, *factorise_column(column), feature_names)


def _require_class_count(table: Table, labels: Labels, task: str | None) -> None:
    name, class_count = labels.column_names[0], int(labels.codes.max()) + 1
    if class_count < 2 and task != ANOMALY:
        raise GeotinyError(
            f"{table.title} has only the class {quote_text(labels.values[labels.codes.argmax()])} "
            f"in {quote_text(name)}, and a classifier needs two. {_ONE_CLASS_ADVICE} Otherwise add "
            "rows of another class, or name another column with --label."
        )
    if table.is_path_option(name):
        limits.require_at_most(
            class_count,
            limits.MAX_CLASS_COUNT,
            "classes",
            "Put each class in a directory, or give --label-pattern REGEX.",
        )
        return
    max_count = max(MAX_FEW_CLASS_COUNT, len(labels.codes) / (2 if task == CLASSIFICATION else 3))
    if class_count > min(limits.MAX_CLASS_COUNT, max_count):
        raise _make_class_count_error(table, name)


def _make_class_count_error(table: Table, name: str) -> GeotinyError:
    column = table.frame[name]
    is_numeric = is_numeric_column(column)
    return GeotinyError(
        f"The label column {quote_text(name)} of {table.title} looks "
        f"{'continuous' if is_numeric else 'like an identifier'}: it has {column.n_unique():,} "
        f"different values in {len(column):,} rows, and the limit is {limits.MAX_CLASS_COUNT} "
        "classes. Name the column of classes with --label, "
        f"or give {'--task regression' if is_numeric else 'one file for each class'}."
    )
