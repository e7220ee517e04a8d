import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples/anomaly/run.sh"


def test_example_finds_both_faults_and_ignores_remounting(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers would only add start-up time
    process = subprocess.run(["sh", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    recall, false_alarms = re.search(
        r"recall (.+)%, false-alarms ([\d.]+)%", process.stdout
    ).groups()
    assert float(recall) > 98 and float(false_alarms) < 4
    # The whine, at 150 Hz, lies in the highest octave of a 400 Hz signal.
    assert process.stdout.endswith("mostly octave of ax+ay+az around a period of 2 samples\n")
