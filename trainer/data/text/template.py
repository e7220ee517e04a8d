"""Serial logs. A line's template is the literal text that remains when its fields are removed.

The template that most lines share defines the columns. If several templates alternate, as with
one axis a line, one cycle of them is one sample.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from geotiny.trainer.data.cells import DATE_OR_TIME_PATTERN, is_number, is_word
from geotiny.trainer.data.messages import quote_text

SAMPLE_RATE = re.compile(r"rate ?[=:] ?(\d{1,6}(?:\.\d{1,6})?) ?Hz", re.I)
_MAX_LINE_LENGTH = 20_000
_NUMBER = r"[-+\u2212]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NON_FINITE = r"-?(?i:nan|inf|ovf|null|none)\b"
_WORD = r"[^\W\d][\w-]{0,60}"
_PHRASE = rf"{_WORD}(?: {_WORD}){{0,5}}"
_FIELD = re.compile(
    # Digits that follow a letter belong to a name (`s1`, `m/s2`), unless they have a fraction.
    rf"(?P<number>(?<![\w.^])(?!0x)(?:{_NUMBER}|{_NON_FINITE})|(?<=[^\W\d_])-?\d+\.\d+)"
    # A word is a field if it fills a cell, or if it is the value of a key.
    rf"|(?:^|(?<=[,;\t|])|(?<=[,;|] ))(?P<cell>{_PHRASE})(?=[,;\t|]|$)"
    rf"|(?:(?<=[:=])|(?<=[:=][ \"'])|(?<=[:=] [\"']))"
    rf"(?P<value>(?>{_PHRASE}(?=[,;\t|\"'}}]|$)|{_WORD}|0x\w+))(?! ?[:=]| ?[(\[]| {_NUMBER})"
)
_LEADING_TAG = re.compile(r"(?:<\w+> )?[^\s:=]+: ")
_KEY = re.compile(r"([^\W\d][\w ./%°^()\[\]-]*?)[\"']?\s*[:=]?\s*[(\[{<\"']*\s*$")
_KEY_CELL = re.compile(r"[^\W\d][\w\"')\]]* ?[:=][\s(\[{]*(?:[-+.\d]|$)")
_EMBEDDED_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)\d+(\.\d+)?|[^\W\d_]-?\d+(\.\d+)")
_DATE_OR_TIME = re.compile(DATE_OR_TIME_PATTERN)
_TIME_FOLLOWED_BY_NUMBER = re.compile(r":\d\d(?:[.,]\d+)?Z?\s+[-+]?[\d.]+$")
_TIME_OR_DATE_INSIDE = re.compile(r"(?<![\d.])(?:\d\d?:\d\d|\d{1,4}/\d\d?/\d{1,4})(?!\d)")
# The first cell of `ax,1.5`, in a log with one axis a line.
_AXIS_LINE = re.compile(rf"(\w{{0,6}}?)([xyzXYZ])[,;\t ]+{_NUMBER}")
_MIN_CONSTANT_TAG_COUNT = 10
_MAX_CATEGORY_COUNT = 12
_SCORED_CELL_COUNT = 64


@dataclass(frozen=True)
class Template:
    """`literals` surround the fields. Templates that differ only in whitespace are equal."""

    signature: tuple[str, ...]
    is_numeric: tuple[bool, ...]
    literals: tuple[str, ...] = field(compare=False)
    has_decimal_commas: bool = False

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pieces = []
        for index, is_numeric in enumerate(self.is_numeric):
            literal = self.signature[index]
            pieces.append(_build_literal_pattern(literal) if literal or not index else r"\s++")
            optional = "?" if literal.endswith((",", ";")) else ""
            number = rf"((?>{_NUMBER}|{_NON_FINITE}|\?){optional})"
            pieces.append(number if is_numeric else r"([^,;\t|:=\"']{1,80}?)")
        return re.compile("".join(pieces) + _build_literal_pattern(self.signature[-1]) + r"[,;\s]*")

    def parse_cells(self, line: str) -> list[str] | None:
        """Return the fields, or None unless `line` has this template."""
        match = self._pattern.fullmatch(
            _replace_decimal_commas(line) if self.has_decimal_commas else line
        )
        return list(match.groups()) if match else None

    def is_malformed_row(self, line: str) -> bool:
        """Whether a line with another template is a damaged row, and not a message."""
        words = set(re.findall(r"[^\W\d_]+", line))
        if words <= set(re.findall(r"[^\W\d_]+", " ".join(self.literals))):
            return True
        if any(key and re.search(rf"{re.escape(key)}\W?[:=]", line) for key in self.keys[1:]):
            return True
        other = extract_template(line)
        return other is not None and other.is_numeric == self.is_numeric != (True,)

    def describe_mismatch(self, line: str) -> str:
        expected = "#".join(self.literals).strip()
        return f"{quote_text(line)} does not match the other lines' format, {quote_text(expected)}"

    @cached_property
    def keys(self) -> list[str]:
        """The name that precedes each field, or ""."""
        keys: list[str] = []
        for index, literal in enumerate(self.literals[:-1]):
            segments = re.split(r"[,;|{>]|[:=](?=.*\w)|\s\s(?=.*\w)|\t(?=.*\w)", literal[-80:])
            match = _KEY.search(segments[-1] if index else segments[-1] or segments[0])
            key = match[1].strip() if match else ""
            if index and len(segments) == 1 and " " not in keys[0]:
                key = key.rpartition(" ")[2]  # the previous field's unit precedes the key
            keys.append(key)
        return keys


def extract_template(line: str) -> Template | None:
    """Return the template of one line, or None if it has no fields or two adjacent ones."""
    line = line.strip()
    if len(line) > _MAX_LINE_LENGTH or SAMPLE_RATE.search(line):
        return None
    tag = _LEADING_TAG.match(line)
    literals, is_numeric, position = [], [], 0
    for match in _FIELD.finditer(line):
        is_after_tag = tag and match.start() == tag.end() and match.lastgroup == "value"
        if is_after_tag and re.match(r" \S", line[match.end() :]):
            continue  # `imu: Accel X: 1` is a tag and a key of two words
        if match.lastgroup == "cell" and _AXIS_LINE.fullmatch(line):
            continue
        literals.append(line[position : match.start()])
        is_numeric.append(match.lastgroup == "number")
        position = match.end()
    # Between two numbers, these are thousands separators, a range, a time or lost bytes.
    joiners = (
        r"[-+.:/'\u00a0\u202f]?" if _TIME_OR_DATE_INSIDE.search(line) else r"[-+.'\u00a0\u202f]?"
    )
    if not literals or any(re.fullmatch(joiners, text) for text in literals[1:]):
        return None
    literals.append(line[position:].rstrip(",; \t"))
    return _build_template(literals, is_numeric)


def learn_templates(lines: Sequence[str]) -> list[Template]:
    """Return the templates of one sample, in line order, or [] if the lines share none."""
    has_decimal_commas = _has_decimal_commas(lines)
    if has_decimal_commas:
        lines = list(map(_replace_decimal_commas, lines))
    sequence = [extract_template(line) for line in lines]
    # The second half is past any boot messages.
    recent = sequence[len(sequence) // 2 :] if len(sequence) > 40 else sequence
    counts = Counter(template for template in reversed(recent) if template)
    numeric_counts = [count for template, count in counts.items() if any(template.is_numeric)]
    if not numeric_counts:
        return []
    max_count = max(numeric_counts)
    frequent = [
        template
        for template, count in counts.items()
        if count >= max(0.8 * max_count - 1, min(2, max_count))
        and (any(template.is_numeric) or template.keys[0])
    ]
    cycle = _order_cycle(sequence, frequent) or [
        max((t for t in frequent if any(t.is_numeric)), key=counts.__getitem__)
    ]
    row_like_count = sum(re.search(r"\d", line) is not None for line in lines[-len(recent) :])
    if sum(counts[template] for template in cycle) * 3 < row_like_count:
        return []
    return [
        replace(_absorb_constant_tags(template, lines), has_decimal_commas=has_decimal_commas)
        for template in cycle
    ]


def _absorb_constant_tags(template: Template, lines: Sequence[str]) -> Template:
    """Make a prefix's constant number, as in `imu[123]: ` or `main.c:42] `, a literal."""
    while len(template.is_numeric) > 1 and re.match(r"[\]>:]\D*[\s:]", template.literals[1]):
        values = [cells[0] for line in lines if (cells := template.parse_cells(line))]
        if len(values) < _MIN_CONSTANT_TAG_COUNT or len(set(values)) > 1:
            break
        literals = (values[0].join(template.literals[:2]), *template.literals[2:])
        template = _build_template(literals, template.is_numeric[1:])
    return template


