"""Which public callables a diff reaches, by the names that definitions use. It errs towards too many."""

from __future__ import annotations

import ast
import copy
import re
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, Iterable, Iterator

from ..changes import Changes, Key
from ..steering import CHANGED, LEADING
from .harvest import dotted, parse
from .instrumenting import Spans

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SILENT = (ast.Pass, ast.Global, ast.Nonlocal, ast.Assert)
# An object's other special methods run wherever it is used, but these only where it is shown or stored.
ONLY_WHEN_ASKED = r"__(repr|getstate|setstate|reduce|reduce_ex|getnewargs|copy|deepcopy)__"
MOST_STEERED_BYTES = 400_000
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


def without_annotations(node: ast.AST) -> Iterator[ast.AST]:
    """Those of functions, which name types and run none of their code."""
    queue = [node]
    for one in queue:
        skipped = getattr(one, "returns", None), one.annotation if isinstance(one, ast.arg) else None
        queue += [child for child in ast.iter_child_nodes(one) if child not in skipped]
        yield one


def is_for_other_occasions(test: ast.expr) -> bool:
    """What stands under such an `if` does not run when the module is imported."""
    is_main = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq) and dotted(test.left) == "__name__"
    return is_main or dotted(test).endswith("TYPE_CHECKING")


def flattened(body: Iterable[Any]) -> Iterator[ast.stmt]:
    """Definitions may stand under `if` and `try`."""
    for one in body:
        if isinstance(one, (ast.If, ast.Try, ast.ExceptHandler)):
            if isinstance(one, ast.If) and is_for_other_occasions(one.test):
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
        #: The functions that a decorator such as `@show.register` hands to a definition.
        self.registered: dict[Key, list[Key]] = {}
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
            for decorator in statement.decorator_list:
                owner, _, how = dotted(getattr(decorator, "func", decorator)).partition(".")
                if how and (module, owner) in self.units and not self.units[module, owner].origin:
                    self.registered.setdefault((module, owner), []).append((module, statement.name))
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
        named, attributes = self.mentions(key)
        rare = (one for one in attributes if not any(hasattr(kind, one) for kind in (str, list, dict, set)))
        return {*named, *self.members.get(key, ()), *(one for name in rare for one in self.methods.get(name, ()))} - {
            key
        }

    def runnable(self, roots: Iterable[Key], through_data: bool = True) -> set[Key]:
        """What these may run. A method counts where its class is named, and its own name is used.

        A constant may hold a function, or only have been made by it as the module was imported.
        """
        found: set[Key] = set()
        attributes: set[str] = set()
        new = {key for key in roots if key in self.units}
        while new:
            found |= new
            for key in [one for one in new if through_data or self.units[one].is_callable() or self.units[one].origin]:
                named, used = self.mentions(key)
                stored = set() if key[1] else self.handed_on(key)
                new |= {one for one in named if key[1] or one[1] in stored}
                attributes |= used if key[1] else set()
            for member in (one for key in found for one in self.members.get(key, ())):
                name = member[1].partition(".")[2]
                is_special = name.endswith("__") and not re.fullmatch(ONLY_WHEN_ASKED, name)
                is_chosen_by_name = "getattr" in attributes and not name.endswith("__")
                new |= {member} if name in attributes or is_special or is_chosen_by_name else set()
            new -= found
        return found

    def handed_on(self, key: Key) -> set[str]:
        """The names that loose statements store somewhere. What they only call has run by the end of the import."""
        nodes = [node for statement in self.units[key].statements for node in ast.walk(statement)]
        used_up = {
            id(one.func if isinstance(one, ast.Call) else one.value)
            for one in nodes
            if isinstance(one, (ast.Call, ast.Attribute))
        }
        return {one.id for one in nodes if isinstance(one, ast.Name) and id(one) not in used_up}

    def mentions(self, key: Key) -> tuple[set[Key], set[str]]:
        """The definitions that it names, and the attributes that it uses of unknown objects."""
        (module, name), unit = key, self.units[key]
        owner = name.partition(".")[0]
        found = {(module, ""), self.find(*unit.origin) if unit.origin else None, *self.registered.get(key, ())}
        attributes: set[str] = set()
        for node in (node for statement in unit.statements for node in without_annotations(statement)):
            if isinstance(node, ast.Call) and dotted(node.func) == "getattr" and node.args[1:]:
                attributes.add(str(node.args[1].value) if isinstance(node.args[1], ast.Constant) else "getattr")
            if isinstance(node, ast.Name):
                found.update(
                    (self.find(module, node.id), (module, f"{owner}.{node.id}") if key in self.members else None)
                )
            elif isinstance(node, ast.ImportFrom):
                ends = [one for one in self.texts if one.endswith(node.module or module.partition(".")[0])]
                found.update(self.find(origin, alias.name) for origin in ends for alias in node.names)
            elif isinstance(node, ast.Attribute):
                first, *middle = dotted(node.value).split(".")
                imported = self.units.get((module, first))
                if imported and imported.origin:
                    found.add(self.find(".".join(filter(None, [*imported.origin, *middle])), node.attr))
                elif first in ("self", "cls") and not middle and (module, f"{owner}.{node.attr}") in self.units:
                    found.add((module, f"{owner}.{node.attr}"))
                is_of_a_library = (
                    imported and imported.origin and imported.origin[0].partition(".")[0] not in self.texts
                )
                attributes.update([] if is_of_a_library else [node.attr])
        return {one for one in found if one and one in self.units and one != key}, attributes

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
                aliases = []
                for _ in range(8):
                    aliases += [key] if key else []
                    origin = key and self.units[key].origin
                    key = self.find(*origin) if origin and not (key and self.units[key].statements) else key
                if (
                    key
                    and is_offered
                    and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
                    and self.units[key].is_callable()
                ):
                    # A name may be switched to another definition, with no edit to either.
                    for one in (key, *aliases):
                        found.setdefault(one, found.get(key, f"{module}:{name}"))
        return found


