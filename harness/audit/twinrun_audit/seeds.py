"""Finds calls that base accepts: those that the project makes itself, then others of the same types."""

from __future__ import annotations

from itertools import islice, product
from typing import Any, Callable, Dict, Iterator, Mapping, Protocol, Sequence

from .picking import grouped, in_turns, spread
from .side import Side, Stop
from .terms import UNKNOWN, Node, Term, call, keyword, put, render, shape, walk, weight
from .usual import kinds_for

Parameter = Dict[str, Any]

MOST_HARVESTED = 600
MOST_LITERALS = 500
ENOUGH_CALLS = 3
MOST_TYPINGS = 120
MOST_METHODS = 24
HEAVIEST_READ, HEAVIEST_RECORDED = 2000, 12_000


class Guesser(Protocol):
    texts: list[Term]

    def values(self, annotation: str) -> list[Term]:
        """For a parameter's type, or for one of `usual.HINTS`. Empty when that says nothing that can be used."""

    def with_options(self, hosts: Sequence[Node], parameters: list[Parameter]) -> Iterator[Node]:
        """These calls, each with a value for one optional parameter."""


def is_accepted(traced: Any) -> bool:
    return not isinstance(traced, Stop) and isinstance(traced[0], str)


class Seeds:
    def __init__(
        self,
        sides: tuple[Side, Side],
        new_lines: dict[str, list[int]],
        guesser: Callable[[Sequence[str], Mapping[str, Sequence[Term]]], Guesser],
        literals: Sequence[str],
        read: Sequence[Node],
        recorded: Sequence[Node] = (),
    ) -> None:
        """The project's calls were `read` from its files, or `recorded` as its tests ran."""
        (self.base, self.head), self.new_lines, self.guesser = sides, new_lines, guesser
        self.literals = list(dict.fromkeys(literals))
        self.recorded = {render(one): one for one in recorded if weight(one)[0] < HEAVIEST_RECORDED}
        known = {render(one): one for one in read if all(part is not UNKNOWN for _, part in walk(one))}
        known = {source: one for source, one in known.items() if weight(one)[0] < HEAVIEST_READ}
        self.calls = grouped({**known, **self.recorded}.values(), lambda one: one.name)
        self.instances: dict[str, Sequence[Term]] = {name: calls[:8] for name, calls in self.calls.items()}
        #: By source: the outcome on base, how many lines ran, and which.
        self.traces: dict[str, Any] = {}
        self.accepted: list[Node] = []
        self.rejected: list[Node] = []
        #: By method, calls that a new object refuses for want of something in it.
        self.premature: dict[str, list[Node]] = {}
        #: The accepted calls that the project itself makes.
        self.harvested: list[Node] = []

    def outcome(self, term: Term) -> Any:
        return self.traces[render(term)][0]

    def attempt(self, calls: Sequence[Node], are_own: bool = False) -> list[Node]:
        """A made-up call that fails by accident, as one with a wrong type does, is no input."""
        new = {render(one): one for one in calls if render(one) not in self.traces}
        self.traces.update(zip(new, self.base.ask("trace", list(new), seconds=1, most_stops=3)))
        for source, one in new.items():
            traced = self.traces[source]
            if is_accepted(traced):
                self.accepted.append(one)
            elif not isinstance(traced, Stop) and traced[0]:
                kind, _, bases, is_deliberate = traced[0]
                if is_deliberate or (are_own and kind != "NameError"):
                    self.rejected.append(one)
                if one.name.startswith(".") and ({kind, *bases} & {"LookupError", "ValueError"} or is_deliberate):
                    self.premature.setdefault(one.name, []).append(one)
        return [one for one in calls if is_accepted(self.traces[render(one)])]

    def find(self, function: str, parameters: list[Parameter], receivers: Sequence[Node] = (), share: int = 1) -> None:
        """`receivers` are the objects for a method, and `share` divides the effort."""
        own = self.calls.get(function, [])
        if function.startswith("."):
            makers = {one.name for one in receivers}
            own = [one for one in own if getattr(one.parts[0], "name", None) in makers or render(one) in self.recorded]
        found = self.attempt(in_turns(own, shape)[: MOST_HARVESTED // share], are_own=True)
        self.harvested += found
        guesser = self.guesser(spread(self.literals, MOST_LITERALS // share), self.instances)
        required = [one for one in parameters if one["required"]]
        columns = [guesser.values(one["annotation"]) for one in required]
        starts: list[tuple[Term, ...]] = [(one,) for one in receivers[:12]] or [()]
        if function.startswith(".") and not receivers:
            starts = [one.parts[:1] for one in found[:12]]
            if not starts:
                return
        if all(columns):
            found += self.attempt(list(calls_of(function, starts, required, columns, 1000)))
        elif len(found) < ENOUGH_CALLS:
            found += self.guess(function, starts, required, guesser)
        templates = in_turns(sorted(found, key=weight), lambda one: len(one.parts))[:4]
        self.attempt(list(with_literals(templates[:2], guesser.texts)))
        self.attempt(list(guesser.with_options(in_turns(found, shape)[: 12 // share + 2], parameters)))

    def guess(self, function: str, starts: list[Any], required: list[Parameter], guesser: Guesser) -> list[Node]:
        """Code often takes a type that it was not meant for, so only the likeliest typing that works is kept."""
        kinds = [
            [one["annotation"]] if guesser.values(one["annotation"]) else kinds_for(one["name"]) for one in required
        ]
        ranks = sorted(islice(product(*(range(len(one)) for one in kinds)), 20_000), key=sum)[:MOST_TYPINGS]
        scored = []
        for rank in ranks:
            columns = [guesser.values(one[index]) for one, index in zip(kinds, rank)]
            trial = [render(one) for one in calls_of(function, starts, required, columns, 12)]
            base = self.base.ask("trace", trial, most_stops=1)
            works = [source for source, traced in zip(trial, base) if is_accepted(traced)]
            on_both = sum(map(is_accepted, self.head.ask("trace", works, most_stops=1)))
            scored.append(((on_both, len(works)), columns))
            if on_both * 2 > len(trial):
                break
        columns = max(scored, key=lambda one: one[0])[1]
        found = self.attempt(list(calls_of(function, starts, required, columns, 1000)))
        # A parser takes few of the usual values, but may take some of the project's own.
        texts = [guesser.values(one["annotation"]) or guesser.texts for one in required]
        return found or self.attempt(list(calls_of(function, starts, required, texts, 1000)))

    def objects(self, name: str) -> list[Node]:
        """Calls that make an object of that class, the project's own first."""
        made = [one for one in self.accepted if one.name == name or self.outcome(one) == f"<{name}>"]
        own = set(map(render, self.harvested))
        return in_turns(sorted(made, key=lambda one: (render(one) not in own, weight(one))), shape)

    def find_all(
        self, name: str, parameters: list[Parameter] | None, methods: dict[str, Any], focus: list[str]
    ) -> None:
        """For a target and its methods. One with no `parameters` cannot be called itself."""
        if parameters is not None:
            self.find(name, parameters)
        chosen = sorted(methods, key=lambda method: (method not in focus, method))[:MOST_METHODS]
        for method in (one for one in chosen if not one.startswith(".")):
            self.find(method, methods[method], share=(1 if method == focus[0] else 3) if method in focus else 10)
        objects = self.objects(name)
        self.instances[name] = objects[:12]
        for method in (one for one in chosen if one.startswith(".")):
            self.find(method, methods[method], objects, share=3 if method in focus else 20)

    def varied(self, functions: Sequence[str]) -> list[Node]:
        """Those that take different paths through either side come first, and of those the short ones."""
        calls = sorted((one for one in self.accepted if one.name in functions), key=weight)
        # An empty input leaves operators nothing to work on.
        calls = in_turns(sorted(calls, key=lambda one: any(part == "" for _, part in walk(one))), shape)
        own = set(map(render, self.harvested))
        calls.sort(key=lambda one: render(one) not in own)
        on_head = dict(zip(map(render, calls), self.on_head(calls)))
        calls = in_turns(calls, lambda one: (one.name, self.traces[render(one)][2], on_head[render(one)][0]))
        # However few of them run the change, they get half of the turns.
        calls = in_turns(calls, lambda one: bool(on_head[render(one)][1]))
        return in_turns(calls, lambda one: one.name)

    def on_head(self, calls: Sequence[Term]) -> list[tuple[int | None, list[str]]]:
        """For each call, a number for its path, and the new lines on that path."""
        traces = self.head.ask("trace", [render(one) for one in calls], seconds=2, watch=self.new_lines)
        return [(None, []) if isinstance(one, Stop) else (one[2], one[3]) for one in traces]


def calls_of(
    function: str, starts: list[Any], parameters: list[Parameter], columns: list[list[Term]], most: int
) -> Iterator[Node]:
    """Each value of each parameter once, beside changing values of the others."""
    rows = max(len(starts), *map(len, columns), 1 if len(columns) < 2 else 24)
    for row in range(min(rows, most)):
        arguments = list(starts[row % len(starts)])
        for index, (parameter, values) in enumerate(zip(parameters, columns)):
            value = values[(row + index * (row // 3)) % len(values)]
            if parameter["kind"] == "VAR_POSITIONAL":
                arguments += [value, values[(row + 1) % len(values)]][: row % 2 + 1]
            else:
                arguments.append(keyword(parameter["name"], value) if parameter["kind"] == "KEYWORD_ONLY" else value)
        yield call(function, *arguments)


def with_literals(templates: Sequence[Node], literals: Sequence[Term]) -> Iterator[Node]:
    for template in templates:
        paths = [path for path, part in walk(template) if isinstance(part, str)]
        for path in paths[:2] if template is templates[0] else paths[-1:]:
            yield from (one for text in literals if isinstance(one := put(template, path, text), Node))
