"""Finds calls and literals in a project's tests, docs and source, by reading them. None of it is run."""

from __future__ import annotations

import ast
import builtins
import doctest
import operator
import re
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence

from ..picking import spread
from ..samples import LARGEST_FILE, is_aside
from ..terms import UNKNOWN, Code, Node, Term, call, is_a, keyword, with_size

# The values that an expression takes, one for each row of a test's parameters. `UNKNOWN` keeps the rows in step.
Rows = List[Term]
Scope = Dict[str, Rows]

MOST_ROWS = 600
MOST_FILES = 60
LONGEST_LITERAL = 300
# What an input may be made with, beside the project's own names: none of it reads a file or the network.
PURE_MODULES = {"collections", "datetime", "decimal", "fractions", "io", "itertools", "math", "operator"}
PURE_MODULES |= {"re", "string"}
PURE_BUILTINS = {"abs", "bool", "bytearray", "bytes", "complex", "dict", "enumerate", "float", "frozenset", "int"}
PURE_BUILTINS |= {"len", "list", "map", "max", "min", "range", "reversed", "set", "slice", "sorted", "str", "sum"}
PURE_BUILTINS |= {"iter", "tuple", "zip"}
ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def parse(text: str | bytes) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def examples(text: str) -> Iterator[str]:
    """Doctests, and the code blocks of Markdown and reStructuredText."""
    with suppress(ValueError):
        yield from (example.source for example in doctest.DocTestParser().get_examples(text))
    yield from map(textwrap.dedent, re.findall(r"(?s)```\w*\r?\n(.*?)```", text))
    yield from map(textwrap.dedent, re.findall(r"::[^\n]*\n\s*\n((?:[ \t]+[^\n]*\n|\n)+)", text))


def files_naming(word: str, folders: Sequence[Path]) -> list[tuple[Path, str]]:
    """Those that name it most come first."""
    found: dict[str, Path] = {}
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            is_readable = path.suffix in (".py", ".md", ".rst", ".txt") and path.is_file()
            if not is_readable or is_aside(path.relative_to(folder)):
                continue
            if path.stat().st_size <= LARGEST_FILE:
                text = path.read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")
                found.setdefault(text, path)
    counted = [(len(re.findall(rf"\b{word}\b", text)), path, text) for text, path in found.items() if word in text]
    return [(path, text) for count, path, text in sorted(counted, key=lambda one: -one[0]) if count][:MOST_FILES]


def in_step(columns: Sequence[Rows]) -> list[tuple[Term, ...] | None]:
    """Row by row; `None` for a row with a value that is not known."""
    rows = (
        tuple(column[index % len(column)] for column in columns) for index in range(max(map(len, columns), default=1))
    )
    return [None if any(value is UNKNOWN for value in row) else row for row in rows]


def nodes(kind: str, columns: Sequence[Rows], name: str = "") -> Rows:
    return [UNKNOWN if row is None else Node(kind, row, name) for row in in_step(columns)]


def items_of(rows: Rows) -> Rows:
    found = [item for row in rows if isinstance(row, Node) and is_a(row, "list", "tuple", "set") for item in row.parts]
    return spread(found, MOST_ROWS) or [UNKNOWN]


def folded(sign: ast.operator, left: Any, right: Any) -> Term:
    if is_a(left, "list", "tuple") and is_a(right, left.kind) and isinstance(sign, ast.Add):
        return Node(left.kind, left.parts + right.parts)
    numbers = [one for one in (left, right) if isinstance(one, (int, float))]
    if isinstance(sign, ast.Pow) and len(numbers) == 2 and 0 < left < 1e4 and abs(right) <= 64:
        return left**right  # type: ignore[no-any-return]
    if len(numbers) == 2 or all(abs(number) < 200 for number in numbers):
        with suppress(KeyError, TypeError, ArithmeticError):
            value: Term = ARITHMETIC[type(sign)](left, right)
            return UNKNOWN if isinstance(value, (str, bytes)) and len(value) > 10_000 else value
    return UNKNOWN


