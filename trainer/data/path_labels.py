"""Labels and groups that the names of files and directories give."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from geotiny.errors import GeotinyError
from geotiny.trainer.data.joining import JOINED_FILE_NAME
from geotiny.trainer.data.messages import format_names, quote_text
from geotiny.trainer.data.part import Part
from geotiny.trainer.data.table import DIRECTORY, FILE

_SEPARATORS = " _-.()"
_WORD_START, _WORD_END = r"(?<![^\W\d_])", r"(?![^\W\d_])"
_SPLIT = r"(?:train|test)(?:ing)?|val(?:id|idation)?|dev"
_SPLIT_NAME = re.compile(_SPLIT, re.I)
_SPLIT_WORD = re.compile(
    rf"(?i:{_WORD_START}(?:(?:train|test)(?:ing)?|(?<=[_-])val(?:id|idation)?$){_WORD_END})"
    r"|(?<=[a-z])(?:Train|Test)(?:ing)?$"
)
_DATE = re.compile(
    r"(?<!\d)(?:(?:(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d)"
    r"(?:[T _-]{0,3}[0-2]\d(?:[-_.:h]?[0-5]\d){1,2}(?:[.,_]\d{3,6})?Z?)?|1\d{9}(?:\d{3})?)(?!\d)"
)
_NAMED_TAKE = re.compile(
    rf"(?<=[^\W_])[ _-]+(?:(?:take|trial|rep|rec|recording|sample|session|part)[ _-]?\d+"
    rf"|copy){_WORD_END}| ?\(\d+\)$",
    re.I,
)
_TRAILING_NUMBER = re.compile(r"(?<![\d_ (-])[_ (-]{0,2}\d[\d_ )-]*$")
_LEADING_NUMBER = re.compile(r"^\d+[_ -]+(?=[^\W\d_])")
# A number with a unit, such as 10kg, is a value and not a take.
_BARE_NUMBER = re.compile(r"(?<![\d.])\d++(?![^\W_]|\.\d)")
_CLASS_WORD = re.compile(r"(class|label|category|type|level|state|mode|speed|gear|digit)\W*$", re.I)
_TABLE_PART = re.compile(r"train|test|valid|data|part|log\b|export|^sheet\d|^[\d\W_]*$", re.I)
_MAX_NUMBERED_CLASS_COUNT = 20
_PATTERN_ADVICE = (
    "Give --label-pattern REGEX, whose first group is the label: '^([a-z]+)' takes the first "
    "word, and '(.*)' the whole name."
)


def find_file_labels(parts: Sequence[Part], *, is_requested: bool = False) -> list[str]:
    """Return each file's name without its date, split name and take number.

    `is_requested` means that the user chose file names, so numbers are labels if nothing else is.
    """
    if parts[0].label is not None:
        return [part.label or "" for part in parts]
    names = [part.path.name for part in parts]
    labels = _strip_dot_suffixes(_strip_dates(names))
    labels = [_NAMED_TAKE.sub("", label) or label for label in labels]
    stripped = [_SPLIT_WORD.sub("", label).strip(_SEPARATORS) for label in labels]
    # Beside bus.csv, train.csv is a class.
    if all(stripped) or not any(stripped):
        labels = [
            s if s != label.strip(_SEPARATORS) else label
            for s, label in zip(stripped, labels, strict=True)
        ]
    if len(set(labels)) * 2 <= len(set(names)):
        return labels  # every label has several takes already, so its digits belong to it
    return _strip_take_numbers(labels, is_requested)


def find_directory_labels(parts: Sequence[Part]) -> list[str]:
    """Return the innermost directory that tells files apart, other than train/test or day1/day2."""
    levels = _list_directory_levels(parts)
    labels = _strip_dates(levels[_find_class_level(levels)])
    if all(part.path.name == JOINED_FILE_NAME for part in parts) and len(set(labels)) == len(parts):
        # Each directory is one recording, so its name may have a take number.
        stems = [_TRAILING_NUMBER.sub("", label) for label in labels]
        return stems if len(set(stems)) > 1 and all(stems) else labels
    return labels


def match_label_pattern(
    parts: Sequence[Part], pattern: str, option: str = "--label-pattern"
) -> list[str]:
    """Search each file's name without its extension, then with it, and then its whole path."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise GeotinyError(
            f"{option} {quote_text(pattern)} is not a valid regular expression: {error}."
        ) from None
    labels = []
    for part in parts:
        path = part.name.replace("\\", "/")
        texts = (part.path.name, path.rpartition("/")[2], path, str(part.path))
        match = next(filter(None, map(regex.search, texts)), None)
        label = match and match["label" if "label" in regex.groupindex else min(1, regex.groups)]
        if not label:
            raise GeotinyError(
                f"{option} {quote_text(pattern)} finds no label in {part.name}. "
                "Change the pattern, or leave the file out."
            )
        labels.append(label)
    return labels


