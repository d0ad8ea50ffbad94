"""A project's test files, and the packages that they need."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Sequence

from ...samples import LARGEST_FILE, is_aside

MOST_FILES = 8
DECLARING = (
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "*requirements*.txt",
    "*/*requirements*.txt",
    "requirements/*",
)
# These lint, measure or reorder, and no test needs them.
NEEDLESS_PLUGINS = r"cov|xdist|random|sugar|flake|mypy|black|ruff|lint|checkdocs|enabler|perf|runner|pep8|isort|rerun"


def text_of(path: Path) -> str:
    is_readable = path.is_file() and path.stat().st_size <= LARGEST_FILE
    return path.read_text(encoding="utf-8-sig", errors="replace") if is_readable else ""


def suite_files(project: Path) -> list[Path]:
    def is_test(path: Path) -> bool:
        return bool(re.fullmatch(r"tests?(_\w+)?|\w+_tests?", path.stem)) and not is_aside(path.relative_to(project))

    return sorted(filter(is_test, project.rglob("*.py")))


def files_using(project: Path, words: Sequence[str]) -> list[str]:
    """Those that name the first word come first. Where none names any, the target may still run under all of them."""
    texts = {str(path.relative_to(project)): text_of(path) for path in suite_files(project)}
    counts = {name: [len(re.findall(rf"\b{word}\b", text)) for word in words[:20]] for name, text in texts.items()}
    naming = sorted((name for name in texts if any(counts[name])), key=counts.__getitem__, reverse=True)
    return (naming or list(texts))[:MOST_FILES]


def needed_by_tests(project: Path) -> list[str]:
    """What the tests import, if the project also declares it: a name that is only imported may be anyone's."""
    files = suite_files(project)
    texts = "\n".join(map(text_of, [*files, *project.glob("conftest.py"), *project.glob("*/conftest.py")]))
    lists = re.findall(r"(?m)^\s*(?:import|from) ([\w.]+(?:, [\w.]+)*)", texts)
    imported = set(re.findall(r"(?<![\w.])[A-Za-z]\w*", " ".join(lists)))
    imported |= set(re.findall(r"""importorskip\(["'](\w+)""", texts))
    own = {part for path in project.rglob("*.py") for part in path.relative_to(project).with_suffix("").parts}
    wanted = {name.lower() for name in imported - own if not find_spec(name)}
    declared = "\n".join(text_of(path) for pattern in DECLARING for path in sorted(project.glob(pattern)))
    names = {
        name.lower() for name in re.findall(r"""(?m)(?:^\s*|["'])([A-Za-z][\w-]*)(?=\s*(?:[\[<>=~!;"']|$))""", declared)
    }
    plugins = {name for name in names if name.startswith("pytest-") and not re.search(NEEDLESS_PLUGINS, name)}
    used = {name for name in names if {name.replace("-", "_"), re.sub("^py(thon-)?", "", name)} & wanted}
    return sorted({"pytest", *plugins, *used}) if files else []
