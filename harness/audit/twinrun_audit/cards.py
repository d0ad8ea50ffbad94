"""Confirms a difference apart from its batch, shrinks it, and writes the test that shows it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

from . import language
from .aspects import ITEMS
from .differences import Difference, Probe, classify
from .shrinking import shrink
from .side import Side, Stop
from .subject import Subject
from .terms import Code, Term, form, weight

BASE_SECONDS, HEAD_SECONDS = 0.5, 4.0
# A stop of head's counts only if base needs less than this: eighty times less.
QUICK_SECONDS = 0.05
CONTROL_SEEDS = (1, 2, 3, 4)
REPEATS = 5
STOPS = ("hang", "crash", "memory")


def shown(outcome: Any) -> str:
    if isinstance(outcome, Stop):
        return outcome.text
    return str(outcome) if isinstance(outcome, str) else f"raises {outcome[0]}: {outcome[1]}".rstrip(": ")


class Judge:
    def __init__(self, subject: Subject, base: Side, head: Side, controls: Sequence[Side]) -> None:
        self.subject, self.base, self.head, self.controls = subject, base, head, controls

    def alone(self, source: str) -> tuple[Any, Any]:
        [base] = self.base.ask("evaluate", [source], BASE_SECONDS)
        [head] = self.head.ask("evaluate", [source], HEAD_SECONDS)
        return base, head

    def is_steady(self, source: str, outcome: Any) -> bool:
        """Whether base always gives this: in other processes, with other hash seeds, at other times."""
        for control in self.controls:
            control.launch()
        return all(
            one.ask("evaluate", [source], BASE_SECONDS)[0] == outcome for one in self.controls for _ in range(REPEATS)
        )

    def confirmed(self, difference: Difference, term: Term) -> Difference | None:
        kind, source = difference.probe.kind, difference.source(term)
        base, head = self.alone(source)
        name = classify(kind, difference.aspect, base, head)
        if not name or not self.is_steady(source, base):
            return None
        if name == "hang" and isinstance(self.base.ask("evaluate", [source], QUICK_SECONDS)[0], Stop):
            return None
        return Difference(Probe(kind, term), difference.aspect, name, base, head)

    def smallest(self, difference: Difference) -> Difference:
        def kind_of(base: Any, head: Any) -> object:
            types = [one[0] if isinstance(one, list) else None for one in (base, head)]
            return classify(difference.probe.kind, difference.aspect, base, head), types

        def still_differ(terms: Sequence[Term]) -> list[bool]:
            sources = [difference.source(term) for term in terms]
            pairs = zip(*(side.ask("evaluate", sources, BASE_SECONDS, 1) for side in (self.base, self.head)))
            return [kind_of(*pair) == kind_of(difference.base, difference.head) for pair in pairs]

        if difference.name in ("hang", "memory", "pickle"):
            return difference
        return self.confirmed(difference, shrink(difference.probe.term, still_differ)) or difference

    def after_earlier_call(self, difference: Difference, earlier: list[str]) -> Difference | None:
        """For what differed in its batch and not alone: looks for the one call that must come first."""
        source = difference.source(difference.probe.term)

        def last(side: Side, calls: list[str]) -> Any:
            return side.ask("evaluate", [*calls, source], HEAD_SECONDS)[-1]

        def differs_after(calls: list[str]) -> bool:
            return bool(
                classify(difference.probe.kind, difference.aspect, last(self.base, calls), last(self.head, calls))
            )

        calls = [*earlier, source]
        if not differs_after(calls) or any(last(one, calls) != last(self.base, calls) for one in self.controls):
            return None
        while len(calls) > 1:
            half = next(filter(differs_after, (calls[len(calls) // 2 :], calls[: len(calls) // 2])), None)
            if half is None:
                break
            calls = half
        pair = form(language.current().one_after_another, Code(calls[0]), Code(source))
        found = self.confirmed(Difference(Probe("state", pair), "§", "state", None, None), pair)
        return found or replace(difference, name="unstable")

    def card(self, difference: Difference, earlier: list[str]) -> dict[str, Any] | None:
        found = self.confirmed(difference, difference.probe.term)
        if found:
            found = self.smallest(found)
        elif difference.name not in STOPS and self.is_steady(difference.source(difference.probe.term), difference.base):
            found = self.after_earlier_call(difference, earlier)
        if not found:
            return None
        if ITEMS in found.aspect and len(shown(found.base) + shown(found.head)) < 300:
            found = (
                self.confirmed(replace(found, aspect=found.aspect.replace(ITEMS, "list(§)")), found.probe.term) or found
            )
        source = found.source(found.probe.term)
        return {
            "class": found.name,
            "cause": found.cause(),
            "weight": weight(found.probe.term)[0],
            "witness": source,
            "base": shown(found.base),
            "head": shown(found.head),
            "test": self.test(found, source),
        }

    def test(self, difference: Difference, source: str) -> str:
        """The plainest that passes on base and fails on head."""
        tests = list(language.current().tests(self.subject, difference.name, source, difference.base))
        passing = [test for test in tests if self.base.ask("test", [test], HEAD_SECONDS)[0] is True] or tests
        if difference.name in STOPS:
            return passing[0]
        return next(
            (test for test in passing if self.head.ask("test", [test], HEAD_SECONDS)[0] is not True), passing[0]
        )
