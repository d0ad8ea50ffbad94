"""Reads the counts that `counting.cjs` has callgrind write. With no valgrind, or no file from it, there are none."""

from __future__ import annotations

import re
from typing import Any

from ..cost import COUNT_SECONDS
from ..seeds import is_accepted
from ..side import Side
from ..subject import Subject
from ..terms import render
from .node import NodeSide
from .pasting import cost_test

# About what the call of an empty function takes, and so the least that any call can.
EMPTY_CALL = 50
# Enough for the optimising compiler to take up what an ordinary call runs.
WARMING_STEPS, FEWEST_ROUNDS, MOST_ROUNDS = 1_500_000, 5, 1500


class OptimisingSide(NodeSide):
    flags: list[str] = []


def reading(side: Side, mark: int) -> int | None:
    path = side.folder / "counts" / f"at.{int(mark)}"
    found = re.search(rb"(?m)^totals: (\d+)", path.read_bytes()[-200:]) if path.is_file() else None
    return int(found[1]) if found else None


def counts(side: Side, warm: list[str], groups: list[list[str]]) -> list[int | None]:
    [answer] = (
        side.ask("count", [{"warm": warm, "groups": groups}], COUNT_SECONDS, 1, go_on=not warm) if groups else [[]]
    )
    if not isinstance(answer, list) or not answer or not isinstance(answer[0], list):
        return [None] * len(groups)
    idle, *found = (reading(side, mark) if is_valid else None for mark, is_valid in answer)
    return [max(count - idle, 0) + EMPTY_CALL if count and idle else None for count in found]


def usual_counts(subject: Subject, plain: Side) -> tuple[list[dict[str, Any]], int | None]:
    sources = [render(one) for one in subject.ordinary]
    # Both sides make as many rounds, so base's steps decide.
    with subject.side("base", hash_seed=2 + (plain.name == "head")) as base:
        steps = sum(one[1] for one in base.ask("trace", sources) if is_accepted(one))
    rounds = min(max(WARMING_STEPS // max(steps, 1), FEWEST_ROUNDS), MOST_ROUNDS)
    with OptimisingSide(plain.name, plain.setup, hash_seed=1, counted=True) as side:
        [answer] = side.ask("steady", [{"sources": sources, "rounds": rounds}], COUNT_SECONDS, 1)
        passes = answer["passes"] if isinstance(answer, dict) else [[(0, False)] * (len(sources) + 1)]
        idle, *least = (min((reading(side, mark) or 0) * is_valid for mark, is_valid in one) for one in zip(*passes))
    found = [max(count - idle, 0) // answer["calls"] + EMPTY_CALL if count and idle else None for count in least]
    tests = [cost_test(subject, source, [], rounds * len(sources)) for source in sources]
    return [{"count": count, "test": test} for count, test in zip(found, tests)], None
