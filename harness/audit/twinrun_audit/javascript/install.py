"""Installs both sides, with the same dependencies where they allow it. No script runs but a repository's build."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import layout
from ..layout import SIDES, WORK, BadInput
from .node import survey

TOOLS = ("acorn@8.19.2", "esbuild@0.28.2", "typescript@5.9.3")
QUIETLY = (
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--loglevel=error",
    "--legacy-peer-deps",
)
MIRRORS = Path("/run/twinrun/npmrc")


def npm(who: str, folder: Path, *arguments: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"npm_config_cache": str(WORK / "scratch/npm"), "npm_config_fetch_retry_maxtimeout": "3000"}
    settings["npm_config_fetch_retry_mintimeout"] = "500"
    settings.update({"npm_config_userconfig": str(MIRRORS)} if MIRRORS.is_file() else {})
    command = ["npm", "--prefix", str(folder), *arguments]
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, **settings}, capture_output=True, errors="replace", check=False
    )
    if done.returncode != 0:
        raise BadInput(f"{who} does not install:\n" + "\n".join((done.stdout + done.stderr).strip().splitlines()[-20:]))


def manifest(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "package.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"its package.json cannot be read: {error}") from None


def package_name() -> str:
    return str(manifest(layout.site("base")).get("name") or "")


def is_repository() -> bool:
    return not layout.site("base").is_symlink()


def install(package: str | None, versions: list[str], folder: str) -> None:
    (WORK / "node").symlink_to(subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip())
    npm("The audit's own tools", WORK / "tools", "install", *QUIETLY, *TOOLS)
    for side, version in zip(SIDES, versions):
        if package:
            install_release(side, package, version)
        else:
            install_folder(side, layout.source(side) / folder)
    shutil.rmtree(WORK / "scratch")


def install_release(side: str, package: str, version: str) -> None:
    into = layout.dependencies(side)
    if side == "head":
        shutil.copytree(layout.dependencies("base"), into, symlinks=True)
    npm(side, into, "install", *QUIETLY, "--save-exact", f"{package}@{version}")
    for place in (layout.site, layout.source):
        place(side).symlink_to(into / "node_modules" / package)
    if side == "base" and not any(layout.site(side).rglob("*.d.*ts")):
        with suppress(BadInput):
            npm(side, into, "install", *QUIETLY, f"@types/{package.lstrip('@').replace('/', '__')}")


def install_folder(side: str, project: Path) -> None:
    site, declared = layout.site(side), manifest(project)
    name = declared.get("name")
    if not isinstance(name, str) or not name or name.startswith(("/", ".")) or ".." in name:
        raise BadInput(f"the package.json of {side} has no `name`, by which the library would be imported")
    shutil.copytree(project, site, symlinks=True, ignore=shutil.ignore_patterns("node_modules"))
    link = layout.dependencies(side) / "node_modules" / name
    link.parent.mkdir(parents=True)
    link.symlink_to(site)
    # Only what the library needs to run: its tools may be many, or of a workspace that npm cannot read.
    needs = {**declared.get("peerDependencies", {}), **declared.get("dependencies", {})}
    if needs:
        held = layout.WORK / side / "needs"
        with suppress(FileNotFoundError):
            shutil.copytree(layout.WORK / "base" / "needs", held, symlinks=True)
        held.mkdir(exist_ok=True)
        (held / "package.json").write_text(json.dumps({"dependencies": needs}), encoding="ascii")
        npm(side, held, "install", *QUIETLY)
        (site / "node_modules").symlink_to(held / "node_modules")
    entry = survey("entry", side, name, True)
    if entry["needsBuild"] or "failure" in survey("bundle", side, {name: entry["file"]}):
        with suppress(FileNotFoundError):
            (site / "node_modules").unlink()
        npm(side, site, "install", *QUIETLY)
        for script in ("build", "compile", "prepare", "prepack") if entry["needsBuild"] else ():
            if script in declared.get("scripts", {}):
                return npm(side, site, "run", script)


def installed(side: str) -> set[str]:
    """Without the library itself."""
    modules = layout.site(side) / "node_modules" if is_repository() else layout.dependencies(side) / "node_modules"
    found = (
        manifest(path.parent) for pattern in ("*/package.json", "@*/*/package.json") for path in modules.glob(pattern)
    )
    return {f"{one.get('name')}@{one.get('version')}" for one in found if one.get("name") != package_name()}
