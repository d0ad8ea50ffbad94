"""Writes terms as JavaScript.

A call's name may start with `new `, and the method `.` calls its receiver. A tuple is an array.
"""

from __future__ import annotations

import json
import re

from ..terms import Code, Grown, Node, Term, render_text, with_size


def as_javascript(term: Term) -> str:
    if isinstance(term, Node):
        return node_text(term, [as_javascript(part) for part in term.parts])
    if isinstance(term, Code):
        return term.source
    if isinstance(term, Grown):
        return with_size(term.source, term.size)
    if isinstance(term, str):
        return render_text(term, json.dumps, "{0}.repeat({1})")
    if isinstance(term, bytes):
        return f'Buffer.from({as_javascript(term.decode("latin-1"))}, "latin1")'
    if isinstance(term, int) and abs(term) >= 10**21:
        return json.dumps(float(term) if abs(term) < 10**308 else float("inf") * (1 if term > 0 else -1))
    return json.dumps(term)


def key_text(key: Term, written: str) -> str:
    """In brackets, `__proto__` is a key like any other."""
    if key == "__proto__" or not isinstance(key, str) or not written.endswith('"') or " + " in written:
        return f"[{written}]"
    return key if re.fullmatch(r"[A-Za-z_]\w+", key, re.ASCII) else written


def node_text(node: Node, parts: list[str]) -> str:
    joined = ", ".join(parts)
    if node.kind == "call" and node.name.startswith("."):
        is_bare = isinstance(node.parts[0], Node) and node.parts[0].kind == "call" or parts[0].isidentifier()
        return f"{parts[0] if is_bare else f'({parts[0]})'}{node.name.rstrip('.')}({', '.join(parts[1:])})"
    if node.kind == "steps":
        return f"((o) => [{', '.join(parts[1:])}])({parts[0]})"
    if node.kind == "form":
        return node.name.format(*parts)
    if node.kind == "pair":
        return f"{key_text(node.parts[0], parts[0])}: {parts[1]}"
    forms = {
        "call": f"{node.name}({joined})",
        "set": f"new Set([{joined}])",
        "dict": f"{{ {joined} }}" if parts else "{}",
    }
    return forms.get(node.kind, f"[{joined}]")
