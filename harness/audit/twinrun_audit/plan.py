"""The job that settles the targets, and makes each one's inputs."""

from __future__ import annotations

import platform
import re
import subprocess
from pathlib import Path
from random import Random
from typing import Any

from . import layout, operators, sequences
from .layout import SIDES, BadInput
from .picking import in_turns, spread
from .python import briefing, guessing, install
from .python.callers import Diff, Key
from .python.harvest import Harvest, files_naming
from .samples import samples
from .seeds import Seeds, is_accepted
from .side import Side, Stop
from .subject import Input, Subject
from .terms import Node, render, shape, walk, weight

USUAL_TARGETS = 3
MOST_METHODS = 24
MOST_REACHED_METHODS = 10
ORDINARY_INPUTS, MOST_ORDINARY_LINES = 16, 30_000
# Fewer inputs for a target that runs many lines on each. Lines, unlike seconds, are the same on every run.
LINE_BUDGET, FEWEST_INPUTS, MOST_INPUTS = 1_500_000, 500, 6000
ALWAYS_IMPORTED = {"islice": "from itertools import islice", "pickle": "import pickle", "copy": "import copy"}


class Missing(BadInput):
    def __init__(self, side: str, target: str, cause: str) -> None:
        super().__init__(f"`{target}` cannot be imported on {side}: {cause}")
        self.side, self.cause = side, cause


def plan(targets: list[str], seed: int, most_targets: int, briefed: bool = False) -> dict[str, Any]:
    diff = Diff(layout.site("base"), layout.site("head"))
    nearest, as_near, further = ([], [], []) if targets else diff.targets()
    chosen = targets or [*nearest, *as_near, *further][: max(min(len(nearest), most_targets), USUAL_TARGETS)]
    planned = []
    for index, target in enumerate(chosen):
        try:
            planned.append({**prepare(index, target, seed, diff, briefed), "is_further": target in further})
        except Missing as missing:
            if targets:
                raise
            planned.append({"name": target, "missing": {"side": missing.side, "cause": missing.cause}})
    base, head = (install.installed(layout.dependencies(side)) for side in SIDES)
    version = subprocess.run(["valgrind", "--version"], capture_output=True, text=True, check=True).stdout
    return {
        "architecture": platform.machine(),
        "python": platform.python_version(),
        "valgrind": version.strip().replace("valgrind-", ""),
        "targets": planned,
        "nearest_left_out": [one for one in nearest if one not in chosen],
        "further_left_out": [one for one in (*as_near, *further) if one not in chosen],
        "changes": [] if targets else changes(diff),
        "differing_dependencies": sorted(set(base) ^ set(head)),
    }


def inspect(target: str, name: str, imports: dict[str, str]) -> dict[str, Any]:
    found = []
    for side in SIDES:
        with Side(side, imports) as worker:
            try:
                failure = worker.import_failures().get(name.partition(".")[0])
            except BadInput as error:
                raise Missing(side, target, str(error)) from None
            answer = failure or worker.ask("inspect", [name], seconds=10)[0]
        if not isinstance(answer, dict):
            cause = answer.text if isinstance(answer, Stop) else f"{answer[0]}: {answer[1]}"
            raise Missing(side, target, re.sub(r" \(/\S+\)$", "", cause))
        found.append(answer)
    return found[0]


def methods_reached(diff: Diff, owner: Key, methods: list[str]) -> list[str]:
    """The nearest to a change first."""
    hops = {}
    for method in methods:
        name = method.rpartition(".")[2]
        own = (owner[0], f"{owner[1]}.{name}")
        keys = [own] if own in diff.base.units else diff.base.methods.get(name, [])
        reached = [reachers[key] for reachers in diff.reachers.values() for key in keys if key in reachers]
        if reached:
            hops[method] = min(reached)
    # Further away, any method that names its own class would count.
    return sorted((method for method in hops if hops[method] <= 2), key=hops.__getitem__)[:MOST_REACHED_METHODS]


def prepare(index: int, target: str, seed: int, diff: Diff, briefed: bool) -> dict[str, Any]:
    module, _, path = target.partition(":")
    top, _, member = path.partition(".")
    # A name that inputs use for something else gets another.
    name = f"{top}_" if top in {*ALWAYS_IMPORTED, "n", "o", "list", "str", "len", "map", "sorted", "hash"} else top
    imports = {name: f"from {module} import {top}" + f" as {name}" * (name != top)}
    found = inspect(target, name, imports)
    package = module.partition(".")[0]
    if not any(any(place("base").glob(f"{package}*")) for place in (layout.site, layout.dependencies)):
        raise BadInput(f"`{target}` is not part of the project or its dependencies, so the sides share it")
    methods = {key.replace("Class.", f"{name}.", 1): value for key, value in found["methods"].items()}
    owner = (found["module"], found["name"])
    if member:
        focus = [key for key in methods if key.endswith(f".{member}")]
        if not focus:
            inspect(target, f"{name}.{member}", imports)
            raise BadInput(f"`{target}` is no public method of a class; name a function, a class or such a method")
    else:
        focus = [name, *methods_reached(diff, owner, list(methods))]

    harvest = Harvest({package, found["module"].partition(".")[0]}, imports)
    for file, text in files_naming(top, [layout.source("base"), layout.site("base"), layout.source("head")]):
        harvest.read(file, text)
    harvest.literals += samples(layout.source("base"))
    reached = diff.reached_by(owner)
    subject = Subject(target, {**guessing.IMPORTS, **harvest.imports, **ALWAYS_IMPORTED})
    subject.constants, subject.new_lines = diff.constants(reached), diff.new_lines(reached)
    with subject.side("base").launch() as base, subject.side("head").launch() as head:
        seeds = Seeds(harvest, base, head, subject.new_lines)
        find_seeds(seeds, name, found["parameters"], methods, focus)
        fill(subject, seeds, focus, Random(f"{seed} {target}"))
    subject.imports = used_imports(subject)
    subject.save(index)
    steps = (part for one in subject.inputs.get("sequences", ()) for _, part in walk(one.term))
    fed = {one.name for one in (*subject.seeds, *steps) if isinstance(one, Node)}
    count = sum(map(len, subject.inputs.values()))
    print(f"{target}: {len(subject.seeds)} seeds, {len(seeds.harvested)} from the project's own calls; {count} inputs")
    return {
        "name": target,
        "inputs": count,
        "without_inputs": [one for one in focus if one not in fed and not (one == name and fed)],
        "brief": briefing.brief(subject, diff, owner) if briefed else {},
        "is_reached": bool(reached),
        "new_lines": named(subject.new_lines),
    }


