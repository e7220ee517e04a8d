"""Users' text escaped as C strings, comments and identifiers."""

import re
import unicodedata
from collections.abc import Iterable

from geotiny.errors import GeotinyError

# A header or source with one of these names would shadow or collide with another file.
_RESERVED_NAMES = {
    *("arduino", "features", "limits", "main", "math", "string", "strings", "time", "gt")
}


def require_valid_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,47}", name):
        raise GeotinyError(
            f"{name!r} cannot be a name in C. Use up to 48 letters, digits and underscores, "
            "starting with a letter."
        )
    if name.lower() in _RESERVED_NAMES or re.match(
        r"gt_|std(int|def|io|lib|arg|bool)$", name, re.I
    ):
        raise GeotinyError(f"The name {name!r} belongs to another C file. Choose another.")
    return name


def format_string_literal(text: object) -> str:
    """A UTF-8 string literal. Question marks are escaped too, because two start a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in str(text).encode()
    )
    return f'"{"".join(characters)}"'


def format_comment(text: object) -> str:
    """One printable line that cannot end, nest or continue a comment."""
    line = "".join(character if character.isprintable() else " " for character in str(text))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line)


def format_identifiers(texts: Iterable[object]) -> list[str]:
    """Distinct upper-case suffixes for identifiers."""
    suffixes: dict[str, None] = {}
    for index, text in enumerate(texts):
        ascii_text = unicodedata.normalize("NFKD", str(text)).encode("ascii", "ignore").decode()
        ascii_text = re.sub(r"^-(?=\d)", "MINUS_", ascii_text)
        suffix = re.sub(r"[^A-Z0-9]+", "_", ascii_text.upper()).strip("_")[:40] or str(index)
        while suffix in suffixes:
            suffix += f"_{index}"
        suffixes[suffix] = None
    return list(suffixes)
