"""Texts from the data files of a project's tests, where a parser's cases are often kept."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from .picking import spread

LARGEST_FILE = 1 << 20
SKIPPED_FOLDERS = {"build", "dist", "node_modules", "site-packages", "venv", "__pycache__"}
TEST_FOLDER = r"tests?|testing|test_?data|fixtures|__tests__|spec"
CODE = r"\.(py|[cm]?[jt]sx?)"
MOST_FILES, MOST_SAMPLES, LONGEST_SAMPLE = 1000, 200, 600
JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'


def is_aside(path: Path) -> bool:
    return any(part in SKIPPED_FOLDERS or part[0] == "." for part in path.parts)


def texts_of(path: Path) -> Iterator[str]:
    """A short file whole, and the strings of a JSON file."""
    with suppress(ValueError):
        text = path.read_bytes().decode("utf-8-sig")
        yield text
        if path.suffix == ".json":
            json.loads(text)
            yield from map(json.loads, re.findall(JSON_STRING, text))


def samples(folder: Path) -> list[str]:
    def is_data(path: Path) -> bool:
        inner = path.relative_to(folder)
        is_in_tests = any(re.fullmatch(TEST_FOLDER, part) for part in inner.parts[:-1])
        return is_in_tests and not is_aside(inner) and not re.fullmatch(CODE, path.suffix) and path.is_file()

    files = [path for path in sorted(folder.rglob("*")) if is_data(path) and path.stat().st_size <= LARGEST_FILE]
    texts = (text for path in spread(files, MOST_FILES) for text in texts_of(path) if 0 < len(text) <= LONGEST_SAMPLE)
    return spread(list(dict.fromkeys(texts)), MOST_SAMPLES)
