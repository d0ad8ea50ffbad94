"""Starts what runs in Node.js: a survey of files, or a side's worker."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import layout
from ..side import Side, Stop, stop_for

SCRIPTS = Path(__file__).parents[2] / "node"
# `uv_os_getpriority` is a function of Node.js that nothing calls by chance.
CALLGRIND = ["-q", "--tool=callgrind", "--dump-before=uv_os_getpriority", "--dump-line=no", "--vgdb=no"]
# One thread, a fixed seed, and a heap that is large enough to be collected seldom.
REPEATABLE = ["--predictable", "--min-semi-space-size=64", "--max-semi-space-size=64"]
UNOPTIMISED = ["--jitless"]
# Compiling the bundle and running it anew are on the clock of the first call.
SPARE_SECONDS = 1.0
POLL_SECONDS, IDLE_SECONDS = 0.1, 1.5


def program() -> str:
    return os.path.realpath(layout.WORK / "node")


def survey(question: str, *arguments: Any) -> Any:
    command = [program(), "--stack-size=3900", str(SCRIPTS / "survey.cjs"), question]
    environment = {**os.environ, "TWINRUN_WORK": str(layout.WORK)}
    done = subprocess.run(
        command, input=json.dumps(arguments).encode(), capture_output=True, env=environment, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.decode(errors="replace")[-2000:])
    return json.loads(done.stdout)


def setup_for(side: str, specifier: str, imports: dict[str, str], steering: Any = None) -> dict[str, Any]:
    return {"folder": str(layout.WORK / side), "specifier": specifier, "imports": imports, "steering": steering}


class NodeSide(Side):
    """Node.js cannot time itself while it is busy, so the clock is kept here."""

    flags = UNOPTIMISED

    def command(self, request_file: str) -> list[str]:
        start = [program(), "--max-old-space-size=512", "--single-threaded-gc"]
        # The same audit takes the same paths. The controls stay random, and show what is noise.
        start += [] if self.hash_seed else ["--random-seed=1"]
        if self.counted and (valgrind := shutil.which("valgrind")):
            start = [
                valgrind,
                *CALLGRIND,
                f"--callgrind-out-file={self.folder}/counts/at",
                program(),
                *REPEATABLE,
                *self.flags,
            ]
        # What the library prints or reads must not meet the orders and the answers.
        moving = 'exec "$@" 3>&1 4<&0 >/dev/null </dev/null'
        return ["/bin/sh", "-c", moving, "sh", *start, str(SCRIPTS / "worker.cjs"), request_file]

    def activity(self) -> tuple[float, bool]:
        """Its processor time so far, and whether it only waits."""
        assert self.process
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), fields[0] == "S"

    def next_answer(self, seconds: float) -> Any:
        assert self.process
        first: float | None = None
        last_busy = time.monotonic()
        while (line := self.read_line(POLL_SECONDS)) is None:
            if (code := self.process.poll()) is not None:
                is_full = "heap out of memory" in self.log() or "invalid size" in self.log()
                self.close()
                return (
                    Stop("memory", "runs out of memory")
                    if is_full
                    else stop_for(-code if code < 0 else code << 8, seconds)
                )
            with suppress(OSError):
                used, is_idle = self.activity()
                first, last_busy = used if first is None else first, last_busy if is_idle else time.monotonic()
                if used - first > seconds + SPARE_SECONDS or time.monotonic() - last_busy > max(seconds, IDLE_SECONDS):
                    self.close()
                    return stop_for(signal.SIGALRM, seconds)
        return json.loads(line)
