"""The job that settles the targets, and makes each one's inputs."""

from __future__ import annotations

import platform
import re
from random import Random
from typing import Any

from . import language, operators, sequences
from .changes import Changes, Key
from .language import Missing, Opening
from .layout import SIDES, relative
from .picking import in_turns, spread
from .seeds import Seeds, is_accepted
from .steering.search import Search, Steered
from .subject import Input, Subject
from .terms import Node, Term, render, shape, walk, weight

USUAL_TARGETS = 3
FEWEST_SEEDS = 3
ORDINARY_INPUTS, MOST_ORDINARY_LINES = 16, 30_000
# Fewer inputs for a target that runs many lines on each. Lines, unlike seconds, are the same on every run.
LINE_BUDGET, FEWEST_INPUTS, MOST_INPUTS = 1_500_000, 500, 6000


def plan(targets: list[str], seed: int, most_targets: int, briefed: bool = False) -> dict[str, Any]:
    changes = language.current().changes(targets)
    nearest, as_near, further = ([], [], []) if targets else changes.targets()
    chosen = targets or [*nearest, *as_near, *further][: max(min(len(nearest), most_targets), USUAL_TARGETS)]
    planned = []
    for index, target in enumerate(chosen):
        try:
            planned.append({**prepare(index, target, seed, changes, briefed), "is_further": target in further})
        except Missing as missing:
            if targets:
                raise
            test = language.current().test_that_it_exists(target)
            planned.append({"name": target, "missing": {"side": missing.side, "cause": missing.cause, "test": test}})
    return {
        "architecture": platform.machine(),
        **language.current().tools(),
        "targets": planned,
        "nearest_left_out": [one for one in nearest if one not in chosen],
        "further_left_out": [one for one in (*as_near, *further) if one not in chosen],
        "changes": [] if targets else edits(changes),
    }


def prepare(index: int, target: str, seed: int, changes: Changes, briefed: bool) -> dict[str, Any]:
    opening = language.current().open(target, changes)
    subject, focus = opening.subject, opening.focus
    subject.constants, subject.new_lines = changes.constants(opening.reached), changes.new_lines(opening.reached)
    with subject.side("base").launch() as base, subject.side("head").launch() as head:
        seeds = opening.find_seeds(base, head)
        random = Random(f"{seed} {target}")
        subject.seeds = varied(seeds, focus)
        if len(subject.seeds) < FEWEST_SEEDS and (rejected := rejected_calls(seeds, focus)):
            # The conditions that reject them tell what would be accepted.
            seeds.attempt(steer(opening, subject.seeds + rejected, [], random).accepted)
            subject.seeds = varied(seeds, focus)
        if subject.seeds:
            make_inputs(opening, seeds, random)
            choose_ordinary(subject, seeds)
    subject.imports = used_imports(subject)
    subject.save(index)
    steps = (part for one in subject.inputs.get("sequences", ()) for _, part in walk(one.term))
    fed = {one.name for one in (*subject.seeds, *steps) if isinstance(one, Node)} | opening.recorded_names
    edited = set(changes.edited_or_added())
    count = sum(map(len, subject.inputs.values()))
    print(f"{target}: {len(subject.seeds)} seeds, {len(seeds.harvested)} from the project's own calls; {count} inputs")
    return {
        "name": target,
        "inputs": count,
        "without_inputs": [one for one in focus if one not in fed and not (one == opening.name and fed)],
        "brief": language.current().brief(opening, changes) if briefed else {},
        "is_reached": bool(opening.reached),
        "is_ordinary_own": subject.is_ordinary_own,
        "new_lines": named(subject.new_lines),
        "edits": [edit(changes, key) for key in opening.called if key in edited],
        "recorded": opening.recorded,
        "notes": opening.notes,
    }


def edits(changes: Changes) -> list[dict[str, Any]]:
    """One target's clean result must not stand for an edit elsewhere that no input ran."""
    public = changes.public_names().keys()
    edited = changes.edited_or_added()
    return [{**edit(changes, key), "is_used": not public.isdisjoint(changes.reachers[key])} for key in edited]


