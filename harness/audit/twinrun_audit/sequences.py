"""Several methods called on one object, since a change to its state shows only in a later call."""

from __future__ import annotations

from random import Random
from typing import Sequence

from .picking import grouped, in_turns
from .seeds import Seeds
from .subject import Input
from .terms import Code, Node, is_a, put, render, shape, weight

OBJECT = Code("o")
CALLS_PER_METHOD = 8
ROUNDS = 16


def grow(seeds: Seeds, focus: Sequence[str], count: int, random: Random) -> list[Input]:
    """Each grows by one call at a time, which stays if base accepts it. The object itself is the last result."""
    accepted = grouped((one for one in seeds.accepted if one.name.startswith(".")), lambda one: one.name)
    pools = {
        name: in_turns(sorted(calls, key=weight), shape)[:CALLS_PER_METHOD]
        for name, calls in sorted({**seeds.premature, **accepted}.items())
    }
    if not accepted:
        return []
    # Operators are what fills a container, and what reads it.
    names = [name for name in pools for _ in range(1 + 2 * (name in focus) + 2 * name.endswith("item__"))]
    objects = list({render(one.parts[0]): one.parts[0] for calls in accepted.values() for one in calls}.values())
    runs = [Node("steps", (random.choice(objects[:12]),)) for _ in range(count)]
    lengths = [random.randint(2, ROUNDS) for _ in runs]
    for turn in range(ROUNDS):
        longer = {
            at: extended(run, random.choice(pools[random.choice(names)]), random)
            for at, run in enumerate(runs)
            if turn < lengths[at]
        }
        outcomes = seeds.base.ask("evaluate", [render(one) for one in longer.values()])
        for (at, run), outcome in zip(longer.items(), outcomes):
            runs[at] = run if isinstance(outcome, str) else runs[at]
    # Where one method is the target, the others only set the scene.
    if focus[0].startswith("."):
        runs = [run for run in runs if any(getattr(step, "name", "") in focus for step in run.parts[1:])]
    ended = (Node("steps", (*run.parts, OBJECT)) for run in runs if len(run.parts) > 2)
    return [Input(one) for one in {render(one): one for one in ended}.values()]


def extended(run: Node, call: Node, random: Random) -> Node:
    """A call often takes what an earlier one did, as a key must be put in before it is looked up."""
    step = put(call, (0,), OBJECT)
    earlier = [one.parts[1] for one in run.parts[1:] if isinstance(one, Node) and len(one.parts) > 1]
    earlier = [one for one in earlier if not is_a(one, "keyword")]
    if earlier and len(call.parts) > 1 and not is_a(call.parts[1], "keyword") and random.random() < 0.5:
        step = put(step, (1,), random.choice(earlier))
    return Node("steps", (*run.parts, step))
