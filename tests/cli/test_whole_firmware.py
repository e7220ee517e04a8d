"""`geotiny export`, then `geotiny verify` against the whole firmware on an emulated chip."""

import json
from pathlib import Path

import numpy as np
from random_models import generate_model
from renode_boards import build_firmware, start_renode
from toolchains import requires

from geotiny.model.file import save
from geotiny.model.test_vectors import generate_test_inputs, generate_test_stream
from geotiny.targets import protocol

TARGETS = ("esp32", "nucleo-f401re")


def write_job(kind):
    """Write model.geotiny and data.csv, and return the number of rows."""
    save(model := generate_model(kind), "model.geotiny")
    rows = (
        generate_test_stream(model, 1).samples
        if model.front_end
        else generate_test_inputs(model, 12)
    )
    header = ",".join(column.name for column in model.columns)
    np.savetxt("data.csv", rows, delimiter=",", header=header, comments="")
    return len(rows)


@requires("renode", "clang-22", "llc-22", "xtensa-lx106-elf-gcc", "arm-none-eabi-gcc")
def test_firmware_passes_verify(run_cli, tmp_path, monkeypatch):
    """One test, because Renode takes longer to start than to run each firmware."""
    monkeypatch.setattr(protocol, "BOOT_TIMEOUT_SECONDS", 0)  # opening a port resets nothing here
    monkeypatch.setattr(protocol, "HANDSHAKE_RETRY_COUNT", 60)
    monkeypatch.setattr(protocol, "RESPONSE_TIMEOUT_SECONDS", 60)
    with start_renode(tmp_path) as renode:
        for kind in ("gaussian8", "overlapping", "learnable_classifier"):
            row_count = write_job(kind)
            for target in TARGETS:
                run_cli(f"export --target {target} -o {kind}-{target}")
                image = build_firmware(Path(f"{kind}-{target}").absolute(), target)
                with renode.run_firmware(image, target) as port:
                    result = json.loads(run_cli(f"verify data.csv --port {port} --json").out)
                assert result["rows"] >= row_count and result["mismatches"] == 0
                if kind.startswith("learnable"):
                    assert result["learning"]["updates"] and not result["learning"]["mismatches"]
