"""rewrite.py FOLDER: makes a mirror of /work in which the repository's functions record their results.

It only inserts text, and no line breaks. What macros are given stays as it is.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
import zlib
from pathlib import Path

from shapes import implementation
from tokens import Token, find, listed, one_line, parse

ROOT = Path("/work")
OF_TESTS = re.compile(r"(^|/)(tests?|benches|examples|build)(/|\.rs$)|_tests?\.rs$")
FOR_TESTS = re.compile(r"cfg\((all\()?test\b|(\w+::)*(\w*test|test_case|bench|quickcheck)\b")
# These need the function's body to be in its own frame.
NEEDS_ITS_FRAME = re.compile(r"track_caller|naked|no_panic|target_feature|proc_macro")
# Their results say nothing, or depend on timing.
LEFT_OUT = re.compile(r"fmt|main|poll(_\w+)?")
NAME = re.compile(r"(r#)?[^\W\d]\w*")
NUMBERS = itertools.count()


class Rewriter:
    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.source = source
        self.insertions: list[tuple[int, str]] = []

    def rewritten(self) -> str:
        self._visit(parse(self.source), "")
        pieces, done = [], 0
        for at, text in sorted(self.insertions, key=lambda insertion: insertion[0]):
            pieces += [self.source[done:at], text]
            done = at
        return "".join(pieces) + self.source[done:]

    def _visit(self, tokens: list[Token], holder: str) -> None:
        """Takes an item, or a statement, at a time."""
        start = 0
        while start < len(tokens):
            attributes = []
            while start + 2 < len(tokens) and tokens[start].text == "#":
                start += 3 if tokens[start + 1].text == "!" else 2
                attributes.append(one_line(tokens[start - 1].inner))
            end = next((at for at in range(start, len(tokens)) if tokens[at].text in ("{", ";")), len(tokens)) + 1
            if not any(FOR_TESTS.match(attribute) for attribute in attributes):
                self._item(tokens[start:end], attributes, holder)
            start = end

    def _item(self, item: list[Token], attributes: list[str], holder: str) -> None:
        texts = [token.text for token in item]
        # With a constant in braces among its generics, this is only the start of an item.
        if not item or texts.count("<") > texts.count(">"):
            return
        pairs = enumerate(zip(texts, texts[1:]))
        at = next((at for at, (word, name) in pairs if word in ("fn", "struct", "enum") and NAME.fullmatch(name)), None)
        if at is not None and texts[at] != "fn":
            self.insertions.append((item[-1].end, implementation(item[at:], attributes)))
        elif at is not None and texts[-1] == "{":
            if not {"const", "unsafe", "extern"} & set(texts[:at]) and not NEEDS_ITS_FRAME.search(" ".join(attributes)):
                self._function(item[at:], holder, is_async="async" in texts[:at])
        elif texts[-1] == "{" and "!" not in texts and {"mod", "impl", "trait"} & set(texts):
            names = (item[at].text for at in range(len(item)) if find(item, 0, item[at].text) == at)
            words = [name for name in itertools.takewhile(lambda name: name != "where", names) if NAME.fullmatch(name)]
            self._visit(item[-1].inner, "" if "mod" in texts else f"{words[-1]}::")

    def _function(self, function: list[Token], holder: str, *, is_async: bool) -> None:
        name, body, opening = function[1].text, function[-1], find(function, 2, "(")
        result = one_line(function[opening + 2 : find(function, opening, "where", "{")])
        has_inner_attribute = one_line(body.inner[:2]) == "#!"
        if function[opening + 1].text != "->" or re.search(r"\bimpl\b|^!$|^\(\)$", result):
            return
        if LEFT_OUT.fullmatch(name) or has_inner_attribute:
            return
        patterns = [entry[: find(entry, 0, ":")] for is_always, entry in listed(function[opening].inner) if is_always]
        arguments = [one[-1].text for one in patterns if NAME.fullmatch(one[-1].text) and one[-1].text != "_"]
        place = {
            "kind": "own",
            "file": self.path,
            "line": self.source.count("\n", 0, function[0].start) + 1,
            "mark": zlib.crc32(one_line(function).encode()),
            "name": name,
            "package": "",
            "callee": holder + name,
            "has_receiver": "self" in arguments,
        }
        taken = "".join(f"__call.take(&{argument}); " for argument in arguments)
        begin = (
            f'let mut __call = twinrun_calls::begin({next(NUMBERS)}, r#"{json.dumps(place)}"#);'
            f" if __call.is_recorded() {{ {taken}}} __call.end::<{result}>("
        )
        # A closure or a block catches `return` and `?`. The first `return` gives the block its type.
        if is_async:
            begin += f"async move {{ if false {{ return twinrun_calls::never::<{result}>(); }} "
        else:
            begin += f"twinrun_calls::run(move || -> {result} {{ "
        self.insertions += [(body.start + 1, begin), (body.end - 1, "}.await)" if is_async else "}))")]


def mirror(folder: Path, copy: Path) -> None:
    copy.mkdir()
    for entry in folder.iterdir():
        path = str(entry.relative_to(ROOT))
        is_foreign = entry.name in (".git", "node_modules") or (entry / ".cargo-checksum.json").exists()
        if entry.is_dir() and not entry.is_symlink() and not is_foreign:
            mirror(entry, copy / entry.name)
        elif entry.suffix == ".rs" and entry.is_file() and not OF_TESTS.search(path):
            source = entry.read_bytes().decode(errors="replace")
            try:
                source = Rewriter(path, source).rewritten()
            except (IndexError, RecursionError):
                print(f"twinrun: the calls in {path} are not recorded", file=sys.stderr)
            (copy / entry.name).write_bytes(source.encode())
        else:
            os.symlink(entry, copy / entry.name)


if __name__ == "__main__":
    mirror(ROOT, Path(sys.argv[1]))
