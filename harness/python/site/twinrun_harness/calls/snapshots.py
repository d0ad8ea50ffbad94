"""Bounded copies of values, as JSON. Containers are read through their built-in types, so no override runs."""

from __future__ import annotations

import re
from collections import deque
from io import BytesIO, StringIO
from itertools import islice
from types import MemberDescriptorType, MethodDescriptorType, ModuleType, SimpleNamespace
from zlib import crc32

from twinrun_harness.calls import origins
from twinrun_harness.calls.log import encode
from twinrun_harness.calls.texts import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Taker = Callable[["_Snapshot", Any, int], object]

DEPTH, VALUES = 6, 400
_MOST_ITEMS = 200
_MOST_CHARACTERS = 8000
_MOST_DIGESTED = 1 << 20
# A long text counts as several values.
_CHARACTERS_OF_A_VALUE = 4000
# What a package's objects hold grows fast, and counts only where it is read.
_OBJECT_DEPTH = 2
# So many objects of a class are taken with all their fields. After that, a package's have only those that may count,
# and the repository's are cut if they have more fields than a record of data does.
_WHOLE_SNAPSHOTS, _FIELDS_OF_A_RECORD = 20, 24
# Without its first part, a run of digits would take time by the square of its length.
_VERSION = re.compile(r"(?<!\d)\d+\.\d+\.\d+")
# What `id` gives differs in each run.
_ADDRESSES = range(0x7E00 << 32, 0x8000 << 32, 16)
_CUT = {"$": "cut"}
_VALUE_MODULES = frozenset(("datetime", "decimal", "fractions", "uuid", "pathlib", "ipaddress", "zoneinfo"))
_IS_LAZY = ("__class__", "__next__", "__aiter__", "__await__", "__call__", "read")
_class_name = type.__dict__["__name__"].__get__
_mro = type.__dict__["__mro__"].__get__
_members = type.__dict__["__dict__"].__get__


def snapshot(value: object, depth: int = DEPTH, values: int = VALUES) -> str:
    return encode(_Snapshot(values).take(value, depth))


def arguments(
    positional: tuple[object, ...], keywords: dict[str, object], depth: int, values: int, *, is_brief: bool = True
) -> str:
    if not positional and not keywords:
        return "[]"
    taking = _Snapshot(values, is_brief=is_brief)
    taken = [taking.take(value, depth) for value in positional]
    return encode([*taken, _typed("keywords", taking.entries(keywords, depth + 1))] if keywords else taken)


def thrown(error: BaseException | None) -> str:
    return encode(_error(error or Exception(), "throws"))


def class_name(cls: type) -> str:
    return str(_class_name(cls))


def _typed(name: str, value: object) -> object:
    return {"$": "typed", "type": name, "value": value}


def _error(error: BaseException, tag: str) -> object:
    family = [_class_name(base) for base in _mro(type(error))]
    given = BaseException.__dict__["args"].__get__(error)
    message = text_of(error, str) or next((text for text in given if type(text) is str), "")
    return {"$": tag, "class": family[0], "family": family[:-2] or family, "message": message[:_MOST_CHARACTERS]}


