"""Texts that a regular expression matches, and texts that it narrowly misses."""

from __future__ import annotations

import re
import sys
import warnings
from importlib import import_module
from itertools import cycle, islice
from random import Random
from typing import Any, Iterator, Sequence

from ..picking import spread

PARSER: Any = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
CATEGORIES = {"DIGIT": "0159\u0661", "SPACE": "  \t\n\r\u00a0", "WORD": "aazZ0_\u00e9"}
ANYTHING = "aab0Z -.,:/_\n'\"\\\u00e9"
LONGEST_REPEAT, LONGEST_TEXT = 300, 1000
MOST_SAMPLES, MOST_RANGES = 300, 40


class Samples:
    """Each pattern's are written once, and handed out in turn."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.written: dict[str, Iterator[str]] = {}

    def of(self, pattern: str, flags: int, count: int) -> list[str]:
        if pattern not in self.written:
            self.written[pattern] = cycle(self.texts(pattern, flags))
        return list(dict.fromkeys(islice(self.written[pattern], count)))

    def texts(self, pattern: str, flags: int) -> Iterator[str]:
        """None for a pattern that Python cannot read."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = PARSER.parse(pattern, flags & re.VERBOSE)
        except (re.error, OverflowError, RecursionError, ValueError):
            return
        writer = Writer(self.random)
        for turn in range(MOST_SAMPLES):
            yield writer.text(tree, slips=turn % 3 == 2)


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.left: dict[int, list[Any]] = {}
        self.classes: dict[int, tuple[list[str], list[str]]] = {}
        self.groups: dict[int, str] = {}
        self.choices = self.slip_at = 0

    def text(self, tree: Any, slips: bool) -> str:
        """One that slips steps over a limit at one place."""
        self.slip_at = self.random.randint(1, max(self.choices, 1)) if slips else 0
        self.choices, self.groups = 0, {}
        return self.sequence(tree)[:LONGEST_TEXT]

    def slips(self) -> bool:
        self.choices += 1
        return self.choices == self.slip_at

    def pick(self, options: Sequence[Any]) -> Any:
        """Each once before any comes again, so that a few texts take every alternative."""
        left = self.left.get(id(options)) or self.random.sample(list(options), len(options))
        self.left[id(options)] = left
        return left.pop()

    def sequence(self, items: Any) -> str:
        return "".join(self.item(str(kind), value) for kind, value in items)

    def item(self, kind: str, value: Any) -> str:
        if kind == "LITERAL":
            return self.random.choice(["", chr(value).swapcase(), chr(value) * 2]) if self.slips() else chr(value)
        if kind in ("ANY", "NOT_LITERAL"):
            return self.random.choice([one for one in ANYTHING if ord(one) != value and (value or one != "\n")])
        if kind == "IN":
            return self.member(value)
        if kind == "BRANCH":
            return self.sequence(self.pick(value[1]))
        if kind.endswith("_REPEAT"):
            return self.repeated(*value)
        if kind == "SUBPATTERN":
            self.groups[value[0]] = self.sequence(value[-1])
            return self.groups[value[0]]
        if kind == "GROUPREF":
            return self.groups.get(value, "")
        if kind == "GROUPREF_EXISTS":
            return self.sequence((value[1] if value[0] in self.groups else value[2]) or ())
        if kind in ("ASSERT", "ASSERT_NOT"):
            # What is looked at may or may not be consumed by the rest of the pattern.
            is_written = self.random.random() < 0.5 if kind == "ASSERT" else self.slips()
            return self.sequence(value[1]) if is_written else ""
        if kind == "AT":
            return self.random.choice("\n a") if self.slips() else ""
        return self.sequence(value) if kind == "ATOMIC_GROUP" else ""

    def repeated(self, least: int, most: int, items: Any) -> str:
        is_bounded = most <= LONGEST_REPEAT
        if self.slips():
            count = self.random.choice([max(least - 1, 0), most + 1 if is_bounded else least + 9])
        else:
            count = self.random.choice([least, most if is_bounded else least + 2, min(least + 1, most)])
        text = ""
        for _ in range(min(count, LONGEST_REPEAT + 1)):
            text += self.sequence(items) if len(text) < LONGEST_TEXT else ""
        return text

    def member(self, items: Any) -> str:
        if id(items) not in self.classes:
            self.classes[id(items)] = self.letters(items)
        inside, outside = self.classes[id(items)]
        is_inside = (str(items[0][0]) == "NEGATE") == self.slips()
        return str(self.pick(inside if is_inside else outside))

    def letters(self, items: Any) -> tuple[list[str], list[str]]:
        """Some that a class lists, with the ends of its ranges, and some that it does not, with their neighbours."""
        inside, beside = [], []
        for kind, value in spread(items, MOST_RANGES):
            if str(kind) == "CATEGORY":
                own = CATEGORIES.get(str(value).rpartition("_")[2], "")
                inside += [one for one in ANYTHING if one not in own] if "NOT" in str(value) else list(own)
            elif str(kind) != "NEGATE":
                low, high = value if str(kind) == "RANGE" else (value, value)
                inside += map(chr, sorted({low, high, *(self.random.randint(low, high) for _ in range(3))}))
                beside += [chr(one) for one in (low - 1, high + 1) if 0 <= one <= sys.maxunicode]
        outside = [one for one in (*beside, *ANYTHING) if not any(holds(kind, value, one) for kind, value in items)]
        return inside or ["a"], outside or ["a"]


def holds(kind: Any, value: Any, letter: str) -> bool:
    if str(kind) == "CATEGORY":
        own = {"DIGIT": r"\d", "SPACE": r"\s"}.get(str(value).rpartition("_")[2], r"\w")
        return bool(re.match(own, letter)) != ("NOT" in str(value))
    low, high = value if str(kind) == "RANGE" else (value, value)
    return str(kind) != "NEGATE" and bool(low <= ord(letter) <= high)
