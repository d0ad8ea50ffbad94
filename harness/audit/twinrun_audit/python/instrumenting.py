"""Inside a side: has modules tell `feeling` which branches they take and what they compare. Nothing else changes."""

from __future__ import annotations

import ast
import re
import sys
from importlib.machinery import SourceFileLoader
from itertools import count
from types import CodeType
from typing import Any, Dict, List

from ..steering import ASIDE, RANKS

#: By file: the first line, the last line and the rank of each definition that has one.
Spans = Dict[str, List[List[int]]]

HIT, FIRST, NEXT = "_twinrun_hit", "_twinrun_first", "_twinrun_next"
ON_RECEIVER = r"is(alnum|alpha|ascii|decimal|digit|lower|numeric|space|upper)"
CONVERTING = r"lower|upper|casefold|title|capitalize|[lr]?strip|split(lines)?|encode|int|float"
ON_ARGUMENT = r"(starts|ends)with|r?(find|index|partition|split)|count|replace|[lr]?strip|remove(prefix|suffix)"
ON_ARGUMENT += r"|get|pop|translate|issuperset|isdisjoint|intersection"
SEARCHES = r"(full)?match|search|subn?|findall|finditer|split"
_numbers = count()


def install(spans: Spans) -> None:
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if loader.path not in spans:
            return usual(loader, name)
        # A long chain of `elif` is a deep tree.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + 10_000)
        tree = Instrumenter(spans[loader.path]).visit(ast.parse(loader.get_data(loader.path)))
        code: CodeType = compile(ast.fix_missing_locations(tree), loader.path, "exec", dont_inherit=True)
        sys.setrecursionlimit(limit)
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def is_constant(node: ast.AST) -> bool:
    """Literals, arithmetic on them, and names in capitals."""
    if isinstance(node, (ast.Name, ast.Attribute)):
        return (node.id if isinstance(node, ast.Name) else node.attr).isupper()
    if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Tuple)):
        return all(is_constant(one) for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr))
    return isinstance(node, ast.Constant)


def told(function: str, *arguments: Any) -> ast.Call:
    given = [one if isinstance(one, ast.expr) else ast.Constant(one) for one in arguments]
    return ast.Call(ast.Name(function, ast.Load()), given, [])


