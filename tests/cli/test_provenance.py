import hashlib
import html
import shutil
from importlib.metadata import version
from pathlib import Path

WINE_PATH = Path(__file__).parents[2] / "examples" / "table" / "wine.csv"


def test_report_names_data_command_and_version(run_cli, tmp_path):
    shutil.copy(WINE_PATH, tmp_path)
    options = "--ignore ash --ignore hue --method lda --seed 3"
    run_cli(f"train {tmp_path / 'wine.csv'} {options} --jobs 1 -o first.geotiny")
    run_cli("report -m first.geotiny")
    page = html.unescape(Path("report.html").read_text("utf-8"))
    assert f"<code>geotiny train wine.csv {options}</code>" in page
    assert hashlib.sha256(WINE_PATH.read_bytes()).hexdigest()[:16] in page
    assert f"geotiny {version('geotiny')}" in page and "178 held-out rows" in page
    run_cli(f"train wine.csv {options}")
    assert Path("model.geotiny").read_bytes() == Path("first.geotiny").read_bytes()
