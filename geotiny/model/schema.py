"""The user's names for a model's inputs and outputs."""

from msgspec import Struct

Label = bool | int | float | str


class Column(Struct, frozen=True):
    """An input column. A text column's value is the index of its category, or -1 for any other."""

    name: str
    categories: tuple[str, ...] = ()
