import pytest

from geotiny.trainer.data.text import reader


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text, bytes or a list of lines, and returns the path."""

    def write_file(content, name="data.csv"):
        if isinstance(content, list):
            content = "".join(f"{line}\n" for line in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(params=["by line", "in bulk"])
def both_readers(request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(reader, "MIN_BULK_BYTES", 0)
