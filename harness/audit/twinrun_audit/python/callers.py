"""Which public callables a diff reaches, by the names that definitions use. It errs towards too many."""

from __future__ import annotations

import ast
import copy
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Iterator, Tuple

from .harvest import dotted, parse

# A module, and a name in it: `function`, `CONSTANT`, `Class`, `Class.method`, or `` for its loose statements.
Key = Tuple[str, str]

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SILENT = (ast.Pass, ast.Global, ast.Nonlocal, ast.Assert)
NOT_LIBRARY = r"(^|\.)(tests?|test_\w+|conftest|setup|__main__|benchmarks?)(\.|$)"


@dataclass
class Unit:
    path: Path
    statements: list[ast.stmt] = field(default_factory=list)
    #: For an imported name: its module, and its name there.
    origin: Key | None = None

    def meaning(self) -> object:
        return self.origin, [ast.dump(bare(statement)) for statement in self.statements]

    def is_callable(self) -> bool:
        return any(isinstance(one, (*FUNCTIONS, ast.ClassDef)) for one in self.statements)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def bare(statement: ast.stmt) -> ast.stmt:
    """Without docstrings and the annotations of functions."""
    statement = copy.deepcopy(statement)
    node: Any
    for node in ast.walk(statement):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            node.body = [one for one in node.body if not is_docstring(one)]
        if isinstance(node, FUNCTIONS):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return statement


def flattened(body: Iterable[Any]) -> Iterator[ast.stmt]:
    """Definitions may stand under `if` and `try`."""
    for one in body:
        if isinstance(one, (ast.If, ast.Try, ast.ExceptHandler)):
            if isinstance(one, ast.If) and dotted(one.test).endswith("TYPE_CHECKING"):
                yield from flattened(one.orelse)
                continue
            if isinstance(one, ast.If):
                yield ast.copy_location(ast.Expr(one.test), one)
            yield from flattened(part for name in ("body", "handlers", "orelse") for part in getattr(one, name, ()))
        elif not is_docstring(one):
            yield one


def simple_statements(unit: Unit) -> Iterator[ast.stmt | ast.expr]:
    """Those inside functions that leave a trace when they run, and the heads of branches and loops."""
    for function in (one for one in unit.statements if isinstance(one, FUNCTIONS)):
        for node in ast.walk(function):
            is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body") and not hasattr(node, "cases")
            is_declaration = isinstance(node, ast.AnnAssign) and not node.value
            if is_simple and not is_declaration and not is_docstring(node) and not isinstance(node, SILENT):
                yield node  # type: ignore[misc]
            elif isinstance(node, (ast.If, ast.While, ast.For)):
                head = node.iter if isinstance(node, ast.For) else node.test
                yield from () if isinstance(head, ast.Constant) else (head,)


class Library:
    """One side's definitions."""

    def __init__(self, site: Path) -> None:
        self.units: dict[Key, Unit] = {}
        self.stars: dict[str, list[str]] = {}
        self.exports: dict[str, set[str]] = {}
        self.texts: dict[str, bytes] = {}
        for path in sorted(site.rglob("*.py")):
            parts = path.relative_to(site).with_suffix("").parts
            module = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
            if not all(map(str.isidentifier, parts)) or re.search(NOT_LIBRARY, module) or not path.is_file():
                continue
            self.texts[module] = path.read_bytes()
            self.stars[module] = []
            for statement in flattened(getattr(parse(self.texts[module]), "body", ())):
                self.add(module, path, parts, statement)
        self.members: dict[Key, list[Key]] = {}
        self.methods: dict[str, list[Key]] = {}
        for module, name in self.units:
            owner, _, method = name.partition(".")
            if method:
                self.members.setdefault((module, owner), []).append((module, name))
                self.methods.setdefault(method, []).append((module, name))

    def add(self, module: str, path: Path, parts: tuple[str, ...], statement: ast.stmt) -> None:
        def unit(name: str) -> Unit:
            return self.units.setdefault((module, name), Unit(path))

        if isinstance(statement, ast.ImportFrom):
            above = parts[: -statement.level] if statement.level else ()
            origin = ".".join([*above, *filter(None, [statement.module])])
            for alias in statement.names:
                if alias.name == "*":
                    self.stars[module].append(origin)
                else:
                    unit(alias.asname or alias.name).origin = (origin, alias.name)
        elif isinstance(statement, ast.Import):
            for alias in statement.names:
                top = alias.name.partition(".")[0]
                unit(alias.asname or top).origin = (alias.name if alias.asname else top, "")
        elif isinstance(statement, ast.ClassDef):
            rest = copy.copy(statement)
            rest.body = [one for one in flattened(statement.body) if not isinstance(one, FUNCTIONS)]
            unit(statement.name).statements.append(rest)
            for method in (one for one in flattened(statement.body) if isinstance(one, FUNCTIONS)):
                unit(f"{statement.name}.{method.name}").statements.append(method)
        elif isinstance(statement, FUNCTIONS):
            unit(statement.name).statements.append(statement)
        else:
            nodes = list(ast.walk(statement))
            stored = [one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)]
            if "__all__" in stored:
                listed = {one.value for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str)}
                self.exports.setdefault(module, set()).update(listed)
            for name in stored if stored and isinstance(statement, (ast.Assign, ast.AnnAssign)) else [""]:
                unit(name).statements.append(statement)

    def find(self, module: str, name: str, depth: int = 0) -> Key | None:
        if (module, name) in self.units:
            return module, name
        found = (self.find(origin, name, depth + 1) for origin in self.stars.get(module, ()) if depth < 4)
        return next(filter(None, found), None)

    def uses(self, key: Key) -> set[Key]:
        (module, name), unit = key, self.units[key]
        owner = name.partition(".")[0]
        found = {(module, ""), self.find(*unit.origin) if unit.origin else None, *self.members.get(key, ())}
        for node in (node for statement in unit.statements for node in ast.walk(statement)):
            if isinstance(node, ast.Name):
                found.add(self.find(module, node.id))
            elif isinstance(node, ast.ImportFrom):
                ends = [one for one in self.texts if one.endswith(node.module or module.partition(".")[0])]
                found.update(self.find(origin, alias.name) for origin in ends for alias in node.names)
            elif isinstance(node, ast.Attribute):
                first, *middle = dotted(node.value).split(".")
                imported = self.units.get((module, first))
                if imported and imported.origin:
                    found.add(self.find(".".join(filter(None, [*imported.origin, *middle])), node.attr))
                elif first in ("self", "cls") and (module, f"{owner}.{node.attr}") in self.units:
                    found.add((module, f"{owner}.{node.attr}"))
                elif not any(hasattr(kind, node.attr) for kind in (str, list, dict, set)):
                    found.update(self.methods.get(node.attr, ()))
        return {one for one in found if one and one in self.units and one != key}

    def public_names(self) -> dict[Key, str]:
        """For each definition that users can import, the target that names it."""
        found: dict[Key, str] = {}
        for module in sorted(self.texts, key=lambda one: -one.count(".")):
            if any(part.startswith("_") for part in module.split(".")):
                continue
            names = [name for owner, name in self.units if owner == module or owner in self.stars[module]]
            for name in names:
                key = self.find(module, name)
                is_offered = key and (not self.units[key].origin or self.units[key].path.name == "__init__.py")
                is_offered = name in self.exports[module] if self.exports.get(module) else is_offered
                for _ in range(8):
                    origin = key and self.units[key].origin
                    key = self.find(*origin) if origin and not (key and self.units[key].statements) else key
                if (
                    key
                    and is_offered
                    and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
                    and self.units[key].is_callable()
                ):
                    found.setdefault(key, f"{module}:{name}")
        return found


