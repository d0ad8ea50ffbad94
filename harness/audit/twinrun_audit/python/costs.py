"""Reads the counts that `counting` has cachegrind write."""

from __future__ import annotations

import re
from typing import Any

from ..cost import COUNT_SECONDS, USUAL_ITEMS, are_countable
from ..side import Side, Stop
from ..subject import Subject
from ..terms import render
from .pasting import cost_test

# About what the call of an empty function takes, and so the least that any call can.
EMPTY_CALL = 300


def reading(side: Side, process: str) -> int:
    path = side.folder / "counts" / str(int(process))
    found = re.search(rb"(?m)^summary: (\d+)", path.read_bytes()[-200:])
    path.unlink()
    if not found:
        raise RuntimeError(f"cachegrind wrote no count:\n{side.log()}")
    return int(found[1])


def counts(side: Side, warm: list[str], groups: list[list[str]], most_items: int) -> list[int | None]:
    # A process's first fork costs more than the others.
    idles = 3 if warm else 2
    item = {"warm": warm, "groups": groups, "most_items": most_items, "idles": idles}
    answer = side.ask("count", [item], COUNT_SECONDS, 1, go_on=not warm)[0] if groups else []
    if isinstance(answer, Stop) or not answer:
        return [None] * len(groups)
    marks = [reading(side, process) for process, _ in answer]
    gaps = [later - earlier for earlier, later in zip(marks, marks[1:])]
    idle = min(gaps[: idles - 1]) - EMPTY_CALL
    return [
        max(gap - idle, EMPTY_CALL) if is_valid else None
        for gap, (_, is_valid) in zip(gaps[idles - 1 :], answer[idles:])
    ]


def usual_counts(subject: Subject, counted: Side, plain: Side) -> tuple[list[dict[str, Any]], int | None]:
    sources, warm = [render(one) for one in subject.ordinary], [render(one) for one in subject.warm_up]
    if not are_countable(plain, warm):
        return [{"count": None, "test": "", "is_too_costly": True} for _ in sources], None
    again = [sources, ["(lambda: None)()"] * len(sources)]
    *found, repeated, loop = counts(counted, warm, [[source] for source in sources] + again, USUAL_ITEMS)
    tests = [cost_test(subject, source, warm[:3], USUAL_ITEMS) for source in sources]
    repeated = repeated and max(repeated - (loop or 0), 0) + EMPTY_CALL * len(sources)
    return [{"count": count, "test": test} for count, test in zip(found, tests)], repeated
