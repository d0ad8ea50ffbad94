"""Inside a side under cachegrind: marks the instruction count before and after calls.

Cachegrind writes its count when a process ends, and a fork inherits the count so far. So a child that ends at once is
a reading of the counter, and the gap between two readings is what ran between them.
"""

from __future__ import annotations

import ast
import operator
import os
import sys
from collections import deque
from itertools import islice
from typing import Any, Callable, Dict, Iterator, Tuple

from .observing import TooManyLines, awaited

Prepared = Tuple[Callable[..., Any], Tuple[Any, ...], Dict[str, Any]]

WARM_UPS = 12
# Past this, a call would take a minute or more under valgrind.
MOST_LINES = 3_000_000


def idle() -> None:
    pass


def prepare(source: str, names: dict[str, Any]) -> Prepared:
    """Builds the arguments, which is not the call's cost."""
    try:
        tree: Any = ast.parse(source, mode="eval")
        function, tree.body.func = tree.body.func, ast.copy_location(ast.Name("_gather", ast.Load()), tree.body)
        names["_gather"] = lambda *arguments, **keywords: (arguments, keywords)
        arguments, keywords = eval(compile(tree, "<input>", "eval"), names)
        return eval(compile(ast.Expression(function), "<input>", "eval"), names), arguments, keywords
    except Exception:
        return int, ("",), {}


def perform(calls: list[Prepared], most_items: int) -> bool:
    try:
        for function, arguments, keywords in calls:
            result = function(*arguments, **keywords)
            if hasattr(result, "__next__"):
                deque(islice(result, most_items), 0)
            elif hasattr(result, "cr_code") or hasattr(result, "ag_code"):
                awaited(result)
    except BaseException:
        return False
    return True


def is_countable(item: tuple[str, int], names: dict[str, Any]) -> bool:
    """Outside valgrind: whether the call ends within `MOST_LINES`."""
    source, most_items = item
    lines = 0

    def on_event(*_: object) -> Any:
        nonlocal lines
        lines += 1
        if lines > MOST_LINES:
            raise TooManyLines
        return on_event

    sys.settrace(on_event)
    perform([prepare(source, names)], most_items)
    sys.settrace(None)
    return lines <= MOST_LINES


def reading(fork: Callable[[], int], wait: Callable[[int, int], object]) -> int:
    child = fork()
    if child == 0:
        os._exit(0)
    wait(child, 0)
    return child


def readings(groups: list[list[Prepared]], most_items: int, *calls: Any) -> Iterator[tuple[int, bool]]:
    for group in groups:
        is_valid = perform(group, most_items)
        yield reading(*calls), is_valid


def count(item: dict[str, Any], names: dict[str, Any]) -> list[tuple[str, bool]]:
    """For each group of calls, the process whose count is the reading after it, and whether all its calls returned.

    Calls of nothing come first: the least gap between their readings is what a reading itself costs.
    """
    most_items = item["most_items"]
    for source in item["warm"] * (WARM_UPS // max(len(item["warm"]), 1) + 1):
        perform([prepare(source, names)], most_items)
    nothing: list[Prepared] = [(idle, (), {})]
    # Python rewrites code that has run a few times, which must not happen between two readings.
    for _ in range(WARM_UPS):
        list(readings([nothing] * WARM_UPS, most_items, os.getpid, operator.add))
    groups = [*[nothing] * item["idles"], *([prepare(source, names) for source in one] for one in item["groups"])]
    # Of a fixed width, so that the heap is the same whichever ids the processes got.
    return [(f"{child:010}", is_valid) for child, is_valid in list(readings(groups, most_items, os.fork, os.waitpid))]