class Diff:
    def __init__(self, base_site: Path, head_site: Path) -> None:
        self.base, self.head, self.head_site = Library(base_site), Library(head_site), head_site
        self.changed = [key for key in sorted({*self.base.units, *self.head.units}) if self.differs(key)]
        self.users: dict[Key, set[Key]] = {}
        for library in (self.base, self.head) if self.changed else ():
            for key in library.units:
                for used in library.uses(key):
                    self.users.setdefault(used, set()).add(key)
        #: For each changed definition, those that reach it, each with the number of hops.
        self.reachers = {key: self.reaching(key) for key in self.changed}

    def differs(self, key: Key) -> bool:
        if self.base.texts.get(key[0]) == self.head.texts.get(key[0]) or re.fullmatch(r"__\w+__", key[1]):
            return False
        before, after = self.base.units.get(key), self.head.units.get(key)
        return (before and before.meaning()) != (after and after.meaning())

    def reaching(self, changed: Key) -> dict[Key, int]:
        hops, queue = {changed: 0}, [changed]
        for key in queue:
            for user in sorted(self.users.get(key, set()) - hops.keys()):
                # A method is reached through its class, which is therefore as near.
                hops[user] = hops[key] + (key not in self.base.members.get(user, ()))
                queue.append(user)
        return hops

    def reached_by(self, key: Key) -> list[Key]:
        return [changed for changed, hops in self.reachers.items() if key in hops]

    def edited_callables(self) -> list[Key]:
        """Those that both sides have."""
        kept = (key for key in self.changed if key in self.base.units and key in self.head.units)
        return [key for key in kept if self.head.units[key].is_callable()]

    def targets(self) -> tuple[list[str], list[str], list[str]]:
        """Public callables: one of the nearest to each change, those as near, and the further ones in order."""
        public = self.base.public_names()
        nearest: dict[str, None] = {}
        others: list[tuple[int, str]] = []
        for reachers in self.reachers.values():
            found = sorted((hops, public[key]) for key, hops in reachers.items() if key in public)
            if found and not any(name in nearest for hops, name in found if hops == found[0][0]):
                nearest[found[0][1]] = None
            others += [(hops - found[0][0], name) for hops, name in found]
        rest = [name for name in dict.fromkeys(name for _, name in sorted(others)) if name not in nearest]
        as_near = [name for name in rest if (0, name) in others]
        return list(nearest), as_near, rest[len(as_near) :]

    def new_lines(self, keys: Iterable[Key]) -> dict[str, list[int]]:
        """By file, the lines of head's statements that base does not have."""
        lines: dict[str, list[int]] = {}
        for key in keys:
            if unit := self.head.units.get(key):
                old = {ast.dump(one) for one in simple_statements(self.base.units.get(key, Unit(unit.path)))}
                new = [one.lineno for one in simple_statements(unit) if ast.dump(one) not in old]
                lines[str(unit.path)] = sorted({*lines.get(str(unit.path), ()), *new})
        return lines

    def constants(self, keys: Iterable[Key]) -> list[str | int | float]:
        """Those in changed code, on either side: behaviour is likely to turn on them."""
        units = (library.units[key] for key in keys for library in (self.head, self.base) if key in library.units)
        nodes = (node for unit in units for statement in unit.statements for node in ast.walk(bare(statement)))
        values = (node.value for node in nodes if isinstance(node, ast.Constant) and not isinstance(node.value, bool))
        kept = (one for one in values if isinstance(one, (int, float)) or (isinstance(one, str) and 0 < len(one) <= 24))
        return list(dict.fromkeys(kept))
