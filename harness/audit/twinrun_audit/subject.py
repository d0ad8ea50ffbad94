"""All that the later jobs know of a target. The plan job writes it into the image."""

from __future__ import annotations

import pickle
import re
from dataclasses import dataclass, field
from typing import Any

from . import language, layout
from .side import Side
from .terms import Node, Term


@dataclass(frozen=True)
class Input:
    term: Term
    #: The seed that it was made from.
    parent: Term = None


@dataclass
class Subject:
    target: str
    #: For each name that the inputs use, the statement that imports it.
    imports: dict[str, str]
    #: The names among them that a result's aspects and the probes use.
    always_imported: tuple[str, ...] = ()
    #: Calls that base accepts, the most varied first.
    seeds: list[Node] = field(default_factory=list)
    ordinary: list[Node] = field(default_factory=list)
    #: Accepted calls that are not among the ordinary ones, to warm a side up without filling its caches.
    warm_up: list[Node] = field(default_factory=list)
    #: By the operator that made them.
    inputs: dict[str, list[Input]] = field(default_factory=dict)
    constants: list[str | int | float] = field(default_factory=list)
    new_lines: dict[str, list[int]] = field(default_factory=dict)
    #: How many lines a seed runs, on average.
    usual_lines: int = 1
    #: Whether the ordinary calls are the project's own, and not made up.
    is_ordinary_own: bool = False
    #: Whether a seed is made with a package that only the project's tests use.
    needs_test_tools: bool = False

    def save(self, index: int) -> None:
        (layout.WORK / f"subject-{index}").write_bytes(pickle.dumps(self))

    @staticmethod
    def load(index: int) -> Subject:
        subject: Subject = pickle.loads((layout.WORK / f"subject-{index}").read_bytes())
        return subject

    def side(self, name: str, hash_seed: int = 0, counted: bool = False, steering: Any = None) -> Side:
        return language.current().side(self, name, hash_seed, counted, steering)

    def imports_for(self, source: str) -> list[str]:
        words = set(re.findall(r"(?<![\w.$])[\w$]+", source))
        return sorted(statement for name, statement in self.imports.items() if name in words)