class _Snapshot:
    """A brief one has of a package's object only its text as a value, and nothing of a large object."""

    def __init__(self, values: int, *, is_brief: bool = False) -> None:
        self._left, self.is_brief = values, is_brief

    def take(self, value: Any, depth: int) -> object:
        cls = type(value)
        self._left -= 1
        if cls is str:
            return value if len(value) <= _MOST_CHARACTERS and value.isascii() else self.text(value, depth)
        if value is None or cls is bool or (cls is int and -(1 << 53) < value < _ADDRESSES.start):
            return value
        if depth <= 0 or self._left <= 0:
            return _CUT
        facts = origins.facts_of(cls)
        taker: Any = facts.snapshot
        if taker is None:
            taker = facts.snapshot = _taker_for(cls, facts)
        try:
            return taker(self, value, depth)
        except (AttributeError, TypeError, ValueError, BufferError):
            # An object may be half made, or closed.
            return _CUT

    def text(self, value: str, _depth: int) -> object:
        # Half a surrogate pair is no valid JSON to the reader.
        text = str.__getitem__(value, slice(_MOST_DIGESTED)).encode("utf-8", "replace").decode()
        if len(text) <= _MOST_CHARACTERS:
            return text
        if self._left <= 0:
            return _CUT
        self._left -= len(text) // _CHARACTERS_OF_A_VALUE
        rest = _VERSION.sub("", text[_MOST_CHARACTERS - 20 :])
        return _typed("text", {"start": text[:_MOST_CHARACTERS], "rest": crc32(rest.encode())})

    def items(self, items: list[Any], length: int, depth: int) -> object:
        taken = [self.take(item, depth - 1) for item in items]
        return taken if length == len(taken) else _typed("list", {"length": length, "start": taken})

    def entries(self, entries: dict[Any, Any], depth: int) -> object:
        firsts = list(islice(dict.items(entries), _MOST_ITEMS))
        take, depth = self.take, depth - 1
        taken = {
            (key if type(key) is str and key.isascii() and key != "$" else self._key(key)): take(item, depth)
            for key, item in firsts
        }
        length = dict.__len__(entries)
        return taken if length == len(firsts) else _typed("list", {"length": length, "start": taken})

    def _key(self, key: Any) -> str:
        if type(key) is str and key == "$":
            return "$$"
        taken = _Snapshot(20).take(key, 2)
        return taken if type(taken) is str else f"{_class_name(type(key))} {encode(taken)}"

    def members(self, value: Any, depth: int) -> object:
        base: Any = set if issubclass(type(value), set) else frozenset
        if base.__len__(value) > _MOST_ITEMS:
            return _typed("set", {"length": base.__len__(value)})
        members = [_Snapshot(20).take(member, min(depth - 1, 2)) for member in list(base.__iter__(value))]
        self._left -= len(members)
        return _typed("set", sorted(members, key=encode))


def _sequence(base: Any, name: str | None) -> Taker:
    def take(taking: _Snapshot, value: Any, depth: int) -> object:
        items = taking.items(list(islice(base.__iter__(value), _MOST_ITEMS)), base.__len__(value), depth)
        return _typed(name, items) if name else items

    return take


def _float(_taking: _Snapshot, value: Any, _depth: int) -> object:
    number = float.__float__(value)
    return number if number - number == 0 else _typed("float", repr(number))


def _integer(_taking: _Snapshot, value: Any, _depth: int) -> object:
    number = int.__index__(value)
    if number in _ADDRESSES:
        return _CUT
    return number if abs(number) < 1 << 53 else _typed("int", hex(number)[:_MOST_CHARACTERS])


def _bytes(taking: _Snapshot, value: Any, depth: int) -> object:
    return _typed("bytes", taking.text(str(memoryview(value)[:_MOST_DIGESTED], "latin-1"), depth))


def _written(taking: _Snapshot, stream: Any, depth: int) -> object:
    return _CUT if stream.closed else _typed("stream", taking.take(stream.getvalue(), depth))


def _element(taking: _Snapshot, element: Any, depth: int) -> object:
    parts = {name: getattr(element, name) for name in ("tag", "attrib", "text", "tail")}
    return _typed("element", taking.entries({**parts, "children": element[:_MOST_ITEMS]}, depth))


_BUILT_IN: dict[type, Taker] = {
    str: _Snapshot.text,
    float: _float,
    int: _integer,
    list: _sequence(list, None),
    tuple: _sequence(tuple, "tuple"),
    deque: _sequence(deque, "deque"),
    dict: _Snapshot.entries,
    set: _Snapshot.members,
    frozenset: _Snapshot.members,
    bytes: _bytes,
    bytearray: _bytes,
    BaseException: lambda _taking, error, _depth: _error(error, "error"),
}


def _taker_for(cls: type, facts: origins.ClassFacts) -> Taker:
    """It must not hold the class."""
    name, bases = _class_name(cls), _mro(cls)
    members = {key: member for base in reversed(bases[:-1]) for key, member in _members(base).items()}
    if "_member_map_" in members:
        return lambda _taking, value, _depth: _typed("enum", object.__getattribute__(value, "_name_"))
    for base, taker in _BUILT_IN.items():
        # A package's own kind of map may keep anything in the one that it extends.
        if issubclass(cls, base) and not (base is dict and facts.package and "__getitem__" in _members(cls)):
            return taker
    if cls in (StringIO, BytesIO):
        return _written
    module = str(members.get("__module__") or (cls.__module__ if type(cls) is type else "")).partition(".")[0]
    if module.lstrip("_") in _VALUE_MODULES or cls in (complex, range, re.Pattern):
        return lambda taking, value, depth: _typed(name, taking.take(text_of(value, str), depth))
    if (module, name) == ("xml", "Element") and "makeelement" in members:
        return _element
    is_a_record = cls is SimpleNamespace or (module, name) == ("argparse", "Namespace")
    if issubclass(cls, (type, ModuleType)) or not (facts.package or facts.is_own or is_a_record):
        return lambda _taking, _value, _depth: {"$": "opaque", "type": name}
    slots = [key for key, member in members.items() if type(member) is MemberDescriptorType and key[0] != "_"]
    if not facts.package:
        return _own_taker(name, facts, slots)
    return _object_taker(name, facts, members, slots, _declared(bases) if facts.is_own else None)


