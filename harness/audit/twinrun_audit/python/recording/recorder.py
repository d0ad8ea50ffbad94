"""Runs pytest on one side, and writes each test's calls of the target as a line of JSON."""

from __future__ import annotations

import functools
import inspect
import json
import os
import random
import signal
import site
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, Callable, Iterator

from ...picking import in_turns
from ...terms import Node, Term, call, to_json
from .. import observing, worker
from .rebuilding import Rebuilder, public_fields

MOST_TESTS, MOST_CALLS, CALLS_IN_A_TEST, MOST_ITEMS = 800, 2500, 60, 200
TEST_SECONDS = 3
PYTEST = ["-qq", "--tb=no", "-o", "addopts=", "-o", "filterwarnings=ignore", "-p", "no:cacheprovider"]
PYTEST += ["--continue-on-collection-errors"]


class TooSlow(Exception):
    pass


def described(value: Any, depth: int = 3) -> str:
    """Enough to tell whether both sides were given the same. It runs none of the value's code."""
    with suppress(observing.NotPlain):
        return observing.bounded(observing.plain(value))
    if type(value) in (list, tuple) and depth:
        return f"[{', '.join(described(one, depth - 1) for one in value[:20])}]"
    fields = value if type(value) is dict else public_fields(value)
    inner = (f" {name}={described(one, depth - 1)}" for name, one in list(fields.items())[: 20 * bool(depth)])
    return f"<{type(value).__name__}{''.join(inner)}>"


