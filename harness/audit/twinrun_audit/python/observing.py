"""Inside a side: evaluates an expression and says what came of it, in a form that both sides can be compared by.

An outcome is the text of a value, or a list for an exception: its type, its message, the types it derives from, and
whether a `raise` statement made it. An observation has an outcome for each aspect of a result, and an aspect is an
expression in which `§` stands for the result.
"""

from __future__ import annotations

import sys
from itertools import islice
from opcode import opmap
from types import AsyncGeneratorType, CoroutineType, FrameType
from typing import Any, Callable, Dict, Iterator, List, Mapping, Union

from ..aspects import ASYNC_ITEMS, AWAITED, ITEMS

Json = Any
Names = Dict[str, Any]
Outcome = Union[str, List[Any]]

LAZY = ("<iterator>", "<coroutine>", "<async_generator>")
MOST_ASPECTS = 80
MOST_ITEMS = 6
DEEPEST = 2
LONGEST_TEXT = 400
# A trace ends here, well before its timer, which would not end it at the same place on each run.
MOST_TRACED_LINES = 600_000
SCALARS = (type(None), bool, int, float, complex, str, bytes, bytearray, range)

watched: dict[str, set[int]] = {}
lines_run: list[tuple[str, int]] = []


class NotPlain(Exception):
    pass


class TooManyLines(BaseException):
    pass


def plain(value: Any, depth: int = 0) -> str:
    """As `repr` would write it, but with sets and dicts in a fixed order."""
    kind = type(value)
    if kind is int and value.bit_length() > 4000:
        return hex(value)
    if kind in SCALARS:
        return repr(value)
    if depth > 40 or kind not in (list, tuple, set, frozenset, dict):
        raise NotPlain
    if kind is dict:
        pairs = (f"{plain(key, depth + 1)}: {plain(item, depth + 1)}" for key, item in value.items())
        return f"{{{', '.join(sorted(pairs))}}}"
    items = [plain(item, depth + 1) for item in value]
    if kind in (list, tuple):
        return f"[{', '.join(items)}]" if kind is list else f"({', '.join(items)}{',' * (len(items) == 1)})"
    members = f"{{{', '.join(sorted(items))}}}" if items else ""
    return members if kind is set and items else f"{kind.__name__}({members})"


def bounded(text: str) -> str:
    text = text.replace("/head/", "/base/") if "/head/site" in text or "/head/dependencies" in text else text
    if len(text) > LONGEST_TEXT:
        from hashlib import sha256

        digest = sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:12]
        text = f"{text[:160]}…{text[-80:]} ({len(text)} characters, SHA-256 {digest})"
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def text_of(value: Any) -> str:
    try:
        return bounded(plain(value))
    except NotPlain:
        kind = type(value)
    if isinstance(value, Iterator):
        return "<iterator>"
    if kind in (list, tuple, set, frozenset, dict):
        return f"<{kind.__name__} of {len(value)}>"
    if kind.__module__ in ("builtins", "functools") and callable(value) and kind is not type:
        return "<function>"
    return "<object>" if kind.__name__.startswith("_") else f"<{kind.__name__}>"


def type_name(kind: type) -> str:
    """Without the module, as a class may move within its package unnoticed."""
    package = str(kind.__module__).partition(".")[0]
    return kind.__name__ if package == "builtins" else f"{package}.{kind.__name__}"


def raised(error: BaseException) -> list[Any]:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_deliberate = bool(last and last.tb_frame.f_code.co_code[last.tb_lasti] == opmap["RAISE_VARARGS"])
    try:
        message = bounded(str(error))
    except Exception:
        message = ""
    return [type_name(type(error)), message, [type_name(kind) for kind in type(error).__mro__[1:]], is_deliberate]


def evaluate(source: str, names: Names) -> Outcome:
    try:
        return text_of(eval(source, names))
    except BaseException as error:
        return raised(error)


def run(source: str, names: Names) -> Outcome | None:
    try:
        exec(source, names)
    except BaseException as error:
        return raised(error)
    return None


def attributes(value: Any) -> list[str]:
    """Public fields and properties. Those of built-in classes add nothing to `str`."""
    found = set(getattr(value, "__dict__", ()))
    for kind in type(value).__mro__:
        if kind.__module__.partition(".")[0] not in ("builtins", "datetime", "decimal", "pathlib", "uuid"):
            found.update(name for name, one in vars(kind).items() if is_field(one))
    return sorted(name for name in found if isinstance(name, str) and name.isidentifier() and name[0] != "_")


def is_field(member: Any) -> bool:
    return hasattr(member, "__get__") and not callable(member) and not isinstance(member, (classmethod, staticmethod))


async def first_items(items: Any, most: int = 2000) -> list[Any]:
    found = []
    async for item in items:
        found.append(item)
        if len(found) == most:
            break
    return found


def awaited(value: Any) -> Any:
    """Any other value is given back as it is."""
    if type(value) not in (CoroutineType, AsyncGeneratorType):
        return value
    import asyncio

    return asyncio.run(value if type(value) is CoroutineType else first_items(value))


