"""Type stub of the cffi extension that build_ffi.py builds."""

from typing import Any

ffi: Any
lib: Any
