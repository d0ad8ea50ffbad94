"""Gives both sides' first runs the same random bytes, so that tokens and made-up data cost no reruns.

Only what asks the system for them gets them: a generator that the project seeds is left as it is. Reruns get the
system's own, and so still know such values for noise.
"""

from __future__ import annotations

import os
import random
import sys
from _random import Random
from zlib import crc32

from twinrun_harness.calls.log import FOLDER

_SEED_BYTES = 16


class Entropy:
    def __init__(self, command: str) -> None:
        self._command, self._system = command, os.urandom
        self._stream: Random | None = None
        self._times_begun: dict[str, int] = {}
        # A child must not get the bytes that its parent does.
        self._process, self._process_id = 0, os.getpid

    def begin(self, name: str) -> None:
        """Each test starts anew, whatever those before it took."""
        self._times_begun[name] = times = self._times_begun.get(name, 0) + 1
        self._stream = Random(crc32(f"{self._command} {name}".encode("utf-8", "replace")) + (times << 32))
        self._process = self._process_id()

    def urandom(self, size: int, /) -> bytes:
        if self._stream is None or self._process != self._process_id() or type(size) is not int or size <= 0:
            return self._system(size)
        return self._stream.getrandbits(8 * size).to_bytes(size, "little")


def _is_the_first(command: str) -> bool:
    """Workers may all have the same arguments, and must not all get the same bytes."""
    try:
        os.mkdir(f"{FOLDER}.seed-{crc32(command.encode('utf-8', 'replace'))}")
    except OSError:
        return False
    return True


def install(check: str) -> Entropy:
    arguments = getattr(sys, "orig_argv", [])
    command = " ".join([check, *arguments])
    entropy, seed = Entropy(command), random.Random.seed

    def seed_from_it(self: random.Random, a: object = None, version: int = 2) -> None:
        seed(self, int.from_bytes(entropy.urandom(_SEED_BYTES), "little") if a is None else a, version)  # type: ignore[arg-type]

    os.urandom = random._urandom = entropy.urandom  # type: ignore[attr-defined]
    random.Random.seed = seed_from_it  # type: ignore[method-assign]
    if arguments and _is_the_first(command):
        entropy.begin("")
        random.seed(entropy.urandom(_SEED_BYTES))
    return entropy
