"""Looks a Python target up on both sides, and gathers the calls that the project makes of it."""

from __future__ import annotations

import re
from typing import Any

from .. import layout
from ..changes import Key
from ..language import Missing, Opening
from ..layout import SIDES, BadInput
from ..samples import samples
from ..seeds import Seeds
from ..side import Side, Stop
from ..subject import Subject
from . import guessing
from .callers import Diff
from .harvest import Harvest, files_naming
from .recording.pairing import record
from .side import PythonSide, setup_for

MOST_REACHED_METHODS = 10
ALWAYS_IMPORTED = {"islice": "from itertools import islice", "pickle": "import pickle", "copy": "import copy"}
FOR_COROUTINES = {
    "asyncio": "import asyncio",
    "first_items": "async def first_items(items):\n    return [item async for item in items]",
}
TAKEN_NAMES = {*ALWAYS_IMPORTED, *FOR_COROUTINES, "n", "o", "list", "str", "len", "map", "sorted", "hash"}


def inspect(target: str, name: str, imports: dict[str, str]) -> list[dict[str, Any]]:
    found = []
    for side in SIDES:
        with PythonSide(side, setup_for(side, imports)) as worker:
            try:
                failure = worker.import_failures().get(name.partition(".")[0])
            except BadInput as error:
                raise Missing(side, target, str(error)) from None
            answer = failure or worker.ask("inspect", [name], seconds=10)[0]
        if not isinstance(answer, dict):
            cause = answer.text if isinstance(answer, Stop) else f"{answer[0]}: {answer[1]}"
            raise Missing(side, target, re.sub(r" \(/\S+\)$", "", cause))
        found.append(answer)
    return found


def definitions_of(diff: Diff, owners: list[Key], method: str) -> list[Key]:
    """An inherited method is defined in one of the classes that its own class names."""
    name = method.rpartition(".")[2]
    own = [(module, f"{owner}.{name}") for module, owner in owners]
    if own[0] in diff.base.units:
        return own
    named = diff.base.runnable(owners)
    return own + [key for key in diff.base.methods.get(name, []) if (key[0], key[1].partition(".")[0]) in named]


def methods_reached(diff: Diff, owners: list[Key], methods: list[str]) -> list[str]:
    """The nearest to a change first."""
    hops = {}
    for method in methods:
        keys = definitions_of(diff, owners, method)
        reached = [reachers[key] for reachers in diff.reachers.values() for key in keys if key in reachers]
        if reached:
            hops[method] = min(reached)
    # Further away, any method that names its own class would count.
    return sorted((method for method in hops if hops[method] <= 2), key=hops.__getitem__)[:MOST_REACHED_METHODS]


def open_target(target: str, diff: Diff) -> Opening:
    module, _, path = target.partition(":")
    top, _, member = path.partition(".")
    name = f"{top}_" if top in TAKEN_NAMES else top
    imports = {name: f"from {module} import {top}" + f" as {name}" * (name != top)}
    found, on_head = inspect(target, name, imports)
    package = module.partition(".")[0]
    if not any(any(place("base").glob(f"{package}*")) for place in (layout.site, layout.dependencies)):
        raise BadInput(f"`{target}` is not part of the project or its dependencies, so the sides share it")
    methods = {key.replace("Class.", f"{name}.", 1): value for key, value in found["methods"].items()}
    # A decorator may hide where it is defined, and head may have moved it.
    owners = [(one["module"], one["name"]) for one in (found, on_head)] + [(module, top)]
    if member:
        focus = [key for key in methods if key.endswith(f".{member}")]
        if not focus:
            inspect(target, f"{name}.{member}", imports)
            raise BadInput(f"`{target}` is no public method of a class; name a function, a class or such a method")
        roots = [*definitions_of(diff, owners, member), *owners]
    else:
        focus = [name, *methods_reached(diff, owners, list(methods))]
        roots = [
            *owners,
            *(one for owner in owners for side in (diff.base, diff.head) for one in side.members.get(owner, ())),
        ]
        roots += [key for method in focus[1:] for key in definitions_of(diff, owners, method)]

    packages = {package, found["module"].partition(".")[0]}
    harvest = Harvest(packages, imports)
    for file, text in files_naming(top, [layout.source("base"), layout.site("base"), layout.source("head")]):
        harvest.read(file, text)
    reached = diff.run_by(roots)
    order = {"module": module, "top": top, "name": name, "packages": sorted(packages), "methods": list(methods)}
    users = [*dict.fromkeys(key[1].partition(".")[0] for key in sorted(diff.users.get(owners[0], ())) if key[1])]
    recording = record(
        {**order, "focus": focus}, [member or top, top, *users], diff.new_lines(reached), harvest.imports
    )
    helpers = {**ALWAYS_IMPORTED, **(FOR_COROUTINES if found["is_async"] else {})}
    subject = Subject(target, {**guessing.IMPORTS, **recording.imports, **harvest.imports, **helpers}, tuple(helpers))
    subject.needs_test_tools = recording.needs_test_tools

    def find_seeds(base: Side, head: Side) -> Seeds:
        literals = harvest.literals + samples(layout.source("base"))
        seeds = Seeds((base, head), subject.new_lines, guessing.Guesser, literals, harvest.calls, recording.seeds)
        seeds.find_all(name, found["parameters"], methods, focus)
        return seeds

    steering = {side: {"spans": diff.spans(library, roots)} for side, library in zip(SIDES, (diff.base, diff.head))}
    return Opening(
        subject,
        name,
        focus,
        reached,
        diff.run_by(roots, through_data=False),
        find_seeds,
        steering,
        recording.batch,
        recording.names,
        recording.notes,
    )
