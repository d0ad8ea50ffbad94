"""The job that gives a share of a target's inputs to both sides."""

from __future__ import annotations

import time
from contextlib import ExitStack
from typing import Any, Iterator, Sequence

from . import language
from .aspects import DELIVERED
from .cards import BASE_SECONDS, CONTROL_SEEDS, HEAD_SECONDS, Judge
from .differences import Difference, Probe, compare, is_exhausted
from .layout import relative
from .picking import grouped, in_turns
from .side import Stop
from .subject import Input, Subject
from .terms import Code, Node, Term, form, is_a, put, render, walk, weight

BATCH_SECONDS = 200
MOST_CARDS = 16
TRIES_PER_CARD = 3
MOST_PICKLED = 12
# What must hold of a pickle that base wrote, the most basic first.
PICKLE_STAGES = ["type({0}) is type({1})", "{0} == {1}", "str({0}) == str({1})", "hash({0}) == hash({1})"]
COPIES = ["pickle.loads(pickle.dumps({0})) == {0}", "copy.deepcopy({0}) == {0}"]


def is_object(observed: Any) -> bool:
    text = observed["§"] if is_valid(observed) else ""
    return (
        text.startswith("<")
        and text not in ("<iterator>", "<coroutine>", "<async_generator>", "<promise>")
        and " of " not in text
    )


def is_valid(observed: Any) -> bool:
    return isinstance(observed, dict) and all(isinstance(observed.get(one, ""), str) for one in ("§", *DELIVERED))


def argument_probes(term: Term, template: str) -> Iterator[Probe]:
    """Whether the call changes what it is given, its own object included."""
    if not isinstance(term, Node) or term.kind != "call":
        return
    for path, part in walk(term):
        is_direct = len(path) == 1 or (len(path) == 2 and is_a(term.parts[path[0]], "keyword"))
        # A buffer of JavaScript's can be written to.
        is_object_made = isinstance(part, bytes) or (isinstance(part, Code) and part.source.startswith("pickle."))
        if is_direct and (
            is_object_made
            or is_a(part, "list", "dict", "set", "call", "form")
            or (path == (0,) and term.name.startswith("."))
        ):
            yield Probe("arguments", form(template, put(term, path, Code("a")), part))


def is_on_a_container(probe: Probe) -> bool:
    """Of a probe of an argument: whether that is a list, a map, a set or the call's own object."""
    assert isinstance(probe.term, Node)
    call, argument = probe.term.parts
    is_receiver = isinstance(call, Node) and call.name.startswith(".") and call.parts[0] == Code("a")
    return is_receiver or is_a(argument, "list", "dict", "set")