class Recorder:
    def __init__(self, order: dict[str, Any]) -> None:
        self.order, self.test, self.is_inside = order, "", False
        self.rebuilder = Rebuilder(order["packages"], order["imports"], order["folder"], order["test_tools"])
        self.output = open(order["output"], "w", encoding="ascii")  # noqa: SIM115
        self.calls: list[dict[str, Any]] = []
        self.made: Counter[str] = Counter()
        self.written = 0
        #: By id: an object that a recorded call made, that call, and the object's state then.
        self.origins: dict[int, tuple[Any, Term, str]] = {}

    def intercept(self) -> None:
        target = getattr(import_module(self.order["module"]), self.order["top"])
        name = self.order["name"]
        if not isinstance(target, type):
            wrapper = self.wrapped(target, name, 0)
            for module in [one for key, one in sys.modules.items() if key.partition(".")[0] in self.order["packages"]]:
                vars(module).update({key: wrapper for key, one in vars(module).items() if one is target})
            return
        with suppress(TypeError):
            if inspect.isfunction(target.__init__):  # type: ignore[misc]
                target.__init__ = self.wrapped(target.__init__, name, 1, target)  # type: ignore[misc]
            for method in self.order["methods"]:
                member = inspect.getattr_static(target, method.rpartition(".")[2], None)
                if inspect.isfunction(member):
                    setattr(target, method[1:], self.wrapped(member, method, 0))
                elif isinstance(member, (classmethod, staticmethod)):
                    inner = self.wrapped(member.__func__, method, int(isinstance(member, classmethod)), target)
                    setattr(target, method.rpartition(".")[2], type(member)(inner))

    def wrapped(self, function: Callable[..., Any], name: str, skipped: int, owner: Any = None) -> Any:
        """A subclass is not the target, so the `skipped` first argument must be of the `owner` itself."""

        def wrapper(*given: Any, **named: Any) -> Any:
            is_own = not skipped or given[0] is owner or type(given[0]) is owner
            if self.is_inside or not self.test or not is_own or self.made[name] >= CALLS_IN_A_TEST:
                return function(*given, **named)
            with self.inside():
                entry, term = self.begin(name, given[skipped:], named)
            with self.running(entry):
                result = function(*given, **named)
            if skipped and given[0] is not owner:
                self.origins[id(given[0])] = given[0], term, described(vars_of(given[0]))
                self.end(entry, given[0])
                return result
            result = self.delivered(entry, result)
            if entry["outcome"]:
                entry["outcome"]["the arguments after §"] = described([*given, *named.values()])
            return result

        async def waiting(*given: Any, **named: Any) -> Any:
            return await wrapper(*given, **named)

        made = functools.wraps(function)(waiting if inspect.iscoroutinefunction(function) else wrapper)
        vars(made).update({key: getattr(function, key) for key in dir(function) if key.startswith("cache_")})
        return made

    @contextmanager
    def inside(self) -> Iterator[None]:
        was_inside, self.is_inside = self.is_inside, True
        try:
            yield
        finally:
            self.is_inside = was_inside

    @contextmanager
    def running(self, entry: dict[str, Any]) -> Iterator[None]:
        try:
            with self.inside():
                sys.settrace(observing.on_call if any(observing.watched.values()) else None)
                yield
        except Exception as error:
            entry["outcome"] = None if isinstance(error, TooSlow) else {"§": observing.raised(error)}
            raise
        finally:
            sys.settrace(None)
            entry["lines"] += observing.lines_run
            observing.lines_run.clear()

    def begin(self, name: str, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[dict[str, Any], Node | None]:
        self.made[name] += 1
        shown = [*map(described, given), *(f"{key}={described(one)}" for key, one in named.items())]
        text = (
            f"{shown[0]}{name}({', '.join(shown[1:])})" if name[0] == "." and shown else f"{name}({', '.join(shown)})"
        )
        term = None
        with suppress(Exception):
            _, origin, state = self.origins.get(id(given[0]) if name[0] == "." else 0, (None, None, ""))
            start = [origin] if origin and state == described(vars_of(given[0])) else []
            term = call(name, *start, *self.rebuilder.arguments(given[len(start) :], named))
        entry = {"test": self.test, "name": name, "number": self.made[name], "text": text, "term": to_json(term)}
        self.calls.append({**entry, "outcome": None, "lines": [], "is_lazy": False})
        return self.calls[-1], term

    def end(self, entry: dict[str, Any], result: Any) -> None:
        seen: dict[str, Any] = {}
        with self.inside(), suppress(Exception):
            observing.look_into(seen, "§", result, None, observing.DEEPEST - 1)
            entry["outcome"] = seen

    def delivered(self, entry: dict[str, Any], result: Any) -> Any:
        """A lazy result is watched as the test uses it."""

        def items() -> Iterator[Any]:
            taken: list[str] = []
            while True:
                with self.running(entry):
                    item = next(result, taken)
                if item is taken:
                    return
                taken += [described(item)] * (len(taken) < MOST_ITEMS)
                entry["outcome"] = {"§": observing.bounded(f"[{', '.join(taken)}]")}
                yield item

        async def value() -> Any:
            with self.running(entry):
                found = await result
            self.end(entry, found)
            return found

        entry["is_lazy"] = inspect.isgenerator(result)
        if inspect.isgenerator(result) or inspect.iscoroutine(result):
            return items() if inspect.isgenerator(result) else value()
        if not hasattr(type(result), "__next__") and not inspect.isasyncgen(result):
            self.end(entry, result)
        return result

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Generated examples take long, and are others on each run."""
        steady = [one for one in items if not hasattr(getattr(one, "obj", None), "hypothesis")]
        only, word = self.order["only"], self.order["focus"][0].rpartition(".")[2]

        def names_it(item: Any) -> bool:
            return word in getattr(getattr(getattr(item, "obj", None), "__code__", None), "co_names", ())

        varied = sorted(in_turns(steady, lambda one: one.nodeid.partition("[")[0]), key=lambda one: not names_it(one))
        items[:] = [one for one in steady if one.nodeid in only] if only else varied[:MOST_TESTS]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.test = nodeid
        self.made.clear()
        random.seed(self.order["hash_seed"])
        signal.setitimer(signal.ITIMER_PROF, TEST_SECONDS)

    def pytest_runtest_logfinish(self) -> None:
        is_whole = signal.setitimer(signal.ITIMER_PROF, 0)[0] > 0
        rest = {"imports": self.rebuilder.reader.imports, "needs_test_tools": self.rebuilder.needs_test_tools}
        if self.calls and is_whole:
            print(json.dumps({"calls": self.calls, **rest}), file=self.output, flush=True)
        self.written += len(self.calls)
        self.test, self.calls, self.origins = "", [], {}
        if self.written >= MOST_CALLS:
            os._exit(0)


def vars_of(value: Any) -> Any:
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()) if name[:2] != "__")
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, name, None) for name in slots)]


def too_slow(*_: object) -> None:
    raise TooSlow


def main(order_file: str) -> None:
    order = worker.load(order_file)
    for folder in order["folders"]:
        site.addsitedir(folder)
    recorder = Recorder(order)
    recorder.intercept()
    # Tests that lie inside the package may not have been installed with it.
    for package in (sys.modules[name] for name in order["packages"] if hasattr(sys.modules.get(name), "__path__")):
        package.__path__ = [
            *package.__path__,
            *(os.path.abspath(f"{root}/{package.__name__}") for root in (".", "src")),
        ]
    sys.path.append(os.getcwd())
    observing.watch(order["watch"])
    signal.signal(signal.SIGPROF, too_slow)
    import_module("pytest").main(
        [*PYTEST, f"--basetemp={order['folder']}/temporary", "--", *order["files"]], [recorder]
    )
    os._exit(0)