def list_label_candidates(parts: Sequence[Part], classes: Sequence[str]) -> list[list[str]]:
    """Return the ways to label `parts` by path, for a model whose classes are known."""
    names = [part.path.name for part in parts]
    directories = [part.path.parent.parts for part in parts]
    candidates = [
        [part.label or "" for part in parts] if parts[0].label is not None else names,
        _strip_dot_suffixes(names),
        find_directory_labels(parts),
        *([components[-depth:][0] for components in directories] for depth in (1, 2)),
        [name.partition("_")[0] for name in names],
    ]
    with suppress(GeotinyError):
        candidates.insert(1, find_file_labels(parts))
    # One file alone does not show which words are not the label, so look for a class in its name.
    words = sorted((re.escape(name) for name in classes if not name.isdigit()), key=len)
    if words:
        regex = re.compile(rf"{_WORD_START}(?:{'|'.join(reversed(words))}){_WORD_END}", re.I)
        for texts in names, [components[-1] for components in directories]:
            candidates.append([m[0] if (m := regex.search(text)) else text for text in texts])
    return candidates


def choose_label_source(parts: Sequence[Part]) -> str | None:
    """Return FILE or DIRECTORY, or None if neither tells the files apart."""
    if parts[0].label is not None:
        return FILE
    by_directory = find_directory_labels(parts)
    if len(set(by_directory)) == 1:
        return FILE if len(set(find_file_labels(parts))) > 1 else None
    by_file = [_remove_digits(name) for name in _strip_dot_suffixes([p.path.name for p in parts])]
    is_crossed = len(set(zip(by_file, by_directory, strict=True))) > len(set(by_file))
    is_class_like = _differ_in_words(by_file) and not all(map(_TABLE_PART.search, by_file))
    if not _differ_in_words(by_directory):
        return FILE if is_class_like and is_crossed else DIRECTORY
    if not is_crossed or not is_class_like:
        return DIRECTORY
    if all("." in part.path.name for part in parts):
        return FILE
    raise GeotinyError(
        f"The labels could be the directories ({format_names(sorted(set(by_directory)), 3)}) or "
        f"the file names ({format_names(sorted({p.path.name for p in parts}), 3)}). "
        "Choose with --label folder or --label file."
    )


def have_class_names(parts: Sequence[Part]) -> bool:
    """Whether paths look like classes, and not like parts of a table such as day_2.csv."""
    names = _strip_dot_suffixes([part.label or part.path.name for part in parts])
    names = [_SPLIT_WORD.sub("", name) for name in names]
    in_files = _differ_in_words(names) and not all(map(_TABLE_PART.search, names))
    return in_files or _differ_in_words(find_directory_labels(parts))


def are_table_splits(parts: Sequence[Part]) -> bool:
    """Whether the files are named as a table's splits, such as train.csv and test.csv."""
    return all(re.search(rf"(?i){_WORD_START}(?:{_SPLIT}){_WORD_END}", p.path.name) for p in parts)


def find_origin_directories(parts: Sequence[Part], label_source: str | None) -> list[str] | None:
    """Return each file's top-level directory, if the directories above the classes differ."""
    levels = _list_directory_levels(parts)
    if label_source == DIRECTORY:
        levels = levels[_find_class_level(levels) + 1 :]
    return next((level for level in reversed(levels) if len(set(level)) > 1), None)


def _list_directory_levels(parts: Sequence[Part]) -> list[list[str]]:
    """Return the files' directory names for each depth, from the innermost."""
    by_parent = {
        parent: [name for name in reversed(parent) if not _SPLIT_NAME.fullmatch(name)]
        for parent in {part.path.parts[:-1] for part in parts}
    }
    # Beside bus/ and car/, train/ is a class.
    siblings = {parent[-1] for parent in by_parent}
    if len(set(map(len, by_parent))) == 1 and len(set(map(len, by_parent.values()))) > 1 < len(
        siblings
    ):
        by_parent = {parent: list(reversed(parent)) for parent in by_parent}
    paths = [by_parent[part.path.parts[:-1]] for part in parts]
    return [list(level) for level in zip(*paths, strict=False)]


def _find_class_level(levels: Sequence[Sequence[str]]) -> int:
    varied = [index for index, level in enumerate(levels) if len(set(level)) > 1]
    return next((i for i in varied if _differ_in_words(levels[i])), varied[0] if varied else 0)


