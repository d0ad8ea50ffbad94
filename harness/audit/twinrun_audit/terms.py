"""Inputs as trees, which can be mutated, shrunk and written out as source. Python is written here."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterable, Iterator, Tuple, Union

Term = Union[None, bool, int, float, str, bytes, "Code", "Grown", "Node"]
Path = Tuple[int, ...]

COLLECTIONS = ("list", "tuple", "set", "dict")
STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


@dataclass(frozen=True)
class Code:
    """Source that is used as it is."""

    source: str


@dataclass(frozen=True)
class Grown:
    """Source in `n`, at one size."""

    source: str
    size: int


@dataclass(frozen=True)
class Node:
    """By `kind`:

    list, tuple, set   the parts are its items
    dict               the parts are `pair`s
    call               of the function `name`; a name that starts with a dot is a method of the first part
    keyword            the argument `name`
    steps              the first part is an object `o`, and the others are calls on it, one after another
    form               `name` is a template for the parts
    """

    kind: str
    parts: tuple[Term, ...]
    name: str = ""


#: Stands for what a project's code computes, and reading it cannot tell.
UNKNOWN = Code("?")


def call(function: str, *arguments: Term) -> Node:
    return Node("call", arguments, function)


def keyword(name: str, value: Term) -> Node:
    return Node("keyword", (value,), name)


def form(template: str, *parts: Term) -> Node:
    return Node("form", parts, template)


def is_a(term: Term, *kinds: str) -> bool:
    return isinstance(term, Node) and term.kind in kinds


def with_size(source: str, size: int | str) -> str:
    """Replaces the variable `n`, and no string, attribute or keyword that is spelt alike."""
    return re.sub(rf"({STRING_LITERAL})|(?<![\w.])n\b(?!=[^=])", lambda found: found[1] or str(size), source)


def from_json(data: Any) -> Term:
    if not isinstance(data, dict):
        return data  # type: ignore[no-any-return]
    if "kind" in data:
        return Node(data["kind"], tuple(map(from_json, data["parts"])), data.get("name", ""))
    return Code(data["code"]) if "code" in data else str(data["bytes"]).encode("latin-1")


def to_json(term: Term) -> Any:
    if isinstance(term, Node):
        return {"kind": term.kind, "name": term.name, "parts": list(map(to_json, term.parts))}
    if isinstance(term, bytes):
        return {"bytes": term.decode("latin-1")}
    return {"code": term.source} if isinstance(term, Code) else term


def write_with(writer: Callable[[Term], str]) -> None:
    global _writer
    _writer = writer


def render(term: Term) -> str:
    """In the language of the library."""
    return _writer(term)


def as_python(term: Term) -> str:
    if isinstance(term, Node):
        return render_node(term, [as_python(part) for part in term.parts])
    if isinstance(term, Code):
        return term.source
    if isinstance(term, Grown):
        return with_size(term.source, term.size)
    if isinstance(term, str):
        return render_text(term)
    if isinstance(term, float) and term - term != 0:
        return f"float('{term}')"
    if isinstance(term, int) and abs(term) >= 10**24:
        digits = str(abs(term))
        # Python refuses a literal with thousands of decimal digits.
        return f"{'-' * (term < 0)}10 ** {len(digits) - 1}" if digits.rstrip("0") == "1" else hex(term)
    return repr(term)


_writer: Callable[[Term], str] = as_python


def render_text(text: str, quote: Callable[[str], str] = ascii, times: str = "{0} * {1}") -> str:
    """Long repeats are written as products, and what could hide in a witness is escaped."""
    found = re.search(r"(?s)(.{1,8}?)\1{23,}", text) if len(text) >= 24 else None
    if not found:
        return quote(text)
    before, after = text[: found.start()], text[found.end() :]
    product = times.format(quote(found[1]), len(found[0]) // len(found[1]))
    rest = [render_text(after, quote, times)] if after else []
    return " + ".join([*([quote(before)] if before else []), product, *rest])


def render_node(node: Node, parts: list[str]) -> str:
    joined = ", ".join(parts)
    if node.kind == "call" and node.name.startswith("."):
        receiver = parts[0] if is_a(node.parts[0], "call") or parts[0].isidentifier() else f"({parts[0]})"
        return f"{receiver}{node.name}({', '.join(parts[1:])})"
    if node.kind == "steps":
        return f"(lambda o: [{', '.join(parts[1:])}])({parts[0]})"
    if node.kind == "form":
        return node.name.format(*parts)
    return {
        "call": f"{node.name}({joined})",
        "keyword": f"{node.name}={joined}",
        "pair": ": ".join(parts),
        "list": f"[{joined}]",
        "tuple": f"({joined}{',' * (len(parts) == 1)})",
        "set": f"{{{joined}}}" if parts else "set()",
        "dict": f"{{{joined}}}",
    }[node.kind]


def walk(term: Term, path: Path = ()) -> Iterator[tuple[Path, Term]]:
    yield path, term
    if isinstance(term, Node):
        for index, part in enumerate(term.parts):
            yield from walk(part, (*path, index))


def put(term: Term, path: Path, new: Term) -> Term:
    if not path or not isinstance(term, Node):
        return new
    index, parts = path[0], term.parts
    return replace(term, parts=(*parts[:index], put(parts[index], path[1:], new), *parts[index + 1 :]))


def weight(term: Term) -> tuple[int, str]:
    """Orders terms from the simplest."""

    def own(part: Term) -> int:
        if isinstance(part, str):
            return len(part.encode("utf-8", "replace"))
        if isinstance(part, Grown):
            return len(part.source) + part.size
        return 1 if isinstance(part, Node) else len(part) if isinstance(part, bytes) else len(render(part))

    # An empty string must weigh something too, or it would never be dropped.
    return sum(own(part) + 1 for _, part in walk(term)), render(term)


def shape(term: Term) -> str:
    """What terms of one form share: a string's runs of letters and digits count as one each."""
    if isinstance(term, Node):
        parts = map(shape, term.parts)
        return f"{term.kind}{term.name}({','.join(dict.fromkeys(parts) if term.kind in COLLECTIONS else parts)})"
    if isinstance(term, str):
        return re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", term)))
    return repr(term) if isinstance(term, (bool, Code)) else type(term).__name__


def distinct(terms: Iterable[Term]) -> list[Term]:
    """By their source, since Python takes 1, 1.0 and True for equal."""
    return list({render(term): term for term in terms}.values())