def _build_template(literals: Sequence[str], is_numeric: Sequence[bool]) -> Template:
    signature = tuple("".join(literal.split()) for literal in literals)
    return Template(signature, tuple(is_numeric), tuple(literals))


def name_fields(templates: Sequence[Template]) -> list[str] | None:
    """Name each field after its key. Return None if the keys do not tell the fields apart."""
    names_by_line = [_number_shared_keys(template.keys) for template in templates]
    first_keys = templates[0].keys
    if len(templates) == 1 and len(first_keys) > 1 and not any(first_keys[1:]):
        return None
    names = [name for line_names in names_by_line for name in line_names]
    if len(set(names)) < len(names):
        # As in `accel: x=1` and `gyro: x=2`, the words before a repeated key qualify it.
        names = []
        for template, line_names in zip(templates, names_by_line, strict=True):
            prefix = ""
            for literal, name in zip(template.literals, line_names, strict=False):
                words = re.findall(r"[^\W\d]\w*", literal)
                prefix = words[-2] if len(words) > 1 else prefix
                names.append(f"{prefix}_{name}" if prefix else name)
    return names if any(names) and len(set(names)) == len(names) else None


def has_embedded_numbers(rows: Sequence[list[str]], has_header: bool) -> bool:
    """Whether splitting at a separator left readings inside text cells, as in `Accel: 1`."""
    axes = {
        m.groups() for row in rows if len(row) == 2 and (m := _AXIS_LINE.fullmatch(" ".join(row)))
    }
    if not has_header and any((stem, chr(ord(axis) + 1)) in axes for stem, axis in axes):
        return True
    columns: dict[int, list[str]] = {}
    row_count = decorated_count = 0
    for full_row in rows:
        row = full_row[:_SCORED_CELL_COUNT] + full_row[_SCORED_CELL_COUNT:][-1:]
        words = {
            i: cell[:200] for i, cell in enumerate(row) if is_word(cell) and not _is_date(cell)
        }
        row_count += not words or re.search(r"\d", "".join(row)) is not None
        if not words:
            continue
        numbered_words = {i: cell for i, cell in words.items() if _EMBEDDED_NUMBER.search(cell)}
        decorated_count += (
            (row[0].startswith(tuple("([{<")) and row[-1].endswith(tuple(")]}>")))
            or re.search(r"(?:;|\d\*[0-9A-F]{2})$", row[-1]) is not None
            or any(cell == "=" or _KEY_CELL.search(cell) for cell in words.values())
            or (bool(numbered_words) and not has_header and not any(map(is_number, row)))
        )
        for index, cell in numbered_words.items():
            # Under a header, `Sample 12` is an identifier and `1.5 g` is an error.
            is_prefixed = index == 0 and re.search(r"\s[-+]?\d+\.\d+$", cell)
            if not has_header or is_prefixed or _TIME_FOLLOWED_BY_NUMBER.search(cell):
                columns.setdefault(index, []).append(cell)
    return decorated_count * 2 >= max(1, row_count) or any(
        len(cells) * 2 > row_count and _is_reading_column(cells, index)
        for index, cells in columns.items()
    )


