"""Inside a side under cachegrind: marks the instruction count before and after calls.

Cachegrind writes its count when a process ends, and a fork inherits the count so far. So a child that ends at once is
a reading of the counter, and the gap between two readings is what ran between them.
"""

from __future__ import annotations

import ast
import os
from collections import deque
from itertools import islice
from typing import Any, Callable, Dict, Iterator, List, Tuple

Prepared = Tuple[Callable[..., Any], Tuple[Any, ...], Dict[str, Any]]

WARM_UPS = 12
MOST_ITEMS = 100_000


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


def perform(calls: list[Prepared]) -> bool:
    try:
        for function, arguments, keywords in calls:
            result = function(*arguments, **keywords)
            if hasattr(result, "__next__"):
                deque(islice(result, MOST_ITEMS), 0)
    except BaseException:
        return False
    return True


def reading() -> int:
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return child


def readings(groups: list[list[Prepared]]) -> Iterator[tuple[int, bool]]:
    for calls in groups:
        is_valid = perform(calls)
        yield reading(), is_valid


def count(item: dict[str, Any], names: dict[str, Any]) -> list[tuple[str, bool]]:
    """For each group of calls, the process whose count is the reading after it, and whether all its calls returned.

    Two calls of nothing come first: the gap between their readings is what a reading itself costs.
    """
    for source in item["warm"] * (WARM_UPS // max(len(item["warm"]), 1) + 1):
        perform([prepare(source, names)])
    nothing: List[Prepared] = [(idle, (), {})]
    for _ in range(WARM_UPS):
        perform(nothing)
    groups = [nothing, nothing, *([prepare(source, names) for source in group] for group in item["groups"])]
    # Of a fixed width, so that the heap is the same whichever ids the processes got.
    return [(f"{child:010}", is_valid) for child, is_valid in list(readings(groups))]
