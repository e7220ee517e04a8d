"""Boards: export formats, building, flashing, emulation and the serial protocol."""

DEFAULT_BAUD_RATE = 115_200
