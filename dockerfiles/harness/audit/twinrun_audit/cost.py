"""The job that counts one side's instructions: on ordinary inputs, and on each family along the size ladder."""

from __future__ import annotations

import math
import re
from typing import Any

from .side import Side, Stop
from .subject import Subject
from .terms import render, with_size

LADDER = (8, 64, 512, 2048, 8192)
# A rung is left out when the two below it say that it would take more.
MOST_INSTRUCTIONS = 400_000_000
COUNT_SECONDS = 60
TEST = '''import os
import subprocess
import sys


def instructions(folder, calls):
    code = {code}
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={{folder}}/count"]
    environment = {{**os.environ, "PYTHONHASHSEED": "0"}}
    subprocess.run([*command, sys.executable, "-B", "-c", code, str(calls)], env=environment, check=True)
    return int((folder / "count").read_text().rpartition("summary:")[2])


def test_cost(tmp_path):
    """Needs valgrind. The limit lies between base's count and head's."""
    assert instructions(tmp_path, 1) - instructions(tmp_path, 0) < LIMIT
'''


def reading(side: Side, process: str) -> int:
    path = side.folder / "counts" / str(int(process))
    found = re.search(rb"(?m)^summary: (\d+)", path.read_bytes()[-200:])
    path.unlink()
    if not found:
        raise RuntimeError(f"cachegrind wrote no count:\n{side.log()}")
    return int(found[1])


def counts(side: Side, warm: list[str], groups: list[list[str]], go_on: bool = False) -> list[int | None]:
    """The instructions of each group of calls; `None` where one raised."""
    answer = side.ask("count", [{"warm": warm, "groups": groups}], COUNT_SECONDS, 1, go_on=go_on)[0] if groups else []
    if isinstance(answer, Stop) or not answer:
        return [None] * len(groups)
    marks = [reading(side, process) for process, _ in answer]
    idle, *gaps = [later - earlier for earlier, later in zip(marks, marks[1:])]
    return [max(gap - idle, 1) if is_valid else None for gap, (_, is_valid) in zip(gaps, answer[2:])]


def test_for(subject: Subject, source: str, warm: list[str]) -> str:
    """With `LIMIT` to be filled in."""
    lines = ["import ast, gc, os, sys", *subject.imports_for(" ".join([source, *warm])), "gc.disable()"]
    lines += [f"for _ in range(12): {one}" for one in warm]
    lines += [
        f"call = ast.parse({source!r}).body[0].value",
        "run = lambda node: eval(compile(ast.Expression(node), '', 'eval'))",
        "function, given = run(call.func), [run(one) for one in call.args]",
        "named = {one.arg: run(one.value) for one in call.keywords}",
        "result = function(*given, **named) if sys.argv[1] == '1' else None",
        "if hasattr(result, '__next__'): [0 for _ in zip(range(100000), result)]",
        "os._exit(0)",
    ]
    return TEST.format(code='"\\n".join([\n' + "".join(f"        {line!r},\n" for line in lines) + "    ])")


def climb(subject: Subject, side: Side, plain: Side, family: str) -> list[dict[str, Any]]:
    """The rungs that were tried. Each family starts in a new process, so that none affects another's counts."""
    warm = [with_size(family, size) for size in (2, 3)]
    rungs: list[dict[str, Any]] = []
    counted: list[tuple[int, int]] = []
    side.forget()
    for size in LADDER:
        source = with_size(family, size)
        if len(counted) > 1:
            (small, less), (large, more) = counted[-2:]
            power = max(math.log(more / less, large / small), 1)
            if more * (size / large) ** power > MOST_INSTRUCTIONS:
                break
        # Valgrind would take minutes to find that it does not end.
        if isinstance(plain.ask("evaluate", [source], seconds=2)[0], Stop):
            break
        [count] = counts(side, [] if rungs else warm, [[source]], go_on=True)
        counted += [(size, count)] if count else []
        rungs.append({"size": size, "count": count, "witness": source, "test": test_for(subject, source, warm)})
    return rungs


def measure(target: int, side: str, families: list[str]) -> dict[str, Any]:
    subject = Subject.load(target)
    with subject.side(side, counted=True).launch() as counted, subject.side(side) as plain:
        sources, warm = [render(one) for one in subject.ordinary], [render(one) for one in subject.warm_up]
        once = [[source] for source in sources]
        is_quick = [not isinstance(one, Stop) for one in plain.ask("evaluate", warm + sources, seconds=2)]
        again = [sources, ["(lambda: None)()"] * len(sources)]
        *found, repeated, loop = counts(counted, warm, once + again) if all(is_quick) and sources else [None, None]
        ordinary = [
            {"size": 1, "count": count, "witness": source, "test": test_for(subject, source, warm[:3])}
            for source, count in zip(sources, found)
        ]
        ladders = [climb(subject, counted, plain, family) for family in families]
    for family, rungs in zip(families, ladders):
        print(family, *(f"\n  n = {rung['size']}: {rung['count'] or 'raises'}" for rung in rungs))
    return {"ordinary": ordinary, "repeated": repeated and max(repeated - (loop or 0), 1), "families": ladders}
