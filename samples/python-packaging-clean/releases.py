"""Picks a release to install."""

from __future__ import annotations

from packaging.specifiers import SpecifierSet
from packaging.version import Version


def newest(versions: list[str], allowed: str = "") -> str | None:
    return max(SpecifierSet(allowed).filter(versions), key=Version, default=None)
