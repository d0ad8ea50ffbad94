"""Inside a side: the operations `feel` and `compared`, which `steering` describes.

Only values of built-in types are looked at, so that none of the project's code runs for it.
"""

from __future__ import annotations

import builtins
import re
from contextlib import suppress
from itertools import islice
from typing import Any, Iterator
from zlib import crc32

from ..steering import CHANGED, DETAILS, RANKS
from . import instrumenting
from .observing import DEEPEST, Names, TooManyLines, look_into, raised

MOST_STEPS = 40_000
MOST_COMPARISONS, PER_SITE, MOST_MEMBERS, LONGEST_TEXT = 500, 4, 3000, 600
CLASSES = {"alnum": r"[^\W_]", "alpha": r"[^\W\d_]", "ascii": r"[\0-\x7f]", "lower": "[a-z]", "upper": "[A-Z]"}
CLASSES["space"] = r"\s"
PLACES = {"startswith": "prefix", "removeprefix": "prefix", "endswith": "suffix", "removesuffix": "suffix"}
TABLES = (dict, set, frozenset, list, tuple)

features: set[int] = set()
firsts: dict[int, Any] = {}
#: `None` unless they are asked for.
comparisons: dict[int, list[list[Any]]] | None = None
steps = most_steps = latest = 0


def install(spans: instrumenting.Spans) -> None:
    vars(builtins).update({instrumenting.HIT: hit, instrumenting.FIRST: first, instrumenting.NEXT: following})
    instrumenting.install(spans)


def hit(site: int) -> None:
    global steps, latest
    feature = site * DETAILS
    if site % RANKS == CHANGED:
        # A branch of changed code counts anew for each that it follows, and so does its second run.
        features.add(feature + latest % (DETAILS - 2) + 2)
        features.add(feature + (feature in features))
        latest = site // RANKS
    features.add(feature)
    steps += 1
    if steps > most_steps > 0:
        raise TooManyLines


def first(site: int, value: Any) -> Any:
    firsts[site] = value
    return value


def following(site: int, what: str, value: Any) -> Any:
    global steps
    other = firsts.pop(site, None)
    if most_steps:
        steps += 2
        features.add(site * DETAILS + 1 + nearness(site, what, other, value) % (DETAILS - 1))
        if comparisons is not None:
            with suppress(ArithmeticError, LookupError, TypeError, ValueError, re.error):
                note(site, [[site, *one] for one in hints(site, what, other, value)])
    return value


def note(site: int, found: list[list[Any]]) -> None:
    """Of a site, the first comparisons and the latest. The sites end in the order in which they last ran."""
    assert comparisons is not None
    known = comparisons.pop(site, [])
    new = [one for one in found if one not in known]
    comparisons[site] = known[: PER_SITE * 3 if is_varied(known) else PER_SITE] + new if new else known


def is_varied(known: list[list[Any]]) -> bool:
    """As where a parser's one helper looks for each of its tokens."""
    return len(known) > 1 and isinstance(known[-1][3], str) and known[-1][3] != known[-2][3]


def nearness(site: int, what: str, one: Any, other: Any) -> int:
    """Finer in changed code, where a boundary or an entry of a table may be what changed."""
    is_changed = site % RANKS == CHANGED
    kind, other_kind = type(one), type(other)
    if what in ("limit", "turned", "versus"):
        if kind in (int, float) and other_kind in (int, float):
            side = int(one > other) * 2 + int(one == other)
            is_fine = is_changed and what != "versus" and -1e30 < one < 1e30 and -1e30 < other < 1e30
            return side + 3 * min(int(abs(one - other)).bit_length(), 10) * is_fine
        return int(kind is other_kind is str and one == other)
    if is_changed and what == "isinstance":
        return crc32(f"{kind.__name__} {kind in (int, float, str, *TABLES) and bool(one)}".encode())
    if is_changed and what in ("in", "get"):
        table, key = (other, one) if what == "in" else (one, other)
        if type(key) in (str, int) and type(table) in (dict, set, frozenset) and len(table) > 3 and key in table:
            return crc32(ascii(key).encode()) % 64 if key.__sizeof__() < 200 else 0
    if is_changed and what in ("mask", "modulo") and kind is other_kind is int and other > 0:
        rest = one & other if what == "mask" else one % other
        return 1 if rest == 0 else 2 if rest >= other - 1 else 3
    return 0


def text_of(value: Any) -> str | None:
    if type(value) in (bytes, bytearray):
        return str(value[:LONGEST_TEXT], "latin-1")
    return str.__str__(value)[:LONGEST_TEXT] if issubclass(type(value), str) else None


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and -1e70 < value < 1e70


