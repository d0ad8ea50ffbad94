"""Finds a value that the code saw in the input that it came from, and puts another in its place."""

from __future__ import annotations

import re
from dataclasses import replace
from random import Random
from typing import Callable, Iterable, Iterator

from ..picking import spread
from ..terms import COLLECTIONS, Node, Path, Term, put, walk

MOST_PLACES = 3
LONGEST_TEXT, LONGEST_COLLECTION = 70_000, 1100
NUMERALS = (("d", "[0-9]"), ("x", "[0-9a-f]"), ("X", "[0-9A-F]"), ("o", "[0-7]"))

Edit = Callable[[str], Iterable[str]]


class Editor:
    """Bytes are edited as the text of their Latin-1 letters."""

    def __init__(self, term: Term) -> None:
        self.term = term
        self.parts = spread(list(walk(term)), 120)
        self.texts = [(path, part) for path, part in self.parts if isinstance(part, (str, bytes))]
        self.numbers = [(path, part) for path, part in self.parts if isinstance(part, (int, float))]
        self.numbers = [(path, part) for path, part in self.numbers if type(part) is not bool and abs(part) < 1e80]
        self.collections = [(at, one) for at, one in self.parts if isinstance(one, Node) and one.kind in COLLECTIONS]

    def put(self, path: Path, new: Term) -> Term:
        return put(self.term, path, new)

    def in_texts(self, edit: Edit, most: int = MOST_PLACES) -> list[Term]:
        """In the first few texts that the edit fits."""
        made: list[Term] = []
        for path, part in self.texts:
            edited = list(edit(part.decode("latin-1") if isinstance(part, bytes) else part))
            made += [self.put(path, as_bytes(one) if isinstance(part, bytes) else one) for one in edited]
            most -= bool(edited)
            if not most:
                break
        return made

    def replaced(self, old: str, new: str) -> list[Term]:
        def edit(text: str) -> Iterator[str]:
            if not old:
                yield from [new] * (not text)
                return
            within = text if old in text or len(text.lower()) != len(text) else text.lower()
            wanted = old if within is text else old.lower()
            starts = {within.find(wanted), within.rfind(wanted), within.find(wanted, len(text) // 2)}
            yield from (text[:at] + new + text[at + len(old) :] for at in sorted(starts) if at >= 0)

        return self.in_texts(edit)

    def placed(self, old: str, new: str) -> list[Term]:
        """Where the old text is not to be found, the new one is tried at a few places."""
        return self.replaced(old, new) or self.in_texts(
            lambda text: (new, text + new, text[: len(text) // 2] + new + text[len(text) // 2 :]), 2
        )

    def renumbered(self, old: float, new: float) -> list[Term]:
        """As an argument, a numeral in some base, a letter's code, some bytes, or a length."""
        same = [(path, part, sign) for path, part in self.numbers for sign in (1, -1) if part * sign == old]
        made = [self.put(path, like(part, new * sign)) for path, part, sign in spread(same, MOST_PLACES)]
        if old != int(old) or new != int(new):
            return made + self.replaced(repr(old), repr(new))
        before, after = int(old), int(new)
        made += self.in_texts(lambda text: numerals(text, abs(before), abs(after)))
        if 0 <= before < 0x110000 and 0 <= after < 0x110000:
            made += self.replaced(chr(before), chr(after))
        for width in (2, 4, 8) if any(isinstance(part, bytes) for _, part in self.texts) else ():
            if min(before, after) >= 0 and max(before, after) < 256**width:
                big = [one.to_bytes(width, "big").decode("latin-1") for one in (before, after)]
                made += self.replaced(big[0], big[1]) + self.replaced(big[0][::-1], big[1][::-1])
        if 0 <= after <= LONGEST_TEXT:
            made += self.in_texts(lambda text: with_a_length(text, before, after))
        sized = [(path, node) for path, node in self.collections if len(node.parts) == before][:MOST_PLACES]
        return made + [self.put(path, one) for path, node in sized for one in resized(node, after)]

    def shifted(self, old: float, new: float) -> list[Term]:
        """For a number that was computed from the input: as if by adding, by scaling, or from a length."""
        gap, made = new - old, []
        for path, part in spread(self.numbers, 4):
            scaled = [part * new / old] if old else []
            made += [self.put(path, like(part, one)) for one in (part + gap, part - gap, *scaled)]

        def lengths(length: int) -> list[int]:
            options = (length + gap, length * new / old if old else -1)
            return sorted({round(one) for one in options if 0 <= one <= LONGEST_TEXT})

        def edit(text: str) -> Iterator[str]:
            yield from (one for length in lengths(len(text)) for one in stretched(text, length))
            for found in spread(list(re.finditer("[0-9]{1,30}", text)), 2):
                if int(found[0]) + gap >= 0:
                    yield text[: found.start()] + str(int(int(found[0]) + gap)) + text[found.end() :]

        made += self.in_texts(edit, 2)
        for path, node in self.collections[:2]:
            made += [self.put(path, one) for length in lengths(len(node.parts)) for one in resized(node, length)]
        return made

    def swept(self, modulus: int) -> list[Term]:
        """Every value of what may be a check digit, so that one of them gives the remainder that is asked for."""
        width = 1 if modulus <= 11 else 2

        def edit(text: str) -> Iterator[str]:
            runs = [one.start() for one in re.finditer(f"(?=[0-9]{{{width}}})", text)]
            for at in sorted({*runs[:1], *runs[-1:]}):
                yield from (f"{text[:at]}{one:0{width}}{text[at + width :]}" for one in range(10**width))
            if not runs and text:
                first = 0 if modulus > 94 else 33
                yield from (text[:-1] + chr(first + one) for one in range(modulus))

        numbers = [(path, part) for path, part in self.numbers if isinstance(part, int)][-2:]
        added = [self.put(path, part + step) for path, part in numbers for step in range(1, modulus)]
        return self.in_texts(edit, 1) + added


def as_bytes(text: str) -> bytes:
    return text.encode("latin-1" if max(text, default="") <= "\xff" else "utf-8", "replace")


def like(old: float, new: float) -> float:
    return type(old)(new) if abs(new) < 1e300 else old


def numerals(text: str, old: int, new: int) -> Iterator[str]:
    """The new numeral takes the width of the old one with its zeros, as an escape sequence has a fixed one."""
    for base, digit in NUMERALS if old > 7 or new > 7 else NUMERALS[:1]:
        before, after = format(old, base), format(new, base)
        whole = list(re.finditer(f"(?<!{digit})0*{before}(?!{digit})", text))
        for found in spread(whole or list(re.finditer(f"0*{before}", text)), 2):
            for one in dict.fromkeys((after.zfill(len(found[0])), after)):
                yield text[: found.start()] + one + text[found.end() :]


def stretched(text: str, length: int) -> Iterator[str]:
    """At its end, and inside, where it leaves a prefix and a suffix as they are."""
    gap = length - len(text)
    word = max(re.finditer(r"[^\W_]+", text), key=lambda found: len(found[0]), default=None)
    for at in dict.fromkeys((len(text), word.end() if word else len(text))):
        if gap >= 0:
            yield text[:at] + (text[at - 1 : at] or "a") * gap + text[at:]
        elif at + gap >= 0:
            yield text[: at + gap] + text[at:]


def with_a_length(text: str, old: int, new: int) -> Iterator[str]:
    """The length may be that of the text, of a run in it, or the number of its parts."""
    if old in (len(text), len(text.encode("utf-8", "replace"))):
        yield from stretched(text, max(len(text) + new - old, 0))
    runs = [one for form in ("[0-9]+", r"[^\W_]+", r"\S+", ".+") for one in re.finditer(form, text[:400])]
    for found in spread([one for one in runs if len(one[0]) == old != len(text)], 2):
        yield text[: found.start()] + (found[0] + found[0][-1] * new)[:new] + text[found.end() :]
    marks = [one for one in dict.fromkeys(re.findall(r"[\W_]", text[:400])) if 0 <= old - text.count(one) <= 1]
    for mark in marks[:2] if new <= LONGEST_COLLECTION else ():
        parts = text.split(mark)
        yield mark.join((parts + parts[-1:] * new)[: len(parts) + new - old])


def resized(node: Node, length: int) -> Iterator[Node]:
    if not 0 <= length <= LONGEST_COLLECTION:
        return
    items = node.parts or (Node("pair", ("a", 1)) if node.kind == "dict" else 1,)
    if node.kind in ("list", "tuple"):
        yield replace(node, parts=(items * length)[:length])
    more = (numbered(items[index % len(items)], index) for index in range(len(items), length))
    yield replace(node, parts=(*items[:length], *more))


def numbered(item: Term, number: int) -> Term:
    for path, part in walk(item):
        if isinstance(part, (str, int)) and not isinstance(part, bool):
            return put(item, path, f"{part}{number}" if isinstance(part, str) else part + number * 7)
    return item


def phrases(term: Term, words: list[str], random: Random, count: int) -> Iterator[Term]:
    """With a few of the words put in, and some of its own parts doubled or left out."""

    def edit(text: str) -> Iterator[str]:
        parts = re.findall(r"(?s)\w+ ?|. ?", text[:200])
        for _ in range(random.choice((1, 1, 2, 3, 4, 6))):
            at, turn = random.randint(0, len(parts)), random.random()
            if turn < 0.65:
                word = random.choice(words)
                parts.insert(at, f" {word} " if word.isalpha() and len(word) > 1 else word)
            else:
                own = parts[at : at + random.randint(1, 3)]
                parts[at : at + len(own)] = own * 2 if turn < 0.85 else []
        yield "".join(parts).replace("  ", " ")

    editor = Editor(term)
    for _ in range(count):
        random.shuffle(editor.texts)
        yield from editor.in_texts(edit, 1)


def scrambled(term: Term, random: Random, count: int) -> Iterator[Term]:
    """With other digits, numbers or bytes in some of its places."""
    editor = Editor(term)
    texts = [(path, part) for path, part in editor.texts if isinstance(part, bytes) or re.search("[0-9]", part)]
    places: list[tuple[Path, Term]] = [*texts, *editor.numbers]

    def anew(part: Term, share: float) -> Term:
        if isinstance(part, str):
            return re.sub("[0-9]", lambda old: str(random.randrange(10)) if random.random() < share else old[0], part)
        if isinstance(part, bytes):
            return bytes(random.randrange(256) if random.random() < share else one for one in part)
        assert isinstance(part, (int, float))
        return like(part, random.uniform(0, 2) * (part or 10) * random.choice((1, 1, 10)))

    for _ in range(count if places else 0):
        made, share = term, random.choice((0.2, 0.6, 1))
        for path, part in random.sample(places, max(round(len(places) * share), 1)):
            made = put(made, path, anew(part, share))
        yield made