class Instrumenter(ast.NodeTransformer):
    def __init__(self, spans: list[list[int]]) -> None:
        self.ranks: dict[int, int] = {}
        for first, last, rank in sorted(spans, key=lambda span: -span[2]):
            self.ranks.update(dict.fromkeys(range(first, last + 1), rank))

    def site(self, node: Any) -> int:
        return next(_numbers) * RANKS + self.ranks.get(node.lineno, ASIDE)

    def pair(self, node: ast.expr, what: str, first: ast.expr, second: ast.expr) -> tuple[ast.expr, ast.expr]:
        site = self.site(node)
        return told(FIRST, site, first), told(NEXT, site, what, second)

    def marked(self, node: ast.expr) -> ast.expr:
        return ast.copy_location(ast.BoolOp(ast.Or(), [told(HIT, self.site(node)), node]), node)

    def visit(self, node: Any) -> Any:
        is_pattern = type(node).__name__.startswith("Match") and not hasattr(node, "cases")
        if is_pattern or isinstance(node, ast.arg):
            return node
        # An annotation may be kept as its text.
        held = {name: getattr(node, name) for name in ("annotation", "returns") if hasattr(node, name)}
        node.__dict__.update(dict.fromkeys(held))
        super().generic_visit(node)
        node.__dict__.update(held)
        for name in ("body", "orelse") if not isinstance(node, (ast.Module, ast.ClassDef)) else ():
            block = getattr(node, name, None)
            if block and isinstance(block, list):
                is_documented = isinstance(getattr(block[0], "value", None), ast.Constant)
                mark = ast.copy_location(ast.Expr(told(HIT, self.site(block[0]))), block[0])
                block.insert(is_documented and isinstance(block[0], ast.Expr), mark)
        watch = getattr(self, f"watch_{type(node).__name__.lower()}", None)
        if watch:
            watch(node)
        return node

    def watch_if(self, node: ast.If) -> None:
        node.orelse = node.orelse or [ast.copy_location(ast.Expr(told(HIT, self.site(node))), node)]

    def watch_ifexp(self, node: ast.IfExp) -> None:
        node.body, node.orelse = self.marked(node.body), self.marked(node.orelse)

    def watch_boolop(self, node: ast.BoolOp) -> None:
        node.values[1:] = map(self.marked, node.values[1:])

    def watch_compare(self, node: ast.Compare) -> None:
        operands = [node.left, *node.comparators]
        fixed = list(map(is_constant, operands))
        for at, sign in enumerate(node.ops):
            tested: Any = operands[at]
            if getattr(getattr(tested, "func", None), "id", "") == "type" and len(tested.args) == 1:
                tested.args[0], operands[at + 1] = self.pair(node, "isinstance", tested.args[0], operands[at + 1])
            elif not isinstance(sign, (ast.Is, ast.IsNot)):
                order = "limit" if fixed[at + 1] else "turned" if fixed[at] else "versus"
                what = "in" if isinstance(sign, (ast.In, ast.NotIn)) else order
                operands[at : at + 2] = self.pair(node, what, operands[at], operands[at + 1])
        node.left, node.comparators = operands[0], operands[1:]

    def watch_binop(self, node: ast.BinOp) -> None:
        what = {ast.BitAnd: "mask", ast.Mod: "modulo"}.get(type(node.op))
        if what and not isinstance(getattr(node.left, "value", None), str):
            node.left, node.right = self.pair(node, what, node.left, node.right)

    def watch_subscript(self, node: Any) -> None:
        # Python 3.8 wraps a key in an `Index`.
        holder, field = (node.slice, "value") if type(node.slice).__name__ == "Index" else (node, "slice")
        key = getattr(holder, field)
        if isinstance(node.ctx, ast.Load) and type(key).__name__ not in ("Tuple", "Starred", "Slice", "ExtSlice"):
            node.value, key = self.pair(node, "get", node.value, key)
            setattr(holder, field, key)

    def watch_match(self, node: Any) -> None:
        inside = (part for case in node.cases for part in ast.walk(case.pattern))
        values = ast.Tuple([part for part in inside if isinstance(part, ast.Constant)], ast.Load())
        table, subject = self.pair(node, "get", values, node.subject)
        node.subject = ast.Subscript(ast.Tuple([table, subject], ast.Load()), ast.Constant(1), ast.Load())

    def watch_call(self, node: ast.Call) -> None:
        function, given = node.func, node.args
        if any(isinstance(one, ast.Starred) for one in given):
            return
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        if not isinstance(function, ast.Attribute):
            if name in ("isinstance", "int", "divmod") and len(given) == 2:
                given[:] = self.pair(node, name.replace("divmod", "modulo"), *given)
            elif given and re.fullmatch(CONVERTING, name):
                given[0] = told(NEXT, self.site(node), "converted", given[0])
            elif given and re.search(SEARCHES, name):
                node.func, given[-1] = self.pair(node, "bound", function, given[-1])
        elif getattr(function.value, "id", "") == "re" and re.fullmatch(SEARCHES, name) and len(given) > 1:
            at = 2 if name.startswith("sub") and len(given) > 2 else 1
            given[0], given[at] = self.pair(node, f"re.{name}", given[0], given[at])
        elif given and re.fullmatch(f"{ON_ARGUMENT}|{SEARCHES}", name):
            at = int(name.startswith("sub") and len(given) > 1)
            if len(given) > 1 and re.fullmatch("(full)?match|search|startswith", name):
                site = self.site(node)
                function.value, given[0] = told(FIRST, site, function.value), told(FIRST, -site - 1, given[0])
                given[1] = told(NEXT, site, f"{name} from", given[1])
            else:
                function.value, given[at] = self.pair(node, name, function.value, given[at])
        elif re.fullmatch(f"{ON_RECEIVER}|{CONVERTING}", name):
            what = name if name.startswith("is") else "converted"
            function.value = told(NEXT, self.site(node), what, function.value)
