"""What to try after a comparison, so that it comes out the other way or lands on its boundary.

| Kind | Seen | Wanted |
|---|---|---|
| `limit` | a number | the constant that it was compared with |
| `number` | a number | another that was computed |
| `mask`, `modulo` | a number | the bits, or the divisor |
| `equal`, `prefix`, `suffix`, `inside` | a text | the text that it should be, start with, end with or hold |
| `members` | a text or a number | what the table or the set holds |
| `pattern` | a text, or the part that matched | a regular expression and its flags |
| `converted` | a text whose case, spaces or number the code takes | nothing |
| `key` | the keys of a map | the one that was looked up, and its value if it has one |
| `type` | a literal, or the kind of a collection | the names of the types that it was tested for |
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterator, Mapping, Sequence

from .. import operators
from ..picking import spread
from ..terms import COLLECTIONS, Node, Term
from . import CHANGED, RANKS
from .editing import Editor, as_bytes
from .patterns import Samples

# What may have to follow a token for the code to get to the next condition.
FILLERS = ("0041", "00000041", "a")
CONVERSIONS = (operators.unicode_letters, operators.unicode_digits, operators.whitespace, operators.numerals)


@dataclass(frozen=True)
class Hint:
    side: int
    site: int
    kind: str
    seen: Any
    wanted: Any

    @property
    def rank(self) -> int:
        return self.site % RANKS

    @property
    def is_met(self) -> bool:
        return self.kind in ("limit", "number", "equal") and bool(self.seen == self.wanted)

    def words(self) -> list[str]:
        wanted = [self.wanted] if self.kind in ("equal", "prefix", "suffix", "inside") else []
        wanted = self.wanted if self.kind == "members" and len(self.wanted) <= 8 else wanted
        return [one for one in wanted if isinstance(one, str) and 0 < len(one) <= 16]


class Hinted:
    """The inputs that hints make of one input."""

    def __init__(self, term: Term, samples: Samples, examples: Mapping[str, Sequence[Term]]) -> None:
        self.editor, self.samples, self.random = Editor(term), samples, samples.random
        #: Values of each type, by the name that the language has for it.
        self.examples = examples

    def by(self, hint: Hint) -> list[Term]:
        return list(getattr(self, f"by_{hint.kind}")(hint.seen, hint.wanted, hint.rank == CHANGED))

    def by_limit(self, seen: float, wanted: float, is_changed: bool) -> Iterator[Term]:
        step = 1 if isinstance(seen, int) else max(abs(wanted), 1) * 1e-9
        for new in (wanted, wanted + step, wanted - step):
            found = self.editor.renumbered(seen, new) if new != seen else []
            yield from found
            if new != seen and (not found or is_changed):
                yield from self.editor.shifted(seen, new)

    def by_number(self, seen: float, wanted: float, is_changed: bool) -> Iterator[Term]:
        for old, new in ((seen, wanted), (wanted, seen)):
            for step in (0, 1, -1) if is_changed else (0,):
                yield from self.editor.renumbered(old, new + step)
        yield from self.editor.shifted(seen, wanted) if is_changed else ()

    def by_mask(self, seen: int, mask: int, _: bool) -> Iterator[Term]:
        bits = [1 << at for at in range(mask.bit_length() + 1) if (mask | mask << 1 | mask >> 1) >> at & 1]
        for new in dict.fromkeys((seen | mask, seen & ~mask, *(seen ^ bit for bit in spread(bits, 10)))):
            yield from self.editor.renumbered(seen, new)

    def by_modulo(self, seen: int, modulus: int, _: bool) -> Iterator[Term]:
        for new in (seen - seen % modulus + modulus + step for step in (0, -1, modulus // 2)):
            yield from self.editor.renumbered(seen, new)
        yield from self.editor.swept(modulus) if modulus <= 256 else ()

    def by_equal(self, seen: str, wanted: str, is_changed: bool) -> Iterator[Term]:
        yield from self.editor.placed(seen, wanted)
        # A token may belong before the one that was read, or before them all.
        yield from self.editor.replaced(seen, wanted + seen)[:1]
        yield from self.editor.in_texts(lambda text: [wanted + text] * (seen in text), 1)
        # It may be the end of a range.
        for code in (ord(wanted) - 1, ord(wanted) + 1) if is_changed and len(wanted) == 1 else ():
            yield from self.editor.replaced(seen, chr(code % 0x110000))[:1]
        if wanted.startswith(("\\", "%", "&")) or is_changed:
            yield from (one for filler in FILLERS for one in self.editor.replaced(seen, wanted + filler)[:1])

    def by_prefix(self, seen: str, wanted: str, _: bool) -> Iterator[Term]:
        for new in (wanted + seen, wanted + seen[len(wanted) :], wanted):
            yield from self.editor.placed(seen, new)

    def by_suffix(self, seen: str, wanted: str, _: bool) -> Iterator[Term]:
        for new in (seen + wanted, seen[: -len(wanted)] + wanted):
            yield from self.editor.placed(seen, new)

    def by_inside(self, seen: str, wanted: str, _: bool) -> Iterator[Term]:
        for at in dict.fromkeys((len(seen) // 2, 0, len(seen))):
            yield from self.editor.placed(seen, seen[:at] + wanted + seen[at:])
        yield from self.editor.replaced(seen, seen.replace(wanted, "")) if wanted in seen else ()

    def by_members(self, seen: Any, members: list[Any], is_changed: bool) -> Iterator[Term]:
        for member in self.random.sample(members, min(len(members), 150 if is_changed else 12)):
            if isinstance(seen, str):
                yield from self.editor.placed(seen, member)[:2]
            else:
                yield from (self.editor.renumbered(seen, member) or self.editor.shifted(seen, member))[:3]

    def by_pattern(self, seen: str, wanted: list[Any], is_changed: bool) -> Iterator[Term]:
        for sample in self.samples.of(wanted[0], wanted[1], 45 if is_changed else 9):
            at = self.random.choice((0, len(seen), self.random.randint(0, len(seen))))
            for new in (sample, seen[:at] + sample + seen[at:]):
                yield from self.editor.placed(seen, new)[:2]

    def by_converted(self, seen: str, _: None, is_changed: bool) -> Iterator[Term]:
        """Ways to convert a text agree on plain ones, and part on odd letters, spaces and numerals."""
        material = operators.Material([], [], [], [])
        for change in CONVERSIONS if is_changed else ():
            texts = list(change(seen, material))
            for text in self.random.sample(texts, min(len(texts), 24)):
                yield from self.editor.replaced(seen, text)[:1]

    def by_key(self, keys: list[Any], wanted: list[Any], _: bool) -> Iterator[Term]:
        """The map may be an argument, or one that was made of an argument and some defaults."""
        key, default = wanted
        for path, node in (one for one in self.editor.collections if one[1].kind == "dict"):
            pairs = [pair.parts for pair in node.parts if isinstance(pair, Node)]
            if all(pair[0] in keys and pair[0] != key for pair in pairs):
                usual = pairs[0][1] if pairs else True
                value = usual if default is None else not default if isinstance(default, bool) else default
                yield self.editor.put(path, replace(node, parts=(*node.parts, Node("pair", (key, value)))))

    def by_type(self, seen: Any, names: list[str], _: bool) -> Iterator[Term]:
        def is_seen(part: Term) -> bool:
            if isinstance(part, Node):
                return bool([part.kind, len(part.parts)] == seen)
            return type(part) is type(seen) and bool(part == seen)

        for path, part in [one for one in self.editor.parts if one[0] and is_seen(one[1])][:2]:
            for name in names:
                for new in (*converted(part, name), *self.examples.get(name, ())[:2]):
                    yield self.editor.put(path, new)


def converted(part: Term, name: str) -> Iterator[Term]:
    if name == "bytes" and isinstance(part, str):
        yield as_bytes(part)
    elif name in ("int", "float", "Number", "Real") and isinstance(part, int):
        # An equal float is what such a test tells apart.
        yield float(part)
    elif name == "str" and isinstance(part, (int, float)):
        yield str(part)
    elif name in COLLECTIONS and name != "dict":
        is_sequence = isinstance(part, Node) and part.kind != "dict"
        yield Node(name, part.parts if isinstance(part, Node) and is_sequence else (part,))