def hints(site: int, what: str, one: Any, other: Any) -> Iterator[tuple[str, Any, Any]]:
    if what.endswith(" from"):
        what, subject = what.split()[0], firsts.pop(-site - 1)
        if type(other) is not int or text_of(subject) is None:
            return
        one, other = (one[other:], subject) if what == "startswith" else (one, subject[other:])
    if what == "bound":
        what, one = "search", getattr(one, "__self__", None) if type(one) is type(len) else None
    if what.startswith("re."):
        what, one = what[3:], re.compile(one) if type(one) in (str, bytes) else one
    if what in ("limit", "turned", "versus"):
        yield from compared(*((other, one) if what == "turned" else (one, other)), what != "versus")
    elif type(one) is re.Pattern:
        yield from searched(one, what, other)
    elif what in ("mask", "modulo"):
        if type(one) is type(other) is int and is_number(one) and is_number(other) and other > 1 - (what == "mask"):
            yield what, one, other
    elif what == "converted":
        yield from [(what, text_of(other), None)] * bool(text_of(other))
    elif what == "isinstance":
        yield from typed(one, other if type(other) is tuple else (other,))
    elif what == "in":
        yield from looked_up(other, one)
        if (whole := text_of(other)) is not None and (part := text_of(one)):
            yield from [("inside", whole, part), *[("members", part, list(whole))] * (len(part) == 1)]
    elif (text := text_of(one)) is not None and what != "get":
        yield from handled(text, what, other)
    elif what in ("get", "pop", "index", "count"):
        yield from looked_up(one, other)
    elif text := text_of(other):
        letters = [one for one in members_of(one) if type(one) is str and len(one) == 1]
        own = f"[{re.escape(''.join(letters))}]" if letters else CLASSES.get(what[2:], r"\d")
        yield from [("converted", text, None)] * (one is None)
        yield from [("pattern", text, [f"{own}{{{len(text)}}}", 0])] * bool(letters or one is None)


def compared(seen: Any, wanted: Any, is_fixed: bool) -> Iterator[tuple[str, Any, Any]]:
    texts = text_of(seen), text_of(wanted)
    if is_number(seen) and is_number(wanted):
        yield "limit" if is_fixed else "number", seen, wanted
    elif None not in texts:
        yield from [("equal", *texts), *[("equal", *texts[::-1])] * (not is_fixed)]
    elif type(seen) is type(wanted) in (tuple, list):
        yield from (one for pair in islice(zip(seen, wanted), 4) for one in compared(*pair, is_fixed))


def searched(pattern: re.Pattern[Any], how: str, subject: Any) -> Iterator[tuple[str, Any, Any]]:
    if (text := text_of(subject)) is not None:
        found = getattr(pattern, how if how.endswith("match") else "search")(subject[:LONGEST_TEXT])
        source = pattern.pattern if type(pattern.pattern) is str else str(pattern.pattern, "latin-1")
        yield "pattern", (found and text_of(found[0])) or text, [source, pattern.flags]


def typed(value: Any, kinds: tuple[Any, ...]) -> Iterator[tuple[str, Any, Any]]:
    names = [one.__name__ for one in kinds if isinstance(one, type)]
    if type(value) in TABLES:
        yield "type", [type(value).__name__, len(value)], names
    elif is_number(value) or (type(value) is str and len(value) <= LONGEST_TEXT):
        yield "type", value, names


def handled(text: str, method: str, given: Any) -> Iterator[tuple[str, Any, Any]]:
    if method == "int":
        yield "converted", text, None
        yield from [("pattern", text, [f"[0-9a-fA-F]{{{len(text)}}}", 0])] * (given == 16)
    elif method == "translate":
        codes = [chr(one) for one in members_of(given) if type(one) is int]
        yield from [("members", text[:1], codes)] * bool(codes)
    elif method.endswith("strip") and (letters := text_of(given)):
        yield from ((kind, text, letter) for letter in letters[:6] for kind in ("prefix", "suffix"))
    else:
        parts = map(text_of, given[:12] if type(given) is tuple else [given])
        yield from ((PLACES.get(method, "inside"), text, part) for part in parts if part)


def members_of(table: Any) -> list[Any]:
    kind = next((one for one in TABLES if issubclass(type(table), one)), None)
    return list(islice(kind.__iter__(table), MOST_MEMBERS)) if kind else []


def looked_up(table: Any, key: Any) -> Iterator[tuple[str, Any, Any]]:
    members = members_of(table)
    if (text := text_of(key)) is not None:
        texts = [one for one in map(text_of, members) if one is not None]
        yield from [("members", text, texts)] * bool(texts)
        if type(table) is dict and len(members) < 30 and text not in texts:
            yield "key", texts, [text, None]
    elif is_number(key) and type(table) is range:
        yield from (("limit", key, edge) for edge in (table.start, table.stop) if is_number(edge))
    elif is_number(key) and (numbers := [one for one in members if is_number(one)]):
        yield "members", key, numbers


def feel(source: str, names: Names) -> list[Any]:
    global steps, most_steps, latest
    features.clear()
    steps, most_steps, latest = 0, MOST_STEPS, 0
    seen: dict[str, Any] = {}
    try:
        look_into(seen, "§", eval(source, names), None, DEEPEST - 1)
    except BaseException as error:
        seen = {"§": raised(error)}
    most_steps = 0
    outcomes = [one if isinstance(one, str) else one[0] for aspect, one in seen.items() if "repr(" not in aspect]
    digest = crc32(ascii(outcomes).encode()) if steps <= MOST_STEPS else None
    return [digest, isinstance(seen["§"], str), steps + len(seen) * 10, list(features)]


def comparisons_of(source: str, names: Names) -> list[list[Any]]:
    global comparisons
    found: dict[int, list[list[Any]]] = {}
    comparisons = found
    feel(source, names)
    comparisons = None
    return [one for known in found.values() for one in known][-MOST_COMPARISONS:]


OPERATIONS = {"feel": feel, "compared": comparisons_of}
