"""Reads labels as classes, as multilabel flags or as regression targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geotiny import limits
from geotiny.errors import GeotinyError
from geotiny.trainer.data.cells import (
    MISSING_WORDS,
    casefold_text,
    normalise_text,
)
from geotiny.trainer.data.label_statistics import MAX_FEW_CLASS_COUNT, merge_equal_spellings
from geotiny.trainer.data.messages import Omission, format_names, quote_text
from geotiny.trainer.data.sentinels import find_sentinel, replace_sentinel
from geotiny.trainer.data.table import Table
from geotiny.trainer.data.values import (
    Categories,
    encode_categories,
    factorise_column,
    find_run_starts,
    is_cased_alphabet,
    recode,
)

_FLAGS = dict.fromkeys(["0", "0.0", "no", "n", "false", "f"], 0) | dict.fromkeys(
    ["1", "1.0", "yes", "y", "true", "t"], 1
)
_INVALID_FLAG = 2


@dataclass(frozen=True)
class Labels:
    """`codes` numbers each row's class or set of flags, is 0 for a target, and is -1 if missing."""

    column_names: tuple[str, ...]
    values: np.ndarray
    codes: np.ndarray
    is_regression: bool = False
    notes: tuple[str, ...] = ()

    @property
    def class_codes(self) -> np.ndarray | None:
        return None if self.is_regression or self.values.ndim > 1 else self.codes

    def take_rows(self, row_indices: np.ndarray) -> "Labels":
        return replace(self, values=self.values[row_indices], codes=self.codes[row_indices])


def read_classes(
    table: Table, name: str, cells: Sequence[str], codes: np.ndarray, feature_names: Sequence[str]
) -> Labels:
    """`cells[codes]` is each row's label text. Labels that are all integers become integers."""
    spellings = encode_categories(cells, codes, ignore_case=False)
    table.require_decoded(spellings, name)
    if not spellings.names:
        raise GeotinyError(f"No row of {table.title} has a label in {quote_text(name)}. Add them.")
    numbers = pl.Series(spellings.names).cast(pl.Float64, strict=False).to_numpy()
    is_word = ~(np.abs(numbers) < 2**53)
    if not table.is_path_option(name):
        _require_no_stray_word(spellings, is_word, table, name)
    is_alphabet = is_cased_alphabet(spellings.names)
    keys = [
        (text if is_alphabet else casefold_text(text)) if word else number
        for text, number, word in zip(spellings.names, numbers.tolist(), is_word, strict=True)
    ]
    targets = merge_equal_spellings(keys, spellings.codes, table, feature_names)
    kept, new_codes = np.unique(targets, return_inverse=True)
    classes: np.ndarray = np.array(spellings.names, str)[kept]
    is_integer = not is_word.any() and (numbers % 1 == 0).all()
    if is_integer and len(np.unique(numbers)) == len(kept):
        classes, new_codes = np.unique(numbers[targets].astype(np.int64), return_inverse=True)
    row_codes = recode(
        spellings.codes, np.append(new_codes, -1) if spellings.codes.min() < 0 else new_codes
    )
    notes = []
    merged = [text for i, text in enumerate(spellings.names) if targets[i] != i]
    if merged := [text for text in merged if not re.fullmatch(r"[-+]?[1-9]?\d(\.0*)?", text)]:
        notes.append(
            f"Merged the spellings {format_names(merged)} with the labels that they match."
        )
    kept_keys = [keys[index] for index in kept]
    if similar := [spellings.names[i] for i in kept if kept_keys.count(keys[i]) > 1]:
        notes.append(f"Kept the labels {format_names(similar)} apart, because their rows differ.")
    return Labels((name,), classes.take(row_codes), row_codes, notes=tuple(notes))


