"""Install Renode from conda-forge into the active virtual environment, on Linux. It takes 1 GB."""

import asyncio
import shlex
import sys
from pathlib import Path

import rattler


async def install_renode(environment: Path) -> None:
    prefix, launcher = environment / "renode", environment / "bin" / "renode"
    if launcher.exists():
        return
    records = await rattler.solve(
        ["conda-forge"], ["renode-cli 1.16.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
    # The package's own launcher needs the variables of an activated conda environment.
    launcher.write_text(
        f"#!/bin/sh\nexport CONDA_PREFIX={shlex.quote(str(prefix))}\n"
        'export DOTNET_ROOT="$CONDA_PREFIX/lib/dotnet" DOTNET_LTTNG=0\n'
        'exec "$CONDA_PREFIX/bin/renode" "$@"\n'
    )
    launcher.chmod(0o755)


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix:
        sys.exit("Activate a virtual environment first.")
    asyncio.run(install_renode(Path(sys.prefix)))
