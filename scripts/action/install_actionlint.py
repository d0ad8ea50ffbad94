"""install_actionlint.py FOLDER: from conda-forge, by conda's own library."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path) -> None:
    gateway = rattler.Gateway(cache_dir=folder / "cache")
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["actionlint ==1.7.12"], gateway=gateway, virtual_packages=system)
    await rattler.install(records, target_prefix=folder, cache_dir=folder / "cache", show_progress=False)


asyncio.run(install(Path(sys.argv[1])))
# rattler's threads can outlive the interpreter, and crash it as it ends.
os._exit(0)