class Harvest:
    def __init__(self, packages: set[str], imports: dict[str, str]) -> None:
        self.packages = packages
        #: For each name that a term may use, the statement that imports it.
        self.imports = dict(imports)
        self.calls: list[Node] = []
        self.literals: list[str] = []
        self.own_names = {name: name for name in imports}
        self.origins: dict[str, str] = {}
        self.lines: list[bytes] = []

    def read(self, path: Path, text: str) -> None:
        self.origins = {}
        scope: Scope = {}
        tree = parse(text) if path.suffix == ".py" else None
        prose = [text] if path.suffix != ".py" else []
        with suppress(RecursionError):
            if tree:
                self.read_code(text, tree, scope)
                texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
                prose = [one for one in texts if isinstance(one, str) and ">>>" in one]
            for source in (source for one in prose for source in examples(one)):
                if tree := parse(source):
                    self.read_code(source, tree, scope)

    def read_code(self, text: str, tree: ast.Module, scope: Scope) -> None:
        self.lines = text.encode("utf-8", "replace").splitlines()
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) <= LONGEST_LITERAL:
                self.literals.append(node.value)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    self.origins[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom):
                module = min(self.packages, default="") if node.level else node.module
                self.origins.update({alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names})
        self.visit(tree, scope)

    def visit(self, node: ast.AST, scope: Scope) -> None:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            self.visit_function(node, scope)
            return
        if isinstance(node, ast.For):
            self.bind(node.target, items_of(self.rows(node.iter, scope)), scope)
        for loop in getattr(node, "generators", ()):
            self.bind(loop.target, items_of(self.rows(loop.iter, scope)), scope)
        if isinstance(node, ast.Call):
            self.note_call(node, scope)
        for child in ast.iter_child_nodes(node):
            self.visit(child, scope)
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self.bind(target, self.rows(node.value, scope), scope)

    def visit_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, scope: Scope) -> None:
        inner = dict(scope)
        for decorator in node.decorator_list:
            self.visit(decorator, scope)
            if (
                isinstance(decorator, ast.Call)
                and dotted(decorator.func).endswith("parametrize")
                and decorator.args[1:]
            ):
                given = self.rows(decorator.args[0], scope)[0]
                names = re.findall(r"\w+", given) if isinstance(given, str) else items_of([given])
                targets: list[ast.expr] = [ast.Name(str(name)) for name in names]
                rows = items_of(self.rows(decorator.args[1], scope))
                self.bind(targets[0] if len(targets) == 1 else ast.Tuple(targets), rows, inner)
        for statement in node.body:
            self.visit(statement, inner)
        # What `setUp` stores and what a fixture returns are used by the tests below them.
        scope.update({name: rows for name, rows in inner.items() if name.startswith("self.")})
        if node.decorator_list and isinstance(node.body[-1], ast.Return) and node.body[-1].value:
            scope[node.name] = self.rows(node.body[-1].value, inner)

    def note_call(self, node: ast.Call, scope: Scope) -> None:
        if dotted(node.func).endswith(("assertRaises", "raises")) and node.args[1:]:
            node = ast.Call(node.args[1], node.args[2:], node.keywords)
        self.calls += [row for row in self.rows(node, scope) if isinstance(row, Node) and row.kind == "call"]

    def bind(self, target: ast.expr, rows: Rows, scope: Scope) -> None:
        if not isinstance(target, (ast.Tuple, ast.List)):
            scope[dotted(target)] = rows
            return
        for index, element in enumerate(target.elts):
            parts = (row.parts if isinstance(row, Node) and is_a(row, "list", "tuple") else () for row in rows)
            self.bind(element, [row[index] if index < len(row) else UNKNOWN for row in parts], scope)

    def name_for(self, path: str) -> str | None:
        """What a dotted name is called in terms, if they may use it."""
        first, *rest = path.split(".")
        parts = [*self.origins.get(first, first).split("."), *rest]
        if not first or any(part.startswith("_") for part in parts):
            return None
        is_own = parts[0] in self.packages
        for index, part in enumerate(parts if is_own else parts[:1]):
            if part in self.own_names and (index == len(parts) - 1 or part[0].isupper()):
                return ".".join(parts[index:])
        if len(parts) == 1:
            return first if first in PURE_BUILTINS and first not in self.imports else None
        if not is_own and parts[0] not in PURE_MODULES:
            return None
        at = next((at for at, part in enumerate(parts) if at and part[0].isupper()), len(parts) - 1) if is_own else 1
        statement = f"from {'.'.join(parts[:at])} import {parts[at]}"
        if hasattr(builtins, parts[at]) or len(parts[at]) == 1:
            return None
        known = self.imports.setdefault(parts[at], statement)
        return ".".join(parts[at:]) if re.split(r"[ .]", known)[1] == parts[0] else None

    def rows(self, node: ast.expr, scope: Scope) -> Rows:
        if isinstance(node, ast.Constant):
            value = node.value
            return [value if value is None or isinstance(value, (int, float, str, bytes)) else Code(repr(value))]
        if isinstance(node, (ast.Name, ast.Attribute)):
            if dotted(node) and dotted(node) in scope:
                return scope[dotted(node)]
            name = self.name_for(dotted(node))
            return [Code(name) if name else UNKNOWN]
        if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
            return self.collection(type(node).__name__.lower(), node.elts, scope)
        if isinstance(node, ast.Dict) and all(node.keys):
            pairs = zip(node.keys, node.values)
            return nodes("dict", [nodes("pair", [self.rows(part, scope) for part in pair if part]) for pair in pairs])
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return [folded(ast.Mult(), -1, row) for row in self.rows(node.operand, scope)]
        if isinstance(node, ast.BinOp):
            operands = in_step([self.rows(node.left, scope), self.rows(node.right, scope)])
            return [folded(node.op, *row) if row else UNKNOWN for row in operands]
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
            inner = dict(scope)
            for loop in node.generators:
                self.bind(loop.target, items_of(self.rows(loop.iter, inner)), inner)
            items = tuple(row for row in self.rows(node.elt, inner) if row is not UNKNOWN)
            return [Node("list", items) if items else UNKNOWN]
        if isinstance(node, ast.Lambda):
            return [self.function(node)]
        return self.called(node, scope) if isinstance(node, ast.Call) else [UNKNOWN]

    def collection(self, kind: str, elements: list[ast.expr], scope: Scope) -> Rows:
        columns = [self.rows(element, scope) for element in elements]
        # A table of cases is of use even where an expected value or a whole row cannot be read.
        if all(len(column) == 1 for column in columns):
            return [Node(kind, tuple(column[0] for column in columns))]
        return nodes(kind, columns)

    def function(self, node: ast.Lambda) -> Term:
        used = {one.id for one in ast.walk(node.body) if isinstance(one, ast.Name)}
        is_closed = used <= {one.arg for one in node.args.args} | PURE_BUILTINS
        if not is_closed or node.lineno != node.end_lineno:
            return UNKNOWN
        # `ast.get_source_segment` splits the whole file anew for each call.
        source = self.lines[node.lineno - 1][node.col_offset : node.end_col_offset]
        return Code(with_size(source.decode("utf-8", "replace"), "n_"))

    def called(self, node: ast.Call, scope: Scope) -> Rows:
        path = dotted(node.func)
        if path.endswith("pytest.param"):
            return self.collection("tuple", node.args, scope) if node.args[1:] else self.rows(node.args[0], scope)
        name = None if path.partition(".")[0] in scope else self.name_for(path)
        columns = []
        if not name and isinstance(node.func, ast.Attribute):
            name = f".{node.func.attr}"
            columns.append([row if is_a(row, "call") else UNKNOWN for row in self.rows(node.func.value, scope)])
        if not name or any(one.arg is None for one in node.keywords):
            return [UNKNOWN]
        if len(node.args) == 1 and isinstance(node.args[0], ast.Starred) and not columns and not node.keywords:
            lists = self.rows(node.args[0].value, scope)
            return [
                call(name, *row.parts) if isinstance(row, Node) and row.kind != "call" else UNKNOWN for row in lists
            ]
        columns += [self.rows(argument, scope) for argument in node.args]
        for one in node.keywords:
            columns.append(
                [row if row is UNKNOWN else keyword(one.arg or "", row) for row in self.rows(one.value, scope)]
            )
        return nodes("call", columns, name)


def dotted(node: ast.AST) -> str:
    """Empty for what is no plain name or chain of attributes."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""
