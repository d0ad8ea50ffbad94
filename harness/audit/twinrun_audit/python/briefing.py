"""What a model is shown of a target: the changed definitions on both sides, and a few valid calls."""

from __future__ import annotations

from typing import Any, Iterator

from ..changes import Key
from ..subject import Subject
from ..terms import render
from .callers import Diff, Library

LONGEST_EXCERPT = 6000
MOST_CALLS, LONGEST_CALL = 6, 300


def definitions(library: Library, keys: list[Key]) -> Iterator[str]:
    for module, name in keys:
        if unit := library.units.get((module, name)):
            lines = library.texts[module].splitlines()
            yield f"# {module} {name}"
            for statement in unit.statements:
                first = min(one.lineno for one in [statement, *getattr(statement, "decorator_list", ())])
                yield b"\n".join(lines[first - 1 : statement.end_lineno]).decode("utf-8", "replace")


def brief(subject: Subject, diff: Diff, nearest_first: list[Key]) -> dict[str, Any]:
    base, head = ("\n".join(definitions(side, nearest_first))[:LONGEST_EXCERPT] for side in (diff.base, diff.head))
    calls = [one for one in map(render, subject.seeds) if len(one) <= LONGEST_CALL]
    return {"base": base, "head": head, "calls": calls[:MOST_CALLS]}
