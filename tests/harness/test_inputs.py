"""Seeded properties of terms, operators, families and shrinking."""

from random import Random

import pytest
from twinrun_audit import families, operators
from twinrun_audit.picking import in_turns, spread
from twinrun_audit.python.grammar import Grammar
from twinrun_audit.python.language import Python
from twinrun_audit.python.observing import plain
from twinrun_audit.shrinking import shrink
from twinrun_audit.terms import Node, call, keyword, render, walk, weight, with_size

PIECES = ["a", "Bc", "1", "20", ".", "-", " ", "n", "'", '"', "\\", "\n", "É", "\ud800", "{0}", "§", "ab" * 30]
NAMES = {"f": lambda *given, **named: (given, named)}
seeded = pytest.mark.parametrize("seed", range(25))


def some_value(random, depth=0):
    kind = random.randrange(8 if depth < 2 else 5)
    if kind < 2:
        return "".join(random.choices(PIECES, k=random.randrange(6)))
    if kind < 5:
        return random.choice([0, -7, 10**30, -(10**5000), 2**100 + 1, 1.5, float("-inf"), True, None, b"\xff'"])
    items = [some_value(random, depth + 1) for _ in range(random.randrange(4))]
    return [items, tuple(items), {f"k{at}": item for at, item in enumerate(items)}][kind - 5]


def term_of(value):
    if isinstance(value, dict):
        return Node("dict", tuple(Node("pair", (key, term_of(item))) for key, item in value.items()))
    return Node(type(value).__name__, tuple(map(term_of, value))) if isinstance(value, (list, tuple)) else value


def some_calls(random, count=4):
    values = [[term_of(some_value(random)) for _ in range(2)] for _ in range(count)]
    return [call("f", first, keyword("n", second)) for first, second in values]


@seeded
def test_a_term_is_written_as_the_value_that_it_stands_for(seed):
    random = Random(seed)
    for value in (some_value(random) for _ in range(40)):
        source = render(term_of(value))
        assert source.isascii() and "\n" not in source
        assert plain(eval(source)) == plain(value)
        assert with_size(source, 9) == source


@seeded
def test_mutants_are_new_calls_that_repeat_with_their_seed(seed):
    calls = some_calls(Random(seed))
    material = operators.Material.of(calls, ["x", 12, 0.5])
    made, again = (operators.mutate(calls, material, 300, Random(seed)) for _ in range(2))
    sources = [render(one.term) for inputs in made.values() for one in inputs]
    assert sources == [render(one.term) for inputs in again.values() for one in inputs]
    assert sources and len({*sources, *map(render, calls)}) == len(sources) + len(set(map(render, calls)))
    for source in sources:
        given, named = eval(source, NAMES)
        assert (len(given), list(named)) == (1, ["n"])


@seeded
def test_families_grow_and_would_be_let_through_from_an_archive(seed):
    calls = [*some_calls(Random(seed), 2), call("f", "1.a")]
    grammar = Grammar(map(render, calls), ["f"])
    names = families.candidates(calls, operators.Material.of(calls, []), Python.growth)
    assert len(names) > 20
    for name in spread(list(names), 60):
        small, large = with_size(name, 3), with_size(name, 9)
        assert small != large and grammar.allows(large), name
        eval(large, NAMES)


@seeded
def test_a_shrunk_witness_is_the_least_that_still_differs(seed):
    random = Random(seed)
    text = "".join(random.choices(PIECES, k=5)) + "ß" + "".join(random.choices(PIECES, k=5))
    term = call("f", Node("list", (5, text, "other")), keyword("n", 10**40))

    def differs(one):
        return any(isinstance(part, str) and "ß" in part for _, part in walk(one))

    smallest = shrink(term, lambda terms: list(map(differs, terms)))
    assert smallest == call("f", Node("list", ("ß",)))
    assert weight(smallest) < weight(term)


@seeded
def test_picking_loses_nothing_that_it_should_keep(seed):
    random = Random(seed)
    items = [random.randrange(50) for _ in range(random.randrange(1, 40))]
    turns = in_turns(items, lambda one: one % 3)
    kinds = {one % 3 for one in items}
    assert sorted(turns) == sorted(items) and {one % 3 for one in turns[: len(kinds)]} == kinds
    few = spread(items, 5)
    assert (len(few), few[0], few[-1]) == (min(len(items), 5), items[0], items[-1])
