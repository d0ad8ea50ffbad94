"""Rewrites a module of the repository so that it tells the recorder of its calls.

A callee is still called from the frame that names it, so warnings and tracebacks are as they were: `f(x)` becomes
`done(prepare(site, f, x)())`. Each function and loop keeps its first form too, for when it has been seen enough.
One that makes a function does not, as that function would never be recorded, however seldom it ran itself.
"""

from __future__ import annotations

import ast
import sys
from zlib import crc32

from twinrun_harness.calls import origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORDER = "__twinrun__"
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{
        ast.Eq: "==",
        ast.NotEq: "!=",
        ast.Lt: "<",
        ast.LtE: "<=",
        ast.Gt: ">",
        ast.GtE: ">=",
        ast.In: "in",
        ast.NotIn: "in",
    },
}
_TELL_NOTHING = frozenset(("super", "isinstance", "issubclass", "type", "id", "print", "range", "locals", "globals"))
_LEFT_AS_THEY_ARE = frozenset(("annotation", "returns", "type_params", "pattern", "ctx", "op", "ops"))
# These read a function's bytecode.
_COMPILERS = frozenset(("jit", "njit", "vectorize", "guvectorize", "cfunc"))
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_LOAD = ast.Load()


def _copy(node: Any, **changes: object) -> Any:
    copy = ast.AST.__new__(type(node))
    copy.__dict__.update(node.__dict__, **changes)
    return copy


def _at(where: Any, kind: type, /, **fields: object) -> Any:
    node: Any = ast.AST.__new__(kind)
    line, column = where.lineno, where.col_offset
    node.__dict__.update(fields, lineno=line, end_lineno=line, col_offset=column, end_col_offset=column)
    return node


def _member(where: Any, name: str) -> Any:
    return _at(where, ast.Attribute, value=_at(where, ast.Name, id=RECORDER, ctx=_LOAD), attr=name, ctx=_LOAD)


def _tell(where: Any, method: str, *arguments: Any, keywords: list[ast.keyword] | None = None) -> Any:
    nodes = [_at(where, ast.Constant, value=one, kind=None) if type(one) is str else one for one in arguments]
    return _at(where, ast.Call, func=_member(where, method), args=nodes, keywords=keywords or [])


def _last_name(node: ast.AST) -> str:
    """Empty for one of pytest's own variables."""
    name = node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
    return "" if name.startswith("@") else name


def _dotted(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]


def _makes_a_function(node: Any) -> bool:
    """Of a statement. A lambda that is only handed to a call, as a key for sorting is, seldom outlives it."""
    if isinstance(node, (ast.Return, ast.Assign)):
        return isinstance(node.value, ast.Lambda)
    inner = (one for block in _BLOCKS for one in getattr(node, block, ()))
    return isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) or any(map(_makes_a_function, inner))