def aspects(value: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    kind = type(value)
    if isinstance(value, Iterator):
        yield ITEMS, lambda one: list(islice(one, 2000))
    elif kind in (CoroutineType, AsyncGeneratorType):
        yield AWAITED if kind is CoroutineType else ASYNC_ITEMS, awaited
    elif kind in (list, tuple):
        # The last is named from the end, so that it keeps its name while a witness shrinks.
        for index in [-1, *range(len(value) - 1)[: MOST_ITEMS - 1]] if value else []:
            yield f"§[{index}]", lambda one, index=index: one[index]  # type: ignore[misc]
        if len(value) > MOST_ITEMS:
            yield "list(map(str, §))", lambda one: list(map(str, one))
    elif kind in (set, frozenset):
        yield "sorted(map(str, §))", lambda one: sorted(map(str, one))
    elif kind is dict:
        yield "list(§.items())", lambda one: list(one.items())
    elif not isinstance(value, (type, type(sys))) and text_of(value) != "<function>":
        yield from object_aspects(value)


def object_aspects(value: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    kind: Any = type(value)
    if kind.__str__ is not object.__str__ and not hasattr(kind, "dtype"):
        yield "str(§)", str
    for method, function in (("__len__", len), ("__index__", int), ("__bool__", bool)):
        if hasattr(kind, method):
            yield f"{function.__name__}(§)", function
    if hasattr(kind, "tolist") and hasattr(kind, "dtype"):
        # The text of an array rounds its numbers.
        yield "§.tolist()", lambda one: one.tolist()
        yield "str(§.dtype)", lambda one: str(one.dtype)
        return
    if isinstance(value, Mapping):
        yield "dict(§)", dict
    elif hasattr(kind, "__iter__") and not isinstance(value, (str, bytes)):
        yield ITEMS, lambda one: list(islice(one, 2000))
    for name in attributes(value):
        yield f"§.{name}", lambda one, name=name: getattr(one, name)  # type: ignore[misc]
    if kind.__repr__ is not object.__repr__:
        yield "repr(§)", repr


def look_into(seen: dict[str, Outcome], path: str, value: Any, again: Callable[[], Any] | None, depth: int) -> None:
    text = seen[path] = text_of(value)
    if not text.startswith("<"):
        # Equal dicts may still list their keys in another order.
        if ": " in text and type(value) in (dict, list, tuple):
            seen[f"repr({path})"] = text_of(repr(value))
        return
    is_holder = type(value) in (list, tuple, dict) or text in LAZY
    for aspect, read in aspects(value):
        if len(seen) >= MOST_ASPECTS or len(path) > 120:
            return
        if depth >= DEEPEST and not is_holder and aspect not in ("str(§)", "repr(§)"):
            continue
        inner = aspect.replace("§", path)
        try:
            # Looking may change an object, so `str`, `len` and the like each get a new one.
            part = read(again() if again and not is_holder and not aspect.startswith("§") else value)
            look_into(seen, inner, part, None, depth + (not is_holder))
        except BaseException as error:
            seen[inner] = raised(error)


def observe(source: str, names: Names) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    sys.settrace(on_call if watched else None)
    try:
        code = compile(source, "<input>", "eval")
        look_into(seen, "§", eval(code, names), lambda: eval(code, names), 0)
    except BaseException as error:
        seen = {"§": raised(error)}
    sys.settrace(None)
    if lines_run:
        seen["lines"] = lines_run.copy()
        lines_run.clear()
    return seen


def watch(lines: dict[str, list[int]]) -> None:
    """From now on, an observation also lists those of these lines that it is the first to run."""
    watched.clear()
    watched.update({path: set(numbers) for path, numbers in lines.items() if numbers})


def on_call(frame: FrameType, event: str, _: Any) -> Any:
    path = frame.f_code.co_filename
    numbers = watched.get(path)
    if not numbers:
        return None
    if event == "line" and frame.f_lineno in numbers:
        numbers.remove(frame.f_lineno)
        lines_run.append((path, frame.f_lineno))
    return on_call


def trace(source: str, names: Names) -> list[Any]:
    """The outcome or `None` past the limit, how many lines ran, a number for the set of them, and the watched ones."""
    lines: set[tuple[str, int]] = set()
    touched: set[str] = set()
    events = 0

    def on_event(frame: FrameType, _event: str, _: Any) -> Any:
        nonlocal events
        events += 1
        if events > MOST_TRACED_LINES:
            raise TooManyLines
        if "/site/" in frame.f_code.co_filename:
            lines.add((frame.f_code.co_name, frame.f_lineno))
            if frame.f_lineno in watched.get(frame.f_code.co_filename, ()):
                touched.add(f"{frame.f_code.co_filename}:{frame.f_lineno}")
        return on_event

    sys.settrace(on_event)
    try:
        value = awaited(eval(source, names))
        if isinstance(value, Iterator):
            list(islice(value, 2000))
        sys.settrace(None)
        outcome: Outcome = text_of(value)
    except BaseException as error:
        sys.settrace(None)
        outcome = raised(error)
    return [outcome if events <= MOST_TRACED_LINES else None, events, hash(frozenset(lines)), sorted(touched)]


def pickled(item: tuple[str, bool], names: Names) -> str | None:
    """In hex. An object that has been used may have filled caches that its pickle then holds."""
    import pickle
    from contextlib import suppress

    source, is_used = item
    try:
        value = eval(source, names)
        uses: list[Callable[[Any], Any]] = [hash, str, lambda one: one == eval(source, names), lambda one: one < one]
        for use in uses if is_used else []:
            with suppress(Exception):
                use(value)
        return pickle.dumps(value, protocol=4).hex()
    except BaseException:
        return None


def passes(test: str, _: Names) -> bool:
    return run(f"{test}\n[one() for name, one in list(globals().items()) if name.startswith('test_')]", {}) is None


def inspected(name: str, names: Names) -> Json:
    from .signatures import describe

    try:
        return describe(name, names)
    except BaseException as error:
        return raised(error)


OPERATIONS: dict[str, Callable[[Any, Names], Json]] = {
    "observe": observe,
    "evaluate": evaluate,
    "trace": trace,
    "pickle": pickled,
    "test": passes,
    "inspect": inspected,
}
