"""What the jobs ask of a library's language. The rest of the harness is the same for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, Sequence

from . import layout
from .terms import Term, write_with

if TYPE_CHECKING:
    from .changes import Changes, Key
    from .families import Growth
    from .seeds import Seeds
    from .side import Side
    from .subject import Subject


class Missing(layout.BadInput):
    def __init__(self, side: str, target: str, cause: str) -> None:
        super().__init__(f"`{target}` cannot be imported on {side}: {cause}")
        self.side, self.cause = side, cause


@dataclass
class Opening:
    """What is known of a target before any input is made."""

    subject: Subject
    #: What inputs call the target, or its class.
    name: str
    #: The names of the calls that are audited.
    focus: list[str]
    #: The changed definitions that it can run, the nearest first.
    reached: list[Key]
    #: Those of them that it calls by name, each of which some input must get to.
    called: list[Key]
    #: Gets base and head.
    find_seeds: Callable[[Side, Side], Seeds]
    #: For each side, what `Language.side` takes to start one that can be steered.
    steering: dict[str, Any]
    #: How the calls of the project's tests that cannot be rebuilt compare, as a batch.
    recorded: dict[str, Any] | None = None
    #: The names of those calls.
    recorded_names: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


class Language(ABC):
    growth: Growth
    #: Values of each type that code may test for.
    examples: Mapping[str, Sequence[Term]]
    #: The class and the template of each comparison between two results.
    relations: Sequence[tuple[str, str]] = ()
    has_pickles = False
    #: Makes the call `{0}`, whose argument `a` is `{1}`, and gives that argument.
    argument_after: str
    #: Evaluates `{0}` and gives `{1}`.
    one_after_another: str

    @abstractmethod
    def write(self, term: Term) -> str: ...

    @abstractmethod
    def install(self, package: str | None, versions: list[str], folder: str) -> None: ...

    @abstractmethod
    def tools(self) -> dict[str, Any]:
        """The versions of what runs the sides, and the dependencies that only one side has."""

    @abstractmethod
    def changes(self, targets: list[str]) -> Changes: ...

    @abstractmethod
    def open(self, target: str, changes: Any) -> Opening: ...

    @abstractmethod
    def side(self, subject: Subject, name: str, hash_seed: int, counted: bool, steering: Any) -> Side: ...

    @abstractmethod
    def again_after_clearing(self, outcome: str) -> str | None:
        """For a result that can be emptied, a template that does so, and then makes the call again."""

    @abstractmethod
    def tests(self, subject: Subject, name: str, source: str, base: Any) -> Iterator[str]:
        """Tests that state base's outcome, the plainest first."""

    @abstractmethod
    def test_that_it_exists(self, target: str) -> str: ...

    @abstractmethod
    def counts(self, side: Side, warm: list[str], groups: list[list[str]], most_items: int) -> list[int | None]:
        """The instructions of each group of calls; `None` where one raised. With no warm-up, it goes on."""

    @abstractmethod
    def usual_counts(self, subject: Subject, counted: Side, plain: Side) -> tuple[list[dict[str, Any]], int | None]:
        """The count and the test of each ordinary input, and the count of all of them when they come again."""

    @abstractmethod
    def cost_test(self, subject: Subject, source: str, warm: list[str], most_items: int) -> str:
        """With `LIMIT` to be filled in."""

    @abstractmethod
    def vet(self, subject: Subject, families: list[str]) -> list[bool]:
        """Which of the families from a model or an archive may be measured."""

    def brief(self, opening: Opening, changes: Any) -> dict[str, Any]:
        """What a model is shown."""
        return {}


def choose(name: str) -> None:
    (layout.WORK / "language").write_text(name, encoding="ascii")


def current() -> Language:
    chosen = layout.WORK / "language"
    language: Language
    if chosen.exists() and chosen.read_text(encoding="ascii") == "javascript":
        from .javascript.language import JavaScript

        language = JavaScript()
    else:
        from .python.language import Python

        language = Python()
    write_with(language.write)
    return language
