"""Values to try where a project gives none."""

from __future__ import annotations

import re
from typing import Sequence

from .terms import Node, Term

TEXTS: list[Term] = ["abc", "Hello World", "a-b_c.d", "12", "1.5", "a,b", "a=1", "/a/b", "x", "camelCase", "a@b.cd", ""]
WHOLE_NUMBERS: list[Term] = [3, 1, 2, 10, 0, 7, 255, 1234567, -5]
FRACTIONS: list[Term] = [1.5, 0.25, 2.0, 100.0, 0.0, -2.5, 1234.5678, 3]
# Tried in this order for a parameter with no annotation, but first the kind that its name suggests.
HINTS = {
    "str": r"s|t|.*(text|str|string|name|word|path|url|line|sep|prefix|suffix|pattern|char|sentence|fmt|format)\d?",
    "int": r"[nkimx]|.*(count|size|limit|index|num|number|length|width|depth|start|stop|step|base|digits|seconds)",
    "list[int]": r".*(items|seq|sequence|values|iterable|[xy]s|numbers|nums|data|arr|array|list|lst)\d?",
    "list[str]": r".*(words|names|lines|strings|keys|parts|tokens|paths|tags)",
    "dict[str, int]": r"d|.*(dict|mapping|map|obj|options|config|params)\d?",
    "list[list[int]]": r".*(matrix|rows|lists|pairs|intervals|ranges|nested|edges|points)",
    "float": r".*(ratio|rate|amount|price|factor|weight)",
    "bytes": r".*(bytes|buffer|buf|blob|payload)",
    "Callable": r"f|.*(fn|func|function|pred|predicate|key|callback)",
}


def kinds_for(name: str, is_required: bool = True) -> list[str]:
    # A required `key` is mostly one to look up, and an optional one a function.
    name = "name" if is_required and name == "key" else name.lower()
    return sorted(HINTS, key=lambda kind: not re.fullmatch(HINTS[kind], name))


def collections(kind: str, items: Sequence[Term]) -> list[Term]:
    """Unsorted, with a duplicate, of one item, and empty."""
    picks = [(0, 1, 2), (3, 0, 2, 0, 1, 4), (1, 2), (1,), ()] if items else []
    return [Node(kind, tuple(items[index % len(items)] for index in pick)) for pick in picks]