def _strip_dates(names: Sequence[str]) -> list[str]:
    """Remove dates and Unix times, and then the words that an app appends to every name."""
    if not any(map(_DATE.search, set(names))):
        return list(names)
    pieces = [[piece.strip(_SEPARATORS) for piece in _DATE.split(name)] for name in names]
    prefixes = [name_pieces[0] for name_pieces in pieces]
    has_identifiers = all(re.search(r"\d", "".join(name_pieces[1:])) for name_pieces in pieces)
    # Digits after the date are a device's or a take's identifier.
    if has_identifiers and all(prefixes) and _differ_in_words(prefixes):
        pieces = [[prefix] for prefix in prefixes]
    labels = ["_".join(filter(None, name_pieces)) for name_pieces in pieces]
    while len(set(labels)) > 1:
        matches = [re.search(r"[ _-]+[^ _-]+$", label) for label in labels]
        if not all(matches) or len({match[0] for match in matches if match}) > 1:
            break
        labels = [
            label[: match.start()] for label, match in zip(labels, matches, strict=True) if match
        ]
    return labels


def _strip_dot_suffixes(names: Sequence[str]) -> list[str]:
    """Return `punch` for `punch.17`. In `0.5kg`, or `speed_1.5` with one take, keep the point."""
    heads = [name.partition(".")[0] for name in names]
    dotted = [name for name in names if "." in name]
    if all(re.fullmatch(r"[^.]*\d\.\d{1,2}[^\d.][^.]*", name) for name in dotted):
        return list(names)
    are_decimals = all(re.fullmatch(r"[^.]*\d\.\d\d?", name) for name in dotted)
    return list(names) if are_decimals and len(set(heads)) == len(heads) else heads


def _strip_take_numbers(labels: Sequence[str], is_requested: bool) -> list[str]:
    stems = {
        label: _TRAILING_NUMBER.sub("", label) if "." not in label[-3:] else label
        for label in labels
    }
    if all(map(_LEADING_NUMBER.match, stems.values())):
        stems = {label: _LEADING_NUMBER.sub("", stem) for label, stem in stems.items()}
    takes = defaultdict(list)
    for label, stem in stems.items():
        takes[stem.lower()].append(label)
    if len(takes) == 1:
        [numbered] = takes.values()
        stem = stems[numbered[0]]
        are_classes = is_requested or (stem not in numbered and _are_class_numbers(stem, numbered))
        return list(labels) if are_classes else [stem] * len(labels)
    bare_counts = [len(group) for group in takes.values() if any(stems[s] == s for s in group)]
    if max(map(len, takes.values())) == 1:
        # `punch_1` and `flex_1` are first takes. `co2` and `no2` are names.
        is_one_take = len({label[len(stem) :] for label, stem in stems.items()}) == 1
        result = (
            [stems[s] for s in labels] if is_one_take and min(map(len, takes)) > 2 else list(labels)
        )
    elif not bare_counts or max(bare_counts) > 1:
        # Every stem is numbered, or one occurs with and without a number: `tap`, `tap2`.
        result = [stems[label] or label for label in labels]
    else:
        raise _make_ambiguity_error(max(takes.values(), key=len))
    by_words = defaultdict(set)
    for label in result:
        by_words[_BARE_NUMBER.sub("", label)].add(label)
    similar = max(by_words.values(), key=len)
    # Several takes of each confirm that labels such as fan_1_on and fan_2_on are classes.
    if len(similar) > 1 and min(map(len, takes.values())) == 1 and len(by_words) > 1:
        raise _make_ambiguity_error(sorted(similar))
    return result


def _are_class_numbers(stem: str, labels: Sequence[str]) -> bool:
    """Whether the numbers in `speed_1` or `rpm_500` are classes, and not consecutive takes."""
    if _CLASS_WORD.search(stem):
        return True
    digits = ["".join(re.findall(r"\d", label[len(stem) :])) or "0" for label in labels]
    numbers = sorted(int(text[:18]) for text in digits)
    is_padded = any(text.startswith("0") and len(text) > 1 for text in digits)
    is_sparse = all(second - first >= 5 for first, second in pairwise(numbers))
    return is_sparse and not is_padded and len(numbers) <= _MAX_NUMBERED_CLASS_COUNT


def _make_ambiguity_error(names: Sequence[str]) -> GeotinyError:
    return GeotinyError(
        f"The file names {format_names(names, 3)} could be separate classes or takes of one class. "
        + _PATTERN_ADVICE
    )


def _remove_digits(name: str) -> str:
    return re.sub(r"[\d\W_]", "", name).lower()


def _differ_in_words(names: Sequence[str]) -> bool:
    return len(set(map(_remove_digits, set(names)))) > 1
