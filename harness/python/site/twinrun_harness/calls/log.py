"""This process's file of calls."""

from __future__ import annotations

import _thread
import io
import os
from json.encoder import c_make_encoder, encode_basestring_ascii  # type: ignore[attr-defined]

FOLDER = os.environ["TWINRUN_CALLS"]
_SHORT_VALUE = 24
_MOST_LINES_HELD = 1000
# Past what `step` keeps of all processes together.
_MOST_BYTES = 17 << 20

# `JSONEncoder` would make one of these for each value.
_pieces = c_make_encoder(None, None, encode_basestring_ascii, None, ":", ",", False, False, False)


def encode(value: object) -> str:
    return "".join(_pieces(value, 0))


class Log:
    """It holds what it needs of `os` and `io`, which a test may replace."""

    def __init__(self) -> None:
        self._open, self._process_id, self._new_lock = io.FileIO, os.getpid, _thread.RLock
        # A program that a test starts makes its calls for that test.
        self._first_line = os.environ.get("TWINRUN_TEST", "")
        # How many calls into packages and callbacks from them there have been.
        self.crossings = 0
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._file: io.FileIO | None = None
        self._lock = self._new_lock()
        self._numbers: dict[str, str] = {}
        self._shared_bytes = self._bytes = self.lines = 0
        self._lines: list[str] = []
        # Only then is a moment sure to come at which to write.
        self._is_in_own_test = False

    def write(self, *fields: str) -> None:
        self._lines.append("\t".join(fields) + "\n")
        if not self._is_in_own_test or len(self._lines) > _MOST_LINES_HELD:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            lines, self._lines = self._lines, []
            if self._file is None and lines:
                self._file = self._open(f"{FOLDER}/{self._process_id()}-{id(lines)}", "a")
                lines.insert(0, self._first_line)
            self.lines += len(lines)
            if self._file and self._bytes < _MOST_BYTES:
                self._bytes += self._file.write("".join(lines).encode("utf-8", "replace"))

    def flushed_bytes(self) -> int:
        self.flush()
        return self._bytes

    def call(self, place: str, arguments: str, outcome: str, after: str) -> None:
        shared = self._shared
        self.crossings += place.startswith('{"kind":"call')
        with self._lock:
            self.write("call", shared(place), shared(arguments), shared(outcome), after and shared(after))

    def _shared(self, text: str) -> str:
        number = self._numbers.get(text) if len(text) > _SHORT_VALUE else text
        if number is None and self._shared_bytes < _MOST_BYTES:
            number = self._numbers[text] = f"#{len(self._numbers)}"
            self._shared_bytes += len(text)
            self._lines.append(f"value\t{text}\n")
        return number or text

    def begin_test(self, file: str, name: str) -> str:
        """Gives the line that says so."""
        fields = [text.replace("\t", " ").replace("\n", " ").replace("\0", " ") for text in (file, name)]
        # No runner can be asked for a class's set-up by name.
        fields.append("file" if name.endswith("::setUpClass") else "test" if name else "no")
        self._is_in_own_test = False
        self.write("test", *fields)
        self._is_in_own_test = bool(name)
        self._first_line = "\t".join(["test", *fields]) + "\n"
        return self._first_line

    def crashed(self, error: BaseException) -> None:
        """Into a file of its own, as the other may be what failed."""
        with self._open(f"{FOLDER}/{self._process_id()}-crash", "w") as file:
            file.write(f"crashed\t{error!r}\n".encode("utf-8", "replace"))


log = Log()
