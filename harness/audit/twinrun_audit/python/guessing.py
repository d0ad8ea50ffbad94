"""Values for a parameter, from its annotation, or else from its name."""

from __future__ import annotations

import ast
import re
from typing import Any, Iterator, Mapping, Sequence

from ..terms import Code, Node, Term, call, is_a, keyword
from ..usual import FRACTIONS, TEXTS, WHOLE_NUMBERS, collections, kinds_for
from .harvest import dotted, parse

SIMPLE: dict[str, list[Term]] = {
    "int": WHOLE_NUMBERS,
    "float": FRACTIONS,
    "bool": [True, False],
    "bytes": [b"abc", b"\x00\xff\x10", b"Hello World", b""],
    "None": [None],
    "Callable": [Code("lambda x: x"), Code("str"), Code("bool"), Code("lambda x, y: x + y")],
    "Decimal": [call("Decimal", "1.50"), call("Decimal", "-3")],
    "Fraction": [call("Fraction", 1, 3)],
    "date": [call("date", 2020, 2, 29), call("date", 1999, 12, 31)],
    "datetime": [call("datetime", 2020, 2, 29, 12, 30, 5), call("datetime", 1999, 12, 31)],
    "timedelta": [call("timedelta", 0, 90), call("timedelta", 400, 5)],
}
IMPORTS = {
    "Decimal": "from decimal import Decimal",
    "Fraction": "from fractions import Fraction",
    **{name: f"from datetime import {name}" for name in ("date", "datetime", "timedelta")},
}
SEQUENCES = r"(?i)list|(mutable)?sequence|iterable|collection|sized|reversible|iterator"
MAPPINGS = r"(?i)dict|(mutable)?mapping"


class Guesser:
    def __init__(self, literals: Sequence[str], instances: Mapping[str, Sequence[Term]]) -> None:
        self.texts = [*TEXTS, *literals]
        #: Calls of the project's own classes and functions, by name.
        self.instances = instances

    def values(self, annotation: str) -> list[Term]:
        """Empty when the annotation says nothing that can be used."""
        body = getattr(parse(annotation), "body", [])
        return self.of(body[0].value) if body and isinstance(body[0], ast.Expr) else []

    def with_options(self, hosts: Sequence[Node], parameters: list[dict[str, Any]]) -> Iterator[Node]:
        options = [one for one in parameters if not one["required"] and one["kind"] != "POSITIONAL_ONLY"]
        for name, annotation in ((one["name"], one["annotation"]) for one in options[:12]):
            for value in (self.values(annotation) or self.values(kinds_for(name, False)[0]))[:5]:
                for host in hosts:
                    others = (
                        one for one in host.parts if not (is_a(one, "keyword") and getattr(one, "name", "") == name)
                    )
                    yield call(host.name, *others, keyword(name, value))

    def of(self, node: Any) -> list[Term]:
        if isinstance(node, ast.Constant):
            return self.values(node.value) if isinstance(node.value, str) else [None]
        if isinstance(node, ast.BinOp):
            return self.either([node.left, node.right])
        inner: list[Any] = []
        if isinstance(node, ast.Subscript):
            # Python 3.8 wraps what stands between the brackets.
            given: Any = node.slice
            given = given.value if type(given).__name__ == "Index" else given
            node, inner = node.value, given.elts if isinstance(given, ast.Tuple) else [given]
        name = dotted(node).rpartition(".")[2]
        if name in ("Optional", "Union"):
            return self.either(inner) + [None] * (name == "Optional")
        if name == "Literal":
            return [one.value for one in inner if isinstance(one, ast.Constant)]  # type: ignore[misc]
        if name in ("str", "AnyStr", "Text"):
            return self.texts
        return self.generic(name, inner) or SIMPLE.get(name) or list(self.instances.get(name, ()))

    def either(self, nodes: list[Any]) -> list[Term]:
        options = [self.of(node) for node in nodes]
        if not all(options) and all(one in ([], [None]) for one in options):
            return []
        return [one[index] for index in range(max(map(len, options), default=0)) for one in options if index < len(one)]

    def generic(self, name: str, inner: list[Any]) -> list[Term]:
        def argument(index: int, otherwise: list[Term]) -> list[Term]:
            return (self.of(inner[index]) if index < len(inner) else []) or otherwise

        if re.fullmatch(MAPPINGS, name):
            keys, values = argument(0, TEXTS), argument(1, WHOLE_NUMBERS)
            pairs = [Node("pair", (key, values[index % len(values)])) for index, key in enumerate(keys[:5])]
            return collections("dict", pairs)
        if name.lower() == "tuple" and inner and getattr(inner[-1], "value", None) is not ...:
            columns = [argument(index, WHOLE_NUMBERS) for index in range(len(inner))]
            rows = ((one[(row + at) % len(one)] for at, one in enumerate(columns)) for row in range(5))
            return [Node("tuple", tuple(row)) for row in rows]
        is_sequence = re.fullmatch(SEQUENCES, name)
        kind = "list" if is_sequence else {"tuple": "tuple", "set": "set", "frozenset": "set"}.get(name.lower())
        found = collections(kind, argument(0, WHOLE_NUMBERS)) if kind else []
        return [call("iter", one) for one in found] if name == "Iterator" else found
