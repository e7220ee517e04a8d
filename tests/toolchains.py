"""Skipping the tests whose compilers or emulators are not installed."""

import shutil
from pathlib import Path

import pytest


def requires(*requirements):
    """Return a mark that skips unless every program (by name) and absolute path exists."""
    missing = [str(requirement) for requirement in requirements if not _is_installed(requirement)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def _is_installed(requirement):
    return (
        Path(requirement).exists()
        if Path(requirement).is_absolute()
        else shutil.which(requirement) is not None
    )
