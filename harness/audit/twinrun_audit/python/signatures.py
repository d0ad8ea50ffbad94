"""Inside a side: what a target is, where it is defined, and what it and its methods take."""

from __future__ import annotations

import inspect
import re
from typing import Any

# Every result is put through the methods for text, size, comparing and hashing, so they are not listed.
OPERATORS = r"__(call|contains|(get|set|del)item|add|sub|mul|(true|floor)div|mod|and|x?or|neg|abs|invert)__"


def parameters(function: Any, skipped: int = 0) -> list[dict[str, Any]]:
    try:
        found = list(inspect.signature(function).parameters.values())[skipped:]
    except (TypeError, ValueError):
        found = [inspect.Parameter("arguments", inspect.Parameter.VAR_POSITIONAL)]

    def annotation(one: inspect.Parameter) -> str:
        if one.annotation is not one.empty:
            return one.annotation if isinstance(one.annotation, str) else inspect.formatannotation(one.annotation)
        return "" if one.default is one.empty or one.default is None else type(one.default).__name__

    return [
        {"name": one.name, "kind": one.kind.name, "annotation": annotation(one), "required": one.default is one.empty}
        for one in found
        if one.kind != one.VAR_KEYWORD
    ]


def methods(kind: type) -> dict[str, list[dict[str, Any]]]:
    """By the name that a call has: `.method`, or `Class.method` when it needs no instance."""
    package = kind.__module__.partition(".")[0]
    found = {}
    for owner in reversed(kind.__mro__):
        for name, member in vars(owner).items() if owner.__module__.partition(".")[0] == package else ():
            if name.startswith("_") and not re.fullmatch(OPERATORS, name):
                continue
            if isinstance(member, (classmethod, staticmethod)):
                found[f"Class.{name}"] = parameters(getattr(kind, name))
            elif callable(member) and not isinstance(member, type):
                found[f".{name}"] = parameters(member, 1)
    return found


def is_async(function: Any) -> bool:
    """Also one that only hands a coroutine on, if its module uses `asyncio`."""
    is_marked = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return is_marked or "asyncio" in getattr(function, "__globals__", ())


def describe(name: str, names: dict[str, Any]) -> dict[str, Any]:
    target = eval(name, names)
    if not callable(target):
        raise TypeError(f"it is a {type(target).__name__}, and no function or class")
    module = getattr(target, "__module__", None) or ""
    members = dir(target) if isinstance(target, type) else []
    return {
        "module": module,
        "name": getattr(target, "__name__", name),
        "parameters": parameters(target),
        "methods": methods(target) if isinstance(target, type) else {},
        "is_async": any(map(is_async, [target, *(getattr(target, name, None) for name in members)])),
    }
