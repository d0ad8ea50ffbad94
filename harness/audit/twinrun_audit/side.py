"""Drives a side's worker. Whatever ends its child, a crash, a hang or a kill, is the answer to that one item."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Sequence

from . import layout
from .layout import BadInput

IMPORT_SECONDS = 120


@dataclass(frozen=True)
class Stop:
    """In place of an answer. `kind` is `hang`, `crash`, `memory`, or `skipped` for an item that was not tried."""

    kind: str
    text: str = ""


def stop_for(status: int, seconds: float) -> Stop:
    if not os.WIFSIGNALED(status):
        return Stop("crash", f"ends the interpreter with exit code {os.WEXITSTATUS(status)}")
    number = os.WTERMSIG(status)
    if number in (signal.SIGPROF, signal.SIGALRM):
        return Stop("hang", f"has not ended after {seconds:g} s")
    if number == signal.SIGKILL:
        return Stop("memory", "is killed, as when memory runs out")
    return Stop("crash", f"ends the interpreter: {signal.strsignal(number)}")


def valgrind_version() -> str:
    """Empty where there is none."""
    found = shutil.which("valgrind")
    return subprocess.check_output([found, "--version"], text=True).strip().replace("valgrind-", "") if found else ""


class Side(ABC):
    def __init__(self, name: str, setup: dict[str, Any], hash_seed: int = 0, counted: bool = False) -> None:
        """The worker starts with `setup`, whose `imports` give a statement for each name that inputs use."""
        self.name, self.setup, self.hash_seed, self.counted = name, setup, hash_seed, counted
        self.folder = layout.WORK / "scratch" / f"{name}-{hash_seed}-{2 if setup.get('steering') else int(counted)}"
        self.process: subprocess.Popen[bytes] | None = None
        self.failures: dict[str, list[Any]] | None = None
        self.buffer = bytearray()
        self.has_child = False

    def __enter__(self) -> Side:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def command(self, request_file: str) -> list[str]: ...

    def launch(self) -> Side:
        """Returns before the imports are done, so that sides can start together."""
        if self.process:
            return self
        shutil.rmtree(self.folder, ignore_errors=True)
        for part in ("home", "counts"):
            (self.folder / part).mkdir(parents=True)
        self.write({**self.setup, "counted": self.counted})
        # One more variable would shift the counts.
        environment = {"PYTHONHASHSEED": str(self.hash_seed), "LANG": "C.UTF-8", "TZ": "UTC", "HOME": "/nonexistent"}
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                self.command(str(self.folder / "request")),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder / "home",
                env=environment,
                start_new_session=True,
            )
        return self

    def import_failures(self) -> dict[str, list[Any]]:
        self.launch()
        if self.failures is None:
            line = self.read_line(IMPORT_SECONDS * (5 if self.counted else 1))
            if line is None:
                self.close()
                if self.counted:
                    raise RuntimeError(f"{self.name} does not start under valgrind:\n{self.log()}")
                raise BadInput(f"importing it on {self.name} hangs or ends the interpreter. {self.log()}".strip())
            self.failures = json.loads(line)
        return self.failures or {}

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")[-2000:]

    def close(self) -> None:
        if self.process:
            with suppress(ProcessLookupError), self.process:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process, self.failures, self.has_child = None, None, False
        self.buffer.clear()

    def write(self, request: object) -> None:
        (self.folder / "request").write_text(json.dumps(request), encoding="ascii")

    def order(self, letters: bytes) -> None:
        assert self.process and self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(letters)

    def read_line(self, seconds: float) -> bytes | None:
        """`None` when the worker has gone or says nothing."""
        assert self.process and self.process.stdout
        while (end := self.buffer.find(b"\n")) <= 0:
            if end == 0:
                del self.buffer[0]
                continue
            ready = select.select([self.process.stdout], [], [], seconds)[0]
            chunk = os.read(self.process.stdout.fileno(), 1 << 16) if ready else b""
            if not chunk:
                return None
            self.buffer += chunk
        line = bytes(self.buffer[:end])
        del self.buffer[: end + 1]
        return line

    def forget(self) -> None:
        """The next request goes to a new child, in which no call has been made yet."""
        if self.has_child:
            self.order(b"q")
            self.has_child = False
            if self.read_line(IMPORT_SECONDS) is None:
                self.close()

    def ask(
        self,
        operation: str,
        items: Sequence[Any],
        seconds: float = 0.5,
        most_stops: int = 2,
        watch: dict[str, list[int]] | None = None,
        go_on: bool = False,
    ) -> list[Any]:
        """An answer or a `Stop` for each item. After `most_stops` hangs the rest is skipped, as each takes long."""
        if not go_on:
            self.forget()
        answers: list[Any] = []
        while len(answers) < len(items) and most_stops > 0:
            self.import_failures()
            self.write(
                {"operation": operation, "items": items[len(answers) :], "seconds": seconds, "watch": watch or {}}
            )
            self.order(b"r" if self.has_child else b"fr")
            self.has_child = True
            while self.has_child and len(answers) < len(items):
                answers.append(self.next_answer(seconds))
            most_stops -= isinstance(answers[-1], Stop) and answers[-1].kind == "hang"
        return answers + [Stop("skipped")] * (len(items) - len(answers))

    def next_answer(self, seconds: float) -> Any:
        while (line := self.read_line(seconds * 8 + 10)) is not None:
            if line.startswith(b"!"):
                self.has_child = False
                return stop_for(int(line[1:]), seconds)
            # A child that dies may leave half a line.
            with suppress(ValueError):
                return json.loads(line)
        self.close()
        return stop_for(signal.SIGALRM, seconds)
