"""The search itself. Its budget is in calls and steps, which are the same on every run."""

from __future__ import annotations

import heapq
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Mapping, Sequence

from .. import operators
from ..picking import in_turns
from ..side import Side, Stop
from ..subject import Input
from ..terms import Node, Term, render, weight
from . import ASIDE, CHANGED, DETAILS, LEADING, RANKS
from .editing import phrases, scrambled
from .hints import Hint, Hinted
from .patterns import Samples

MOST_CALLS, MOST_STEPS = 24_000, 7_000_000
# Only for code that waits, or spends its time outside the language.
MOST_SECONDS, MOST_STOPS = 120, 12
FIRST_MUTANTS, CALLS_AT_ONCE, MUTANTS_IN_A_ROUND = 1200, 150, 900
MOST_REPAIRS, MOST_IDLE_ROUNDS = 6, 2
PHRASE_ROUNDS, PHRASES, MOST_WORDS = 3, 450, 60
# Long inputs use the steps up, and are probed anyway.
LONGEST_MUTANT, LONGEST_STEERED = 200, 1500
MOST_KEPT, MOST_DIFFERING, MOST_PIONEERS = 700, 120, 16
#: By rank: how often the same hint is followed, and any hint of one site.
TRIES = {CHANGED: (8, 90), LEADING: (2, 24), ASIDE: (2, 24)}


@dataclass(frozen=True)
class Steered:
    #: Each was the first to take some branch, or to come so near to some boundary.
    kept: list[Input]
    differing: list[Input]
    #: Those among the kept that did so in changed code, and those that base accepts.
    pioneers: list[Node]
    accepted: list[Node]
    is_cut_short: bool


def short(terms: Sequence[Term]) -> list[Term]:
    return [one for one in terms if weight(one)[0] <= LONGEST_MUTANT]


