import sys

import pytest

from geotiny.cli.app import main


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """A function that runs a command in this process, in `tmp_path`, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_command(arguments, expected_status=0):
        monkeypatch.setattr(sys, "argv", ["geotiny", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert (exit_info.value.code or 0) == expected_status, output.err
        assert "\x1b" not in output.out + output.err
        return output

    return run_command
