"""Says which of the families from a model or an archive may be measured."""

from __future__ import annotations

import ast
from typing import Any

from ..cost import LADDER
from ..seeds import is_accepted
from ..side import Side, Stop
from ..subject import Subject
from ..terms import render, with_size
from .grammar import Grammar

WARM_UP_SIZES = (2, 3)
SECONDS = 0.25


def without_the_call(source: str) -> str:
    """Builds the arguments, and no more."""
    call: Any = ast.parse(source, mode="eval").body
    function, rest = source.encode()[: call.func.end_col_offset], source.encode()[call.func.end_col_offset :]
    return f"[{function.decode()}, (lambda *given, **named: 0){rest.decode()}][1]"


def is_affordable(side: Side, family: str) -> bool:
    """Under valgrind nothing limits memory, and a count does not foresee what warm-ups and arguments cost."""
    warm = [with_size(family, size) for size in WARM_UP_SIZES]
    built = [without_the_call(with_size(family, size)) for size in (*WARM_UP_SIZES, *LADDER)]
    return all(is_accepted(side.ask("trace", [one], seconds=SECONDS)[0]) for one in built) and not any(
        isinstance(one, Stop) for one in side.ask("evaluate", warm, seconds=SECONDS)
    )


def vet(subject: Subject, families: list[str]) -> list[bool]:
    grammar = Grammar(map(render, subject.seeds), subject.imports)
    verdicts = []
    with subject.side("base") as base, subject.side("head") as head:
        for family in families:
            sources = {with_size(family, size) for size in (*WARM_UP_SIZES, *LADDER)}
            if len(sources) == 1 or not all(map(grammar.allows, sources)):
                outcome = "dropped, as it is no plain call of the target in n"
            elif not all(is_affordable(side, family) for side in (base, head)):
                outcome = "dropped, as its arguments fail or cost too much"
            else:
                outcome = "kept"
            print(f"{outcome}: {family}")
            verdicts.append(outcome == "kept")
    return verdicts