def edit(changes: Changes, key: Key) -> dict[str, Any]:
    lines, returns = (named(changes.new_lines([key], only_returns)) for only_returns in (False, True))
    return {"name": ":".join(filter(None, key)), "new_lines": lines, "new_returns": returns}


def named(lines: dict[str, list[int]]) -> list[str]:
    return [f"{relative(file)}:{line}" for file, numbers in lines.items() for line in sorted(numbers)]


def varied(seeds: Seeds, focus: list[str]) -> list[Node]:
    """Without a way to call the class itself, its class methods make the objects."""
    makers = sorted({one.name for one in seeds.accepted if not one.name.startswith(".")})
    return seeds.varied(focus) or (seeds.varied(makers) if focus[0][0] != "." else [])


def rejected_calls(seeds: Seeds, focus: list[str]) -> list[Node]:
    return [one for one in in_turns(seeds.rejected, shape) if one.name in focus]


def steer(opening: Opening, start: list[Node], mutants: list[Term], random: Random) -> Steered:
    subject = opening.subject
    material = operators.Material.of(start, subject.constants)
    base, head = (subject.side(name, steering=opening.steering[name]).launch() for name in SIDES)
    with base, head:
        steered = Search([base, head], material, language.current().examples, random).run(start, mutants)
    if steered.is_cut_short:
        opening.notes.append(f"`{subject.target}` is too slow to be steered to the end, so another run may differ.")
    return steered


def make_inputs(opening: Opening, seeds: Seeds, random: Random) -> None:
    subject, focus = opening.subject, opening.focus
    lines = [seeds.traces[render(one)][1] for one in subject.seeds[:100]]
    subject.usual_lines = max(sum(lines) // len(lines), 1)
    budget = min(max(LINE_BUDGET // subject.usual_lines, FEWEST_INPUTS), MOST_INPUTS)
    material = operators.Material.of(subject.seeds, subject.constants)
    mutants = operators.mutate(subject.seeds, material, budget, random)
    rejected = rejected_calls(seeds, focus)[: budget // 10]
    steered = steer(opening, subject.seeds + rejected, [one.term for made in mutants.values() for one in made], random)
    deeper = operators.mutate(steered.pioneers, material, budget // 4, random)
    subject.inputs = {
        "seeds": [Input(one, other) for one, other in zip(subject.seeds[: budget // 4], subject.seeds[1:] + [None])],
        "differing": steered.differing,
        "rejected": [Input(one) for one in rejected],
        "steered": steered.kept,
        "sequences": sequences.grow(seeds, focus, budget // 6, random),
        **mutants,
        "deeper": [one for inputs in deeper.values() for one in inputs],
    }


def choose_ordinary(subject: Subject, seeds: Seeds) -> None:
    own = set(map(render, seeds.harvested))
    light = [one for one in subject.seeds if seeds.traces[render(one)][1] <= MOST_ORDINARY_LINES]
    main = [one for one in light if one.name == light[0].name]
    owns = [one for one in main if render(one) in own]
    subject.ordinary = spread(sorted(owns or main[:40], key=weight), ORDINARY_INPUTS)
    subject.is_ordinary_own = bool(owns)
    measured = set(map(render, subject.ordinary))
    others = [one.term for inputs in subject.inputs.values() for one in inputs[:15] if render(one.term) not in measured]
    calls = [one for one in others if isinstance(one, Node) and one.kind == "call" and weight(one)[0] < 200]
    traced = seeds.base.ask("trace", [render(one) for one in calls])
    most_lines = min(max(seeds.traces[render(one)][1] for one in subject.seeds[:100]), MOST_ORDINARY_LINES // 6)
    subject.warm_up = [one for one, trace in zip(calls, traced) if is_accepted(trace) and trace[1] <= most_lines][:60]


def used_imports(subject: Subject) -> dict[str, str]:
    """Each import costs seconds under valgrind."""
    terms = [*subject.seeds, *(one.term for inputs in subject.inputs.values() for one in inputs)]
    words = {*re.findall(r"[\w$]+", " ".join(map(render, terms))), *subject.always_imported}
    return {name: line for name, line in subject.imports.items() if name in words}
