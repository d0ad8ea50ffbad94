"""Inside a run of the tests: a term that makes a value again, where there is one."""

from __future__ import annotations

import ast
import enum
import io
import os
import pickle
import re
import sys
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ...terms import UNKNOWN, Code, Node, Term, call, form, keyword, render, walk
from ..callers import NOT_LIBRARY
from ..harvest import PURE_BUILTINS, PURE_MODULES, Harvest

MOST_VALUES, MOST_BYTES = 1500, 6000
A_FILE = """def a_file(name, data):
    import hashlib, pathlib, tempfile

    path = pathlib.Path(tempfile.gettempdir(), hashlib.sha256(data).hexdigest()[:16], name)
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or path.read_bytes() != data:
        path.write_bytes(data)
    return path"""


class CannotRebuild(Exception):
    pass


class Rebuilder:
    """It takes nothing from a value that the test could miss: no item of an iterator, and no place in a file."""

    def __init__(self, packages: list[str], imports: dict[str, str], run_folder: str, test_tools: str) -> None:
        self.packages, self.run_folder, self.test_tools = packages, run_folder, test_tools
        self.reader = Harvest(set(packages), imports)
        self.needs_test_tools = False
        self.left = 0

    def arguments(self, given: tuple[Any, ...], named: dict[str, Any]) -> list[Term]:
        self.left = MOST_VALUES
        if not all(name.isidentifier() for name in named):
            raise CannotRebuild
        return [*map(self.term, given), *(keyword(name, self.term(value)) for name, value in named.items())]

    def term(self, value: Any) -> Term:
        kind: Any = type(value)
        self.left -= 1
        if self.left < 0 or (kind in (str, bytes) and len(value) > MOST_BYTES):
            raise CannotRebuild
        if kind is str or issubclass(kind, PurePath):
            if (made := self.file(str(value))) is not None:
                return call("str", made) if isinstance(value, str) else made
            if self.run_folder in str(value):
                raise CannotRebuild
        if value is None or kind in (bool, int, float, str, bytes):
            return value  # type: ignore[no-any-return]
        if kind in (list, tuple, set):
            items = list(map(self.term, value))
            return Node(kind.__name__, tuple(sorted(items, key=render) if kind is set else items))
        if kind is dict:
            return Node("dict", tuple(Node("pair", (self.term(key), self.term(one))) for key, one in value.items()))
        if issubclass(kind, enum.Enum) and str(value.name).isidentifier():
            return Code(f"{self.name_of(kind)}.{value.name}")
        if isinstance(value, (type, FunctionType, BuiltinFunctionType)):
            return Code(self.name_of(value))
        if issubclass(kind, io.IOBase):
            return self.stream(value)
        is_array = (kind.__module__, kind.__name__) == ("numpy", "ndarray")
        if is_array and value.dtype.kind in "biuf" and 0 < value.size < MOST_VALUES:
            maker = self.name_of(sys.modules["numpy"].asarray)
            return form(f"{maker}({{0}}, dtype={value.dtype.name!r})", self.term(value.tolist()))
        return self.as_it_shows_itself(value) or self.pickled(value)

    def file(self, path: str) -> Term:
        """One that the tests brought or made, with its content."""
        is_path = len(path) < 400 and "\0" not in path and bool(re.search(r"[./]", path)) and os.path.isfile(path)
        if not is_path or not os.path.realpath(path).startswith(self.run_folder):
            return None
        if os.path.getsize(path) > MOST_BYTES:
            raise CannotRebuild
        self.reader.imports["a_file"] = A_FILE
        with open(path, "rb") as file:
            name = ascii(os.path.basename(path)).replace("{", "{{").replace("}", "}}")
            return form(f"a_file({name}, {{0}})", file.read())

    def stream(self, stream: Any) -> Term:
        if type(stream) in (io.StringIO, io.BytesIO):
            if stream.tell() == 0:
                return call(self.name_of(type(stream)), self.term(stream.getvalue()))
        elif (
            getattr(stream, "mode", "") in ("r", "rb") and stream.tell() == 0 and (made := self.file(str(stream.name)))
        ):
            return form(
                "open({0}, 'rb')" if stream.mode == "rb" else f"open({{0}}, encoding={stream.encoding!r})", made
            )
        raise CannotRebuild

    def check_origin(self, value: Any) -> str:
        """What the tests define is not there without them."""
        module = getattr(value, "__module__", None) or "builtins"
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if module not in sys.modules or file.startswith(self.run_folder) or re.search(NOT_LIBRARY + "|mock", module):
            raise CannotRebuild
        self.needs_test_tools |= file.startswith(self.test_tools)
        return str(module)

    def name_of(self, value: Any) -> str:
        """Imported from the shortest path that offers it."""
        parts, name = self.check_origin(value).lstrip("_").split("."), value.__name__
        modules = (".".join(parts[: at + 1]) for at in range(len(parts)))
        module = next((one for one in modules if getattr(sys.modules.get(one), name, None) is value), None)
        if module == "builtins" and name in PURE_BUILTINS:
            return str(name)
        if not module or module == "builtins" or len(name) == 1 or name in vars(sys.modules["builtins"]):
            raise CannotRebuild
        known = self.reader.imports.setdefault(name, f"from {module} import {name}")
        if re.split(r"[ .]", known)[1] != parts[0]:
            raise CannotRebuild
        return str(name)

    def as_it_shows_itself(self, value: Any) -> Term:
        """A `repr` that is a call can be changed by the operators, as a pickle cannot."""
        kind, module = type(value), self.check_origin(type(value))
        if module.partition(".")[0] not in (*self.packages, *PURE_MODULES, "builtins") or hasattr(kind, "__next__"):
            return None
        classes = (name for name, one in vars(sys.modules[module]).items() if isinstance(one, type))
        self.reader.origins = {name: f"{module}.{name}" for name in classes if module != "builtins"}
        try:
            term = self.reader.rows(ast.parse(repr(value), mode="eval").body, {})[0]
            if any(part is UNKNOWN for _, part in walk(term)):
                return None
            source = render(term)
            names: dict[str, Any] = {}
            exec(
                "\n".join(one for name, one in self.reader.imports.items() if re.search(rf"\b{name}\b", source)), names
            )
            again = eval(source, names)
            is_same = type(again) is kind and (again == value) is True
            return term if is_same and public_fields(again) == public_fields(value) else None
        except Exception:
            return None

    def pickled(self, value: Any) -> Term:
        rebuilder, written = self, io.BytesIO()

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> None:
                if isinstance(part, (type, FunctionType)):
                    rebuilder.check_origin(part)
                if written.tell() > MOST_BYTES or (type(part) is str and rebuilder.run_folder in part):
                    raise CannotRebuild

        Pickler(written, protocol=4).dump(value)
        if written.tell() > MOST_BYTES:
            raise CannotRebuild
        return Code(f"pickle.loads({written.getvalue()!r})")


def public_fields(value: Any) -> dict[str, Any]:
    fields = getattr(value, "__dict__", None)
    return {name: one for name, one in fields.items() if str(name)[:1] != "_"} if type(fields) is dict else {}
