"""Whose code a file, a class or a function is."""

from __future__ import annotations

import os
import re
import sys
from _weakref import ref
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

# Any other origin is a package's name.
OWN, RUNNER, STANDARD = "<own>", "<runner>", ""
NO_PACKAGE = frozenset((OWN, RUNNER, STANDARD))
ROOT = "/work/"
HARNESS = os.path.dirname(os.path.dirname(__file__))

_RUNNERS = re.compile(r"pytest-|(pytest|pluggy|py|mock|nose2?|hypothesis|coverage|setuptools|pip|twinrun-harness)$")
_SITE = "/site-packages/"
_mro = type.__dict__["__mro__"].__get__
_module_name = type.__dict__["__module__"].__get__


def _installed() -> dict[str, str]:
    """The package of each module's path below site-packages, and of each folder that no other package shares."""
    owners: dict[str, str] = {}
    for site in (folder for folder in sys.path if f"{folder}/".endswith(_SITE) and os.path.isdir(folder)):
        for entry in sorted(os.listdir(site)):
            if not entry.endswith(".dist-info") or not os.path.isfile(f"{site}/{entry}/RECORD"):
                continue
            name = re.sub(r"[-_.]+", "-", entry.partition("-")[0]).lower()
            name = RUNNER if _RUNNERS.match(name) else name
            with open(f"{site}/{entry}/RECORD", encoding="utf-8", errors="replace") as record:
                paths = set(re.findall(r"(?m)^((?:\w+/){0,2}\w+)(?=/|\.py,|[\w.-]*\.so,)", record.read()))
            for path in paths.union(*({path.partition("/")[0], "/".join(path.split("/")[:2])} for path in paths)):
                owners[path] = name if owners.get(path, name) == name else STANDARD
    return owners


# Read now: a test may replace the file system.
_owners = _installed()


def _of_path(parts: list[str]) -> str:
    for length in (1, 2, 3):
        owner = _owners.get("/".join(parts[:length]))
        if owner != STANDARD:
            return owner or STANDARD
    return STANDARD


def of_import(module: str) -> str:
    return _of_path(module.split("."))


class _Files(dict):  # type: ignore[type-arg]
    def __missing__(self, file: str) -> str:
        if _SITE in file:
            origin = _of_path([part.partition(".")[0] for part in file.rpartition(_SITE)[2].split("/")])
        elif "/unittest/" in file or file.startswith(HARNESS):
            origin = RUNNER
        else:
            origin = OWN if file.startswith(ROOT) else STANDARD
        self[file] = origin
        return origin


of_file: dict[str, str] = _Files()


def of_module(module: object) -> str:
    file = object.__getattribute__(module, "__dict__").get("__file__") if issubclass(type(module), ModuleType) else None
    return of_file[file] if type(file) is str else STANDARD


def _declared_by(cls: type) -> str:
    try:
        name = _module_name(cls)
    except AttributeError:
        return STANDARD
    return (of_module(sys.modules.get(name)) or of_import(name)) if type(name) is str else STANDARD


class ClassFacts:
    """What is known of a class, which is not kept alive by it."""

    def __init__(self, cls: type) -> None:
        origins = [_declared_by(base) for base in _mro(cls)]
        self.is_own = origins[0] == OWN
        # Its own, or the nearest that it inherits from.
        self.package = next((origin for origin in origins if origin not in NO_PACKAGE), "")
        self.is_a_runners = origins[0] == RUNNER
        if self.is_a_runners:
            self.package = ""
        self.texts_taken = self.snapshots_taken = 0
        self.read_fields: set[str] = set()
        self.may_give_text = True
        self.snapshot: object = None
        self.watch = ref(cls, partial(_classes.pop, id(cls)))


_classes: dict[int, ClassFacts] = {}


def facts_of(cls: type) -> ClassFacts:
    facts = _classes.get(id(cls))
    if facts is None:
        facts = _classes[id(cls)] = ClassFacts(cls)
    return facts


def may_be_a_packages(value: object) -> bool:
    """Quick, and it cannot fail."""
    facts = _classes.get(id(type(value)))
    return facts is None or bool(facts.package) or issubclass(type(value), (type, ModuleType))


def package_of_value(value: object) -> str:
    """Empty unless it is a package's module or class, or an object of such a class."""
    cls = type(value)
    if cls is ModuleType:
        origin = of_module(value)
        return "" if origin in NO_PACKAGE else origin
    return facts_of(value if issubclass(cls, type) else cls).package  # type: ignore[arg-type]


def of_callee(callee: object) -> str:
    if type(callee) is FunctionType:
        # As `autospec` makes them.
        if "mock" in callee.__dict__:
            return RUNNER
        origin = of_file[callee.__code__.co_filename]
        wrapped = callee.__dict__.get("__wrapped__") if origin == STANDARD else None
        return of_file[wrapped.__code__.co_filename] if type(wrapped) is FunctionType else origin
    if type(callee) is MethodType:
        return of_callee(callee.__func__) or package_of_value(callee.__self__)
    if type(callee) is BuiltinFunctionType:
        return package_of_value(callee.__self__)
    facts = facts_of(callee if issubclass(type(callee), type) else type(callee))  # type: ignore[arg-type]
    return facts.package or (RUNNER if facts.is_a_runners else OWN if facts.is_own else STANDARD)
