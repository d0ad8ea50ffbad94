"""What a family that a model proposes may be made of.

Its arguments must be the same on both sides, or it could show a difference that is its own. So an expression is of
one of two kinds. *Data* is computed from literals alone, and has no address, path or order that could tell the sides
apart. An *argument* may also hold the project's objects, sets and iterators, but only ever hands them to the project.
"""

from __future__ import annotations

import ast
from typing import AbstractSet, Callable, Iterable

Bound = AbstractSet[str]
Rule = Callable[[ast.AST, Bound], bool]

CONSUMERS = {"list", "tuple", "dict", "sorted", "sum", "min", "max", "bytes"}
FUNCTIONS = CONSUMERS | {"range", "len", "str", "int", "float", "bool", "chr", "ord", "abs", "hex", "bin"}
ITERATORS = {"reversed", "enumerate", "zip"}
COLLECTIONS = {"list", "tuple", "set", "frozenset", "iter"}
# `format` reads any attribute that its template names.
METHODS = {name for name in dir(str) if not name.startswith(("_", "format"))}
OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice)
OPERATORS = (ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context)


def callee(function: ast.AST) -> str:
    """`a.b` for a dotted name, and `.b` for a method of anything else."""
    if isinstance(function, ast.Attribute):
        return f"{callee(function.value)}.{function.attr}"
    return function.id if isinstance(function, ast.Name) else ""


def given(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(one.value for one in call.keywords)]


class Grammar:
    def __init__(self, seeds: Iterable[str], imported: Iterable[str]) -> None:
        trees = [ast.parse(seed, mode="eval").body for seed in seeds]
        calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
        self.imported = set(imported)
        self.targets = {callee(tree.func) for tree in trees if isinstance(tree, ast.Call)}
        named = {callee(one.func) for one in calls}
        self.callees = self.targets | {name for name in named if name.partition(".")[0] in self.imported}
        self.known = {ast.dump(one) for call in calls for one in given(call)}

    def allows(self, source: str) -> bool:
        """`source` is a family at one size."""
        try:
            tree = ast.parse(source, mode="eval").body
            return isinstance(tree, ast.Call) and callee(tree.func) in self.targets and self.is_own_call(tree, set())
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False

    def is_own_call(self, node: ast.AST, bound: Bound) -> bool:
        if not isinstance(node, ast.Call) or callee(node.func) not in self.callees:
            return False
        if callee(node.func).startswith("."):
            receiver = getattr(node.func, "value", node.func)
            if not self.is_own_call(receiver, bound):
                return False
        return all(self.is_argument(one, bound) for one in given(node))

    def is_argument(self, node: ast.AST, bound: Bound) -> bool:
        if ast.dump(node) in self.known or self.is_own_call(node, bound) or self.is_iterable(node, bound):
            return True
        if isinstance(node, ast.Set):
            return all(self.is_argument(one, bound) for one in node.elts)
        if isinstance(node, (ast.SetComp, ast.GeneratorExp)):
            return self.is_loop(node, bound, self.is_argument)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) and isinstance(node.left, ast.List):
            return self.is_argument(node.left, bound) and self.is_data(node.right, bound)
        if isinstance(node, ast.Call) and self.builtin(node.func) in COLLECTIONS:
            return len(given(node)) == 1 and self.is_argument(given(node)[0], bound)
        return self.is_container(node, bound, self.is_argument)

    def is_data(self, node: ast.AST, bound: Bound) -> bool:
        if isinstance(node, ast.Name):
            return node.id in bound
        if isinstance(node, (ast.Constant, *OPERATORS)):
            return not isinstance(node, (ast.Is, ast.IsNot))
        # Python 3.8 wraps a subscript in an `Index`.
        if isinstance(node, OPERATIONS) or type(node).__name__ == "Index":
            return all(self.is_data(one, bound) for one in ast.iter_child_nodes(node))
        if not isinstance(node, ast.Call):
            return self.is_container(node, bound, self.is_data)
        if isinstance(node.func, ast.Attribute):
            is_pure = node.func.attr in METHODS and self.is_data(node.func.value, bound)
            consumes = node.func.attr == "join"
        else:
            is_pure, consumes = self.builtin(node.func) in FUNCTIONS, self.builtin(node.func) in CONSUMERS
        # With more arguments, `sum` and `dict` could hand the iterator back.
        rule = self.is_iterable if consumes and len(node.args) == 1 and not node.keywords else self.is_data
        return is_pure and all(rule(one, bound) for one in given(node))

    def is_iterable(self, node: ast.AST, bound: Bound) -> bool:
        """Data, or an iterator over data, whose own text would hold its address."""
        if isinstance(node, ast.GeneratorExp):
            return self.is_loop(node, bound, self.is_data)
        if isinstance(node, ast.Call) and self.builtin(node.func) in ITERATORS:
            return all(self.is_data(one, bound) for one in given(node))
        if isinstance(node, ast.Call) and self.builtin(node.func) == "map" and node.args:
            function, *rest = given(node)
            return self.builtin(function) in FUNCTIONS and all(self.is_data(one, bound) for one in rest)
        return self.is_data(node, bound)

    def is_container(self, node: ast.AST, bound: Bound, rule: Rule) -> bool:
        if isinstance(node, (ast.List, ast.Tuple, ast.Dict, ast.Starred)):
            return all(rule(one, bound) for one in ast.iter_child_nodes(node))
        return isinstance(node, (ast.ListComp, ast.DictComp)) and self.is_loop(node, bound, rule)

    def is_loop(self, node: ast.AST, bound: Bound, rule: Rule) -> bool:
        parts = list(ast.iter_child_nodes(node))
        for loop in (one for one in parts if isinstance(one, ast.comprehension)):
            targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
            names = {one.id if isinstance(one, ast.Name) else "__" for one in targets}
            if any("__" in name or name in self.imported for name in names) or not self.is_iterable(loop.iter, bound):
                return False
            bound = {*bound, *names}
            if not all(self.is_data(one, bound) for one in loop.ifs):
                return False
        return all(rule(one, bound) for one in parts if not isinstance(one, ast.comprehension))

    def builtin(self, node: ast.AST) -> str:
        return node.id if isinstance(node, ast.Name) and node.id not in self.imported else ""
