"""How many of a place's calls are kept. `harness/calls.md` has the rules."""

from __future__ import annotations

import os
import sys

from twinrun_harness.calls.log import FOLDER, log

BATCH = 50
_MOST_CALLS, _MOST_EXTENSIONS, _MOST_BYTES = 1000, 1000, 2 << 20
_MOST_BATCHES_OF_OTHERS = 500
_BYTES_BETWEEN_LOOKS = 16 << 10
# From so many bytes on, a place is kept only until it has run so often in this process.
_THINNING = ((12 << 20, 5), (8 << 20, 100))
# What a line counts for at least, as a side also keeps only so many lines.
_BYTES_OF_A_LINE = 70


class Room:
    """It holds what it needs of `os`, which a test may replace."""

    def __init__(self) -> None:
        self._scan = os.scandir
        self._extensions_left, self._next_look, self._bytes = _MOST_EXTENSIONS, 0, 0
        self._batches_of_others_left = _MOST_BATCHES_OF_OTHERS
        self._runs: dict[object, int] = {}
        self._most_runs, self._has_thinned = sys.maxsize, False

    def _bytes_of_all_processes(self) -> int:
        if log.flushed_bytes() >= self._next_look:
            self._next_look = log.flushed_bytes() + _BYTES_BETWEEN_LOOKS
            try:
                with self._scan(FOLDER) as files:
                    self._bytes = sum(file.stat().st_size for file in files)
            except OSError:
                self._bytes = max(self._bytes, _MOST_BYTES)
        return self._bytes

    def begin_test(self) -> None:
        size = max(self._bytes_of_all_processes(), log.lines * _BYTES_OF_A_LINE)
        self._most_runs = next((runs for start, runs in _THINNING if size >= start), sys.maxsize)
        self._has_thinned = False

    def keeps(self, place: object) -> bool:
        """Counts a run of the place. What is left of the record is for those that have not run often."""
        self._runs[place] = runs = self._runs.get(place, 0) + 1
        if runs > self._most_runs and not self._has_thinned:
            self._has_thinned = True
            log.write("cut", "thin")
        return runs <= self._most_runs

    def extend(self, count: int) -> str:
        """Gives the line that says whether a place may go on past a batch."""
        if count >= _MOST_CALLS:
            return "cut"
        if self._extensions_left <= 0 or self._bytes_of_all_processes() >= _MOST_BYTES:
            return "cut\tearly"
        self._extensions_left -= 1
        return "more"

    def extend_others(self, count: int) -> bool:
        """The same for reads and own results, of which only what both sides have is compared."""
        self._batches_of_others_left -= 1
        return count < _MOST_CALLS and self._batches_of_others_left >= 0


room = Room()