class Search:
    def __init__(
        self, sides: Sequence[Side], material: operators.Material, examples: Mapping[str, Sequence[Term]], seed: Random
    ) -> None:
        self.sides, self.material, self.examples, self.random = sides, material, examples, seed
        self.samples = Samples(seed)
        self.tried: set[str] = set()
        #: Of each side: for the inputs that base rejects, and for those that it accepts.
        self.features: list[tuple[set[int], set[int]]] = [(set(), set()) for _ in sides]
        #: With its rank, and whether base accepts it.
        self.kept: list[tuple[int, bool, Term]] = []
        self.differing: list[tuple[object, Term]] = []
        #: The inputs whose hints are yet to be followed: those that reached changed code, and the others.
        self.waiting: tuple[list[Any], list[Any]] = ([], [])
        #: What the code looks for in texts, with the rank of that code.
        self.words: dict[str, int] = {}
        self.tries: Counter[object] = Counter()
        self.calls = self.steps = self.stops = self.turn = 0
        self.deadline = time.monotonic() + MOST_SECONDS

    def spent(self) -> float:
        return max(self.calls / MOST_CALLS, self.steps / MOST_STEPS)

    def has_budget(self, share: float = 1) -> bool:
        return self.spent() < share and self.stops < MOST_STOPS and time.monotonic() < self.deadline

    def ask(self, operation: str, sources: list[str]) -> list[tuple[Any, ...]]:
        with ThreadPoolExecutor() as pool:
            return list(zip(*pool.map(lambda side: side.ask(operation, sources, 1, 1, go_on=True), self.sides)))

    def feel(self, terms: Sequence[Term], share: float = 1) -> list[tuple[Term, list[set[int]]]]:
        """Keeps what is new, and gives the sites that each input reached on each side."""
        rendered = {render(one): one for one in terms}
        new = [source for source in rendered if source not in self.tried and len(source) < 20_000]
        reached = []
        while new and self.has_budget(share):
            sources, new = new[:CALLS_AT_ONCE], new[CALLS_AT_ONCE:]
            self.tried.update(sources)
            for source, answers in zip(sources, self.ask("feel", sources)):
                reached.append((rendered[source], self.note(rendered[source], answers)))
        return reached

    def note(self, term: Term, answers: tuple[Any, ...]) -> list[set[int]]:
        self.calls += 1
        stops = [one.kind for one in answers if isinstance(one, Stop)]
        if stops:
            self.stops += stops != ["skipped"] * len(stops)
            self.differing += [("stop", term)] if len(stops) == 1 and stops != ["skipped"] else []
            return [set() for _ in answers]
        (base, is_accepted, steps, _), (head, _, head_steps, _) = answers
        self.steps += max(steps, head_steps)
        ranks = []
        for known, (*_, features) in zip(self.features, answers):
            new = set(features) - known[is_accepted]
            ranks += [one // DETAILS % RANKS for one in new]
            for each in known[: 1 + is_accepted]:
                each |= new
        reached = [{one // DETAILS for one in answer[3]} for answer in answers]
        if base != head and None not in (base, head):
            self.differing.append((frozenset(one for one in reached[1] if one % RANKS == CHANGED), term))
        if ranks:
            self.kept.append((min(ranks), is_accepted, term))
            self.wait(min(ranks), term, 0)
        return reached

    def wait(self, rank: int, term: Term, visits: int) -> None:
        size = weight(term)[0]
        self.turn += 1
        if size <= LONGEST_STEERED:
            # The latest has come furthest.
            heapq.heappush(self.waiting[rank != CHANGED], (visits, rank, size // 40, -self.turn, term))

    def hints_of(self, term: Term) -> list[Hint]:
        [answers] = self.ask("compared", [render(term)])
        self.calls += 5
        return [Hint(side, *one) for side, found in enumerate(answers) if isinstance(found, list) for one in found]

    def follow(self, visits: int, rank: int, term: Term) -> None:
        def keys(hint: Hint) -> tuple[object, object]:
            seen = hint.seen if hint.kind == "type" else None
            return (hint.side, hint.site, hint.kind, json.dumps([hint.wanted, seen])), (hint.side, hint.site)

        def is_open(hint: Hint) -> bool:
            return all(self.tries[key] < most for key, most in zip(keys(hint), TRIES[hint.rank]))

        hints, hinted = self.hints_of(term), Hinted(term, self.samples, self.examples)
        for word, its_rank in ((word, one.rank) for one in hints for word in one.words()):
            self.words[word] = min(self.words.get(word, ASIDE), its_rank)
        aimed: dict[str, tuple[Term, Hint]] = {}
        for hint in sorted(reversed(hints), key=lambda one: (self.tries[keys(one)[0]], one.rank)):
            if is_open(hint) and len(aimed) > CALLS_AT_ONCE * 2:
                self.wait(rank, term, visits + 1)
                break
            if is_open(hint):
                self.tries.update(keys(hint))
                aimed.update((render(one), (one, hint)) for one in hinted.by(hint))
        # What a rejected input got to may be had in a shorter one that is accepted.
        self.feel(operators.mutants("omissions", term, self.material)[: 12 * (not visits)])
        broken = []
        for one, reached in self.feel([one for one, _ in aimed.values()]):
            aim = aimed[render(one)][1]
            broken += [(one, aim)] if aim.rank == CHANGED and aim.site not in reached[aim.side] else []
        met = {(one.side, one.site) for one in hints if one.is_met}
        for one, aim in in_turns(broken, lambda pair: pair[1].site)[: MOST_REPAIRS if met else 0]:
            self.repair(one, aim, met)

    def repair(self, term: Term, aim: Hint, met: set[tuple[int, int]]) -> None:
        """An edit for a later condition may have broken an earlier one, such as a checksum."""
        hints = [one for one in self.hints_of(term) if one.side == aim.side]
        lost = [one for one in hints[-3:] if (one.side, one.site) in met and not one.is_met and one.site != aim.site]
        sums = [one for one in hints[-5:] if one.kind == "modulo"][-1:]
        hinted = Hinted(term, self.samples, self.examples)
        self.feel([one for hint in (lost + sums if lost else ()) for one in hinted.by(hint)])

    def best(self, most: int, highest_rank: int, only_accepted: bool = False) -> list[Node]:
        fitting = [one for one in reversed(self.kept) if one[0] <= highest_rank and weight(one[2])[0] < 300]
        fitting = [one for one in fitting if one[1] or not only_accepted] or fitting
        ordered = in_turns(sorted(fitting, key=lambda one: one[0]), lambda one: not one[1])
        return [term for _, _, term in ordered if isinstance(term, Node)][:most]

    def mutate(self) -> None:
        """The operators, on some of the kept inputs and with the texts of others."""
        best, accepted = self.best(150, LEADING), {id(term) for _, is_accepted, term in self.kept if is_accepted}
        some = self.random.sample(best, min(len(best), 40))
        texts = operators.Material.of([one for one in some if id(one) in accepted], []).texts
        material = replace(self.material, texts=texts or self.material.texts)
        made = operators.mutate(some, material, MUTANTS_IN_A_ROUND, self.random)
        self.feel(short([one.term for inputs in made.values() for one in inputs]))

    def scramble(self) -> None:
        """A branch that turns on a sum or a remainder is taken by one in so many inputs of the right shape."""
        best = short(self.best(12, CHANGED))
        self.feel([one for term in best for one in scrambled(term, self.random, MUTANTS_IN_A_ROUND // len(best))])

    def phrase(self, highest_rank: int) -> None:
        """A parser may get to the change only after several of the words that it looks for, each in its place."""
        words = [word for word, rank in self.words.items() if rank <= highest_rank][:MOST_WORDS]
        for _ in range(PHRASE_ROUNDS if len(words) > 1 else 0):
            known, best = len(self.kept), self.best(MOST_KEPT, highest_rank, only_accepted=True)
            some = self.random.sample(best[:60], min(len(best), 30))
            self.feel([one for term in some for one in phrases(term, words, self.random, PHRASES // len(some))])
            if known == len(self.kept):
                return

    def run(self, seeds: Sequence[Node], mutants: Sequence[Term]) -> Steered:
        self.feel(seeds, 0.15)
        self.feel(short(self.random.sample(list(mutants), min(len(mutants), FIRST_MUTANTS))), 0.25)
        idle_rounds = 0
        while self.has_budget() and idle_rounds < MOST_IDLE_ROUNDS:
            share = self.spent() + 0.2
            while self.has_budget(min(share, 1)) and any(self.waiting):
                for queue in (self.waiting[0], self.waiting[1], self.waiting[0]):
                    if queue:
                        visits, rank, *_, term = heapq.heappop(queue)
                        self.follow(visits, rank, term)
            self.scramble()
            self.phrase(CHANGED)
            self.phrase(ASIDE)
            self.mutate()
            idle_rounds = 0 if any(self.waiting) else idle_rounds + 1
        print(f"Steering made {self.calls} calls in {self.steps} steps, and kept {len(self.kept)}")
        given = set(map(render, seeds))
        kept = [term for _, _, term in sorted(self.kept, key=lambda one: one[0]) if render(term) not in given]
        differing = in_turns(sorted(self.differing, key=lambda one: weight(one[1])), lambda one: one[0])
        return Steered(
            [Input(one) for one in kept[:MOST_KEPT]],
            [Input(one) for _, one in differing[:MOST_DIFFERING]],
            [one for one in self.best(MOST_KEPT, CHANGED) if render(one) not in given][:MOST_PIONEERS],
            [term for _, is_accepted, term in self.kept if is_accepted and isinstance(term, Node)],
            time.monotonic() >= self.deadline,
        )
