"""Splits Rust source into tokens, with each pair of brackets as one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\n]*)
    | (?P<comment>/\*)
    | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
    | [bc]?"(?:[^"\\]|\\.)*"
    | b?'(?:[^'\\]|\\.[^']*)'
    | (?:'|r\#)?\w+
    | :: | -> | => | .""",
    re.VERBOSE | re.DOTALL,
)
COMMENT_MARK = re.compile(r"/\*|\*/")


@dataclass
class Token:
    """For brackets, `text` is the opening one."""

    text: str
    start: int
    end: int
    inner: list[Token] = field(default_factory=list)

    def __str__(self) -> str:
        closing = {"(": ")", "[": "]", "{": "}"}.get(self.text, "")
        return self.text + one_line(self.inner) + closing


def one_line(tokens: list[Token]) -> str:
    gaps = (" " * (one.start > before.end) for before, one in zip(tokens[:1] + tokens, tokens))
    return "".join(gap + str(token) for gap, token in zip(gaps, tokens))


def parse(source: str) -> list[Token]:
    stack = [Token("", 0, 0)]
    at = 0
    while found := TOKEN.match(source, at):
        at = _end_of_comment(source, at) if found["comment"] else found.end()
        if found["blank"] or found["comment"]:
            continue
        token = Token(found[0], found.start(), at)
        if token.text in ")]}" and len(stack) > 1:
            stack.pop().end = at
            continue
        stack[-1].inner.append(token)
        if token.text in "([{":
            stack.append(token)
    return stack[0].inner


def _end_of_comment(source: str, start: int) -> int:
    depth = 0
    for mark in COMMENT_MARK.finditer(source, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(source)


def outside_angles(tokens: list[Token], start: int = 0) -> Iterator[tuple[int, str]]:
    """The positions and texts of the tokens that are not within `<` and `>`."""
    depth = 0
    for index in range(start, len(tokens)):
        text = tokens[index].text
        if text in ("<", ">"):
            depth = max(depth + (1 if text == "<" else -1), 0)
        elif depth == 0:
            yield index, text


def find(tokens: list[Token], start: int, *texts: str) -> int:
    return next((index for index, text in outside_angles(tokens, start) if text in texts), len(tokens))


def listed(tokens: list[Token]) -> Iterator[tuple[bool, list[Token]]]:
    """The entries between commas, each without its attributes, and whether it is there in every build."""
    start = 0
    while start < len(tokens):
        end = find(tokens, start, ",")
        entry, is_always = tokens[start:end], True
        while len(entry) > 2 and entry[0].text == "#":
            is_always &= not str(entry[1]).startswith("[cfg(")
            entry = entry[2:]
        if entry:
            yield is_always, entry
        start = end + 1