def changes(diff: Diff) -> list[dict[str, Any]]:
    """One target's clean result must not stand for an edit elsewhere that no input ran."""
    public = diff.base.public_names().keys()
    return [
        {
            "name": ":".join(key),
            "is_used": not public.isdisjoint(diff.reachers[key]),
            "new_lines": named(diff.new_lines([key])),
        }
        for key in diff.edited_callables()
    ]


def named(lines: dict[str, list[int]]) -> list[str]:
    return [f"{relative(file)}:{line}" for file, numbers in lines.items() for line in sorted(numbers)]


def relative(file: str) -> str:
    return str(Path(file).relative_to(layout.site("head")))


def find_seeds(seeds: Seeds, name: str, parameters: Any, methods: dict[str, Any], focus: list[str]) -> None:
    seeds.find(name, parameters)
    chosen = sorted(methods, key=lambda method: (method not in focus, method))[:MOST_METHODS]
    for method in (one for one in chosen if not one.startswith(".")):
        seeds.find(method, methods[method], share=3 if method in focus else 10)
    made = [one for one in seeds.accepted if one.name == name or seeds.outcome(one) == f"<{name}>"]
    own = set(map(render, seeds.harvested))
    objects = in_turns(sorted(made, key=lambda one: (render(one) not in own, weight(one))), shape)
    seeds.instances[name] = objects[:12]
    for method in (one for one in chosen if one.startswith(".") and objects):
        seeds.find(method, methods[method], objects, share=3 if method in focus else 20)


def fill(subject: Subject, seeds: Seeds, focus: list[str], random: Random) -> None:
    # Without a way to call the class itself, its class methods make the objects.
    makers = sorted({one.name for one in seeds.accepted if not one.name.startswith(".")})
    subject.seeds = seeds.varied(focus) or (seeds.varied(makers) if focus[0][0] != "." else [])
    if not subject.seeds:
        return
    lines = sorted(seeds.traces[render(one)][1] for one in subject.seeds[:100])
    budget = min(max(LINE_BUDGET // max(sum(lines) // len(lines), 1), FEWEST_INPUTS), MOST_INPUTS)
    material = operators.Material.of(subject.seeds, subject.constants)
    mutants = operators.mutate(subject.seeds, material, budget, random)
    pioneers = seeds.pioneers([one.term for inputs in mutants.values() for one in inputs])
    deeper = operators.mutate(pioneers, material, budget // 3, random)
    subject.inputs = {
        "seeds": [Input(one, other) for one, other in zip(subject.seeds[: budget // 4], subject.seeds[1:] + [None])],
        "rejected": [Input(one) for one in in_turns(seeds.rejected, shape)[: budget // 10] if one.name in focus],
        "sequences": sequences.grow(seeds, focus, budget // 6, random),
        **mutants,
        "deeper": [one for inputs in deeper.values() for one in inputs],
    }
    own = set(map(render, seeds.harvested))
    light = [one for one in subject.seeds if seeds.traces[render(one)][1] <= MOST_ORDINARY_LINES]
    main = [one for one in light if one.name == light[0].name]
    subject.ordinary = spread(
        sorted([one for one in main if render(one) in own] or main[:40], key=weight), ORDINARY_INPUTS
    )
    measured = set(map(render, subject.ordinary))
    others = [one.term for inputs in subject.inputs.values() for one in inputs[:15] if render(one.term) not in measured]
    calls = [one for one in others if isinstance(one, Node) and one.kind == "call" and weight(one)[0] < 200]
    traced = seeds.base.ask("trace", [render(one) for one in calls])
    most_lines = min(lines[-1], MOST_ORDINARY_LINES // 6)
    subject.warm_up = [one for one, trace in zip(calls, traced) if is_accepted(trace) and trace[1] <= most_lines][:60]


def used_imports(subject: Subject) -> dict[str, str]:
    """Each import costs seconds under valgrind."""
    words = set(re.findall(r"\w+", " ".join(render(one.term) for inputs in subject.inputs.values() for one in inputs)))
    words.update(re.findall(r"\w+", " ".join(map(render, subject.seeds))))
    return {name: line for name, line in subject.imports.items() if name in words or name in ALWAYS_IMPORTED}
