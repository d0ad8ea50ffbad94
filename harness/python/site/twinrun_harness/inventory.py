"""After an install: lists every package, and the project's files that import the upgraded ones."""

from __future__ import annotations

import glob
import os
from importlib import metadata

from twinrun_harness import uses, versions
from twinrun_harness.report import note


def _built_from_source() -> set[tuple[str, str]]:
    """A package with no wheel runs its own build code. Each installer keeps what it built from."""
    home = os.path.expanduser("~/.cache")
    by_uv = glob.glob(f"{home}/uv/sdists-v*/pypi/*/*") + glob.glob(f"{home}/uv/sdists-v*/index/*/*/*")
    by_poetry = glob.glob(f"{home}/pypoetry/artifacts/**/*-*.tar.gz", recursive=True)
    pairs = [path.split("/")[-2:] for path in by_uv]
    pairs += [os.path.basename(path)[: -len(".tar.gz")].rsplit("-", 1) for path in by_poetry]
    return {(uses.canonical(name), version) for name, version in pairs}


def _note_inventory() -> None:
    built = _built_from_source()
    for copy in metadata.distributions():
        name = uses.name_of(copy)
        if name and name != "twinrun-harness":
            note("package", name, copy.version, "script" if (name, copy.version) in built else "-")
    note("packages_listed")


def _note_dependents() -> None:
    needs = {uses.name_of(copy): uses.needs_of(copy) for copy in metadata.distributions()}
    for name in versions.PACKAGES:
        found = [name]
        # A list's loop also visits what is added during it.
        for one in found:
            found += [other for other, needed in needs.items() if one in needed and other not in found]
        for dependent in found[1:]:
            note("dependent", name, dependent)


def _note_importers() -> None:
    provided = {name: uses.modules_of(copy) for name in versions.PACKAGES for copy in versions.copies(name)}
    for folder, folders, files in os.walk(os.getcwd()):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")
        )
        for path in sorted(os.path.join(folder, file) for file in files if file.endswith(".py")):
            imported = uses.imports_in(path)
            for name in (name for name, modules in provided.items() if modules & imported):
                note("importer", name, path)


_note_inventory()
_note_dependents()
_note_importers()