def _declared(bases: tuple[type, ...]) -> list[str]:
    """The fields that the repository's classes among these declare."""
    own = (_members(base) for base in bases if origins.facts_of(base).is_own)
    return [
        field for members in own for field in members.get("__annotations__") or members.get("__pydantic_fields__", ())
    ]


def _fields(value: object, slots: list[str]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name in ("__dict__", *slots):
        try:
            found = object.__getattribute__(value, name)
        except Exception:  # noqa: S112
            continue
        fields.update(found if name == "__dict__" and type(found) is dict else {name: found})
    return {name: field for name, field in fields.items() if type(name) is str and name[:1] != "_"}


def _own_taker(name: str, facts: origins.ClassFacts, slots: list[str]) -> Taker:
    is_large = False

    def take(taking: _Snapshot, value: object, depth: int) -> object:
        nonlocal is_large
        facts.snapshots_taken += 1
        if is_large and (taking.is_brief or facts.snapshots_taken > _WHOLE_SNAPSHOTS):
            return _CUT
        fields = _fields(value, slots)
        is_large = len(fields) > _FIELDS_OF_A_RECORD
        return _typed(name, taking.entries(fields, min(depth, _OBJECT_DEPTH) if is_large else depth))

    return take


def _object_taker(
    name: str, facts: origins.ClassFacts, members: dict[str, object], slots: list[str], declared: list[str] | None
) -> Taker:
    is_value = "__eq__" in members
    is_lazy = any(key in members for key in _IS_LAZY) or (
        not is_value and bool({"__iter__", "__getattr__"} & members.keys())
    )
    has_text, has_label = (key in members and not is_lazy and declared is None for key in ("__str__", "__repr__"))
    is_array = type(members.get("tolist")) is MethodDescriptorType and "nbytes" in members
    managed = {key for key, member in members.items() if key not in slots and _is_a_setter(member)}

    def as_a_value(taking: _Snapshot, value: Any, depth: int) -> object:
        if is_array:
            return taking.take(value.tolist(), depth) if value.nbytes <= 8 * VALUES else _CUT
        if declared:
            return taking.entries({key: one for key, one in _fields(value, slots).items() if key in declared}, depth)
        if not has_text and (not has_label or _fields(value, slots)):
            return None
        text = text_of(value, str)
        # The name of its class is no part of its value.
        return _CUT if text is None else taking.text(text if has_text else text.replace(name, "", 1), 1)

    def take(taking: _Snapshot, value: Any, depth: int) -> object:
        taken: dict[str, object] = {"$": "object", "class": name}
        text = as_a_value(taking, value, depth) if is_value else None
        if text is not None:
            taken["text"] = text
        if taking.is_brief:
            return taken
        facts.snapshots_taken += 1
        label = text_of(value, repr if has_label else str) if text is None and (has_label or has_text) else None
        if label:
            taken["label"] = taking.text(label[:1000], 1)
        if label or facts.read_fields or facts.snapshots_taken <= _WHOLE_SNAPSHOTS:
            fields = _fields(value, slots)
            # A descriptor may wrap what it stores when that is first read, so a wrapper tells only that it was.
            for key in managed.intersection(fields):
                if origins.facts_of(type(fields[key])).package:
                    del fields[key]
            if facts.snapshots_taken > _WHOLE_SNAPSHOTS:
                fields = {key: one for key, one in fields.items() if key in facts.read_fields or _may_show(label, one)}
            taken["fields"] = taking.entries(fields, min(depth, _OBJECT_DEPTH + is_value))
        return taken

    return take


def _is_a_setter(member: object) -> bool:
    return any("__set__" in _members(base) for base in _mro(type(member)))


def _may_show(label: str | None, field: object) -> bool:
    if label is None or type(field) is dict:
        return False
    return field[:20] in label if type(field) is str else type(field).__eq__ is not object.__eq__
