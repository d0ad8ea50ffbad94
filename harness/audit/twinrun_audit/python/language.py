"""Python, as the jobs see it."""

from __future__ import annotations

import platform
from typing import Any, Iterator

from .. import layout
from ..families import Growth
from ..language import Language, Opening
from ..side import Side, valgrind_version
from ..subject import Subject
from ..terms import Node, Term, as_python
from ..usual import FRACTIONS, TEXTS
from . import briefing, costs, guessing, install, opening, pasting, vetting
from .callers import Diff
from .side import PythonSide, setup_for


class Python(Language):
    growth = Growth(
        quote=ascii,
        text_times="{0} * n",
        bytes_times="{0} * n",
        list_times="{0} * n",
        joined="{0}.join({1} for i in range(n))",
        suffixed="{0} + str({1})",
        as_float="float({0})",
        collections={
            "list": "[{0} for i in range(n)]",
            "tuple": "tuple({0} for i in range(n))",
            "set": "{{{0} for i in range(n)}}",
            "dict": "{{{0}: {1} for i in range(n)}}",
        },
    )
    examples = {
        **guessing.SIMPLE,
        "str": TEXTS,
        "float": FRACTIONS,
        **dict.fromkeys(("int", "Number", "Real"), [0, 3]),
        **dict.fromkeys(("dict", "Mapping"), [Node("dict", (Node("pair", ("a", 1)),))]),
    }
    relations = (("equality", "{0} == {1}"), ("order", "{0} < {1}"), ("order", "{0} >= {1}"))
    has_pickles = True
    argument_after = "(lambda a: ({0}, a)[1])({1})"
    one_after_another = "({0}, {1})[1]"

    def write(self, term: Term) -> str:
        return as_python(term)

    def install(self, package: str | None, versions: list[str], folder: str) -> None:
        install.install(package, versions, folder)

    def tools(self) -> dict[str, Any]:
        base, head = (install.installed(layout.dependencies(side)) for side in layout.SIDES)
        differing = sorted(set(base) ^ set(head))
        return {
            "python": platform.python_version(),
            "valgrind": valgrind_version(),
            "differing_dependencies": differing,
        }

    def changes(self, targets: list[str]) -> Diff:
        return Diff(layout.site("base"), layout.site("head"))

    def open(self, target: str, changes: Diff) -> Opening:
        return opening.open_target(target, changes)

    def side(self, subject: Subject, name: str, hash_seed: int, counted: bool, steering: Any) -> Side:
        setup = setup_for(name, subject.imports, subject.needs_test_tools, steering)
        return PythonSide(name, setup, hash_seed, counted)

    def again_after_clearing(self, outcome: str) -> str | None:
        return "({0}.clear(), {0})[1]" if outcome.startswith(("[", "{", "<list", "<dict", "<set")) else None

    def tests(self, subject: Subject, name: str, source: str, base: Any) -> Iterator[str]:
        return pasting.tests(subject, name, source, base)

    def test_that_it_exists(self, target: str) -> str:
        module, _, name = target.partition(":")
        return f"def test_removed():\n    from {module} import {name}\n\n    assert callable({name})\n"

    def counts(self, side: Side, warm: list[str], groups: list[list[str]], most_items: int) -> list[int | None]:
        return costs.counts(side, warm, groups, most_items)

    def usual_counts(self, subject: Subject, counted: Side, plain: Side) -> tuple[list[dict[str, Any]], int | None]:
        return costs.usual_counts(subject, counted, plain)

    def cost_test(self, subject: Subject, source: str, warm: list[str], most_items: int) -> str:
        return pasting.cost_test(subject, source, warm, most_items)

    def vet(self, subject: Subject, families: list[str]) -> list[bool]:
        return vetting.vet(subject, families)

    def brief(self, opening: Opening, changes: Diff) -> dict[str, Any]:
        return briefing.brief(opening.subject, changes, opening.reached)
