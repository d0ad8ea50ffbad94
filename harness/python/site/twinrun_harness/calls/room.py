"""Whether a place may go on past a batch of calls in one test. `harness/calls.md` has the rule."""

from __future__ import annotations

import os

from twinrun_harness.calls.log import FOLDER, log

BATCH = 50
_MOST_CALLS, _MOST_EXTENSIONS, _MOST_BYTES = 1000, 1000, 2 << 20
_BYTES_BETWEEN_LOOKS = 16 << 10


class Room:
    """It holds what it needs of `os`, which a test may replace."""

    def __init__(self) -> None:
        self._scan = os.scandir
        self._extensions_left, self._next_look = _MOST_EXTENSIONS, 0

    def _is_full(self) -> bool:
        try:
            with self._scan(FOLDER) as files:
                return sum(file.stat().st_size for file in files) >= _MOST_BYTES
        except OSError:
            return True

    def extend(self, count: int) -> str:
        """Gives the line that says whether it may."""
        if count >= _MOST_CALLS:
            return "cut"
        if self._extensions_left > 0 and log.flushed_bytes() >= self._next_look:
            self._next_look = log.flushed_bytes() + _BYTES_BETWEEN_LOOKS
            if self._is_full():
                self._extensions_left = 0
        if self._extensions_left <= 0:
            return "cut\tearly"
        self._extensions_left -= 1
        return "more"


room = Room()
