"""Ways to make an input grow. A family is the source of a call in the size `n`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import permutations
from typing import Callable, Iterator, Mapping, Sequence

from .operators import TOKENS, Material
from .picking import spread
from .terms import Code, Node, Term, put, render, walk

BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"))
LONGEST_NAME = 400


@dataclass(frozen=True)
class Growth:
    """How a language writes what grows, as templates."""

    quote: Callable[[str], str]
    #: The text `{0}`, or the bytes or the list, `n` times over.
    text_times: str
    bytes_times: str
    list_times: str
    #: The texts `{1}` for each `i`, with `{0}` between them.
    joined: str
    #: The text `{0}` with the number `{1}` after it.
    suffixed: str
    #: The whole number `{0}` as a float.
    as_float: str
    #: By kind, a collection of `{0}` for each `i`. A map's has a key and a value.
    collections: Mapping[str, str]

    def repeated(self, before: str, unit: str, after: str) -> str:
        ends = [[self.quote(one)] if one else [] for one in (before, after)]
        return " + ".join([*ends[0], self.text_times.format(self.quote(unit)), *ends[1]])

    def of_text(self, text: str, material: Material) -> Iterator[tuple[str, str]]:
        marks, repeated, quote = material.separators, self.repeated, self.quote
        tokens = spread(list(re.finditer(TOKENS, text)), 8)
        for unit in [*marks, *map("".join, permutations(marks[:3], 2)), *material.words[:8], "a", "A", "1", "\u00e9"]:
            yield "run", repeated("", unit, "")
            yield "run inside", repeated(text[:1], unit, text[1:])
        for token in tokens:
            before, after = text[: token.start()], text[token.end() :]
            yield "token", repeated(before, token[0], after)
            yield "zeros", repeated(before, "0", token[0] + after) if token[0].isdigit() else ""
            for following in tokens:
                if following.start() == token.end():
                    yield "two tokens", repeated(before, token[0] + following[0], text[token.start() :])
        for mark in marks[:6]:
            yield "parts", repeated("", text + mark, text)
            for kind, number in (("distinct parts", "i"), ("falling parts", "n - i")):
                yield kind, self.joined.format(quote(mark), self.suffixed.format(quote(text), number))
        for word in re.findall(r" \w+ ", " ".join(material.texts[:30]))[:3]:
            yield "parts", repeated("", text + word, text)
        yield "whole", repeated("", text, "") if text else ""
        yield "padding", repeated("", " ", text)
        yield "padding", repeated(text, " ", "")
        yield "not ASCII", repeated("\u00e9", text or "a", "")
        for opening, closing in BRACKETS:
            yield "nesting", f"{repeated('', opening, '')} + {quote(text)} + {repeated('', closing, '')}"

    def numbered(self, item: Term, number: str) -> Term:
        """The item, made different for each `i`."""
        for path, part in walk(item):
            if isinstance(part, str):
                return put(item, path, Code(self.suffixed.format(self.quote(part), number)))
            if type(part) in (int, float):
                return put(item, path, Code(number if type(part) is int else self.as_float.format(number)))
        return None

    def of_collection(self, node: Node) -> Iterator[tuple[str, str]]:
        def each(item: Term) -> str:
            parts = item.parts if isinstance(item, Node) and item.kind == "pair" else (item,)
            return self.collections[node.kind].format(*map(render, parts))

        item = node.parts[0] if node.parts else Node("pair", ("a", 1)) if node.kind == "dict" else 1
        orders = {"rising": "i", "falling": "n - i", "shuffled": "i * 7919 % n", "few distinct": "i % 4"}
        for kind, number in orders.items():
            if made := self.numbered(item, number):
                yield kind, each(made)
        if node.kind in ("list", "tuple") and node.parts:
            yield "all equal", each(item)
            yield "repeated", self.list_times.format(render(node))

    def of(self, part: Term, material: Material) -> Iterator[tuple[str, str]]:
        if isinstance(part, str):
            yield from self.of_text(part, material)
        elif isinstance(part, bytes):
            yield from (("bytes", self.bytes_times.format(render(unit))) for unit in (part or b"a", b"\x00", b"\xff"))
        elif type(part) is int:
            yield from (("number", "n"), ("number", "-n"), ("large number", "n * n"), ("digits", "2 ** n"))
        elif type(part) is float:
            yield from (("number", "n + 0.5"), ("number", "1 / n"))
        elif isinstance(part, Node) and part.kind in self.collections:
            yield from self.of_collection(part)


def candidates(seeds: Sequence[Node], material: Material, growth: Growth) -> dict[str, str]:
    """Families, each with the kind of its growth."""
    found: dict[str, str] = {}
    for seed in seeds:
        sites = sorted(walk(seed), key=lambda site: len(site[0]))
        ways = [(path, list(growth.of(part, material))) for path, part in sites]
        ways = [(path, one) for path, one in ways if one][:4]
        for path, options in ways:
            for kind, source in options:
                if source:
                    found.setdefault(render(put(seed, path, Code(source))), f"{seed.name} {kind}")
        # Work that multiplies two arguments' sizes shows only when both grow.
        for (one, first), (other, second) in permutations(ways[:3], 2):
            if one < other and other[: len(one)] != one:
                for (kind, left), (_, right) in zip(spread(first, 4), spread(second, 4)):
                    if left and right:
                        both = put(put(seed, one, Code(left)), other, Code(right))
                        found.setdefault(render(both), f"{seed.name} both {kind}")
    return {name: kind for name, kind in found.items() if len(name) <= LONGEST_NAME}
