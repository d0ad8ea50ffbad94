"""Pairs the sides' recordings. A call that both rebuild alike is a seed; any other is compared as it was recorded."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Dict, Sequence, Tuple

from ... import layout
from ...aspects import DELIVERED
from ...cards import CONTROL_SEEDS, shown
from ...differences import Difference, Probe, compare, is_exhausted
from ...picking import grouped
from ...terms import Code, Node, from_json
from ..side import HARNESS, setup_for
from .recorder import MOST_CALLS
from .suite import files_using

Call = Dict[str, Any]
#: A test, the name of a call, and its number in that test.
Place = Tuple[str, str, int]

# The working folder holds base's source, which must not be found before the side's own.
START = f"import sys; sys.path[0] = {HARNESS!r}; import {__package__}.recorder as r; r.main(sys.argv[1])"
CPU_SECONDS, WALL_SECONDS = 25, 120
MOST_CARDS, HEAD_REPEATS = 4, 3
TEST = '''import sys

import pytest


def test_{kind}():
    """Runs one of the project's tests, and looks at what `{function}` gives it."""
    results = []

    def watch(frame, event, value):
        if event == "return" and frame.f_code.co_name == {function!r}:
            results.append(repr(value))

    sys.setprofile(watch)
    pytest.main(["-q", {test!r}])
    sys.setprofile(None)
    assert results.count(repr({base})) >= {times}