def _is_reading_column(cells: Sequence[str], index: int) -> bool:
    """Whether text cells with numbers in them are readings, and not labels such as `0.5 kg`."""
    if len(set(cells)) > min(_MAX_CATEGORY_COUNT, len(cells) * 0.75):
        return True
    return index == 0 and all(re.search(r"\s[-+]?\d+\.\d+$|\s\s[-+]?\d+$", c) for c in cells)


def _is_date(cell: str) -> bool:
    """Whether `cell` is a date or a time, with no reading after it."""
    if not _DATE_OR_TIME.match(cell):
        return False
    return not re.search(r":\d\d(?:[.,:]\d+)?Z?:?\s+(?![AP]M$|[A-Z]{3,4}$|[-+]\d{4}$|\d{4}$)", cell)


def _order_cycle(sequence: Sequence[Template | None], members: list[Template]) -> list[Template]:
    """Return `members` in line order if they alternate regularly, and otherwise []."""
    occurrences = [template for template in sequence if template in members]
    transitions = Counter(pairwise(occurrences))
    successors = {first: second for (first, second), _ in reversed(transitions.most_common())}
    cycle = occurrences[:1]
    while (successor := successors.get(cycle[-1])) and successor not in cycle:
        cycle.append(successor)
    if len(cycle) < max(2, len(members)) or successor != cycle[0]:
        return []
    # A capture may start in mid-sample. Samples start after a separator line, or in name order.
    starts = Counter(
        second for first, second in pairwise(sequence) if not first and second in cycle
    )
    rotations = [cycle[index:] + cycle[:index] for index in range(len(cycle))]
    if starts and starts.most_common(1)[0][1] > 0.8 * starts.total():
        return rotations[cycle.index(starts.most_common(1)[0][0])]
    return next((rotation for rotation in rotations if _are_in_axis_order(rotation)), cycle)


def _are_in_axis_order(templates: Sequence[Template]) -> bool:
    """Whether the keys end in consecutive characters, as `ax`, `ay`, `az` and `ch1`, `ch2` do."""
    suffixes = "".join(template.keys[0][-1:] for template in templates).lower()
    return len(suffixes) == len(templates) and suffixes in "xyz 0123456789"


def _number_shared_keys(keys: Sequence[str]) -> list[str]:
    """Return `acc_1`, `acc_2`, `t` for the keys of `acc: 1, 2 t: 3`."""
    groups: list[list[str]] = []
    for key in keys:
        if key or not groups:
            groups.append([])
        groups[-1].append(key)
    return [
        f"{group[0] or 'column'}_{index + 1}" if len(group) > 1 else group[0]
        for group in groups
        for index in range(len(group))
    ]


def _build_literal_pattern(signature: str) -> str:
    return r"\s*+" + "".join(re.escape(character) + r"\s*+" for character in signature)


def _has_decimal_commas(lines: Sequence[str]) -> bool:
    """True for `T=21,5 H=40,2`, and false if any comma between digits must be a separator."""
    text = "\n".join(lines[len(lines) // 2 :])
    if re.search(r"\d\.\d|\d,-\d|\d,\d+,\d|[(\[]-?\d+,\d", text):
        return False
    return any(len(re.findall(r"\d,\d", line)) > 1 for line in text.split("\n"))


def _replace_decimal_commas(line: str) -> str:
    return re.sub(r"(?<=\d),(?=\d)", ".", line)
