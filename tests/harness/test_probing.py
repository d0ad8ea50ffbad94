"""Both sides in real worker processes, with inputs that the harness has to find itself."""

import subprocess
import sys

import pytest
from twinrun_audit import layout, plan, probe
from twinrun_audit.python.side import PythonSide, setup_for
from twinrun_audit.side import Stop

VALUE = """
class Target:
    def __init__(self, text: str): self.text = text
    def __eq__(self, other): return self.text.lower() == other.text.lower()
    def __hash__(self): return hash(self.text.lower())
    def __lt__(self, other): return self.text < other.text
"""
CACHE = """
class Target:
    def __init__(self): self._items = {}
    def put(self, key: str):
        self._items[key] = 1
        if len(self._items) > 2: del self._items[next(iter(self._items))]
    def get(self, key: str):
        self._items[key] = self._items.pop(key)
    def __len__(self): return len(self._items)
    def __iter__(self): return iter(sorted(self._items))
"""


def function(parameters, *lines):
    return "\n".join([f"import os, time\nSEEN = {{}}\ndef Target({parameters}):", *(f"    {one}" for one in lines)])


def edited(text, old, new):
    assert old in text
    return text, text.replace(old, new)


CHANGES = {
    "result": edited(function("text: str, width: int", "return text.lower()[:width]"), "lower", "casefold"),
    "newly_accepted": edited(
        function("text: str", "if not (text.isascii() and text.isdigit()): raise ValueError", "return int(text)"),
        "text.isascii() and ",
        "",
    ),
    "exception_narrowed": edited(
        function("text: str", "if not text: raise LookupError", "return 1"), "LookupError", "KeyError"
    ),
    "arguments": edited(function("items: list[int]", "return sorted(items)"), "sorted(items)", "items.sort() or items"),
    "state": edited(
        function("text: str", "return text.split()"), "text.split()", "SEEN.setdefault(text, text.split())"
    ),
    "newly_rejected": edited("async def Target(text: str):\n    return text[:1]", "[:1]", "[0]"),
    "crash": edited(function("text: str", "return text"), "return", "text or os.abort(); return"),
    "memory": edited(function("text: str", "return text"), "return", "text or bytearray(4 << 30); return"),
    "hash": edited(VALUE, "hash(self.text.lower())", "hash(self.text)"),
    "order": edited(VALUE, "self.text < other.text", "self.text <= other.text"),
    "pickle": edited(VALUE, "class Target:", "class Target:\n    __slots__ = ('text',)"),
}


def cards_of(sides, base, head, seed=0, least_valid=10):
    sides(base, head)
    plan.plan(["lib:Target"], seed, 1)
    answer = probe.probe_batch(0, 0, 1)
    assert answer["valid"] >= least_valid
    return answer["cards"]


def passes(test, side):
    code = f"{test}\n[one() for name, one in list(globals().items()) if name.startswith('test_')]"
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))\n{code}"
    return subprocess.run([sys.executable, "-B", "-c", limited], cwd=layout.site(side), check=False).returncode == 0


@pytest.mark.parametrize("name", CHANGES)
def test_each_class_of_change_is_found_with_a_test_that_shows_it(sides, name):
    cards = cards_of(sides, *CHANGES[name])
    test = {card["class"]: card["test"] for card in cards}[name]
    assert [passes(test, side) for side in layout.SIDES] == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_a_change_that_shows_only_after_several_calls_is_found(sides, seed):
    change = edited(CACHE, "self._items[key] = self._items.pop(key)", "self._items[key]")
    assert any(".get(" in card["witness"] for card in cards_of(sides, *change, seed))


@pytest.mark.parametrize("seed", range(3))
def test_an_input_that_is_the_first_to_run_a_new_line_is_changed_again(sides, seed):
    rare = function("items: list[str]", "if len(items) == 40:", "    return items[0].lower()", "return len(items)")
    assert [card["class"] for card in cards_of(sides, *edited(rare, "lower", "casefold"), seed)][:1] == ["result"]


def test_an_edit_that_nothing_public_names_is_reported(sides):
    text = "ALL = []\n@(lambda f: ALL.append(f))\ndef _step(): return 1\ndef run(): return [one() for one in ALL]\n"
    sides(*edited(text, "return 1", "return 2"))
    lines = {"new_lines": ["lib.py:3"], "new_returns": ["lib.py:3"]}
    assert plan.plan([], 0, 1)["changes"] == [{"name": "lib:_step", "is_used": False, **lines}]


def test_what_varies_on_base_is_no_finding(sides):
    noisy = function(
        "text: str", "return [time.time(), os.getpid(), repr(object()), list({*text})] if text < 'b' else 1"
    )
    assert cards_of(sides, noisy, noisy + " + 0") == []


def test_a_batch_goes_on_after_each_way_to_end(sides):
    sides("", "")
    ends = ["os.abort()", "os._exit(3)", "any(iter(int, 1))", "os.kill(os.getpid(), 9)", "len(bytearray(4 << 30))"]
    with PythonSide("base", setup_for("base", {"os": "import os"})) as side:
        answers = side.ask("evaluate", [one for end in ends for one in (end, "print('!0') or 1")], seconds=0.2)
    assert answers[1::2] == ["1"] * len(ends)
    kinds = [one.kind if isinstance(one, Stop) else one[0] for one in answers[::2]]
    assert kinds == ["crash", "crash", "hang", "memory", "MemoryError"]


def test_a_result_with_nothing_to_compare_is_not_valid_for_its_arguments_sake(sides):
    text = function("data: bytes", "return object()")
    sides(text, text)
    plan.plan(["lib:Target"], 0, 1)
    answer = probe.probe_batch(0, 0, 1)
    assert answer["valid"] == 0 and answer["opaque"] > 0
