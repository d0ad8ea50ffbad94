"""Writes the reports that Twinrun reads: one JSON object on each line."""

from __future__ import annotations

import json
import os
import time

# Read now: a test may clear the environment.
_FOLDER = os.environ.get("TWINRUN_REPORTS")
_IGNORED = frozenset(json.loads(os.environ.get("TWINRUN_IGNORED", "[]")))
_ONLY = frozenset(os.environ.get("TWINRUN_ONLY", "").splitlines())
IS_RECORDED = "TWINRUN_CALLS" in os.environ
_IN_RUNNER = "TWINRUN_IN_RUNNER"


class Report:
    def __init__(self) -> None:
        # A descriptor goes on working while a test has replaced `open` or the file system.
        path = os.path.join(_FOLDER or "", f"{os.getpid()}-{time.monotonic_ns()}.jsonl")
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._write = os.write

    def write(self, kind: str, **fields: str) -> None:
        line = json.dumps({"kind": kind, **fields}, ensure_ascii=False) + "\n"
        self._write(self._descriptor, line.encode("utf-8", "replace"))


class TestReport(Report):
    """The results of one run of a test runner."""

    @classmethod
    def start(cls) -> TestReport | None:
        """None inside another runner: what a test starts is that test's business."""
        if not _FOLDER or _IN_RUNNER in os.environ:
            return None
        os.environ[_IN_RUNNER] = "1"
        report = cls()
        report.write("start")
        return report

    def test(self, file: str, name: str, status: str, message: str = "") -> None:
        self.write("test", file=file, name=name, status=status, message=message)

    def end(self, *, finished: bool) -> None:
        os.environ.pop(_IN_RUNNER, None)
        if finished:
            self.write("end")


def note(*fields: str) -> None:
    """One fact, beside the step's reports."""
    with open(os.path.join(_FOLDER or "", f"{os.getpid()}.facts"), "a", encoding="utf-8", errors="replace") as file:
        file.write("\t".join(fields) + "\n")


def is_passed_over(file: str, name: str) -> bool:
    """Whether other tests or files are to run by themselves."""
    return bool(_ONLY) and _ONLY.isdisjoint(f"{os.path.relpath(file or '.', '/work')}\t{one}" for one in (name, ""))


def worse(status: str | None, other: str) -> str:
    """A test with several phases or subtests has the worst of their results."""
    return max(status or "passed", other, key=["passed", "skipped", "failed"].index)


def is_ignored(file: str, name: str) -> bool:
    """Whether the config leaves this test out; with no name, this file's own result."""
    return bool(_IGNORED) and os.path.relpath(file or ".", "/work") + (f"::{name}" if name else "") in _IGNORED


def begin_test(file: str = "", name: str = "") -> None:
    """The calls from here on belong to this test, or to none."""
    if IS_RECORDED:
        from twinrun_harness.calls import loading

        loading.begin_test(file, name)