class Rewriter:
    """It leaves the tree that it is given as it is. A site is a place's file, line, mark, name and package."""

    def __init__(self, file: str, source: bytes) -> None:
        self._file = file[len(origins.ROOT) :]
        self._lines = [line.strip() for line in source.splitlines()]
        self._imports: dict[str, str] = {}
        self._is_a_copy = self._yields = False
        # Where a call names a package, and which packages are imported at all and for their effect.
        self.sites: list[str] = []
        self.imported: dict[str, bool] = {}
        # Of each module that it names. The result depends on nothing else that is installed.
        self.packages: dict[str, str] = {}

    def visit(self, node: Any) -> Any:
        if type(node) is list:
            visited = [self.visit(item) for item in node]
            return [one for item in visited for one in (item if type(item) is list else [item])]
        if not isinstance(node, ast.AST) or type(node) in (ast.Name, ast.Constant):
            return node
        return getattr(self, f"_visit_{type(node).__name__.lower()}", self._inside)(node)

    def _inside(self, node: Any) -> Any:
        fields = (name for name in node._fields if name not in _LEFT_AS_THEY_ARE)
        return _copy(node, **{name: self.visit(getattr(node, name, None)) for name in fields})

    def _site(self, node: Any, name: str, package: str = "", last_line: int = 0) -> str:
        mark = crc32(b"\n".join(self._lines[node.lineno - 1 : last_line or node.lineno]))
        return f"{self._file}\t{node.lineno}\t{mark}\t{name}\t{package}"

    def _package_of(self, module: str) -> str:
        return self.packages.setdefault(module, origins.of_import(module))

    def _bind(self, node: Any, name: str, module: str) -> str:
        package = self._package_of(module)
        self._imports[name] = module
        if package in origins.NO_PACKAGE:
            return ""
        # A linter is told so of an import whose name is not used.
        self.imported[package] = self.imported.get(package, False) or b"noqa" in self._lines[node.lineno - 1]
        return package

    def _visit_import(self, node: ast.Import) -> Any:
        for alias in node.names:
            outermost = alias.name.partition(".")[0]
            self._bind(node, alias.asname or outermost, alias.name)
            self._imports[alias.asname or outermost] = alias.name if alias.asname else outermost
        return node

    def _visit_importfrom(self, node: ast.ImportFrom) -> Any:
        statements: list[Any] = [node]
        for alias in node.names:
            name = alias.asname or alias.name
            package = self._bind(node, name, "" if node.level else f"{node.module}.{alias.name}")
            if package and alias.name[0] not in "_*":
                value = _at(node, ast.Name, id=name, ctx=_LOAD)
                told = _tell(node, "imported", self._site(node, alias.name, package), node.module, value)
                statements.append(_at(node, ast.Expr, value=told))
        return statements

    def _prepared(self, node: ast.Call) -> Any:
        """The call without the `done` around it, or None where it tells nothing."""
        first, *rest = _dotted(node.func)
        if (first in _TELL_NOTHING and not rest) or (first.startswith("@py") and rest):
            return None
        package = self._package_of(".".join([self._imports[first], *rest])) if first in self._imports else ""
        site = self._site(node, _last_name(node.func), "" if package in origins.NO_PACKAGE else package)
        if package not in origins.NO_PACKAGE:
            self.sites.append(site)
        callee = self._inside(node.func) if isinstance(node.func, ast.Attribute) else self.visit(node.func)
        prepared = _tell(node, "prepare", site, callee, *self.visit(node.args), keywords=self.visit(node.keywords))
        return _copy(node, func=prepared, args=[], keywords=[])

    def _visit_call(self, node: ast.Call) -> Any:
        call = self._prepared(node)
        return _tell(node, "done", call) if call else self._inside(node)

    def _visit_expr(self, node: ast.Expr) -> Any:
        call = self._prepared(node.value) if isinstance(node.value, ast.Call) else None
        return _copy(node, value=_tell(node.value, "dropped", call)) if call else self._inside(node)

    def _visit_await(self, node: ast.Await) -> Any:
        call = self._prepared(node.value) if isinstance(node.value, ast.Call) else None
        awaited = call or _tell(node, "awaits", self._site(node, "await"), self.visit(node.value))
        return _tell(node, "done", _copy(node, value=awaited))

    def _visit_attribute(self, node: ast.Attribute) -> Any:
        if not isinstance(node.ctx, ast.Load) or node.attr[0] == "_":
            return self._inside(node)
        owner = _tell(node, "reads", self._site(node, node.attr), self.visit(node.value))
        return _tell(node, "done", _copy(node, value=owner))

    def _operation(self, node: Any, sign: str, left: ast.AST, right: ast.AST) -> Any:
        prepared = _tell(node, "operate", self._site(node, sign), sign, self.visit(left), self.visit(right))
        return _tell(node, "done", _at(node, ast.Call, func=prepared, args=[], keywords=[]))

    def _visit_binop(self, node: ast.BinOp) -> Any:
        if isinstance(node.left, ast.Constant) and (
            isinstance(node.right, ast.Constant) or isinstance(node.op, ast.Mod)
        ):
            return self._inside(node)
        return self._operation(node, _OPERATORS[type(node.op)], node.left, node.right)

    def _visit_compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1 or type(node.ops[0]) not in _OPERATORS:
            return self._inside(node)
        result = self._operation(node, _OPERATORS[type(node.ops[0])], node.left, node.comparators[0])
        return _at(node, ast.UnaryOp, op=ast.Not(), operand=result) if isinstance(node.ops[0], ast.NotIn) else result

    def _visit_subscript(self, node: Any) -> Any:
        # Python 3.8 has a node around the key.
        key = node.slice.value if type(node.slice).__name__ == "Index" else node.slice
        parts = [key, *getattr(key, "elts", [])]
        if not isinstance(node.ctx, ast.Load) or any("Slice" in type(part).__name__ for part in parts):
            return self._inside(node)
        return self._operation(node, "[]", node.value, key)

    def _visit_comprehension(self, node: ast.comprehension) -> Any:
        visited = self._inside(node)
        if not node.is_async:
            visited.iter = _tell(node.iter, "each", self._site(node.iter, "for"), visited.iter)
        return visited

    def _visit_yield(self, node: ast.Yield) -> Any:
        self._yields = True
        given = node.value and _tell(node, "gives", self._site(node, "yield"), self.visit(node.value))
        return _copy(node, value=given)

    def _visit_return(self, node: ast.Return) -> Any:
        return _copy(node, value=node.value and _tell(node, "leave", self.visit(node.value)))

    def _visit_excepthandler(self, node: ast.ExceptHandler) -> Any:
        first = node.body[0]
        return _copy(node, body=[_at(first, ast.Expr, value=_tell(first, "caught")), *self.visit(node.body)])

    def _visit_with(self, node: ast.With) -> Any:
        visited = self._inside(node)
        visited.items.append(ast.withitem(context_expr=_member(node, "block"), optional_vars=None))
        return visited

    def _visit_if(self, node: ast.If) -> Any:
        last = node.body[-1]
        given = getattr(last.exc, "args", []) if isinstance(last, ast.Raise) else []
        is_pytests = any(_dotted(getattr(one, "func", one))[0].startswith("@") for one in given)
        return node if is_pytests else self._inside(node)

    def _visit_typealias(self, node: Any) -> Any:
        return node

    def _visit_global(self, node: Any) -> Any:
        """The first form comes first, and may declare a name only once."""
        return _at(node, ast.Pass) if self._is_a_copy else node

    _visit_nonlocal = _visit_global

    def _recorded(self, body: list[Any], *, is_only_form: bool) -> list[Any]:
        was, self._is_a_copy = self._is_a_copy, self._is_a_copy or not is_only_form
        visited: list[Any] = self.visit(body)
        self._is_a_copy = was
        return visited

    @staticmethod
    def _either(is_recorded: Any, body: list[Any], recorded: list[Any], *, is_only_form: bool) -> list[Any]:
        if is_only_form:
            return [_at(body[0], ast.Expr, value=is_recorded), *recorded]
        unless = _at(body[0], ast.UnaryOp, op=ast.Not(), operand=is_recorded)
        return [_at(body[0], ast.If, test=unless, body=body, orelse=recorded)]

    def _visit_for(self, node: Any) -> Any:
        is_only_form = any(map(_makes_a_function, node.body))
        site, first, recorded = (
            self._site(node, "for"),
            node.body[0],
            self._recorded(node.body, is_only_form=is_only_form),
        )
        changes = {"orelse": self.visit(node.orelse)}
        if isinstance(node, ast.For):
            changes["iter"] = _tell(node.iter, "each", site, self.visit(node.iter))
        elif isinstance(node, ast.AsyncFor) and isinstance(node.target, ast.Name):
            changes["iter"] = _tell(node.iter, "streams", site, self.visit(node.iter))
            item = _at(first, ast.Name, id=node.target.id, ctx=_LOAD)
            recorded.insert(0, _at(first, ast.Expr, value=_tell(first, "streamed", site, item)))
        elif isinstance(node, ast.While):
            changes["test"] = self.visit(node.test)
        body = self._either(_tell(first, "again", site), node.body, recorded, is_only_form=is_only_form)
        return _copy(node, body=body, **changes)

    _visit_asyncfor = _visit_while = _visit_for

    def _entry(self, node: Any, where: Any, method: str, name: str) -> Any:
        signature = node.args
        parameters = [*signature.posonlyargs, *signature.args, signature.vararg, *signature.kwonlyargs, signature.kwarg]
        names = [parameter.arg for parameter in parameters if parameter]
        has_receiver = names[:1] in (["self"], ["cls"])
        values = [_at(where, ast.Name, id=one, ctx=_LOAD) for one in names[has_receiver:]]
        site = self._site(node, name, "self" if has_receiver else "", node.end_lineno)
        return _tell(where, method, site, _at(where, ast.Tuple, elts=values, ctx=_LOAD))

    def _visit_lambda(self, node: ast.Lambda) -> Any:
        entry = self._entry(node, node.body, "enter_only", "lambda")
        return _copy(node, body=_at(node.body, ast.IfExp, test=entry, body=self.visit(node.body), orelse=node.body))

    def _visit_functiondef(self, node: Any) -> Any:
        skipped = int(ast.get_docstring(node, clean=False) is not None)
        body, decorators = node.body[skipped:], {_last_name(getattr(one, "func", one)) for one in node.decorator_list}
        if not body or decorators & _COMPILERS:
            return node
        # A test runs only once.
        is_only_form = node.name.startswith("test_") or any(map(_makes_a_function, body))
        outer = self._yields, self._is_a_copy
        self._yields = self._is_a_copy = False
        recorded = self._recorded(body, is_only_form=is_only_form)
        entry = self._entry(node, body[0], "enter_only" if self._yields else "enter", node.name)
        self._yields, self._is_a_copy = outer
        # With no line of its own it adds no branch for a coverage tool to miss.
        nowhere = _copy(body[0], lineno=-1, col_offset=-1) if sys.version_info >= (3, 10) else body[0]
        item = ast.withitem(context_expr=_member(nowhere, "function"), optional_vars=None)
        scope = _at(nowhere, ast.With, items=[item], body=recorded, type_comment=None)
        whole = [*node.body[:skipped], *self._either(entry, body, [scope], is_only_form=is_only_form)]
        return _copy(node, body=whole, decorator_list=self.visit(node.decorator_list))

    _visit_asyncfunctiondef = _visit_functiondef
