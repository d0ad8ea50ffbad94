"""Names the way in which two outcomes differ. What each class means for the verdict is not decided here."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .aspects import CLASSES, DELIVERED
from .side import Stop
from .terms import Grown, Term, render, walk

ACCIDENTS = ("TypeError", "AttributeError")
ENGINE_LIMITS = ("Maximum call stack size", "Invalid string length")
# For these probes only a loss counts: base must give True.
PROMISES = ("pickle", "hash")


@dataclass(frozen=True)
class Probe:
    #: `call`, or the class of any difference in it.
    kind: str
    term: Term
    #: The seed that it was made from.
    parent: Term = None


@dataclass(frozen=True)
class Difference:
    probe: Probe
    aspect: str
    name: str
    base: Any
    head: Any

    def source(self, term: Term) -> str:
        return self.aspect.replace("§", render(term))

    def cause(self) -> str:
        """Differences with one cause go on one card."""
        types = [outcome[0] for outcome in (self.base, self.head) if isinstance(outcome, list)]
        is_loose = self.name in ("repr", "pickle", "order", "equality", "hash", "state", "arguments")
        found = [] if is_loose else traits(self.probe.term)
        function = getattr(self.probe.term, "name", "") if self.name not in ("repr", "str", "len") else ""
        return " ".join([self.name, "" if is_loose else function, *types, *found])


def traits(term: Term) -> list[str]:
    """What is odd about an input."""
    parts = [part for _, part in walk(term)]
    texts = [part for part in parts if isinstance(part, str)]
    found = {
        "space": any(re.search(r"\s", text) for text in texts),
        "digit": any(mark.isdigit() and not mark.isascii() for text in texts for mark in text),
        "letter": any(not (mark.isascii() or mark.isdigit() or mark.isspace()) for text in texts for mark in text),
        "long": any(len(text) > 200 for text in texts) or any(isinstance(part, Grown) for part in parts),
        "huge": any(isinstance(part, int) and abs(part) > 2**53 for part in parts),
    }
    return [name for name, holds in found.items() if holds]


def is_exhausted(outcome: Any) -> bool:
    if isinstance(outcome, list):
        return outcome[0] in ("MemoryError", "RecursionError") or outcome[1].startswith(ENGINE_LIMITS)
    return isinstance(outcome, Stop)


def between_exceptions(base: list[Any], head: list[Any]) -> str | None:
    """What Python itself says of a wrong type, or in its own words, is no promise of the library's."""
    are_accidents = not base[3] and not head[3]
    if base[0] == head[0]:
        return "message" if base[1] != head[1] and not are_accidents else None
    if are_accidents and base[0] in ACCIDENTS and head[0] in ACCIDENTS:
        return None
    return "exception_narrowed" if base[0] in head[2] else "exception_type"


def class_of(aspect: str) -> str:
    return next((name for start, name in CLASSES.items() if aspect.startswith(start)), "result")


def classify(kind: str, aspect: str, base: Any, head: Any) -> str | None:
    if base == head or is_exhausted(base) or (kind in PROMISES and base != "True"):
        return None
    if isinstance(head, Stop):
        return None if head.kind == "skipped" else head.kind
    if isinstance(head, list) and head[0] == "MemoryError":
        return "memory"
    if isinstance(base, list) and isinstance(head, list):
        return between_exceptions(base, head)
    if kind != "call":
        return None if isinstance(base, list) else "repr" if class_of(aspect) == "repr" else kind
    if aspect in ("§", *DELIVERED) and isinstance(base, list) != isinstance(head, list):
        return "newly_accepted" if isinstance(base, list) else "newly_rejected"
    return class_of(aspect)


def compare(probe: Probe, base: Any, head: Any) -> list[Difference]:
    """Between two observations: the first aspect of each class. What head alone has is no difference."""
    if isinstance(base, Stop):
        return []
    found: dict[str, Difference] = {}
    for aspect, before in base.items():
        after = head if isinstance(head, Stop) else head.get(aspect, "<missing>")
        name = classify(probe.kind, aspect, before, after)
        if name and not (name == "repr" and found):
            found.setdefault(name, Difference(probe, aspect, name, before, after))
        if before != after and aspect == "§":
            break
    return list(found.values())
