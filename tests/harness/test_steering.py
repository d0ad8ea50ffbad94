"""Conditions that no literal in the library spells, in real worker processes."""

import re
from random import Random

import pytest
from test_probing import cards_of, function
from twinrun_audit.steering.editing import Editor
from twinrun_audit.steering.hints import Hint, Hinted
from twinrun_audit.steering.patterns import Samples
from twinrun_audit.terms import Node, call, render

ESCAPES = """
def Target(text: str):
    out, at = "", 0
    while at < len(text):
        if text[at : at + 2] == chr(92) + chr(117):
            code = int(text[at + 2 : at + 6], 16)
            if 27 << 11 <= code < 55 << 10: return FOUND
            at += 5
        at += 1
    return len(text)
"""
CHECKSUM = """
def Target(number: str):
    if not number.isdigit() or len(number) != 3 * 4 + 1: raise ValueError
    if sum(int(one) * (1 + at % 2 * 2) for at, one in enumerate(number)) % 10 != 0: raise ValueError
    return FOUND if int(number[:3]) == 11 * 89 else 0
"""
GUARDS = {
    "an escape that decodes to a range": ESCAPES,
    "a branch behind a checksum": CHECKSUM,
    "a length": function("items: list[int]", "return FOUND if len(items) * 2 == 37 * 6 else 0"),
    "bits": function(
        "data: bytes", "return FOUND if data[1:] and data[0] & 0xF0 == 5 << 4 and data[1] > 1 << 7 else 0"
    ),
    "a table": function("unit: str", "return FOUND if {chr(n) * 3: n for n in range(70, 120)}.get(unit) == 113 else 0"),
    "a pattern": function("text: str", "import re", r"return FOUND if re.match(r'[Q-T]{3}:\d\d(x|y)!$', text) else 0"),
}


@pytest.mark.parametrize("guard", GUARDS)
def test_an_input_gets_through(sides, guard):
    cards = cards_of(sides, GUARDS[guard].replace("FOUND", "-1"), GUARDS[guard].replace("FOUND", "-2"), least_valid=5)
    assert {(card["base"], card["head"]) for card in cards} == {("-1", "-2")}


def test_a_boundary_that_moved_is_found_alike_on_each_run(sides):
    base = function("text: str", "return len(text.encode()) * 3 < 3 * 347")
    first, second = (cards_of(sides, base, base.replace("<", "<=")) for _ in range(2))
    assert first == second and [card["class"] for card in first][:1] == ["result"]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("pattern", [r"(a|bc){2,4}[^\d\s]\1?", r"v?\d+(\.\d+){2}(-[\w.]+)?", r"[^a-y]\W[à-ÿ]*?"])
def test_samples_mostly_match_and_some_narrowly_miss(pattern, seed):
    matching = [bool(re.fullmatch(pattern, text)) for text in Samples(Random(seed)).of(pattern, 0, 60)]
    assert len(matching) / 2 < sum(matching) < len(matching)


@pytest.mark.parametrize("seed", range(100))
def test_a_number_is_replaced_however_it_is_written(seed):
    random = Random(seed)
    old, new = random.sample(range(8, 60_000), 2)
    for write in (
        int,
        "x{}y".format,
        "\\u{:04x}!".format,
        "%{:04X}".format,
        chr,
        lambda one: one.to_bytes(2, "little"),
    ):
        assert write(new) in Editor(write(old)).renumbered(old, new)


NUMBERS = [0, 1, -1, 3, 255, 2**53, -(10**69), 0.0, 0.5, 5e-324, -1e69]
TEXTS = ["", "a", "12", "\u0130 x", "\ud800", "\U0010ffff", "\0"]


@pytest.mark.parametrize("seed", range(60))
def test_no_hint_ends_the_search(seed):
    random = Random(seed)

    def some(*pools):
        return random.choice(random.choice(pools))

    values = [*NUMBERS, float("nan"), float("inf"), 10**400, b"", b"\xff1", None, True]
    pair = Node("pair", (some(TEXTS), some(values)))
    term = call("f", some(values, TEXTS), Node("list", (some(values, TEXTS),) * (seed % 3)), Node("dict", (pair,)))
    whole = [one for one in NUMBERS if isinstance(one, int)]
    hints = [(kind, some(NUMBERS), some(NUMBERS)) for kind in ("limit", "number") * 4]
    hints += [(kind, some(whole), some([2, 10, 97, 2**53])) for kind in ("mask", "modulo")]
    hints += [(kind, some(TEXTS), some(TEXTS)) for kind in ("equal", "prefix", "suffix", "inside")]
    hints += [("members", some(pool), pool) for pool in (NUMBERS, TEXTS)]
    hints += [("converted", some(TEXTS), None), ("pattern", some(TEXTS), [some(["(", "", "[^\\s\\S]", "a{9}|$"]), 0])]
    hints += [("type", some(NUMBERS, TEXTS), ["bytes", "str", "float", "set"]), ("key", TEXTS, ["k", None])]
    hinted = Hinted(term, Samples(random), {})
    assert all(render(made).startswith("f(") for hint in hints for made in hinted.by(Hint(0, 0, *hint)))