class Prober:
    def __init__(self, subject: Subject, stack: ExitStack) -> None:
        self.subject, self.language = subject, language.current()
        self.base, self.head = (stack.enter_context(subject.side(name)).launch() for name in ("base", "head"))
        self.controls = [stack.enter_context(subject.side("base", seed)) for seed in CONTROL_SEEDS]
        self.controls[0].launch()
        self.unrun = {path: set(lines) for path, lines in subject.new_lines.items()}
        self.inputs = self.valid = self.opaque = 0
        self.is_cut_short = False
        self.deadline = time.monotonic() + BATCH_SECONDS
        #: Each with the calls that came before it in its process.
        self.differences: list[tuple[Difference, list[str]]] = []

    def run(self, probes: Sequence[Probe]) -> list[tuple[Any, list[Difference]]]:
        """For each probe: what base always does with it, if anything, and how head differs from that."""
        sources = [render(probe.term) for probe in probes]
        base = self.base.ask("observe", sources, BASE_SECONDS)
        live = [index for index, one in enumerate(base) if isinstance(one, dict) and not is_exhausted(one["§"])]
        order = [sources[index] for index in live]
        head = self.head.ask(
            "observe", order, HEAD_SECONDS, watch={path: sorted(lines) for path, lines in self.unrun.items()}
        )
        for observed in head:
            for path, line in observed.pop("lines", ()) if isinstance(observed, dict) else ():
                self.unrun[path].discard(line)
        # Where both sides agree, in processes of their own, nothing is noise.
        doubted = [at for at, index in enumerate(live) if base[index] != head[at]]
        again = dict(zip(doubted, self.controls[0].ask("observe", [order[at] for at in doubted], HEAD_SECONDS)))
        results: list[tuple[Any, list[Difference]]] = [(None, [])] * len(probes)
        for at, index in enumerate(live):
            control = again.get(at, base[index])
            steady = {
                key: one for key, one in base[index].items() if isinstance(control, dict) and control.get(key) == one
            }
            if "§" in steady and head[at] != Stop("skipped"):
                results[index] = steady, compare(probes[index], steady, head[at])
                self.differences += [(one, order[:at]) for one in results[index][1]]
        return results

    def probe(self, inputs: Sequence[Input], with_pickles: bool = False) -> None:
        if time.monotonic() > self.deadline:
            self.is_cut_short = True
            return
        # A seed goes first, since a cache may take its mutant for it.
        terms = {render(term): term for one in inputs for term in (one.parent, one.term) if term is not None}
        results = dict(zip(terms, self.run([Probe("call", term) for term in terms.values()])))
        alike = {source: one for source, (one, found) in results.items() if all(each.aspect != "§" for each in found)}
        related: list[Probe] = []
        shared: list[Probe] = []
        pairs: list[tuple[Term, Term]] = []
        for one in inputs:
            observed, found = results[render(one.term)]
            self.inputs += observed is not None
            if not is_valid(observed):
                continue
            on_arguments = list(argument_probes(one.term, self.language.argument_after))
            # A date or some bytes that stay as they were say nothing of what the call did.
            can_show_work = any(map(is_on_a_container, on_arguments))
            is_opaque = is_object(observed) and len(observed) == 1 and not can_show_work
            self.valid += not is_opaque
            self.opaque += is_opaque
            if is_object(alike.get(render(one.term))):
                pairs += [(one.term, one.parent)] if is_object(alike.get(render(one.parent))) else []
                pairs += [(one.term, one.term)] if with_pickles else []
            if not found:
                related += on_arguments
                if len(shared) < 10 and (template := self.language.again_after_clearing(observed["§"])):
                    shared.append(Probe("state", form(template, one.term)))
        self.run(related)
        self.relate(pairs)
        for probe in shared:
            self.run([probe])
        if with_pickles and self.language.has_pickles:
            self.pickles([term for source, term in terms.items() if is_object(alike.get(source))][:MOST_PICKLED])

    def relate(self, pairs: list[tuple[Term, Term]]) -> None:
        equal = []
        for kind, template in self.language.relations:
            results = self.run([Probe(kind, form(template, *pair)) for pair in pairs])
            if kind == "equality":
                equal = [pair for pair, (one, _) in zip(pairs, results) if one and one["§"] == "True"]
            elif not any(is_valid(one) for one, _ in results):
                break
        self.run([Probe("hash", form("hash({0}) == hash({1})", *pair)) for pair in equal])

    def pickles(self, terms: Sequence[Term]) -> None:
        items = [(term, is_used) for is_used in (False, True) for term in terms]
        dumps = self.base.ask("pickle", [(render(term), is_used) for term, is_used in items])
        written = {dump: term for dump, (term, _) in zip(dumps, items) if isinstance(dump, str) and len(dump) < 8000}
        left = [(Code(f"pickle.loads({bytes.fromhex(dump)!r})"), term) for dump, term in written.items()]
        for stage in PICKLE_STAGES:
            results = self.run([Probe("pickle", form(stage, *pair)) for pair in left])
            left = [pair for pair, (_, found) in zip(left, results) if not found]
        self.run([Probe("pickle", form(template, term)) for template in COPIES for term in terms])

    def report(self) -> dict[str, Any]:
        judge = Judge(self.subject, self.base, self.head, self.controls)
        found = list(
            {(one.name, one.source(one.probe.term)): (one, earlier) for one, earlier in self.differences}.values()
        )
        groups = grouped(sorted(found, key=lambda one: weight(one[0].probe.term)), lambda one: one[0].cause()).values()
        cards: list[dict[str, Any]] = []
        for group in in_turns(groups, lambda group: group[0][0].name):
            name = group[0][0].name
            # A class that has no card yet always gets its turn.
            is_late = len(cards) >= MOST_CARDS or time.monotonic() > self.deadline or name == "hang"
            if is_late and (known := [one for one in cards if one["class"] == name]):
                known[0]["count"] += len(group)
                continue
            tries = [group[0], group[len(group) // 2], group[-1]][: min(len(group), TRIES_PER_CARD)]
            if card := next(filter(None, (judge.card(*one) for one in tries)), None):
                cards.append({**card, "count": len(group)})
        print(f"{self.inputs} inputs, {self.valid} of them valid; {len(cards)} ways to differ")
        watched = self.subject.new_lines.items()
        return {
            "inputs": self.inputs,
            "valid": self.valid,
            "opaque": self.opaque,
            "is_cut_short": self.is_cut_short,
            "cards": cards,
            "lines_run": [
                f"{relative(path)}:{at}" for path, lines in watched for at in lines if at not in self.unrun[path]
            ],
        }


def probe_batch(target: int, batch: int, batches: int) -> dict[str, Any]:
    subject = Subject.load(target)
    with ExitStack() as stack:
        prober = Prober(subject, stack)
        for operator, inputs in list(subject.inputs.items())[batch::batches]:
            prober.probe(inputs, with_pickles=operator == "seeds")
        return prober.report()
