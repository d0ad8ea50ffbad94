"""JavaScript, as the jobs see it."""

from __future__ import annotations

import json
import platform
import subprocess
from typing import Any, Iterator

from .. import search
from ..families import Growth
from ..language import Language, Opening
from ..side import Side, valgrind_version
from ..subject import Subject
from ..terms import Term
from ..usual import TEXTS
from . import costs, guessing, install, node, opening, pasting
from .changes import BundleChanges
from .notation import as_javascript

EACH = "Array.from({{ length: n }}, (_, i) => (%s))"


class JavaScript(Language):
    growth = Growth(
        quote=json.dumps,
        text_times="{0}.repeat(n)",
        bytes_times="Buffer.concat(Array(n).fill({0}))",
        list_times="Array(n).fill({0}).flat()",
        joined=EACH % "{1}" + ".join({0})",
        suffixed="{0} + ({1})",
        as_float="{0} + 0.5",
        collections={
            "list": EACH % "{0}",
            "set": f"new Set({EACH % '{0}'})",
            "dict": f"Object.fromEntries({EACH % '[{0}, {1}]'})",
        },
    )
    examples = {**guessing.SIMPLE, "str": TEXTS}
    argument_after = "((a) => ({0}, a))({1})"
    one_after_another = "({0}, {1})"

    def write(self, term: Term) -> str:
        return as_javascript(term)

    def install(self, package: str | None, versions: list[str], folder: str) -> None:
        install.install(package, versions, folder)

    def tools(self) -> dict[str, Any]:
        return {
            "python": platform.python_version(),
            "node": subprocess.check_output([node.program(), "-v"], text=True).strip().lstrip("v"),
            "valgrind": valgrind_version(),
            "differing_dependencies": sorted(install.installed("base") ^ install.installed("head")),
        }

    def changes(self, targets: list[str]) -> BundleChanges:
        return BundleChanges(targets)

    def open(self, target: str, changes: BundleChanges) -> Opening:
        return opening.open_target(target, changes)

    def side(self, subject: Subject, name: str, hash_seed: int, counted: bool, steering: Any) -> Side:
        setup = node.setup_for(name, subject.target.partition(":")[0], subject.imports, steering)
        return node.NodeSide(name, setup, hash_seed, counted)

    def again_after_clearing(self, outcome: str) -> str | None:
        if outcome.startswith(("[", "<list")):
            return "({0}.length = 0, {0})"
        return "(((o) => Object.keys(o).map((key) => delete o[key]))({0}), {0})" if outcome.startswith("{") else None

    def tests(self, subject: Subject, name: str, source: str, base: Any) -> Iterator[str]:
        return pasting.tests(subject, name, source, base)

    def test_that_it_exists(self, target: str) -> str:
        specifier, _, export = target.partition(":")
        name = opening.name_for(specifier, export)
        subject = Subject(target, {name: opening.statement_for(name, export)})
        return next(pasting.tests(subject, "removed", name, "<function>"))

    def counts(self, side: Side, warm: list[str], groups: list[list[str]], most_items: int) -> list[int | None]:
        return costs.counts(side, warm, groups)

    def usual_counts(self, subject: Subject, counted: Side, plain: Side) -> tuple[list[dict[str, Any]], int | None]:
        return costs.usual_counts(subject, plain)

    def cost_test(self, subject: Subject, source: str, warm: list[str], most_items: int) -> str:
        return pasting.cost_test(subject, source, node.UNOPTIMISED, 1)

    def vet(self, subject: Subject, families: list[str]) -> list[bool]:
        """Only those that the search could have made itself."""
        known = search.candidates(subject)
        return [family in known for family in families]
