"""Seeds from a real run of a project's tests."""

import textwrap
from pathlib import Path

import pytest
from test_probing import passes
from twinrun_audit import layout, plan, probe
from twinrun_audit.python.recording.suite import needed_by_tests

LIBRARY = """
import random
class Shelf:
    def __init__(self): self._books = []
    def add(self, book): self._books.append(book)
def Target(shelf, path):
    with open(path) as file: return len(shelf._books) + len(file.read().split(" "))
async def fetch(client): return [await client.get(), random.random()][INDEX]
"""
TESTS = """
import asyncio, os, pytest
from lib import Shelf, Target, fetch

@pytest.fixture
def shelf():
    made = Shelf()
    made.add("a")
    return made

def test_counts(shelf, tmp_path):
    (tmp_path / "list.txt").write_text("b c")
    assert Target(shelf, tmp_path / "list.txt")

def test_fetches():
    class Client:
        async def get(self): return "Page"
    asyncio.run(fetch(Client()))
"""


def planned(sides, target, base, head):
    sides(base, head)
    (layout.WORK / "project").mkdir()
    (layout.WORK / "project/test_lib.py").write_text(textwrap.dedent(TESTS))
    (layout.WORK / "project/lib.py").write_text(base)
    layout.test_tools().symlink_to(Path(pytest.__file__).parents[1])
    return plan.plan([target], 0, 1)["targets"][0]


def test_a_fixtures_object_and_a_file_become_a_seed_that_is_changed_further(sides):
    planned(sides, "lib:Target", LIBRARY, LIBRARY.replace('split(" ")', "split()"))
    card = probe.probe_batch(0, 0, 1)["cards"][0]
    assert "pickle.loads(" in card["witness"] and "a_file('list.txt'" in card["witness"]
    assert [passes(card["test"], side) for side in layout.SIDES] == [True, False]


def test_a_call_that_cannot_be_rebuilt_is_compared_as_it_was_recorded(sides):
    base = LIBRARY.replace("INDEX", "0")
    recorded = planned(sides, "lib:fetch", base, base.replace("[0]", "[0].lower()"))["recorded"]
    [card] = recorded["cards"]
    assert (card["witness"], card["base"], card["head"]) == (
        "fetch(<Client>)  # in test_lib.py::test_fetches",
        "'Page'",
        "'page'",
    )
    assert recorded["lines_run"] == ["lib.py:8"]


def test_a_recorded_result_that_varies_is_no_finding(sides):
    base = LIBRARY.replace("INDEX", "1")
    recorded = planned(sides, "lib:fetch", base, base.replace("random.random()", "random.random() + random.random()"))
    assert (recorded["recorded"]["inputs"], recorded["recorded"]["cards"]) == (1, [])


def test_only_packages_that_the_project_declares_are_installed_for_its_tests(tmp_path):
    (tmp_path / "test_a.py").write_text("import os, a_plotter, undeclared\nfrom helpers import x\nimport yamlish")
    (tmp_path / "helpers.py").touch()
    declared = '"a-plotter>=1", "PyYamlish", "sphinx", "helpers", "os", "pytest-asyncio", "pytest-cov"'
    (tmp_path / "pyproject.toml").write_text(f"[dependency-groups]\ndev = [{declared}]")
    assert needed_by_tests(tmp_path) == ["a-plotter", "pytest", "pytest-asyncio", "pyyamlish"]
