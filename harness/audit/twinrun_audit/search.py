"""The job that looks for the families on which head's cost is worst against base's.

Every choice goes by instruction counts or lines run, never by a clock, so that each run makes the same.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from . import families, language
from .cost import USUAL_ITEMS
from .operators import Material
from .picking import in_turns
from .probe import Prober
from .seeds import is_accepted
from .side import Side, Stop
from .subject import Input, Subject
from .terms import Grown, with_size

SEEDS = 10
FEWEST_CANDIDATES, MOST_CANDIDATES = 200, 1500
TRACED_LINE_BUDGET = 4_000_000
FIRST_SIZE, SEARCH_SIZE, CLOSER_SIZE = 12, 128, 1500
SEARCHED, CLOSER = 80, 16
CHOSEN = 6
# A quarter of the lines at which a side ends a trace.
FEW_LINES = 150_000
BASE_SECONDS, HEAD_SECONDS, MOST_HANGS = 1.0, 2.0, 8
# What one round may run under valgrind, on each side.
LINE_BUDGET, INSTRUCTION_BUDGET = 1_200_000, 1_000_000_000
# Past Python's limits on recursion and on digits.
PROBED_SIZES = (40, 1100, 5000)


def traced(sides: list[Side], names: list[str], size: int) -> dict[str, list[Any]]:
    """Of the families that base accepts at this size."""

    def outcomes(side: Side, some: list[str], seconds: float) -> dict[str, Any]:
        return dict(zip(some, side.ask("trace", [with_size(name, size) for name in some], seconds, MOST_HANGS)))

    base = outcomes(sides[0], names, BASE_SECONDS)
    head = outcomes(sides[1], [name for name in names if is_accepted(base[name])], HEAD_SECONDS)
    return {name: [base[name], one] for name, one in head.items()}


def is_stalled(base: Any, head: Any) -> bool:
    is_endless = head.kind == "hang" if isinstance(head, Stop) else head[0] is None
    return is_endless and base[1] < FEW_LINES


def within(names: list[str], costs: dict[str, int], budget: int, most: int) -> list[str]:
    kept: list[str] = []
    for name in names:
        if costs[name] <= budget // 2 and len(kept) < most:
            kept.append(name)
            budget -= costs[name]
    return kept


def measured(counted: list[Side], names: list[str], size: int) -> dict[str, tuple[int, int]]:
    warm, groups = [with_size(name, 3) for name in names], [[with_size(name, size)] for name in names]
    with ThreadPoolExecutor() as pool:
        base, head = pool.map(lambda side: language.current().counts(side, warm, groups, USUAL_ITEMS), counted)
    return {name: (one, other) for name, one, other in zip(names, base, head) if one and other}


def candidates(subject: Subject) -> dict[str, str]:
    material = Material.of(subject.seeds, subject.constants)
    return families.candidates(subject.seeds[:SEEDS], material, language.current().growth)


def effort(subject: Subject) -> int:
    """How many families are looked at: fewer for a target that runs many lines on each."""
    return min(max(LINE_BUDGET // subject.usual_lines, FEWEST_CANDIDATES), MOST_CANDIDATES)


def ranked(subject: Subject, sides: list[Side], counted: list[Side]) -> tuple[list[str], dict[str, str]]:
    """The families with the worst first, and the kind of each."""
    kinds = candidates(subject)
    small = traced(sides, in_turns(sorted(kinds, key=len), kinds.__getitem__)[: effort(subject)], FIRST_SIZE)

    def paths(name: str) -> object:
        return tuple(None if isinstance(one, Stop) else one[2] for one in small[name])

    varied = in_turns(in_turns(small, lambda name: (kinds[name], paths(name))), paths)
    foreseen = {name: small[name][0][1] * SEARCH_SIZE // FIRST_SIZE for name in varied}
    large = traced(sides, within(varied, foreseen, TRACED_LINE_BUDGET, SEARCHED * 2), SEARCH_SIZE)
    stalled = [name for name, traces in large.items() if is_stalled(*traces)]
    lines = {name: (base[1], head[1]) for name, (base, head) in large.items() if is_accepted(head)}
    by_lines = sorted(lines, key=lambda name: -lines[name][1] / lines[name][0])
    order = list(dict.fromkeys([*by_lines[:4], *lines]))
    first = measured(
        counted, within(order, {name: max(lines[name]) for name in lines}, LINE_BUDGET, SEARCHED), SEARCH_SIZE
    )
    ratios = {name: head / base for name, (base, head) in first.items()}
    # One that is too costly to count here goes by its lines.
    ratios.update({name: lines[name][1] / lines[name][0] for name in by_lines[:4] if name not in ratios})

    # A slow path may begin only at some size, so the worst of each kind get a closer look.
    worst = in_turns(sorted(first, key=lambda name: -ratios[name]), kinds.__getitem__)
    at_worst = {name: max(first[name]) * (CLOSER_SIZE // SEARCH_SIZE) for name in first}
    closer = traced(sides, within(worst, at_worst, INSTRUCTION_BUDGET // 4, CLOSER), CLOSER_SIZE)
    affordable = {name: max(base[1], head[1]) for name, (base, head) in closer.items() if is_accepted(head)}
    second = measured(counted, within(list(affordable), affordable, LINE_BUDGET, CLOSER), CLOSER_SIZE)
    ratios.update({name: max(ratios[name], head / base) for name, (base, head) in second.items()})
    print(f"{len(kinds)} families, {len(small)} of them valid; {len(first)} counted")
    return [*stalled[:1], *sorted(ratios, key=lambda name: (-round(ratios[name], 1), len(name), name))], kinds


def search(target: int) -> dict[str, Any]:
    subject = Subject.load(target)
    with ExitStack() as stack:
        counted = [stack.enter_context(subject.side(name, counted=True)).launch() for name in ("base", "head")]
        prober = Prober(subject, stack)
        names, kinds = ranked(subject, [prober.base, prober.head], counted)
        names = in_turns(names, kinds.__getitem__)
        share = effort(subject)
        for size in PROBED_SIZES:
            prober.probe(
                [
                    Input(Grown(name, size))
                    for name in names[: max((24 if size < 2000 else 8) * share // MOST_CANDIDATES, 4)]
                ]
            )
        return {"families": names[:CHOSEN], "probed": prober.report()}
