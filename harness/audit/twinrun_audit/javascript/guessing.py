"""Values for a parameter, from the shape that `signatures.cjs` gives its type, or else from its name."""

from __future__ import annotations

import json
import re
from itertools import zip_longest
from typing import Any, Iterator, Mapping, Sequence

from ..terms import Code, Node, Term, call, distinct, is_a
from ..usual import FRACTIONS, HINTS, TEXTS, WHOLE_NUMBERS, collections

UNDEFINED = Code("undefined")
OPTIONS = r"(?i)_*(opt|conf|setting).*"


def record(*pairs: tuple[Term, Term]) -> Node:
    return Node("dict", tuple(Node("pair", pair) for pair in pairs))


OBJECTS: list[Term] = [
    record(("a", 1), ("b", "x")),
    record(("a", record(("b", Node("list", (1, 2))), ("c", None))), ("d", True)),
    record(("b", 2), ("a", record(("c", 3)))),
    record(),
]
SIMPLE: dict[str, list[Term]] = {
    "int": WHOLE_NUMBERS,
    "float": FRACTIONS,
    "number": [*WHOLE_NUMBERS, *FRACTIONS[:3]],
    "bool": [True, False],
    "bigint": [Code("3n"), Code("-12345678901234567890n")],
    "bytes": [b"abc", b"\x00\xff\x10", b"Hello World", b""],
    "object": OBJECTS,
    "Callable": [Code("((x) => x)"), Code("String"), Code("Boolean"), Code("((x, y) => x + y)")],
    "Date": [call("new Date", 2020, 1, 29, 12, 30, 5), call("new Date", 1999, 11, 31), call("new Date", 0)],
    "RegExp": [Code("/a+/"), Code("/[-_ ]/g")],
    "URL": [call("new URL", "https://example.com/a/b?c=1#d")],
    "Map": [call("new Map", Node("list", (Node("list", ("a", 1)), Node("list", ("b", 2)))))],
}
SIMPLE["any"] = [
    *("abc", 3, *OBJECTS, Node("list", (1, "a", None)), Node("list", (OBJECTS[0], Node("list", (2,)))), 1.5, True),
    *(None, UNDEFINED, "", Node("set", (1, 2)), *SIMPLE["Date"][:1], *SIMPLE["Map"], *SIMPLE["RegExp"][:1]),
]
# The kinds that a parameter's name suggests.
SUGGESTED = {"list[int]": {"list": "int"}, "list[str]": {"list": "str"}, "list[list[int]]": {"list": {"list": "int"}}}


class Guesser:
    def __init__(self, literals: Sequence[str], instances: Mapping[str, Sequence[Term]]) -> None:
        self.texts, self.instances = [*TEXTS, *literals], instances

    def values(self, annotation: str) -> list[Term]:
        """An annotation is a shape as JSON."""
        if annotation in HINTS:
            return self.of(SUGGESTED.get(annotation, "object" if annotation.startswith("dict") else annotation))
        return self.of(json.loads(annotation))

    def of(self, shape: Any) -> list[Term]:
        if not isinstance(shape, dict):
            return self.texts if shape == "str" else SIMPLE.get(shape, [])
        [(kind, inner)] = shape.items()
        if kind == "literal":
            return [inner]
        if kind == "either":
            turns = zip_longest(*([[value] for value in self.of(one)] for one in inner))
            return distinct(box[0] for turn in turns for box in turn if box)
        if kind in ("list", "set"):
            return collections(kind, self.of(inner))
        if kind == "tuple":
            columns = [self.of(one) or [UNDEFINED] for one in inner]
            return [
                Node("list", tuple(one[(row + at) % len(one)] for at, one in enumerate(columns))) for row in range(5)
            ]
        if kind == "map":
            values = self.of(inner) or WHOLE_NUMBERS
            return collections(
                "dict", [Node("pair", (key, values[at % len(values)])) for at, key in enumerate(TEXTS[:5])]
            )
        if kind == "instance":
            return list(self.instances.get(f"new {inner}", ())) or SIMPLE.get(inner.replace("Readonly", ""), [])
        columns = [self.of(one)[:4] for _, one, _ in inner]
        needed = [(name, values) for (name, _, is_required), values in zip(inner, columns) if is_required and values]
        rows = [[(name, values[row % len(values)]) for name, values in needed] for row in range(3 if needed else 1)]
        optional = [(name, values) for (name, _, is_required), values in zip(inner, columns) if not is_required]
        extra = [(name, values[row]) for row in range(4) for name, values in optional if row < len(values)]
        return [*(record(*row) for row in rows), *(record(*rows[0], pair) for pair in extra)]

    def with_options(self, hosts: Sequence[Node], parameters: list[dict[str, Any]]) -> Iterator[Node]:
        for position, option in enumerate(parameters[:6]):
            values = [] if option["required"] else self.values(option["annotation"])
            if not values and re.fullmatch(OPTIONS, option["name"]):
                # Steering finds its keys.
                values = [record()]
            for index, value in enumerate(values[: 80 if any(is_a(one, "dict") for one in values) else 5]):
                for host in hosts[index % 3 :: 3] if len(values) > 10 and len(hosts) > 2 else hosts:
                    at = position + host.name.startswith(".")
                    parts = [*host.parts, *[UNDEFINED] * (at + 1 - len(host.parts))]
                    yield call(host.name, *parts[:at], merged(parts[at], value), *parts[at + 1 :])


def merged(old: Term, new: Term) -> Term:
    if not (isinstance(old, Node) and isinstance(new, Node) and old.kind == new.kind == "dict"):
        return new
    pairs = {str(pair.parts[0]): pair for pair in (*old.parts, *new.parts) if isinstance(pair, Node)}
    return Node("dict", tuple(pairs.values()))