class Diff(Changes):
    def __init__(self, base_site: Path, head_site: Path) -> None:
        self.base, self.head = Library(base_site), Library(head_site)
        changed = [key for key in sorted({*self.base.units, *self.head.units}) if self.differs(key)]
        users: dict[Key, set[Key]] = {}
        for library in (self.base, self.head) if changed else ():
            for key in library.units:
                for used in library.uses(key):
                    users.setdefault(used, set()).add(key)
        super().__init__(changed, users, self.base.members)

    def public_names(self) -> dict[Key, str]:
        return self.base.public_names()

    def differs(self, key: Key) -> bool:
        if self.base.texts.get(key[0]) == self.head.texts.get(key[0]) or re.fullmatch(r"__\w+__", key[1]):
            return False
        before, after = self.base.units.get(key), self.head.units.get(key)
        return (before and before.meaning()) != (after and after.meaning())

    def run_by(self, roots: list[Key], through_data: bool = True) -> list[Key]:
        """The changed definitions that these can run, the nearest first."""
        found = self.base.runnable(roots, through_data) | self.head.runnable(roots, through_data)
        return sorted(
            (key for key in self.changed if key in found), key=lambda key: self.reachers[key].get(roots[0], 99)
        )

    def spans(self, library: Library, roots: list[Key]) -> Spans:
        """Where to steer: through all that the roots can run, towards what has changed or reads a changed constant."""
        runnable = library.runnable(roots)
        data = [key for key in self.changed if key in runnable and key[1] and not library.units[key].is_callable()]
        changed = {*self.changed, *(user for key in data for user in self.users.get(key, ()))}
        leading = {key for hops in self.reachers.values() for key in hops} or runnable
        spans: Spans = {str(library.units[key].path): [] for key in roots if key in library.units}
        # What reads the input may not lead to a change itself, as a lexer does not.
        paths = sorted({library.units[key].path for key in runnable}, key=lambda path: (path.stat().st_size, path))
        sizes = accumulate(path.stat().st_size for path in paths)
        spans.update((str(path), []) for path, size in zip(paths, sizes) if size <= MOST_STEERED_BYTES)
        for key in sorted(leading & (runnable | changed) & library.units.keys()):
            unit, rank = library.units[key], CHANGED if key in changed else LEADING
            own = (one for one in unit.statements if not isinstance(one, ast.ClassDef))
            spans.setdefault(str(unit.path), []).extend([one.lineno, one.end_lineno or 0, rank] for one in own)
        return spans

    def edited_callables(self) -> list[Key]:
        """Those that both sides have."""
        kept = (key for key in self.changed if key in self.base.units and key in self.head.units)
        return [key for key in kept if self.head.units[key].is_callable()]

    def new_lines(self, keys: Iterable[Key], only_returns: bool = False) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for key in keys:
            if unit := self.head.units.get(key):
                old = {ast.dump(one) for one in simple_statements(self.base.units.get(key, Unit(unit.path)))}
                wanted = (one for one in simple_statements(unit) if isinstance(one, ast.Return) or not only_returns)
                new = [one.lineno for one in wanted if ast.dump(one) not in old]
                lines[str(unit.path)] = sorted({*lines.get(str(unit.path), ()), *new})
        return lines

    def constants(self, keys: Iterable[Key]) -> list[str | int | float]:
        units = (library.units[key] for key in keys for library in (self.head, self.base) if key in library.units)
        nodes = (node for unit in units for statement in unit.statements for node in ast.walk(bare(statement)))
        values = (node.value for node in nodes if isinstance(node, ast.Constant) and not isinstance(node.value, bool))
        kept = (one for one in values if isinstance(one, (int, float)) or (isinstance(one, str) and 0 < len(one) <= 24))
        return list(dict.fromkeys(kept))
