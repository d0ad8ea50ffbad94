"""This process's file of calls."""

from __future__ import annotations

import _thread
import io
import os
from json import JSONEncoder

FOLDER = os.environ["TWINRUN_CALLS"]
_SHORT_VALUE = 24
_MOST_SHARED_BYTES = 32 << 20
# Past what `step` keeps of all processes together.
_MOST_BYTES = 25 << 20

encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Log:
    """It holds what it needs of `os` and `io`, which a test may replace."""

    def __init__(self) -> None:
        self._open, self._process_id, self._new_lock = io.FileIO, os.getpid, _thread.RLock
        # A program that a test starts makes its calls for that test.
        self._test = os.environ.get("TWINRUN_TEST", "")
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._file: io.FileIO | None = None
        self._lock = self._new_lock()
        self._numbers: dict[str, str] = {}
        self._shared_bytes = self._bytes = 0

    def write(self, *fields: str) -> None:
        line = "\t".join(fields) + "\n"
        if self._file is None:
            self._file = self._open(f"{FOLDER}/{self._process_id()}-{id(line)}", "a")
            line = self._test + line
        if self._bytes < _MOST_BYTES:
            self._bytes += len(line)
            self._file.write(line.encode("utf-8", "replace"))

    def call(self, *fields: str) -> None:
        with self._lock:
            self.write("call", *[self._shared(field) if len(field) > _SHORT_VALUE else field for field in fields])

    def _shared(self, text: str) -> str:
        number = self._numbers.get(text)
        if number is None and self._shared_bytes < _MOST_SHARED_BYTES:
            number = self._numbers[text] = f"#{len(self._numbers)}"
            self._shared_bytes += len(text)
            self.write("value", text)
        return number or text

    def begin_test(self, file: str, name: str) -> str:
        """Gives the line that says so."""
        fields = [text.replace("\t", " ").replace("\n", " ").replace("\0", " ") for text in (file, name)]
        self._test = ""
        self.write("test", *fields, "test" if name else "no")
        self._test = "\t".join(["test", *fields, "test" if name else "no"]) + "\n"
        return self._test

    def crashed(self, error: BaseException) -> None:
        """Into a file of its own, as the other may be what failed."""
        with self._open(f"{FOLDER}/{self._process_id()}-crash", "w") as file:
            file.write(f"crashed\t{error!r}\n".encode("utf-8", "replace"))


log = Log()