def _require_no_stray_word(
    spellings: Categories, is_word: np.ndarray, table: Table, name: str
) -> None:
    """One word in a long column of numbered classes is an error, and not a class."""
    if is_word.sum() == 1 and len(is_word) > 2 and len(spellings.codes) > MAX_FEW_CLASS_COUNT:
        row_indices = np.flatnonzero(spellings.codes == is_word.argmax())
        if len(row_indices) == 1:
            raise table.make_number_error(name, int(row_indices[0]))


def read_flags(table: Table, names: Sequence[str]) -> Labels:
    """Read multilabel targets. A row that lacks any of them has no label."""
    limits.require_at_most(len(names), limits.MAX_LABEL_COUNT, "labels", "Train several models.")
    flags = np.empty((table.frame.height, len(names)), np.int64)
    for index, name in enumerate(names):
        cells, codes = factorise_column(table.frame[name])
        words = [normalise_text(cell).lower() for cell in cells]
        values = [
            -1 if word in MISSING_WORDS else _FLAGS.get(word, _INVALID_FLAG) for word in words
        ]
        flags[:, index] = np.array(values)[codes]
        row_index = int(flags[:, index].argmax())
        if flags[row_index, index] == _INVALID_FLAG:
            raise GeotinyError(
                f"{table.format_row_location(row_index)}, column {quote_text(name)}: "
                f"{quote_text(cells[codes[row_index]])} is not 0 or 1, yes or no, true or false, "
                "as each of several label columns must be. For quantities, give --task regression."
            )
    codes = np.where((flags < 0).any(axis=1), -1, flags @ (1 << np.arange(len(names))))
    return Labels(tuple(names), flags, codes)


def read_targets(table: Table, names: Sequence[str]) -> Labels:
    """Read regression targets. A row whose target is missing or a fill value has no label."""
    columns, notes = [], []
    for name in names:
        numbers = table.read_numbers(name)
        if sentinel := find_sentinel(numbers, is_certain_only=True):
            numbers = replace_sentinel(numbers, sentinel)
            notes.append(f"Read the fill value {sentinel:.10g} in {quote_text(name)} as missing.")
        columns.append(numbers.to_numpy())
    values = np.column_stack(columns)
    codes = np.isfinite(values).all(axis=1).astype(np.int32) - 1
    return Labels(
        tuple(names), values if len(names) > 1 else values[:, 0], codes, True, tuple(notes)
    )


def read_path_targets(table: Table, name: str, cells: Sequence[str]) -> Labels:
    """Read one regression target for each file, from a label such as `12.5` or `load_12.5kg`."""
    values = []
    for part, cell in zip(table.parts, cells, strict=True):
        numbers = re.findall(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?", cell)
        if len(numbers) != 1:
            raise GeotinyError(
                f"The label {quote_text(cell)} of {part.name} is not one number, as a regression "
                "target must be. Name the target column with --label, or give --label-pattern."
            )
        values.append(float(numbers[0]))
    codes = np.zeros(table.frame.height, np.int32)
    return Labels((name,), np.array(values)[table.part_indices], codes, is_regression=True)


def drop_unlabelled_rows(table: Table, labels: Labels) -> tuple[Table, Labels]:
    is_labelled = labels.codes >= 0
    if is_labelled.all():
        return table, labels
    if not is_labelled.any():
        raise GeotinyError(f"No row of {table.title} has a label. Fill in the labels.")
    part_indices, line_numbers = table.part_indices[~is_labelled], table.line_numbers[~is_labelled]
    starts = find_run_starts(part_indices)
    description = f"row(s) with no {'target' if labels.is_regression else 'label'}"
    omissions = [
        Omission(description, table.parts[part_indices[start]].name, lines.tolist())
        for start, lines in zip(starts, np.split(line_numbers, starts[1:]), strict=True)
    ]
    row_indices = np.flatnonzero(is_labelled)
    table = replace(table.take_rows(row_indices), omissions=(*table.omissions, *omissions))
    return table, labels.take_rows(row_indices)
