"""Starts Python's worker, alone or under cachegrind."""

from __future__ import annotations

import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from .. import layout
from ..side import Side

HARNESS = str(Path(__file__).parents[2])
START = f"import sys; sys.path[0] = {HARNESS!r}; import twinrun_audit.python.worker as w; w.main"
CACHEGRIND = ["-q", "--tool=cachegrind", "--cache-sim=no", "--branch-sim=no", "--vgdb=no", "--read-inline-info=no"]
LARGEST_SHARED_INT = 256


def use_up_small_ids() -> None:
    """Python allocates no int for a small process id, so a new sandbox would have another heap, and other counts."""
    latest = 0
    while latest <= LARGEST_SHARED_INT:
        thread = threading.Thread()
        thread.start()
        thread.join()
        latest = thread.native_id or sys.maxsize


def setup_for(
    side: str, imports: dict[str, str], with_test_tools: bool = False, steering: Any = None
) -> dict[str, Any]:
    folders = [layout.site(side), layout.dependencies(side), *[layout.test_tools()] * with_test_tools]
    return {"folders": list(map(str, folders)), "imports": imports, "steering": steering}


class PythonSide(Side):
    def command(self, request_file: str) -> list[str]:
        command = [sys.executable, "-S", "-s", "-B", "-c", f"{START}({request_file!r})"]
        if not self.counted:
            return command
        use_up_small_ids()
        valgrind = shutil.which("valgrind") or "valgrind"
        return [valgrind, *CACHEGRIND, f"--cachegrind-out-file={self.folder}/counts/%p", *command]
