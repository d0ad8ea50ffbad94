"""Tells, as an interpreter exits, on whose behalf it loaded each of $TWINRUN_PACKAGES.

Nothing here is on the stack while a module runs, so warnings still name the code that caused them.
"""

from __future__ import annotations

import os
import re
import sys

from twinrun_harness import versions
from twinrun_harness.report import IS_RECORDED, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.metadata import Distribution
    from types import FrameType

_RUNNER = "pytest"
_IMPORT = r"""(?mx)
    (?:^|[;:]|>>>)[ \t]*(?:from[ \t]+(\w[\w.]*)[ \t]+)?import[ \t]+(\([^)]*|[^\n\#;]*)
  | (?:importorskip|import_module|__import__)\(\s*["'](\w[\w.]*)
"""
_for_code: set[str] = set()
_getframe = sys._getframe


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_of(copy: Distribution) -> str:
    return canonical(copy.metadata["Name"] or "")


def needs_of(copy: Distribution) -> set[str]:
    """Without those of its extras."""
    always = (line for line in copy.requires or [] if not re.search(r"\bextra\s*==", line))
    return {canonical(re.split(r"[^\w.-]", line)[0]) for line in always}


def is_own(file: str) -> bool:
    return "/site-packages/" not in file if file.startswith("/work/") else not file.startswith(("/", "<frozen"))


def saw_import(name: str) -> None:
    """Only a module's first import comes this way, and that may be the runner's."""
    frame: FrameType | None = _getframe(1)
    while frame is not None and f"/_{_RUNNER}/" not in frame.f_code.co_filename:
        if is_own(frame.f_code.co_filename):
            _for_code.add(name)
            return
        frame = frame.f_back


def modules_of(copy: Distribution) -> set[str]:
    """Its outermost modules, compiled ones too."""
    files = (file for file in copy.files or [] if file.suffix in (".py", ".so") and ".." not in file.parts)
    names = {".".join((*file.parent.parts, file.name.partition(".")[0])).replace(".__init__", "") for file in files}
    return {name for name in names if not _parents(name) & names} - versions.SHIPPED_BY_MISTAKE


def _parents(name: str) -> set[str]:
    return {name[:position] for position, letter in enumerate(name) if letter == "."}


def imports_in(path: str) -> set[str]:
    """Each module that the file names, and the packages around it."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1 << 20)
    except OSError:
        return set()
    names = set()
    for package, members, dynamic in re.findall(_IMPORT, text):
        firsts = [member.split()[0] for member in members.strip("(").split(",") if member.strip()]
        names |= {dynamic} if dynamic else {f"{package}.{first}" if package else first for first in firsts}
    return names.union(*map(_parents, names))


def _is_program(copy: Distribution, modules: set[str]) -> bool:
    main = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "")
    scripts = {point.name for point in copy.entry_points if point.group == "console_scripts"}
    return bool(({main} | _parents(main)) & modules) or any(os.path.basename(word) in scripts for word in sys.argv[:1])


def _attribute(loaded: dict[str, object]) -> tuple[set[str], set[str]]:
    """The loaded packages that the project's loaded files lead to, and those that any loaded package requires."""
    from importlib import metadata

    files = (getattr(module, "__dict__", {}).get("__file__") for module in loaded.values())
    imported = _for_code.union(*(imports_in(file) for file in files if isinstance(file, str) and is_own(file)))
    needs: dict[str, set[str]] = {}
    pending = []
    for copy in metadata.distributions():
        modules = modules_of(copy) & loaded.keys()
        if modules:
            needs[name_of(copy)] = needs_of(copy)
            pending += [name_of(copy)] if modules & imported else []
    for_code = set()
    while pending:
        name = pending.pop()
        if name not in for_code and name in needs:
            for_code.add(name)
            pending += [] if name == _RUNNER else needs[name]
    return for_code, set().union(*needs.values())


def _for_the_repository(name: str) -> str:
    if not IS_RECORDED:
        return "code"
    from twinrun_harness.calls import running

    is_compiled = any(file.suffix == ".so" for file in versions.copies(name)[0].files or [])
    return "idle" if running.is_idle(name, is_compiled=is_compiled) else "code"


def report() -> None:
    loaded: dict[str, object] = dict(sys.modules)
    in_doubt = []
    for name in versions.PACKAGES:
        for copy in versions.copies(name)[:1]:
            modules = modules_of(copy) & loaded.keys()
            if _is_program(copy, modules):
                note("use", name, "program")
            elif modules & _for_code:
                note("use", name, _for_the_repository(name))
            elif modules:
                in_doubt.append(name)
    if in_doubt:
        for_code, required = _attribute(loaded)
        for name in in_doubt:
            for_others = "runner" if name in required else "plugin"
            note("use", name, _for_the_repository(name) if name in for_code else for_others)
