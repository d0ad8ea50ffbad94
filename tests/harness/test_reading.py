"""What is read from a project without running it: its calls, and what its diff reaches."""

from pathlib import Path
from random import Random

import pytest
from twinrun_audit import layout
from twinrun_audit.python.callers import Diff
from twinrun_audit.python.harvest import UNKNOWN, Harvest
from twinrun_audit.python.sdist import link_to
from twinrun_audit.samples import samples
from twinrun_audit.terms import render, walk

TESTS = """import lib as short
import pytest
from lib import f as g

CASES = [("a", 1), ("b", unknown)]

@pytest.mark.parametrize("text, number", [*[], ("c", -2)] if False else CASES)
def test_unread(text, number): g(text)

@pytest.mark.parametrize(("text", "number"), CASES)
def test_table(text, number):
    g(text, key=lambda é: len(é)); short.f(number * 2)
    for item in ["x", "y"]:
        g(item + "z")
    g(open("secret").read())
"""


def calls_in(name, text):
    harvest = Harvest({"lib"}, {"f": "from lib import f"})
    harvest.read(Path(name), text)
    return {render(one) for one in harvest.calls if all(part is not UNKNOWN for _, part in walk(one))}


def test_calls_are_found_through_aliases_tables_and_loops():
    keyed = {f"f({text!r}, key=lambda é: len(é))" for text in "ab"}
    assert calls_in("test_lib.py", TESTS) - {"len(é)"} == {*keyed, "f(2)", "f('xz')", "f('yz')"}


@pytest.mark.parametrize(
    "name, text",
    [
        ("README.md", "```python\nfrom lib import f\nf('doc')\n```"),
        ("index.rst", "Use it::\n\n    from lib import f\n    f('doc')\n"),
        ("lib.py", 'def f(text):\n    """\n    >>> f("doc")\n    """\n'),
    ],
)
def test_calls_are_found_in_docs(name, text):
    assert calls_in(name, text) == {"f('doc')"}


@pytest.mark.parametrize("seed", range(200))
def test_no_damaged_file_ends_the_harvest(seed):
    random, text = Random(seed), TESTS
    for _ in range(2):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(["", "*", "\x0c", "\r", "\0", "()", "[]", "9", ",", "-"]) + text[at + 1 :]
    assert not any("secret" in one for one in calls_in("test_lib.py", text))


def test_samples_come_from_the_data_files_of_tests(tmp_path):
    files = {
        "tests/data/a.toml": b"\xef\xbb\xbfa = 1\n",
        "tests/cases.json": b'[{"given": "x \\"y\\""}' + b" " * 600 + b"]",
        "tests/damaged.json": b'["z"' + b" " * 600,
        "tests/image.png": b"\x89PNG",
        "tests/.env": b"TOKEN=1",
        "tests/test_a.py": b"pass",
        "setup.cfg": b"[metadata]",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert samples(tmp_path) == ["given", 'x "y"', "a = 1\n"]


LIBRARY = {
    "pkg/__init__.py": "from ._core import Box, shout\nfrom .far import *\n",
    "pkg/_core.py": '''
        LIMIT = 10
        def _clip(text): return text[:LIMIT]
        def shout(text):
            """Loudly."""
            return _clip(text).upper()
        class Box:
            def size(self): return 1
    ''',
    "pkg/far.py": "from . import _core\ndef banner(text): return _core.shout(text) * 2\ndef apart(): return 0\n",
}


@pytest.mark.parametrize(
    "old, new, nearest, further",
    [
        ("LIMIT = 10", "LIMIT = 11", ["pkg:shout"], ["pkg.far:banner"]),
        ("return 1", "return 2", ["pkg:Box"], []),
        ("Loudly.", "Softly.", [], []),
        ("def shout(text)", "def shout(text: str)", [], []),
    ],
)
def test_a_diff_reaches_the_public_callables_that_use_it(sides, old, new, nearest, further):
    sides(LIBRARY, {name: text.replace(old, new) for name, text in LIBRARY.items()})
    assert Diff(layout.site("base"), layout.site("head")).targets() == (nearest, [], further)


def test_a_release_is_found_however_its_version_is_spelt():
    page = "".join(f'<a href="/x/a-b-{one}#sha256=0">' for one in ("1.10.tar.gz", "1.0-py3.whl", "1.0.0.tar.gz"))
    assert [link_to(one, page) for one in ("v1", "1.1")] == ["/x/a-b-1.0.0.tar.gz#sha256=0", None]


PROGRAM = """
class Parser:
    def parse(self, text): return text.split()
    def usage(self): return "Usage"
def words(text: str) -> Parser: return Parser().parse(text)
def _set_up(): return 1
_set_up()
def main(): print(words("a"), Parser().usage())
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize(
    "old, new, reached",
    [
        ("print(", "repr(", []),
        ("return 1", "return 2", []),
        ('"Usage"', '"Use"', []),
        ("split()", "split(None)", [("lib", "Parser.parse")]),
    ],
)
def test_a_target_counts_only_the_changes_that_it_can_run(sides, old, new, reached):
    sides(PROGRAM, PROGRAM.replace(old, new))
    assert Diff(layout.site("base"), layout.site("head")).run_by([("lib", "words")]) == reached


def test_a_name_that_is_switched_to_another_definition_is_a_target(sides):
    files = {f"lib/_{name}.py": f"def parse(): return {name!r}" for name in ("slow", "fast")}
    sides(*({**files, "lib/__init__.py": f"from ._{name} import parse"} for name in ("slow", "fast")))
    assert Diff(layout.site("base"), layout.site("head")).targets()[0] == ["lib:parse"]


def test_a_new_helper_of_an_edited_function_must_be_run_too(sides):
    sides("def f(x): return x", "def _fast(x): return 1\ndef _idle(): return 2\ndef f(x): return x or _fast(x)")
    assert Diff(layout.site("base"), layout.site("head")).edited_or_added() == [("lib", "f"), ("lib", "_fast")]