'''


@dataclass
class Recording:
    seeds: list[Node] = field(default_factory=list)
    imports: dict[str, str] = field(default_factory=dict)
    needs_test_tools: bool = False
    batch: dict[str, Any] | None = None
    #: Of the calls in that batch.
    names: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


@dataclass
class Run:
    calls: dict[Place, Call]
    #: The latest line that it wrote.
    last: dict[str, Any]
    is_cut_short: bool


def run_tests(order: dict[str, Any], side: str, hash_seed: int = 0, only: Sequence[str] = ()) -> Run:
    """Base's tests, in a copy of their own."""
    folder = layout.WORK / "scratch" / f"tests-{side}"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(layout.WORK / "project", folder / "project", symlinks=True)
    paths = {"folder": str(folder), "output": str(folder / "calls"), "test_tools": str(layout.test_tools())}
    whole = {**order, **paths, "folders": setup_for(side, {}, True)["folders"], "only": only, "hash_seed": hash_seed}
    (folder / "order").write_text(json.dumps(whole), encoding="ascii")
    (folder / "calls").touch()
    environment = {"PYTHONHASHSEED": str(hash_seed), "LANG": "C.UTF-8", "TZ": "UTC", "HOME": str(folder)}
    environment.update(PY_IGNORE_IMPORTMISMATCH="1", TMPDIR=str(folder), PATH=os.defpath)
    command = [sys.executable, "-S", "-s", "-B", "-c", START, str(folder / "order")]
    with open(folder / "log", "wb") as log, subprocess.Popen(
        ["sh", "-c", f'ulimit -t {CPU_SECONDS}; exec "$@"', "sh", *command],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd=folder / "project",
        env=environment,
        start_new_session=True,
    ) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(WALL_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    text = (folder / "calls").read_text(encoding="ascii", errors="replace").replace(folder.name, "tests")
    lines = [json.loads(line) for line in text.split("\n")[:-1]]
    if not lines and not only:
        print(
            f"No call was recorded on {side}:",
            *(folder / "log").read_text(errors="replace").splitlines()[-5:],
            sep="\n",
        )
    shutil.rmtree(folder, ignore_errors=True)
    calls = {(one["test"], one["name"], one["number"]): one for line in lines for one in line["calls"]}
    return Run(calls, lines[-1] if lines else {}, process.returncode < 0)


def record(
    target: dict[str, Any], words: list[str], new_lines: dict[str, list[int]], imports: dict[str, str]
) -> Recording:
    project = layout.WORK / "project"
    files = files_using(project, words) if project.is_dir() and layout.test_tools().is_dir() else []
    if not files:
        return Recording()
    order = {**target, "files": files, "watch": new_lines, "imports": imports}
    with ThreadPoolExecutor() as pool:
        base, head = pool.map(lambda side: run_tests(order, side), layout.SIDES)
    statements = base.last.get("imports", {})
    recording = Recording(imports=statements, needs_test_tools=base.last.get("needs_test_tools", False))
    if base.is_cut_short or head.is_cut_short:
        recording.notes.append("The project's tests take too long to be recorded whole, so another run may differ.")
    # What differs may be random, or an object whose inner layout has changed.
    pairs = [(one, head.calls[at]) for at, one in base.calls.items() if at in head.calls]
    left = []
    for one, other in pairs:
        if one["term"] is not None and one["term"] == other["term"]:
            recording.seeds += [term for term in [from_json(one["term"])] if isinstance(term, Node)]
        elif one["name"] in target["focus"] and one["text"] == other["text"] and one["outcome"] and other["outcome"]:
            left += [] if is_exhausted(one["outcome"]["§"]) else [(one, other)]
    print(
        f"The tests made {len(pairs)} calls: {len(recording.seeds)} are rebuilt, and {len(left)} compared as they are"
    )
    # Head may have hung or crashed in a call that nothing else can make.
    lost = [one for at, one in base.calls.items() if at not in head.calls and one["term"] is None]
    is_unfinished = len(head.calls) < MOST_CALLS and any(one["name"] in target["focus"] for one in lost)
    if left or is_unfinished:
        recording.batch = {**batch_of(order, left), "is_unfinished": is_unfinished}
        recording.names = {one["name"] for one, _ in left}
    return recording


def differences(base: Call, head: Call) -> list[Difference]:
    return compare(Probe("call", Code(base["text"])), base["outcome"], head["outcome"])


def batch_of(order: dict[str, Any], pairs: list[tuple[Call, Call]]) -> dict[str, Any]:
    found = [(one, difference) for one, other in pairs for difference in differences(one, other)]
    steady = confirmed(order, found) if found else []
    groups = grouped(steady, lambda pair: pair[1].cause()).values()
    calls = [one for one, _ in pairs]
    valid = [one for one in calls if all(isinstance(one["outcome"].get(key, ""), str) for key in ("§", *DELIVERED))]
    opaque = sum(len(one["outcome"]) <= 2 and one["outcome"]["§"].startswith("<") for one in valid)
    return {
        "inputs": len(pairs),
        "valid": len(valid) - opaque,
        "opaque": opaque,
        "is_cut_short": False,
        "cards": [{**card(*group[0], calls), "count": len(group)} for group in groups][:MOST_CARDS],
        "lines_run": [f"{layout.relative(path)}:{line}" for _, one in pairs for path, line in one["lines"]],
    }


def confirmed(order: dict[str, Any], found: list[tuple[Call, Difference]]) -> list[tuple[Call, Difference]]:
    """Those that are the same on each side every time: in other processes, with other hash seeds, at other times."""
    for turn, hash_seed in enumerate(CONTROL_SEEDS * 3):
        for side in layout.SIDES[: 1 + (turn < HEAD_REPEATS)] if found else ():
            again = run_tests(order, side, hash_seed + turn * 10, sorted({one["test"] for one, _ in found})[:30]).calls
            outcomes = [
                again.get((one["test"], one["name"], one["number"]), {}).get("outcome") or {} for one, _ in found
            ]
            found = [
                (one, difference)
                for (one, difference), outcome in zip(found, outcomes)
                if outcome and outcome.get(difference.aspect, "<missing>") == getattr(difference, side)
            ]
    return found


def card(call: Call, difference: Difference, calls: list[Call]) -> dict[str, Any]:
    base = difference.base
    is_plain = difference.aspect == "§" and isinstance(base, str) and base[0] not in "<{" and "SHA-256" not in base
    times = sum(one["test"] == call["test"] and one["outcome"]["§"] == base for one in calls)
    function = call["name"].rpartition(".")[2]
    test = TEST.format(kind=difference.name, function=function, test=call["test"], base=base, times=times)
    return {
        "class": difference.name,
        "cause": f"recorded {difference.cause()}",
        "weight": 100_000,
        "witness": f"{difference.source(Code(call['text']))}  # in {call['test']}",
        "base": shown(base),
        "head": shown(difference.head),
        "test": test if is_plain and not call["is_lazy"] else "",
    }
