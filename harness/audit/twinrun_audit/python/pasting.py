"""The tests that a finding offers to paste."""

from __future__ import annotations

from typing import Any, Iterator

from ..subject import Subject

TEST = '''import os
import subprocess
import sys


def test_cost(tmp_path):
    """Needs valgrind. Each fork reads the count so far. The limit lies between base's count and head's."""
    code = {code}
    command = ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={{tmp_path}}/%p"]
    environment = {{**os.environ, "PYTHONHASHSEED": "0"}}
    forks = subprocess.check_output([*command, sys.executable, "-B", "-c", code], env=environment).split()[-3:]
    start, idle, end = (int((tmp_path / one.decode()).read_text().rpartition("summary:")[2]) for one in forks)
    assert (end - idle) - (idle - start) < LIMIT
'''


def tests(subject: Subject, name: str, source: str, base: Any) -> Iterator[str]:
    start = [*subject.imports_for(source), "", "", f"def test_{name}():"]
    for body in bodies(source, base):
        yield "\n".join([*start, *(f"    {line}".rstrip() for line in body), ""])


def bodies(source: str, base: Any) -> Iterator[list[str]]:
    """Ways to state base's outcome, the plainest first."""
    if isinstance(base, list):
        start = ["try:", f"    {source}", "except BaseException as error:"]
        start.append(f"    assert type(error).__name__ == {base[0].rpartition('.')[2]!r}")
        end = ["else:", '    raise AssertionError("nothing was raised")']
        yield [*start, *end]
        yield [*start, f"    assert str(error).startswith({base[1].partition('…')[0]!a})", *end]
        yield [*start, f"    assert str(error) == {base[1]!a}", *end]
        return
    if base in ("True", "False"):
        yield [f"assert {source}" if base == "True" else f"assert not ({source})"]
    if base == "<function>":
        yield [f"assert callable({source})"]
    elif base.startswith("<"):
        yield [f"assert type({source}).__name__ == {base.strip('<>').split()[0]!r}"]
        yield [f"assert len({source}) == {base.strip('<>').split()[-1]}"]
        yield [f'assert hasattr({source}, "__next__")']
    elif "SHA-256" in base:
        digest = f'hashlib.sha256(repr({source}).encode("utf-8", "backslashreplace")).hexdigest()'
        yield ["import hashlib", "", f"assert {digest}.startswith({base[-13:-1]!r})"]
    else:
        yield [f"assert {source} == {base}"]
        yield [f"assert repr({source}) == {base!a}"]
    yield [source]


def cost_test(subject: Subject, source: str, warm: list[str], most_items: int) -> str:
    lines = ["import ast, collections, gc, itertools, os", *subject.imports_for(" ".join([source, *warm]))]
    lines += [
        "run = lambda node: eval(compile(ast.Expression(node), '', 'eval'))",
        "def prepare(source):",
        "    call = ast.parse(source).body[0].value",
        "    named = {one.arg: run(one.value) for one in call.keywords}",
        "    return run(call.func), [run(one) for one in call.args], named",
        "def perform(function, given, named):",
        "    result = function(*given, **named)",
        f"    if hasattr(result, '__next__'): collections.deque(itertools.islice(result, {most_items}), 0)",
        "    if hasattr(result, 'cr_code'): __import__('asyncio').run(result)",
        "gc.disable()",
        f"for source in {warm!r} * 6:",
        "    try: perform(*prepare(source))",
        "    except Exception: pass",
        "forks = []",
        f"for call in [*[prepare('(lambda: 0)()')] * 11, prepare({source!r})]:",
        "    perform(*call)",
        "    forks.append(os.fork() or os._exit(0))",
        "    os.waitpid(forks[-1], 0)",
        "print('', *forks, flush=True)",
    ]
    return TEST.format(code='"\\n".join([\n' + "".join(f"        {line!r},\n" for line in lines) + "    ])")
