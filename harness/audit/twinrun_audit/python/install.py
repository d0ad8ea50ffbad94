"""Installs both sides, with the same interpreter and, where they allow it, the same dependencies."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from contextlib import suppress
from email.parser import HeaderParser
from pathlib import Path

from .. import layout
from ..layout import SIDES, WORK, BadInput
from . import sdist
from .recording.suite import needed_by_tests

# The sources have no history to read a version from.
VERSIONS = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION")
BYPASSES = ("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS")
ENVIRONMENT = {
    **dict.fromkeys(VERSIONS + BYPASSES, "0.0.1"),
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_LINK_MODE": "copy",
    "UV_NO_CACHE": "1",
    "UV_NO_CONFIG": "1",
    "UV_NO_WRAP": "1",
    "PYTHONPATH": "",
}
NOT_LIBRARY = shutil.ignore_patterns(".*", "test", "tests", "test_*.py", "conftest.py", "setup.py", "docs", "examples")


def install(pypi: str | None, versions: list[str], folder: str) -> None:
    if pypi:
        for side, version in zip(SIDES, versions):
            sdist.unpack(pypi, version, layout.source(side))
    python = choose_python([layout.source(side) / folder for side in SIDES])
    (WORK / "python").symlink_to(python)
    needs = []
    for side, version in zip(SIDES, versions):
        project = layout.source(side) / folder
        if pypi or is_buildable(project):
            package = f"{pypi}=={version}" if pypi else str(project)
            pip_install(side, layout.site(side), ["--no-deps", package])
            needs.append(requirements_of(layout.site(side)))
        else:
            root = project / "src" if (project / "src").is_dir() else project
            shutil.copytree(root, layout.site(side), symlinks=True, ignore=NOT_LIBRARY)
            listed = project / "requirements.txt"
            needs.append(read(listed) if listed.is_file() else "")
    install_dependencies(*needs)
    (WORK / "project").symlink_to(layout.source("base") / folder)
    install_test_tools(WORK / "project")
    # Compiling at import would be counted, and a hash keeps the files' times out of the image.
    folders = [str(place(side)) for side in SIDES for place in (layout.site, layout.dependencies)]
    folders.append(str(layout.test_tools()))
    subprocess.run([python, "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", *folders], check=False)


def read(path: Path) -> str:
    data = path.read_bytes() if path.is_file() else b""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def is_buildable(project: Path) -> bool:
    """Many a `pyproject.toml` only holds the settings of tools."""
    tables = r"(?m)^\s*\[(project|build-system|tool\.poetry)\]"
    return (project / "setup.py").is_file() or bool(re.search(tables, read(project / "pyproject.toml")))


def uv(*arguments: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, **ENVIRONMENT}
    return subprocess.run(["uv", *arguments], env=environment, capture_output=True, errors="replace", check=False)


def choose_python(projects: list[Path]) -> str:
    """The usual interpreter, unless a side asks for another that is here."""
    pattern = r"""(?m)^requires-python\s*=\s*["']([^"']+)"""
    ranges = [found for project in projects for found in re.findall(pattern, read(project / "pyproject.toml"))]
    wanted = ",".join([">=3.8", *ranges]).replace(" ", "")
    for request in (wanted, "python3"):
        found = uv("python", "find", "--system", "--no-project", request)
        if found.returncode == 0:
            return os.path.realpath(found.stdout.strip())
    raise RuntimeError(found.stderr)


def pip_install(side: str, target: Path, arguments: list[str]) -> None:
    python = os.path.realpath(WORK / "python")
    done = uv("pip", "install", "--python", python, "--target", str(target), *arguments)
    if done.returncode != 0:
        raise BadInput(f"{side} does not install:\n" + "\n".join(done.stderr.strip().splitlines()[-20:]))
    print(done.stderr, end="")


def requirements_of(site: Path) -> str:
    headers = [HeaderParser().parsestr(read(path)) for path in sorted(site.glob("*.dist-info/METADATA"))]
    return "\n".join(line for found in headers for line in found.get_all("Requires-Dist", []))


def installed(folder: Path) -> list[str]:
    return sorted(path.stem.replace("-", "==", 1) for path in folder.glob("*.dist-info"))


def install_dependencies(base_needs: str, head_needs: str) -> None:
    def install_for(side: str, needs: str, pins: list[str]) -> None:
        wanted, held = WORK / side / "requirements.txt", WORK / side / "pins.txt"
        wanted.write_text(needs, encoding="utf-8")
        held.write_text("\n".join(pins), encoding="utf-8")
        layout.dependencies(side).mkdir(exist_ok=True)
        if needs.strip():
            pip_install(side, layout.dependencies(side), ["-r", str(wanted), "-c", str(held)])

    install_for("base", base_needs, [])
    if head_needs == base_needs:
        shutil.copytree(layout.dependencies("base"), layout.dependencies("head"), symlinks=True)
        return
    try:
        install_for("head", head_needs, installed(layout.dependencies("base")))
    except BadInput:
        install_for("head", head_needs, [])


def install_test_tools(project: Path) -> None:
    """An audit can do without them, so what does not install is left out."""
    wanted = needed_by_tests(project)
    held = WORK / "test-pins.txt"
    held.write_text("\n".join(installed(layout.dependencies("base"))), encoding="utf-8")
    for names in (wanted, ["pytest"]) if wanted else ():
        with suppress(BadInput):
            pip_install("base", layout.test_tools(), ["--only-binary=:all:", "-c", str(held), *names])
            return
