"""The job that counts one side's instructions: on ordinary inputs, and on each family along the size ladder."""

from __future__ import annotations

import math
from typing import Any

from . import language
from .side import Side
from .subject import Subject
from .terms import render, with_size

LADDER = (8, 64, 512, 2048, 8192)
# A rung is left out when the two below it say that it would take more.
MOST_INSTRUCTIONS = 400_000_000
COUNT_SECONDS = 60
# How far a lazy result is read: as far as a trace reads it, and on the ladder past its top.
USUAL_ITEMS, LADDER_ITEMS = 2000, 10_000


def are_countable(plain: Side, sources: list[str], most_items: int = USUAL_ITEMS) -> bool:
    """Valgrind would take minutes to find that a call does not end."""
    return all(one is True for one in plain.ask("is_countable", [(one, most_items) for one in sources], 6, 1))


def climb(subject: Subject, side: Side, plain: Side, family: str) -> list[dict[str, Any]]:
    """The rungs that were tried. Each family starts in a new process, so that none affects another's counts."""
    counter, warm = language.current(), [with_size(family, size) for size in (2, 3)]
    rungs: list[dict[str, Any]] = []
    counted: list[tuple[int, int]] = []
    for size in LADDER if are_countable(plain, warm) else ():
        source = with_size(family, size)
        if len(counted) > 1:
            (small, less), (large, more) = counted[-2:]
            power = max(math.log(more / less, large / small), 1)
            if more * (size / large) ** power > MOST_INSTRUCTIONS:
                break
        rung = {"size": size, "witness": source, "test": counter.cost_test(subject, source, warm, LADDER_ITEMS)}
        if not are_countable(plain, [source], LADDER_ITEMS):
            return [*rungs, {**rung, "count": None, "is_too_costly": True}]
        [count] = counter.counts(side, [] if rungs else warm, [[source]], LADDER_ITEMS)
        if not side.has_child:
            return [*rungs, {**rung, "count": None, "is_too_costly": True}]
        counted += [(size, count)] if count else []
        rungs.append({**rung, "count": count})
    return rungs


def measure(target: int, side: str, families: list[str]) -> dict[str, Any]:
    subject = Subject.load(target)
    with subject.side(side, counted=True).launch() as counted, subject.side(side) as plain:
        sources, repeated = [render(one) for one in subject.ordinary], None
        found: list[dict[str, Any]] = [{"count": None, "test": "", "is_too_costly": True}] * len(sources)
        if sources and are_countable(plain, sources):
            found, repeated = language.current().usual_counts(subject, counted, plain)
        ordinary = [{"size": 1, "witness": source, **one} for source, one in zip(sources, found)]
        ladders = [climb(subject, counted, plain, family) for family in families]
    for family, rungs in zip(families, ladders):
        print(family, *(f"\n  n = {rung['size']}: {rung['count'] or 'raises'}" for rung in rungs))
    return {"ordinary": ordinary, "repeated": repeated, "families": ladders}


def vet(target: int, families: list[str]) -> list[bool]:
    return language.current().vet(Subject.load(target), families)
