"""Logs in which headings, such as `Accel:` and `Gyro:`, tell otherwise equal lines apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from geotiny.trainer.data.text.template import extract_template

_HEADING = re.compile(r"[\s=*#-]*[^\W\d]\D{0,60}")
_MIN_REPEAT_COUNT = 3
# A longer section is a recording between markers, and not part of one sample.
_MAX_SECTION_LENGTH = 4


def find_headings(lines: Sequence[str]) -> frozenset[str]:
    """Return the recurring headings, if several of them precede lines with one template."""
    indices = [index for index, line in enumerate(lines) if _HEADING.fullmatch(line)]
    sections = defaultdict(list)
    for start, stop in pairwise(indices):
        if 1 <= stop - start - 1 <= _MAX_SECTION_LENGTH:
            sections[lines[start]].append(lines[start + 1])
    templates = {
        heading: extract_template(first_lines[-1])
        for heading, first_lines in sections.items()
        if len(first_lines) >= max(_MIN_REPEAT_COUNT, len(indices) / 10)
    }
    return frozenset(templates) if len(set(templates.values())) < len(templates) else frozenset()


def apply_headings(text: str, headings: frozenset[str]) -> str:
    """Move each heading to the start of its section's lines, and leave a marker line."""
    lines, prefix = text.split("\n"), ""
    for index, line in enumerate(lines):
        if line in headings:
            prefix, lines[index] = line.strip(" \t:=*#-"), "-"
        elif prefix and re.search(r"\d", line):
            lines[index] = f"{prefix}: {line.lstrip()}"
    return "\n".join(lines)
